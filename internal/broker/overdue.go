package broker

// Overdue counts, by queue, the requests that still await a reply after their deadline. It looks
// at every event.
func (b *Broker) Overdue() map[string]int {
	counts := map[string]int{}
	q := b.queues[EventQueue]
	if q == nil {
		return counts
	}
	for seq, handle := range q.notes {
		if n := handle.Value(); n.kind == Deadline {
			if e := q.find(seq); e != nil && e.state != leaving && q.event(e).Postponed && !b.Find(n.queue, q.about[seq]).Dead {
				counts[n.queue]++
			}
		}
	}
	return counts
}
