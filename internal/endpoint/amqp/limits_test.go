package amqp_test

import (
	"io"
	"testing"
	"time"

	"dxp/internal/endpoint/amqp/frame"
)

func TestAnOpenMustComeAndAskForASoundTimeOut(t *testing.T) {
	r := start(t)
	hasty := opening("hasty")
	hasty.IdleTimeout = 99
	p, _ := r.open(hasty)
	hasCondition(t, expect[*frame.Close](p).Error, frame.InvalidField)

	p = r.waiting(time.Hour, 20*time.Millisecond, time.Hour).dial()
	_, err := p.socket.Write(r.greeting())
	check(t, err)
	_, err = io.ReadAll(p.socket)
	check(t, err)
}
