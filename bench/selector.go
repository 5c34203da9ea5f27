package main

import (
	"errors"
	"fmt"
	"time"

	"dxp/bench/markdown"
	"dxp/bench/rig"
	"dxp/internal/endpoint/amqp/frame"
)

func selectorScenario(s scale) scenario {
	others := s.of(1_000_000)
	return scenario{
		name: "selector",
		job: fmt.Sprintf("An AMQP consumer's selector on a property matches one message, behind %s others of 1 KiB. "+
			"The first match is timed from connecting, and a later one from its send; then both again after a restart", markdown.Count(others)),
		contenders: []contender{{"dxp", func(r *rig.Round) ([]figure, error) { return needleInHaystack(r, others) }}},
	}
}

func needleInHaystack(r *rig.Round, others int) ([]figure, error) {
	h, err := r.StartJMSHub(0)
	if err != nil {
		return nil, err
	}
	hay, err := senderOfKind(h, "hay")
	if err != nil {
		return nil, err
	}
	bodies := rig.NewWorkload(r.Random(), min(others, backlogBatch)+2).Bodies
	needles, bodies := bodies[:2], bodies[2:]
	for left := others; left > 0; left -= len(bodies) {
		if err := hay.Send(bodies[:min(left, len(bodies))], rig.Window); err != nil {
			return nil, err
		}
	}
	first, later, err := findNeedles(h, needles)
	if err != nil {
		return nil, err
	}
	if err := h.Stop(); err != nil {
		return nil, err
	}
	if err := h.Serve(h.Flags...); err != nil {
		return nil, err
	}
	firstAgain, laterAgain, err := findNeedles(h, needles)
	if err != nil {
		return nil, err
	}
	return []figure{
		{name: "first match, ms", value: first.Seconds() * 1000},
		{name: "later match, ms", value: later.Seconds() * 1000},
		{name: "first match after a restart, ms", value: firstAgain.Seconds() * 1000},
		{name: "later match after a restart, ms", value: laterAgain.Seconds() * 1000},
	}, h.AwaitWaiting(others, 10*time.Millisecond)
}

// senderOfKind returns a sender whose messages have the property kind.
func senderOfKind(h *rig.JMSHub, kind string) (*rig.AMQPLink, error) {
	l, err := rig.AMQPSender(h.Round.Ctx, h.URL, h.Target)
	if err != nil {
		return nil, err
	}
	l.Properties, err = frame.AppendValue(frame.AppendDescriptor(nil, frame.DescApplicationProperties), frame.Map{{Key: "kind", Value: kind}})
	return l, err
}

// findNeedles sends one match before the consumer starts, and one after.
func findNeedles(h *rig.JMSHub, needles [][]byte) (first, later time.Duration, err error) {
	out, err := senderOfKind(h, "needle")
	if err != nil {
		return 0, 0, err
	}
	if err := out.Send(needles[:1], 1); err != nil {
		return 0, 0, err
	}
	source := h.Sources[0]
	source.Filter = rig.SelectorFilter("kind = 'needle'")
	w := &rig.Workload{Bodies: needles, Seen: make([]bool, len(needles))}
	var in *rig.AMQPLink
	first, _, err = h.Round.Timed(func() (err error) {
		if in, err = rig.AMQPReceiver(h.Round.Ctx, h.URL, "finder", source); err != nil {
			return err
		}
		return in.Take(1, w)
	})
	if err != nil {
		return 0, 0, err
	}
	later, _, err = h.Round.Timed(func() error {
		if err := out.Send(needles[1:], 1); err != nil {
			return err
		}
		return in.Take(1, w)
	})
	if err != nil {
		return 0, 0, err
	}
	return first, later, errors.Join(in.Finish(), out.Finish())
}
