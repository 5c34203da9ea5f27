package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/remote"
	"dxp/internal/remote/email"
	"dxp/internal/supervise"
	"dxp/internal/trace"
	"dxp/internal/wait"
	"dxp/seal"
)

// batchSize is how many messages a target has in hand, unless it makes bundles.
const batchSize = 256

// courier is the way to one target. It connects when it has to, and stays connected until close.
type courier interface {
	// deliver settles each parcel, and gives the cause for one that has not arrived. If the target
	// takes nothing at all, it returns that error instead, and leaves the rest unsettled.
	deliver(ctx context.Context, parcels []*parcel) error
	close()
}

// hopeless is a failure that another attempt would only repeat.
type hopeless struct{ error }

// target delivers one queue to one place.
type target struct {
	settings config.Publication
	name     string // of its publication or folder
	place    config.Target
	x        *exchange.Exchange
	session  *exchange.Session
	progress *supervise.Progress
	packer   packer
	// bundleTime returns the time in a bundle's name, once all that belongs in it is in the queue.
	bundleTime func() time.Time
	hurried    chan struct{}

	courier   courier
	consumer  *exchange.Consumer
	downSince time.Time
	backoff   wait.Backoff
}

func newTarget(x *exchange.Exchange, kind, name string, settings config.Publication, place config.Target, log *slog.Logger) *target {
	status := supervise.Transfer{Kind: kind, Name: name, Queue: place.Queue, Place: config.HidePasswords(place.URL)}
	return &target{
		settings: settings, name: name, place: place, x: x, session: x.System(), progress: supervise.NewProgress(status, log, settings.Secrets()...),
		packer: newPacker(name, settings), bundleTime: time.Now, hurried: make(chan struct{}, 1),
	}
}

func (t *target) hurry() {
	wait.Raise(t.hurried)
}

// run holds no message while it pauses, so that the queue can be purged or moved meanwhile.
func (t *target) run(ctx context.Context) {
	_, t.backoff.First, t.backoff.Longest = t.settings.Retries().Redelivery()
	for err := t.serve(ctx); ctx.Err() == nil; err = t.serve(ctx) {
		t.progress.Wait(err)
		if !wait.PauseOr(ctx, t.backoff.Next(), t.hurried) {
			return
		}
	}
}

func (t *target) newCourier() (courier, error) {
	address, err := t.settings.Locate(t.place)
	if err != nil {
		return nil, err
	}
	switch address.Scheme {
	case "mailto":
		t.packer.capacity = email.Capacity(t.settings.Mail.Limit())
		return newMailer(t, address)
	case "http", "https":
		return newWebhook(t, address)
	}
	return newFiler(t, address), nil
}

func (t *target) serve(ctx context.Context) (err error) {
	if t.courier == nil {
		made, err := t.newCourier()
		if err != nil {
			return err
		}
		t.courier = made
	}
	if t.consumer, err = t.session.Open(ctx, exchange.Source{Destination: t.place.Queue}); err != nil {
		return err
	}
	defer t.consumer.Close()
	defer t.courier.close()
	for {
		parcels, err := t.take(ctx)
		if err != nil {
			return err
		}
		if err := t.courier.deliver(ctx, parcels); err != nil {
			if ctx.Err() != nil || !t.giveUp(parcels, err) {
				return err
			}
			t.courier.close()
		}
	}
}

// take waits for a message, and packs it with those that are ready behind it.
func (t *target) take(ctx context.Context) ([]*parcel, error) {
	var singles []*parcel
	var items []*item
	poll := func() error {
		deliveries, err := t.consumer.Poll()
		for i := range deliveries {
			if seal.Encrypted(&deliveries[i].Message) {
				t.consumer.Reject(seal.ErrEncrypted.Error(), deliveries[i].Tag)
				t.progress.Fail(seal.ErrEncrypted)
				t.consumer.Grant(1)
				continue
			}
			p := t.packer.single(t.consumer, &deliveries[i])
			if items = append(items, p.items[0]); t.settings.Bundle == "" {
				singles = append(singles, p)
			}
		}
		return err
	}
	t.consumer.Grant(1)
	for idle := time.After(remote.IdleTime); len(items) == 0; {
		select {
		case <-t.consumer.Ready():
		case <-idle:
			t.courier.close()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if err := poll(); err != nil {
			return nil, err
		}
	}
	if t.settings.Bundle == "" {
		err := drain(ctx, t.consumer, batchSize-1, poll)
		return singles, err
	}
	at := t.bundleTime()
	err := drain(ctx, t.consumer, maxBundled-1, poll)
	return t.packer.bundle(items, at), err
}

// settle acknowledges a parcel, or else has it tried again after a back-off, up to the queue's limit.
func (t *target) settle(p *parcel, failure error) {
	p.settled, t.downSince = true, time.Time{}
	t.backoff.Reset()
	if failure == nil {
		for _, it := range p.items {
			t.note(it)
		}
		t.consumer.Ack(p.tags()...)
		t.progress.Done(len(p.items))
		return
	}
	outcome := exchange.Nack
	if errors.As(failure, new(hopeless)) {
		outcome = exchange.Reject
	}
	failure = fmt.Errorf("%s: %w", p.name, failure)
	t.consumer.Settle(outcome, t.progress.Describe(failure), p.tags())
	t.progress.Fail(failure)
}

// note tells the trace that a message has arrived.
func (t *target) note(it *item) {
	t.consumer.Note(it.brief, trace.Event{Kind: trace.Published, Detail: config.HidePasswords(t.place.URL)})
}

// giveUp makes dead letters of the messages that have waited too long for a target that is down,
// and reports whether that was all that were in hand.
func (t *target) giveUp(parcels []*parcel, cause error) bool {
	t.downSince = cmp.Or(t.downSince, time.Now())
	patience := t.settings.Patience()
	if patience == 0 || time.Since(t.downSince) < patience {
		return false
	}
	reason, all := fmt.Sprintf("gave up after %v: %s", config.Duration(patience), t.progress.Describe(cause)), true
	for _, p := range slices.DeleteFunc(slices.Clone(parcels), func(p *parcel) bool { return p.settled }) {
		for _, it := range p.items {
			if time.Since(it.accepted) >= patience {
				t.consumer.Reject(reason, it.tag)
			} else {
				all = false
			}
		}
	}
	if all {
		t.progress.Wait(cause)
	}
	return all
}
