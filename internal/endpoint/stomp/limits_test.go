package stomp_test

import (
	"strings"
	"testing"
)

func TestHeadersAndIDsAreLimited(t *testing.T) {
	r := start(t)
	p := r.dial()
	p.raw("CONNECT\n" + strings.Repeat("k:v\n", 65))
	p.refused("too-large")
	long := strings.Repeat("x", 1001)
	for _, f := range []string{
		"SEND\nk:" + strings.Repeat("x", 128<<10), text("SUBSCRIBE", "", "destination:a", "id:"+long), text("BEGIN", "", "transaction:"+long),
	} {
		p := r.connect()
		p.raw(f)
		p.refused("too-large")
	}
}
