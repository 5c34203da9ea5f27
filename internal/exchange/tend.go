package exchange

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/config"
	"dxp/message"
)

const (
	// overdueInterval is how often links are searched for messages that have waited too long.
	overdueInterval = 250 * time.Millisecond
	// rehomePage is how many messages leave a queue in one write.
	rehomePage = 32
	// maxFailuresKept bounds what a link's max_failures can be told apart at.
	maxFailuresKept = 100_000
)

// linkTrouble is what counts against the messages that wait for a link. It is guarded by x.mu.
type linkTrouble struct {
	failures []broker.Time // the last few
	retried  broker.Time   // when its dead letters were last retried, which starts their wait anew
}

// Backlog is what waits for a link.
type Backlog struct {
	Messages, Dead int
	Bytes          int64
	Oldest         time.Duration
}

// Backlog returns what waits on this node to cross a link.
func (x *Exchange) Backlog(link string) Backlog {
	x.lock()
	defer x.unlock()
	q := x.broker.StatusOf(linkQueue(link))
	backlog := Backlog{Messages: q.Ready + q.Held + q.Waiting, Dead: q.Dead, Bytes: q.Bytes}
	if q.Oldest != 0 {
		backlog.Oldest = max(0, x.Now().Sub(timeOf(q.Oldest)))
	}
	return backlog
}

// LinkFailed counts a lost connection, or a vain attempt at one, against the messages that wait for a link.
func (x *Exchange) LinkFailed(link string) {
	n := x.access.Load().net
	limit := min(n.settingsOf(link).MaxFailures, maxFailuresKept)
	if limit == 0 {
		return
	}
	x.lock()
	defer x.unlock()
	t := x.troubles[link]
	t.failures = append(t.failures, x.now())
	t.failures = t.failures[max(0, len(t.failures)-limit):]
	if x.troubles[link] = t; len(t.failures) == limit {
		x.giveUp(link, t.failures[0], fmt.Sprintf("%s failed %d times while it waited", n.describe(link), limit))
	}
}

// giveUp is called with the broker locked.
func (x *Exchange) giveUp(link string, before broker.Time, reason string) {
	const inDoubt = "; it may have arrived, and then leaves the dead letters by itself once the link is back"
	for x.broker.BuryBefore(linkQueue(link), before, queuePage, reason, reason+inDoubt) == queuePage {
		x.unlock()
		x.lock()
	}
}

// Overdue returns the reason to give up on a message that a link holds, or "" if there is none.
func (l *Link) Overdue(tag uint64) string {
	l.x.mu.Lock()
	defer l.x.mu.Unlock()
	if before, reason := l.x.overdueBefore(l.Name); broker.AcceptedAt(tag) < before {
		return reason
	}
	return ""
}

func (x *Exchange) overdueBefore(link string) (before broker.Time, reason string) {
	n := x.access.Load().net
	limit := n.settingsOf(link).MaxDelay
	if before = x.now() - micros(time.Duration(limit)); limit == 0 || before < x.troubles[link].retried {
		return 0, ""
	}
	return before, fmt.Sprintf("it waited for %s longer than its max_delay of %v", n.describe(link), limit)
}

// noteRetry is called with the broker locked, as a queue's dead letters are retried.
func (x *Exchange) noteRetry(queue string) {
	if link, _, is := splitLinkQueue(queue); is {
		x.troubles[link] = linkTrouble{retried: x.now()}
	}
	raise(x.untended)
}

// configureLinks follows the configuration. It is called with the broker locked.
func (x *Exchange) configureLinks(n *network) {
	for _, link := range n.links() {
		queue := linkQueue(link)
		x.configure(queue, config.Queue{MaxDeliveries: new(0), MaxSize: n.settingsOf(link).MaxSize})
		x.configure(queue+callsSuffix, config.Queue{MaxDeliveries: new(0)})
		if x.broker.Shut(queue, ""); x.links[link] == nil {
			x.broker.Shut(queue+callsSuffix, n.describe(link)+" is down")
		}
	}
	for _, l := range x.links {
		raise(l.wake)
	}
	raise(x.untended)
}

// tend does the chores of a node that has links.
func (x *Exchange) tend(ctx context.Context) {
	for {
		var overdue <-chan time.Time
		n := x.access.Load().net
		for _, link := range n.links() {
			if n.settingsOf(link).MaxDelay > 0 {
				overdue = time.After(overdueInterval)
				x.lock()
				if before, reason := x.overdueBefore(link); before > 0 {
					x.giveUp(link, before, reason)
				}
				x.unlock()
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-overdue:
		case <-x.untended:
			if err := errors.Join(x.reseat(), x.rehomeAll(ctx)); err != nil && ctx.Err() == nil {
				x.Log.Warn("cannot move messages to their queue's new home; trying again", "error", err)
				time.AfterFunc(troublePause, func() { raise(x.untended) })
			}
		}
	}
}

// rehomeAll sends on what waits in queues that now live elsewhere.
func (x *Exchange) rehomeAll(ctx context.Context) error {
	n := x.access.Load().net
	if !n.linked() {
		return nil
	}
	if err := x.commit(ctx, func() {}); err != nil { // what was routed before the change may be on its way to the disk
		return err
	}
	for _, q := range x.queueStatus() {
		link, _, isLink := splitLinkQueue(q.Name)
		if q.Ready+q.Waiting == 0 {
			continue
		}
		if isLink && !slices.Contains(n.links(), link) {
			x.lock()
			x.broker.Shut(q.Name, link+" is no longer a gateway below "+n.self)
			x.unlock()
		} else if _, _, moved := n.newHome(q.Name); moved {
			if err := x.rehome(ctx, q.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// newHome returns how the messages of one of this node's queues get to where it now lives.
func (n *network) newHome(queue string) (to message.Destination, by leg, moved bool) {
	if app, typeName, is := splitRequestQueue(queue); is {
		i := slices.IndexFunc(n.receivers[typeName], func(r receiver) bool { return r.app == app })
		if i < 0 {
			return to, by, false
		}
		to, by = message.Destination{Kind: message.Type, Name: typeName}, leg{n.receivers[typeName][i].link, app}
	} else if _, declared := n.state.Document().Readable(queue); declared {
		to = message.Destination{Kind: message.Queue, Name: queue}
		by = leg{n.linkFor(to), to.String()}
	}
	return to, by, by.link != ""
}

func (x *Exchange) rehome(ctx context.Context, queue string) error {
	x.lock()
	idle := x.broker.Idle(queue)
	x.unlock()
	slices.Sort(idle)
	for seqs := range slices.Chunk(idle, rehomePage) {
		if err := x.rehomeSome(ctx, queue, seqs); err != nil {
			return err
		}
	}
	return nil
}

func (x *Exchange) rehomeSome(ctx context.Context, queue string, seqs []uint64) error {
	x.adminMu.Lock()
	defer x.adminMu.Unlock()
	_, by, moved := x.access.Load().net.newHome(queue)
	if !moved {
		return nil
	}
	messages := map[uint64]*message.Message{}
	for _, seq := range seqs {
		m := &message.Message{}
		if err := x.readMessage(queue, seq, m); err == nil && m.Properties[message.SynchronousProperty] == nil { // a call times out where it is
			messages[seq] = m
		} else if code := fault.CodeOf(err); err != nil && code != fault.NotFound && code != fault.Damaged {
			return err
		}
	}
	written := make(barrier)
	x.lock()
	x.journal.Atomically(func() {
		for _, seq := range seqs {
			if watch, idle := x.broker.Watching(queue, seq); idle && messages[seq] != nil {
				x.moveToLink(queue, seq, *messages[seq], transit{legs: []leg{by}, legsOnly: true, watch: watch})
			}
		}
		x.flush()
	}, written)
	x.unlock()
	return x.await(ctx, written)
}

// moveToLink stores a message anew, with its id and what is left of its waits.
func (x *Exchange) moveToLink(queue string, seq uint64, m message.Message, t transit) {
	age := max(0, x.Now().Sub(timeOf(broker.AcceptedAt(seq))))
	if m.Delay = max(0, m.Delay-age); m.TTL > 0 {
		m.TTL = max(m.TTL-age, time.Microsecond)
	}
	m.Transit = t.append(nil)
	x.stampNode(&m)
	o := &outgoing{Batch: &Batch{Messages: []message.Message{m}}, session: x.As(m.Sender), results: make([]Result, 1)}
	send := o.send([]string{linkQueue(t.legs[0].link)}, 1)
	x.storeRun(o, x.newPending(o.results), &send, o.results, true)
	x.broker.Discharge(queue, []uint64{seq})
	for _, open := range x.broker.OpenRequests(seq) {
		if open.Queue == queue {
			x.broker.FinishEvent(open.Seq)
		}
	}
}
