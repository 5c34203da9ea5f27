package broker

// QueueStatus is a queue's state at one moment.
type QueueStatus struct {
	Name string
	// Ready messages wait for a consumer, Held ones for its answer, Waiting ones for their time.
	Ready, Held, Waiting, Dead int
	Bytes                      int64
	Oldest                     Time // when the oldest message that is not dead was accepted, or 0
	Consumers                  int
	Paused                     bool
	Accepted, Acknowledged     int64
}

// Status describes every queue that has been used or given a policy, by name.
func (b *Broker) Status() []QueueStatus {
	var all []QueueStatus
	for _, q := range b.sortedQueues() {
		all = append(all, q.status())
	}
	return all
}

func (q *queue) status() QueueStatus {
	status := QueueStatus{
		Name:  q.name,
		Ready: q.states[ready], Held: q.states[held] + q.states[leaving], Waiting: q.states[waiting], Dead: q.states[dead],
		Bytes: q.bytes, Consumers: len(q.consumers), Paused: q.paused, Accepted: q.accepted, Acknowledged: q.acknowledged,
	}
	for p := range q.lanes {
		for e := range q.lanes[p].from(0) {
			if status.Oldest == 0 || AcceptedAt(e.seq) < status.Oldest {
				status.Oldest = AcceptedAt(e.seq)
			}
			break
		}
	}
	return status
}

// Entries returns the size of the index.
func (b *Broker) Entries() (n int) {
	for _, q := range b.queues {
		n += q.messages() + q.states[dead]
	}
	return n
}
