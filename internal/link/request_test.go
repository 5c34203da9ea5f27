package link_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/nodetest"
	"dxp/message"
)

// respond answers with the request's sender and body until stop.
func (s *sites) respond(c *client.Client) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	listening, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		_ = c.Respond(ctx, "price", client.RespondOptions{Listening: func() { close(listening) }}, func(_ context.Context, m *message.Message) (*message.Message, error) {
			if string(m.Body) == "bad" {
				return nil, errors.New("no such article")
			}
			return text(m.Sender + " " + string(m.Body)), nil
		})
	}()
	<-listening
	stop = func() {
		cancel()
		<-done
	}
	s.t.Cleanup(stop)
	return stop
}

func TestCallsAndRequestsWorkBetweenAnyTwoNodes(t *testing.T) {
	s := startSites(t)
	callers := map[string]*client.Client{"logger": s.as("logger", s.station), "shop": s.as("shop", s.east), "erp": s.as("erp", s.hub)}
	large := strings.Repeat("x", 2*message.MaxInline)
	for _, stock := range []*client.Client{s.as("stock", s.west), s.as("stock", s.hub), s.as("stock", s.east)} {
		stop := s.respond(stock)
		s.station.Profile(t, "logger") // the new seat is known there too
		for name, caller := range callers {
			for _, body := range []string{"7", large} {
				reply, err := caller.Call(s.ctx, "price", text(body))
				s.must(err)
				if reply.Sender != "stock" || !bytes.Equal(reply.Body, []byte(name+" "+body)) {
					t.Fatalf("got %.50q from %s", reply.Body, reply.Sender)
				}
			}
			_, err := caller.Call(s.ctx, "price", text("bad"))
			s.refused(err, fault.Refused, "stock refused it: no such article")

			id := s.send(caller, "type/price", text("8"))
			reply, err := caller.AwaitReply(s.ctx, id)
			s.must(err)
			if string(reply.Body) != name+" 8" || reply.About() != id {
				t.Fatalf("got %q about %s", reply.Body, reply.About())
			}
			_, err = caller.AwaitReply(s.ctx, s.send(caller, "type/price", text("bad")))
			s.refused(err, fault.Refused, "no such article")
		}
		stop()
	}
}

func TestWaitingRequestsFollowTheirApp(t *testing.T) {
	s := startSites(t)
	erp := s.as("erp", s.hub)
	id := s.send(erp, "type/price", text("early"))
	nodetest.Await(t, "it is at west", func() bool { return s.hub.Exchange.Backlog("west").Messages == 0 })
	s.respond(s.as("stock", s.east))
	if reply, err := erp.AwaitReply(s.ctx, id); err != nil || string(reply.Body) != "erp early" {
		t.Fatal(reply, err)
	}
}

func TestARequestCanBeAnsweredAfterItsNodeHasRestarted(t *testing.T) {
	s := startSites(t)
	logger, stock := s.as("logger", s.station), s.as("stock", s.west)
	id := s.send(logger, "type/price", text("slow"))
	requests := s.receive(stock, "type/price")
	request := s.next(requests)
	s.must(requests.Close(s.ctx))
	s.west.Restart(t)
	s.send(stock, request.ReplyTo, text("at last"))
	if reply, err := logger.AwaitReply(s.ctx, id); err != nil || string(reply.Body) != "at last" {
		t.Fatal(reply, err)
	}
}

func TestACallOverADeadLinkFails(t *testing.T) {
	s := startSites(t)
	logger, requests := s.as("logger", s.station), s.receive(s.as("stock", s.west), "type/price")
	failed := make(chan error)
	go func() {
		_, err := logger.Call(s.ctx, "price", text("under way"))
		failed <- err
	}()
	s.next(requests)
	s.cut(s.west)
	s.refused(<-failed, fault.Refused, "stock cannot be reached: the link from hub to west is down")
	_, err := logger.Call(s.ctx, "price", text("never"))
	s.refused(err, fault.Refused, "the link from hub to west is down")
	s.mend(s.west)
	s.send(logger, "type/price", text("later"))
	s.expect(requests, "later")
	s.deadLetters(s.hub, 0)
}

func TestFeedbackComesFromTheLastNodeOnly(t *testing.T) {
	s := startSites(t)
	logger := s.as("logger", s.station)
	m := text("watched")
	m.AskForFeedback(message.Delivered, message.Consumed)
	id := s.send(logger, "western", m)
	s.next(s.receive(s.as("stock", s.west), "western"))
	notices := s.receive(logger, message.Replies)
	for _, want := range []message.Status{message.Delivered, message.Consumed} {
		if got := s.next(notices); got.Status() != want || got.About() != id || got.Properties[message.QueueProperty] != "western" {
			t.Errorf("got %v, want %s", got.Properties, want)
		}
	}
}

func TestATemporaryQueueCanBeReachedFromAnotherNode(t *testing.T) {
	s := startSites(t)
	logger, stock := s.as("logger", s.station), s.as("stock", s.west)
	temporary, err := logger.TemporaryQueue(s.ctx)
	s.must(err)
	question := text("question")
	question.ReplyTo = temporary.Destination
	s.send(logger, "western", question)
	s.send(stock, s.next(s.receive(stock, "western")).ReplyTo, text("answer"))
	answers := s.receive(logger, temporary.Destination)
	s.expect(answers, "answer")

	s.respond(stock)
	s.send(logger, "type/price", question)
	s.expect(answers, "logger question")
}
