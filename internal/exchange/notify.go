package exchange

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/message"
)

// NodeName is the sender of notices. No app can have it, because of its colon.
const NodeName = "dxp:node"

const eventsAtOnce = 512

var statuses = map[broker.EventKind]message.Status{
	broker.Delivered: message.Delivered, broker.Consumed: message.Consumed, broker.Failed: message.Failed, broker.Deadline: message.Overdue,
}

// notify turns the broker's events into notices for the senders that they concern.
func (x *Exchange) notify(ctx context.Context) {
	for x.await(ctx, x.eventsDue) == nil {
		x.lock()
		events := x.broker.TakeEvents(eventsAtOnce)
		x.unlock()
		if len(events) == 0 {
			continue
		}
		subjects, err := x.readSubjects(events)
		for err != nil {
			x.Log.Warn("cannot read the messages that notices are due for; trying again", "error", err)
			select {
			case <-ctx.Done():
				return
			case <-time.After(troublePause):
				subjects, err = x.readSubjects(events)
			}
		}
		_ = x.await(ctx, x.handleEvents(events, subjects)) // the loop ends if this fails
		raise(x.eventsDue)
	}
}

// readSubjects returns the message of each event, or nil where that can no longer be read.
func (x *Exchange) readSubjects(events []broker.Event) ([]*message.Message, error) {
	x.reading.RLock()
	defer x.reading.RUnlock()
	reader := x.newReader()
	defer reader.close()
	subjects := make([]*message.Message, len(events))
	for i, event := range events {
		x.mu.Lock()
		at, found := x.broker.Locate(broker.EventQueue, event.Seq)
		x.mu.Unlock()
		if !found {
			continue
		}
		var m message.Message
		if err := reader.read(event.About, at, &m); err == nil {
			m.Body, m.Map, m.Stream, m.Native = nil, nil, nil, nil
			subjects[i] = &m
		} else if fault.CodeOf(err) != fault.Damaged && !errors.Is(err, errFreed) {
			return nil, err
		}
	}
	return subjects, nil
}

// handleEvents writes each notice together with the end of its event, so it is sent exactly once.
func (x *Exchange) handleEvents(events []broker.Event, subjects []*message.Message) (written barrier) {
	x.lock()
	defer x.unlock()
	handle := func() {
		for i, event := range events {
			if x.broker.Unfinished(event.Seq) {
				x.handleEvent(event, subjects[i])
			}
		}
		x.flush()
	}
	written = make(barrier)
	if slices.ContainsFunc(events, func(event broker.Event) bool { return !event.InMemory() }) {
		x.journal.Atomically(handle, written)
	} else {
		handle()
		close(written)
	}
	return written
}

func (x *Exchange) handleEvent(event broker.Event, about *message.Message) {
	if about == nil {
		x.broker.FinishEvent(event.Seq)
		return
	}
	app, typeName, ofRequest := splitRequestQueue(event.Queue)
	if event.Kind == broker.Open || event.Kind == broker.Deadline {
		// A request that is overdue, or still in its queue, can be answered for another while.
		request := x.broker.Find(event.Queue, event.About)
		overdue := event.Kind == broker.Deadline && !event.Postponed && !request.Dead
		if overdue {
			x.countType(typeName).overdue++
			x.Log.Warn("a request is overdue", "id", about.ID, "type", typeName, "app", app, "sender", about.Sender)
			x.sendNotice(event, about, app)
		}
		if overdue || request.There {
			x.broker.PostponeEvent(event.Seq, micros(openFor))
		} else {
			x.broker.FinishEvent(event.Seq)
		}
		return
	}

	x.broker.FinishEvent(event.Seq)
	if _, _, onLink := splitLinkQueue(event.Queue); onLink {
		x.handleLinkFailure(event, about)
		return
	}
	if ofRequest && event.Kind == broker.Failed {
		x.countType(typeName).invalid++
	}
	if !ofRequest || event.Kind != broker.Failed || about.Properties[message.SynchronousProperty] == nil {
		x.sendNotice(event, about, app)
	} else if c := x.calls[about.ID]; c != nil {
		x.refuseCall(c, app, event.Reason)
	}
}

func (x *Exchange) sendNotice(event broker.Event, about *message.Message, app string) {
	notice := newNotice(about, statuses[event.Kind], event.Reason)
	if event.Kind == broker.Deadline {
		notice.Body = []byte(app + " has not replied in time")
	}
	if app != "" {
		notice.Properties[message.AppProperty] = app
	} else if !isRequest(about) {
		notice.Properties[message.QueueProperty] = event.Queue
	}
	x.storeNotice(notice, about)
}

func newNotice(about *message.Message, status message.Status, reason string) message.Message {
	notice := message.Message{Sender: NodeName, Kind: message.Text, Body: []byte(reason)}
	addressTo(&notice, about, status)
	if about.File != nil {
		notice.Properties[message.FileNameProperty] = strings.ToValidUTF8(about.File.Name, "?")
	}
	return notice
}

func (x *Exchange) storeNotice(notice message.Message, about *message.Message) *Pending {
	o := &outgoing{Batch: &Batch{Messages: []message.Message{notice}}, session: &Session{x: x, name: NodeName}, results: make([]Result, 1)}
	send := o.sendBack(addresseeOf(about), about.ID)
	pending := x.newPending(o.results)
	x.storeRun(o, pending, &send, o.results, false)
	return pending
}
