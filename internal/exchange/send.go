package exchange

import (
	"bytes"
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/message"
)

// Limits on senders that number their messages.
const (
	maxSenderID      = 128
	maxSendersPerApp = 200_000
	// maxUnsettled is how far a number may lie above what the sender has settled.
	maxUnsettled = 1 << 20

	// senderLife is how long a sender that is not durable is remembered after its last message.
	senderLife = 7 * 24 * time.Hour
	// retiredLife outlasts anything that a dead connection could still deliver.
	retiredLife = 5 * time.Minute
)

// Sender identifies a source that numbers its messages, so that a resend is not stored twice.
// With no ID, every message is new.
type Sender struct {
	ID string
	// Settled promises that nothing with this number or a lower one is still to be stored.
	Settled uint64
	// Durable senders are remembered until they retire.
	Durable bool
}

// Batch is messages for a destination, or a list of them, numbered from First on.
type Batch struct {
	Destination string
	Sender      Sender
	First       uint64
	// Resend says that an earlier copy may be on its way to the disk.
	Resend   bool
	Messages []message.Message
}

// Result is the outcome for one message. One with an Err is not stored.
type Result struct {
	// ID is the original's for a repeat, and zero for a repeat that its sender had settled.
	ID     message.ID
	Repeat bool
	Err    error
}

// Send stores one message, and returns once it is on disk.
func (s *Session) Send(ctx context.Context, destination string, m *message.Message) (message.ID, error) {
	result, err := s.sendOne(ctx, &Batch{Destination: destination, Messages: []message.Message{*m}}, nil)
	if err != nil {
		return message.ID{}, err
	}
	return result.ID, result.Err
}

func (s *Session) sendOne(ctx context.Context, batch *Batch, body *message.Blob) (Result, error) {
	pending, err := s.submit(ctx, batch, body)
	if err != nil {
		return Result{}, err
	}
	results, err := pending.Wait(ctx)
	if err != nil {
		return Result{}, err
	}
	return results[0], nil
}

// Submit starts storing a batch, which it may change, and waits only while the disk is behind
// or a queue is full.
// Batches are stored in the order of the calls.
func (s *Session) Submit(ctx context.Context, batch *Batch) (*Pending, error) {
	return s.submit(ctx, batch, nil)
}

// submit takes over the blob, if there is one, as the body of the batch's only message.
func (s *Session) submit(ctx context.Context, batch *Batch, body *message.Blob) (*Pending, error) {
	x := s.x
	o := s.prepareBatch(batch, body, nil)
	p := x.newPending(o.results)
	var earlier []Result
	var err error
	// A copy that is stored already must not wait for room, or be refused for want of it.
	if batch.Resend && batch.Sender.ID != "" {
		earlier = s.recallApplied(batch.Sender, batch.First, len(batch.Messages))
		for i := range earlier {
			if earlier[i].Repeat && o.results[i].Err == nil {
				o.results[i] = earlier[i]
				x.discard(batch.Messages[i : i+1])
			}
		}
	}
	if err := x.store(ctx, o, p); err != nil {
		return nil, err
	}
	if earlier != nil && len(o.refused) > 0 {
		if earlier, err = s.recall(ctx, batch.Sender, batch.First, len(batch.Messages)); err != nil {
			return nil, err
		}
		for _, i := range o.refused {
			if earlier[i].Repeat {
				o.results[i] = earlier[i]
			}
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	p.finishOne()
	return p, nil
}

// prepareBatch checks a batch, and refuses the messages that cannot be stored.
func (s *Session) prepareBatch(batch *Batch, body *message.Blob, c *call) *outgoing {
	o := &outgoing{Batch: batch, session: s, call: c, results: make([]Result, len(batch.Messages))}
	var size int64
	for i := range batch.Messages {
		batch.Messages[i].Blob = body
		size += int64(len(batch.Messages[i].Body))
	}
	var err error
	if o.to, err = s.admit(batch, size); err == nil && o.to[0].Kind == message.Reply {
		o.awaited, err = s.findRequest(o.to[0])
	} else if err == nil && o.to[0].Kind == message.Type {
		if o.requestType = s.x.access.Load().types[o.to[0].Name]; o.requestType == nil {
			err = fault.New(fault.NotFound, "%s has just been removed", o.to[0])
		}
	}
	if err != nil {
		o.refuseRest(err)
		return o
	}
	// A queue knows its own name, so only a message to a topic or a type stores where it was sent.
	var names []string
	for _, d := range o.to {
		names = append(names, d.String())
	}
	o.scope = strings.Join(names, ",")
	var sentTo string
	if o.requestType != nil || slices.ContainsFunc(o.to, message.Destination.IsTopic) {
		sentTo = o.scope
	}
	for i := range batch.Messages {
		batch.Messages[i].Destination = sentTo
		if err := o.prepare(i); err != nil {
			o.refuse(i, err)
		}
	}
	return o
}

// admit applies the rules that hold for a batch as a whole, and returns its destinations.
func (s *Session) admit(batch *Batch, size int64) ([]message.Destination, error) {
	to, err := s.sendTo(batch.Destination)
	if err == nil && batch.Sender.ID != "" {
		err = s.checkSender(batch.Sender, batch.First, len(batch.Messages))
	}
	if err != nil {
		return nil, err
	}
	return to, s.x.journal.Room(size)
}

func (s *Session) checkSender(from Sender, first uint64, count int) error {
	switch {
	case len(from.ID) > maxSenderID:
		return fault.New(fault.TooLarge, "a sender's id is limited to %d bytes", maxSenderID)
	case first == 0 || first > 1<<62:
		return fault.New(fault.Invalid, "a sender with an id numbers its messages from 1")
	case first+uint64(count) > from.Settled+maxUnsettled:
		return fault.New(fault.TooLarge, "a sender may have %d numbers above those it has settled", maxUnsettled)
	}
	s.x.mu.Lock()
	defer s.x.mu.Unlock()
	if s.x.broker.OtherSenders(s.sender(from)) >= maxSendersPerApp {
		return fault.New(fault.TooLarge, "%s has %d senders, which is the limit: reuse a client, and close it when done", s.name, maxSendersPerApp)
	}
	return nil
}

// prepare checks message i, and makes it what is to be stored.
func (o *outgoing) prepare(i int) error {
	m := &o.Messages[i]
	if err := m.Check(); err != nil {
		return err
	}
	o.session.traceContext.AddTo(m)
	c, watch := o.session.came, watchOf(m)
	if m.Transit = nil; c == nil {
		m.ID, m.Sender, m.Node = message.ID{}, o.session.name, ""
	} else {
		watch = c.watch
	}
	if watch != 0 {
		if o.watches == nil {
			o.watches = make([]broker.Watch, len(o.Messages))
		}
		o.watches[i] = watch
	}
	var err error
	if o.requestType != nil {
		err = o.prepareRequest(m)
	} else if o.awaited != nil {
		err = o.prepareReply(m)
	} else if err = o.session.correctSender(m); err == nil && c != nil && c.addressee.app != "" {
		err = o.session.checkAddressed(m)
	}
	if err == nil {
		err = o.checkSignature(m)
	}
	if err != nil {
		return err
	}
	answersCall := o.awaited != nil && o.awaited.call != nil || c != nil && c.verdict != 0
	return o.session.prepareBody(m, !answersCall)
}

// prepareBody checks a file's body, and moves a large one that is to be stored into a blob.
func (s *Session) prepareBody(m *message.Message, stored bool) error {
	if len(m.Body) > message.MaxInline && stored {
		body, err := s.x.writeBlob(bytes.NewReader(m.Body))
		if err != nil {
			return err
		}
		m.Body, m.Blob = nil, body
	}
	if m.File == nil {
		return nil
	}
	file := *m.File
	if m.Blob != nil {
		file.SHA256 = m.Blob.SHA256
	} else {
		file.SHA256 = sha256.Sum256(m.Body)
	}
	if m.File.SHA256 != (message.Digest{}) && m.File.SHA256 != file.SHA256 {
		return fault.New(fault.Damaged, "%q does not match the SHA-256 that was sent with it; it may have changed meanwhile, so send it again", file.Name)
	}
	m.File = &file
	return nil
}

// recall says which of a sender's numbers an earlier attempt has stored. Those must not be
// refused now, as the sender would take them for lost.
func (s *Session) recall(ctx context.Context, from Sender, first uint64, count int) ([]Result, error) {
	if err := s.checkKey(s.x.access.Load()); err != nil {
		return nil, err
	}
	if err := s.x.commit(ctx, func() {}); err != nil {
		return nil, err
	}
	return s.recallApplied(from, first, count), nil
}

// recallApplied misses what is still on its way to the disk.
func (s *Session) recallApplied(from Sender, first uint64, count int) []Result {
	sender, earlier := s.sender(from), make([]Result, count)
	s.x.mu.Lock()
	defer s.x.mu.Unlock()
	for i := range earlier {
		stored := s.x.broker.Recall(sender, first+uint64(i))
		earlier[i] = Result{ID: s.x.idOf(stored.Seq), Repeat: stored.Repeat}
	}
	return earlier
}

func (s *Session) sender(from Sender) broker.Sender {
	sender := broker.Sender{App: s.name, ID: from.ID, Settled: from.Settled}
	if !from.Durable {
		sender.Expires = s.x.now() + micros(senderLife)
	}
	return sender
}

// Retire lets the node forget a sender whose id will not be used again.
func (s *Session) Retire(from Sender) error {
	if err := s.checkKey(s.x.access.Load()); err != nil {
		return err
	}
	sender := s.sender(from)
	sender.Expires = s.x.now() + micros(retiredLife)
	s.x.lock()
	defer s.x.unlock()
	s.x.broker.UpdateSender(sender)
	return nil
}
