package broker

import "slices"

// Discard removes messages whose bytes are lost, whatever their state. A sender may use their keys
// again. That is not an operation, so it is only for a state that is about to become a snapshot.
func (b *Broker) Discard(lost []Placed) {
	byQueue, seqs := map[string][]uint64{}, map[uint64]bool{}
	for _, m := range lost {
		byQueue[m.Queue], seqs[m.Seq] = append(byQueue[m.Queue], m.Seq), true
	}
	for name, some := range byQueue {
		b.writeForEach(opRemove, b.queue(name), some)
	}
	for _, window := range b.keys {
		window.order = slices.DeleteFunc(window.order, func(key uint64) bool {
			if !seqs[window.seqs[key]] {
				return false
			}
			delete(window.seqs, key)
			return true
		})
	}
}
