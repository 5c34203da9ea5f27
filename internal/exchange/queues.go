package exchange

import (
	"context"
	"slices"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/config"
	"dxp/internal/envelope"
	"dxp/internal/selector"
)

// queuePage is how many messages an operation on a whole queue handles in one turn at the broker.
const queuePage = 1 << 14

// configure gives a queue its settings. It is called with the broker locked.
func (x *Exchange) configure(queue string, settings config.Queue) {
	limit, backoff, maxBackoff := settings.Redelivery()
	x.broker.SetPolicy(queue, broker.Policy{
		MaxDeliveries: limit, Backoff: micros(backoff), MaxBackoff: micros(maxBackoff), AlwaysBackOff: settings.Backoff != 0,
		MaxMessages: settings.MaxMessages, MaxBytes: int64(settings.MaxSize), KeepExpired: micros(settings.ExpiredRetention()),
		KeepDelivered: settings.Keeps(),
	})
	x.fullWaits[queue] = settings.WaitWhenFull()
}

// configureOnce gives the defaults to a queue that has no settings yet.
func (x *Exchange) configureOnce(queue string) {
	if _, configured := x.fullWaits[queue]; !configured {
		x.configure(queue, config.Queue{})
	}
}

func (s *Session) administer(name string) (queue string, err error) {
	if err := s.Require(Operate); err != nil {
		return "", err
	}
	return s.queueNamed(name, mayList)
}

// Pause stops a queue's deliveries, across restarts, or starts them again. It goes on taking messages.
func (s *Session) Pause(name string, paused bool) (err error) {
	defer s.Record(&err, map[bool]string{true: "queue.pause", false: "queue.resume"}[paused], name)
	queue, err := s.administer(name)
	if err != nil {
		return err
	}
	return s.x.commit(context.Background(), func() {
		var mark []byte
		if paused {
			mark = []byte{1}
		}
		s.x.broker.Set(settingPaused+queue, mark)
		s.x.broker.Pause(queue, paused)
	})
}

// Purge removes the messages of a queue that a selector chooses, except those that a consumer
// holds, and says how many.
func (s *Session) Purge(ctx context.Context, name, selectorText string) (count int, err error) {
	defer s.Record(&err, "queue.purge", name, "selector", selectorText, "messages", &count)
	return s.changeIdle(ctx, name, selectorText, s.x.broker.Purge)
}

// CountIdle says how many messages Purge would remove now.
func (s *Session) CountIdle(ctx context.Context, name, selectorText string) (int, error) {
	return s.changeIdle(ctx, name, selectorText, func(_ string, seqs []uint64) int { return len(seqs) })
}

// Move is Purge that puts the messages into another queue, whatever its limits, with their ids
// and in their order.
func (s *Session) Move(ctx context.Context, name, to, selectorText string) (count int, err error) {
	defer s.Record(&err, "queue.move", name, "to", to, "selector", selectorText, "messages", &count)
	other, err := s.administer(to)
	if err != nil {
		return 0, err
	}
	if from, _ := s.queueNamed(name, mayList); from == other || isOwnQueue(other) {
		return 0, fault.New(fault.Invalid, "messages can move only to another queue that is declared")
	}
	return s.changeIdle(ctx, name, selectorText, func(queue string, seqs []uint64) int { return s.x.broker.Transfer(queue, other, seqs) })
}

func (s *Session) changeIdle(ctx context.Context, name, selectorText string, change func(queue string, seqs []uint64) int) (count int, err error) {
	x := s.x
	queue, err := s.administer(name)
	if err != nil {
		return 0, err
	}
	wants, err := selector.Parse(selectorText)
	if err != nil {
		return 0, err
	}
	x.adminMu.Lock()
	defer x.adminMu.Unlock()
	x.lock()
	idle := x.broker.Idle(queue)
	x.unlock()
	for seqs := range slices.Chunk(idle, queuePage) {
		if wants != nil {
			if seqs, err = x.choose(queue, seqs, wants); err != nil {
				return count, err
			}
		}
		if err := ctx.Err(); err != nil {
			return count, err
		}
		if err := x.commit(context.Background(), func() { count += change(queue, seqs) }); err != nil {
			return count, err
		}
	}
	return count, nil
}

func (x *Exchange) choose(queue string, seqs []uint64, wants *selector.Selector) (chosen []uint64, err error) {
	head := envelope.Head{Deliveries: 1}
	err = x.eachHead(queue, seqs, func(i int, raw []byte) {
		if head.ID = x.idOf(seqs[i]); head.Read(raw) == nil && wants.Match(&head) {
			chosen = append(chosen, seqs[i])
		}
	})
	return chosen, err
}
