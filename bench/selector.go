package main

import (
	"errors"
	"fmt"
	"time"

	"dxp/internal/endpoint/amqp/frame"
)

func selectorScenario(s scale) scenario {
	others := s.of(1_000_000)
	return scenario{
		name: "selector",
		job: fmt.Sprintf("An AMQP consumer's selector on a property matches one message, behind %s others of 1 KiB. "+
			"The first match is timed from connecting, and a later one from its send; then both again after a restart", count(others)),
		contenders: []contender{{"dxp", func(r *round) ([]figure, error) { return needleInHaystack(r, others) }}},
	}
}

func needleInHaystack(r *round, others int) ([]figure, error) {
	h, err := r.startJMSHub(0)
	if err != nil {
		return nil, err
	}
	hay, err := h.senderOfKind("hay")
	if err != nil {
		return nil, err
	}
	bodies := newWorkload(r.random(), min(others, backlogBatch)+2).bodies
	needles, bodies := bodies[:2], bodies[2:]
	for left := others; left > 0; left -= len(bodies) {
		if err := hay.send(bodies[:min(left, len(bodies))], window); err != nil {
			return nil, err
		}
	}
	first, later, err := h.findNeedles(needles)
	if err != nil {
		return nil, err
	}
	if err := h.Stop(); err != nil {
		return nil, err
	}
	if err := h.serve(h.flags...); err != nil {
		return nil, err
	}
	firstAgain, laterAgain, err := h.findNeedles(needles)
	if err != nil {
		return nil, err
	}
	return []figure{
		{name: "first match, ms", value: first.Seconds() * 1000},
		{name: "later match, ms", value: later.Seconds() * 1000},
		{name: "first match after a restart, ms", value: firstAgain.Seconds() * 1000},
		{name: "later match after a restart, ms", value: laterAgain.Seconds() * 1000},
	}, h.awaitWaiting(others, 10*time.Millisecond)
}

// senderOfKind returns a sender whose messages have the property kind.
func (h *jmsHub) senderOfKind(kind string) (*amqpLink, error) {
	l, err := amqpSender(h.round.ctx, h.url, h.target)
	if err != nil {
		return nil, err
	}
	l.properties, err = frame.AppendValue(frame.AppendDescriptor(nil, frame.DescApplicationProperties), frame.Map{{Key: "kind", Value: kind}})
	return l, err
}

// findNeedles sends one match before the consumer starts, and one after.
func (h *jmsHub) findNeedles(needles [][]byte) (first, later time.Duration, err error) {
	out, err := h.senderOfKind("needle")
	if err != nil {
		return 0, 0, err
	}
	if err := out.send(needles[:1], 1); err != nil {
		return 0, 0, err
	}
	source := h.sources[0]
	source.Filter = selectorFilter("kind = 'needle'")
	w := &workload{bodies: needles, seen: make([]bool, len(needles))}
	var in *amqpLink
	first, _, err = h.round.timed(func() (err error) {
		if in, err = amqpReceiver(h.round.ctx, h.url, "finder", source); err != nil {
			return err
		}
		return in.take(1, w)
	})
	if err != nil {
		return 0, 0, err
	}
	later, _, err = h.round.timed(func() error {
		if err := out.send(needles[1:], 1); err != nil {
			return err
		}
		return in.take(1, w)
	})
	if err != nil {
		return 0, 0, err
	}
	return first, later, errors.Join(in.finish(), out.finish())
}
