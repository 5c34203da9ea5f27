package exchange

import (
	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/config"
)

var errNowhere = fault.New(fault.Conflict, "the configuration has just changed")

// Forward is Poll for a worker that hands messages on unread. Each moves, with its id, into all the
// queues that to names, whatever their limits. It is asked under the configuration of the moment,
// so that a queue which is added misses no later message. If it names none, nothing moves.
func (c *Consumer) Forward(to func(*config.Document) []string) (count int, err error) {
	if err := c.session.RequireAdmin(); err != nil {
		return 0, err
	}
	ended := c.locked(func(b *broker.Broker) {
		doc, _ := c.session.x.Config()
		queues := to(doc)
		if len(queues) == 0 {
			err = errNowhere
			return
		}
		c.handouts = b.Take(c.inner, c.handouts[:0], maxUnwritten)
		seqs := make([]uint64, len(c.handouts))
		for i, h := range c.handouts {
			seqs[i] = h.Seq
		}
		b.Forward(c.inner, queues, seqs)
		count, c.written = len(seqs), nil
	})
	if ended != nil {
		return 0, ended
	}
	return count, err
}
