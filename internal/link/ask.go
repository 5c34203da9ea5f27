package link

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

const (
	// MaxAsk is the most bytes in a question or in its answer.
	MaxAsk  = 3 << 20
	askTime = 30 * time.Second
	// maxAsked is how many bytes of questions from one link are worked on at a time, and leastAsk
	// what a small one counts for.
	maxAsked = 32 << 20
	leastAsk = maxAsked / 256
)

// Handler answers a question from another node.
type Handler func(ctx context.Context, from string, data []byte) ([]byte, error)

type handler struct {
	Handler
	fromBelow bool
}

// HandleFromAbove has the node answer its parent, or a node above that, on a topic.
func (m *Manager) HandleFromAbove(topic string, h Handler) { m.handle(topic, handler{h, false}) }

// HandleFromBelow has the node answer the gateways below it on a topic. A gateway can pass for any
// that lies behind it.
func (m *Manager) HandleFromBelow(topic string, h Handler) { m.handle(topic, handler{h, true}) }

func (m *Manager) handle(topic string, h handler) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.handlers[topic] = h
}

// Ask puts a question to a node above or below this one. It fails at once if a link is down.
func (m *Manager) Ask(ctx context.Context, node, topic string, data []byte) ([]byte, error) {
	if len(data) > MaxAsk {
		return nil, fault.New(fault.TooLarge, "a question to another node is limited to %d MiB", MaxAsk>>20)
	}
	return m.pass(ctx, &pb.Ask{From: m.x.Name(), To: node, Topic: topic, Data: data})
}

func (m *Manager) pass(ctx context.Context, ask *pb.Ask) ([]byte, error) {
	link := m.x.WayTo(ask.GetTo())
	if link == "" {
		return nil, fault.New(fault.NotFound, "there is no gateway %.200q below %s: 'dxp routes' lists those that there are", ask.GetTo(), m.x.Name())
	}
	c := m.connectionTo(link)
	if c == nil {
		return nil, fault.New(fault.Refused, "%s cannot be reached: the link from %s to %s is down", ask.GetTo(), m.x.Name(), link)
	}
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	answer := make(chan *pb.Told, 1)
	ask.Number = c.asks.last.Add(1)
	c.asks.waiting.Store(ask.Number, answer)
	defer c.asks.waiting.Delete(ask.Number)
	if put(ctx, c.out, &pb.Frame{Kind: &pb.Frame_Ask{Ask: ask}}) == nil {
		if told, err := take(ctx, answer); err == nil {
			return told.GetData(), wire.FromError(told.GetError())
		}
	}
	return nil, fault.New(fault.Timeout, "%s has not answered", ask.GetTo())
}

// asks are the questions on one connection.
type asks struct {
	last    atomic.Uint64
	waiting sync.Map // of chan *pb.Told, by number
	heard   atomic.Int64
}

func (a *asks) deliver(told *pb.Told) {
	if answer, awaited := a.waiting.LoadAndDelete(told.GetNumber()); awaited {
		answer.(chan *pb.Told) <- told
	}
}

func (c *connection) hearAsk(ask *pb.Ask) {
	weight := int64(max(proto.Size(ask), leastAsk))
	if c.asks.heard.Add(weight) > maxAsked {
		c.asks.heard.Add(-weight)
		return // its asker times out
	}
	c.working.Go(func() {
		defer c.asks.heard.Add(-weight)
		number := ask.GetNumber()
		data, err := c.answerAsk(ask)
		if len(data) > MaxAsk {
			data, err = nil, fault.New(fault.TooLarge, "an answer from another node is limited to %d MiB", MaxAsk>>20)
		}
		_ = c.send(&pb.Frame{Kind: &pb.Frame_Told{Told: &pb.Told{Number: number, Data: data, Error: wire.ToError(err)}}}) // its asker sees the link end
	})
}

// answerAsk lets questions go straight up or straight down, so no gateway can question another.
func (c *connection) answerAsk(ask *pb.Ask) ([]byte, error) {
	m := c.m
	onward := m.x.WayTo(ask.GetTo())
	if m.x.WayTo(ask.GetFrom()) != c.name || onward != "" && (onward == config.Parent) == c.toParent() {
		return nil, fault.New(fault.Forbidden, "%.200q may not ask %.200q by this link", ask.GetFrom(), ask.GetTo())
	}
	if ask.GetTo() != m.x.Name() {
		if !c.toParent() && onward != config.Parent {
			return nil, fault.New(fault.NotFound, "%.200q is not above this gateway", ask.GetTo())
		}
		return m.pass(c.ctx, ask)
	}
	m.mu.Lock()
	h, known := m.handlers[ask.GetTopic()]
	m.mu.Unlock()
	if !known || h.fromBelow == c.toParent() {
		return nil, fault.New(fault.Invalid, "%s does not answer %.100q to %.200q", m.x.Name(), ask.GetTopic(), ask.GetFrom())
	}
	return h.Handler(c.ctx, ask.GetFrom(), ask.GetData())
}
