package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"dxp/fault"
	"dxp/internal/adapter/mapper"
	"dxp/internal/exchange"
	"dxp/internal/wait"
	"dxp/message"
	"dxp/seal"
)

// job is the work on one message.
//
// Before a call that must not be repeated, a mark for the message is put on disk, and the
// transaction that settles the message removes it. So a mark that is there beforehand means that
// the node died during a call, and its absence that a repeat delivery is safe to run: one that was
// waiting for the target, say, or a dead letter that someone has retried.
type job struct {
	*adapter
	*exchange.Delivery
	// Nothing new starts once running ends, and what is under way is cut short when calling does.
	running, calling context.Context

	marked bool
	ending ending
}

func (j *job) mark() string { return "calling:" + j.consumer.Queue() + ":" + j.Message.ID.String() }

func (j *job) do() ending {
	err := j.answer()
	switch v := verdictOf(err); {
	case err == nil:
		j.noteDone(1)
	case v == down:
		j.ending.outage = err
		_ = j.settle(exchange.Release, "", nil) // it fails only if the consumer has ended, as dispatch reports
	default:
		if v == unknown {
			err = fmt.Errorf("the outcome is unknown, so see whether the target has it before you retry: %w", err)
		}
		if j.ending.reached {
			j.noteDone(0)
		}
		reason := j.describe(err)
		j.noteRefused(reason, v == unknown)
		_ = j.settle(exchange.Reject, "adapter "+j.name+": "+reason, nil)
	}
	return j.ending
}

func (j *job) answer() error {
	if j.marked = j.x.Stored(j.mark()) != nil; j.marked && !j.Idempotent {
		return fail(unknown, "the node stopped during an earlier call, and the target is not declared idempotent")
	}
	in, err := j.read()
	if err != nil {
		return fmt.Errorf("the message cannot be read: %w", err)
	}
	call, err := j.target.prepare(in)
	if err != nil {
		return fmt.Errorf("the message cannot be mapped: %w", err)
	}
	if !j.Idempotent && !j.InMemory {
		t := j.session.Begin()
		t.Store(j.mark(), []byte{1})
		if err := commit(j.calling, t); err != nil {
			return &failure{down, err}
		}
		j.marked = true
	}
	result, err := j.callWithRetries(call)
	if j.ending.reached = verdictOf(err) != down; err != nil {
		return err
	}
	replies, err := j.replies(in.scope, result)
	if err == nil {
		err = j.settle(exchange.Ack, "", replies)
	}
	if err != nil && j.Idempotent && j.running.Err() != nil {
		return &failure{down, err}
	} else if err != nil {
		return unusable(err)
	}
	return nil
}

func (j *job) read() (in input, err error) {
	m := &j.Message
	if seal.Encrypted(m) {
		return in, seal.ErrEncrypted
	} else if m.Size() > mapper.MaxSize {
		return in, mapper.ErrTooLarge
	}
	if in.payload = (payload{m.Flat(), j.Input.ContentType()}); m.Blob != nil {
		body, err := j.consumer.Open(j.Delivery)
		if err != nil {
			return in, err
		}
		defer func() { _ = body.Close() }()
		if in.body, err = io.ReadAll(body); err != nil {
			return in, err
		}
	}
	in.scope = mapper.Scope{Properties: m.Properties, Headers: mapper.Headers{
		ID: m.ID.String(), Sender: m.Sender, Destination: m.Destination, Accepted: m.Accepted.UTC().Format(time.RFC3339Nano),
		MessageID: m.MessageID, CorrelationID: m.CorrelationID, Type: m.Type, Group: m.Group, ContentType: m.ContentType,
	}}
	in.scope.Body, err = j.Input.Read(in.body)
	return in, err
}

func (j *job) callWithRetries(call call) (result, error) {
	timeout := cmp.Or(time.Duration(j.Timeout), defaultTimeout)
	backoff := wait.Backoff{First: cmp.Or(time.Duration(j.Backoff), defaultBackoff), Longest: longestBackoff}
	retries := defaultRetries
	if j.Retries != nil {
		retries = *j.Retries
	}
	for tries := 1; ; tries++ {
		ctx, cancel := context.WithTimeoutCause(j.calling, timeout, fmt.Errorf("there was no answer within %v", timeout))
		result, err := call(ctx)
		cancel()
		switch v := verdictOf(err); {
		case err == nil || v == refused || v == down || v == unknown && !j.Idempotent:
			return result, err
		case tries > retries && j.calling.Err() == nil:
			return result, fail(v, "gave up after %d tries: %w", tries, err)
		case !wait.Pause(j.running, backoff.Next()):
			return result, &failure{down, errStopped}
		}
		j.noteRetry()
	}
}

func (j *job) isRequest() bool { return strings.HasPrefix(j.From, string(message.Type)+"/") }

// replies returns none if there is nowhere to send one.
func (j *job) replies(scope mapper.Scope, r result) (_ []message.Message, err error) {
	if !j.isRequest() && j.To == "" {
		return nil, nil
	}
	if j.reply != nil {
		if scope.Result, scope.Status, scope.Changed = r.value, r.status, r.changed; r.value == nil {
			if scope.Result, err = j.Output.Read(r.body); err != nil {
				return nil, err
			}
		}
		if r.payload, err = (input{scope: scope}).write(j.reply); err != nil {
			return nil, err
		}
	}
	reply := message.Message{Body: r.body, ContentType: cmp.Or(r.contentType, j.Output.ContentType())}
	if utf8.Valid(r.body) {
		reply.Kind = message.Text
	}
	if m := &j.Message; !j.isRequest() { // the node addresses a request's reply
		reply.CorrelationID, reply.Group = cmp.Or(m.CorrelationID, m.ID.String()), m.Group
		m.TraceContext().AddTo(&reply)
	}
	return []message.Message{reply}, nil
}

// settle answers the delivery, sends its reply and removes its mark, all or none. It waits for room.
func (j *job) settle(outcome exchange.Outcome, reason string, replies []message.Message) error {
	if !j.marked && replies == nil {
		j.consumer.Settle(outcome, reason, []uint64{j.Tag})
		return nil
	}
	to := j.To
	if j.isRequest() {
		to = j.Message.ReplyTo
	}
	for {
		t := j.session.Begin()
		t.Hold = true
		var err error
		if replies != nil {
			err = t.Send(to, []message.Message{replies[0]})
		}
		if j.isRequest() && fault.CodeOf(err) == fault.NotFound { // its caller has stopped waiting
			t.Rollback()
			return j.settle(outcome, reason, nil)
		}
		if j.marked {
			t.Store(j.mark(), nil)
		}
		t.Settle(j.consumer, outcome, reason, []uint64{j.Tag})
		if outcome == exchange.Ack { // only a send can wait for room, or be given up
			err = commit(j.calling, t)
		} else {
			err = commit(context.WithoutCancel(j.calling), t)
		}
		if fault.CodeOf(err) != fault.Full || !wait.Pause(j.calling, j.noteTrouble(err)) {
			return err
		}
	}
}

// commit returns once a transaction is on disk or has failed. Only its wait for room ends with ctx.
func commit(ctx context.Context, t *exchange.Transaction) error {
	pending, err := t.Commit(ctx)
	if errors.Is(err, context.Canceled) {
		return why(ctx, err)
	} else if err != nil {
		return err
	}
	_, err = pending.Wait(context.WithoutCancel(ctx))
	return err
}
