package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/message"
)

// DeadLetter is a message that was given up on, without its body. OpenBody gives that.
type DeadLetter struct {
	Message    message.Message
	Size       int64
	Queue      string
	Reason     string
	At         time.Time
	Deliveries int
}

// DeadFilter chooses dead letters. A zero field allows any.
type DeadFilter struct {
	// Queue is a queue, a topic, or a type. The invalid channel is type/*.
	Queue string
	IDs   []message.ID
	Limit int
}

// chooseDead returns the sequences of the chosen dead letters by queue, oldest first. It fails
// if an id names none.
func (s *Session) chooseDead(filter DeadFilter) (map[string][]uint64, error) {
	err := s.Require(View)
	wantedType, byType := strings.CutPrefix(filter.Queue, "type/")
	if err == nil && filter.Queue != "" && !byType {
		filter.Queue, err = s.queueNamed(filter.Queue, mayList)
	}
	if err != nil {
		return nil, err
	}
	x := s.x
	unseen := map[message.ID]bool{}
	for _, id := range filter.IDs {
		unseen[id] = true
	}
	var origins map[uint64]message.ID
	if slices.ContainsFunc(filter.IDs, func(id message.ID) bool { return !x.gave(id) || x.access.Load().net.linked() }) {
		if origins, err = x.deadOrigins(); err != nil {
			return nil, err
		}
	}
	chosen, count := map[string][]uint64{}, 0
	x.lock()
	defer x.unlock()
	for queue, seq := range x.broker.Dead() {
		id := cmp.Or(origins[seq], x.idOf(seq))
		_, typeName, ofRequest := splitRequestQueue(queue)
		inQueue := filter.Queue == "" || queue == filter.Queue || byType && ofRequest && (wantedType == "*" || wantedType == typeName)
		if _, named := unseen[id]; !inQueue || len(unseen) > 0 && !named {
			continue
		} else if named {
			unseen[id] = false
		}
		chosen[queue] = append(chosen[queue], seq)
		if count++; count == filter.Limit {
			return chosen, nil
		}
	}
	for _, id := range filter.IDs {
		if unseen[id] {
			return nil, notFound(id, "a dead letter: 'dxp dead list' shows those that are")
		}
	}
	return chosen, nil
}

// EachDeadLetter visits dead letters, by queue and then oldest first, until visit fails.
func (s *Session) EachDeadLetter(filter DeadFilter, visit func(DeadLetter) error) error {
	chosen, err := s.chooseDead(filter)
	if err != nil {
		return err
	}
	reader := s.x.newReader()
	defer reader.close()
	for _, queue := range slices.Sorted(maps.Keys(chosen)) {
		for _, seq := range chosen[queue] {
			letter, err := s.x.readDead(reader, queue, seq)
			if letter != nil {
				letter.Reason = s.Reason(letter.Reason)
				err = visit(*letter)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// readDead returns nil for a message that is no longer a dead letter.
func (x *Exchange) readDead(reader *reader, queue string, seq uint64) (*DeadLetter, error) {
	x.reading.RLock()
	defer x.reading.RUnlock()
	x.lock()
	dead, found := x.broker.DeadLetter(queue, seq)
	x.unlock()
	if !found {
		return nil, nil
	}
	letter := &DeadLetter{Queue: queue, Reason: dead.Reason, At: timeOf(dead.At), Deliveries: dead.Deliveries}
	// One whose envelope is damaged is listed all the same: its reason says so.
	if err := reader.read(seq, dead.Location, &letter.Message); errors.Is(err, errFreed) {
		return nil, nil
	} else if err != nil && fault.CodeOf(err) != fault.Damaged {
		return nil, err
	}
	m := &letter.Message
	letter.Size = max(m.Size(), int64(len(m.Flat())))
	m.Body, m.Map, m.Stream = nil, nil, nil
	return letter, nil
}

// DeadLetters collects what EachDeadLetter visits.
func (s *Session) DeadLetters(ctx context.Context, filter DeadFilter) (letters []DeadLetter, err error) {
	err = s.EachDeadLetter(filter, func(letter DeadLetter) error {
		letters = append(letters, letter)
		return ctx.Err()
	})
	return letters, err
}

// RetryDead returns dead letters to their places in their queues, and says how many. One that had
// no subscriber or receiver goes to those that there are now, and stays if there are none.
func (s *Session) RetryDead(filter DeadFilter) (int, error) {
	x := s.x
	return s.changeDead("dead.retry", filter, func(queue string, seqs []uint64) (count int, err error) {
		var owed broker.Time
		if strings.HasPrefix(queue, prefixType) {
			owed = micros(openFor)
		} else if !strings.HasPrefix(queue, prefixTopic) {
			return len(seqs), x.commit(context.Background(), func() {
				x.noteRetry(queue)
				x.broker.Revive(queue, seqs)
			})
		}
		reader := x.newReader()
		defer reader.close()
		for _, seq := range seqs {
			letter, err := x.readDead(reader, queue, seq)
			if err != nil {
				return count, err
			} else if letter == nil {
				continue
			}
			to, _ := message.ParseDestinations(letter.Message.Destination) // it was sent so
			x.lock()
			if queues, _ := s.route(nil, to, &letter.Message); len(queues) > 0 {
				x.broker.Reroute(queue, seq, queues, owed)
				count++
			}
			x.unlock()
		}
		return count, x.commit(context.Background(), func() {})
	})
}

// DropDead removes dead letters for good, and says how many.
func (s *Session) DropDead(filter DeadFilter) (int, error) {
	return s.changeDead("dead.drop", filter, func(queue string, seqs []uint64) (int, error) {
		return len(seqs), s.x.commit(context.Background(), func() { s.x.broker.Drop(queue, seqs) })
	})
}

func (s *Session) changeDead(action string, filter DeadFilter, change func(queue string, seqs []uint64) (int, error)) (count int, err error) {
	defer s.Record(&err, action, filter.Queue, "messages", &count, "ids", strings.Trim(fmt.Sprint(filter.IDs), "[]"))
	if err := s.Require(Operate); err != nil {
		return 0, err
	}
	s.x.adminMu.Lock()
	defer s.x.adminMu.Unlock()
	chosen, err := s.chooseDead(filter)
	if err != nil {
		return 0, err
	}
	for queue, seqs := range chosen {
		changed, err := change(queue, seqs)
		if count += changed; err != nil {
			return count, err
		}
	}
	return count, nil
}
