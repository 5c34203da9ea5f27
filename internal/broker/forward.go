package broker

import "slices"

// Forward moves messages that c has taken into each of some other queues, in one operation. They
// keep their ids and their order, and their bytes are not copied.
func (b *Broker) Forward(c *Consumer, to []string, seqs []uint64) {
	for _, seq := range seqs {
		b.letGo(c, seq)
		b.setState(c.queue, c.queue.find(seq), leaving)
		c.queue.acknowledged++
	}
	if c.queue.policy.KeepDelivered {
		to = slices.Concat(to, []string{DeliveredPrefix + c.queue.name})
	}
	b.writeTransfer(c.queue, seqs, to, 0)
}

// keepForwarded has a message wait to be kept, as an acknowledgement would.
func (b *Broker) keepForwarded(kept *queue, e *entry, x extras) {
	if kept.find(e.seq) == nil {
		b.hold(e, x)
		b.link(kept, entry{seq: e.seq, Location: e.Location}, extras{blob: x.blob}, nil)
	}
}
