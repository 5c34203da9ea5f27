package bridge_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"dxp/internal/exchange"
	"dxp/message"
)

func TestAFilePastTheLimitIsADeadLetter(t *testing.T) {
	near := newSite(t, "")
	const size = message.MaxBody + 1
	_, err := near.Client(t).Put(t.Context(), "out", &message.Message{File: &message.File{Name: "large"}}, bytes.NewReader(make([]byte, size)), size)
	check(t, err)
	near.send(numbered(1)...)
	near.apply("bridges: {b: {url: %q, from: out, push: in}}", "amqp://"+pickyBroker(t, "none"))
	near.awaitHolding("out", 0, 1)
	letters, err := near.Exchange.System().DeadLetters(t.Context(), exchange.DeadFilter{})
	check(t, err)
	if !strings.Contains(letters[0].Reason, "limit of 64 MiB") {
		t.Errorf("the reason is %q", letters[0].Reason)
	}
}

func TestAPulledMessagePastTheLimitBreaksTheLink(t *testing.T) {
	near := newSite(t, "")
	address, refused := floodingBroker(t, 256<<20+1)
	near.apply("bridges: {b: {url: %q, pull: out, to: in}}", "amqp://"+address)
	select {
	case <-refused:
	case <-time.After(patience):
		t.Fatalf("the bridge still reads: %+v", near.Bridges.Status())
	}
}
