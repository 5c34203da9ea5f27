package backup

import (
	"context"
	"io"

	"dxp/fault"
	"dxp/internal/exchange"
)

// Give is Write for an account. A backup holds every body and the node's keys, so it takes every right.
func (s *Source) Give(ctx context.Context, to *exchange.Session, out io.Writer) (err error) {
	// Recorded first, since one that breaks off has handed data over all the same.
	err = to.Require(exchange.Administer | exchange.ReadBodies)
	if to.Record(&err, "backup.take", ""); err != nil {
		return err
	}
	return s.Write(ctx, out)
}

// Run has an operator write a scheduled backup now, and returns once it is on disk.
func (s *Scheduler) Run(ctx context.Context, by *exchange.Session, name string) (err error) {
	defer by.Record(&err, "backup.run", name)
	if err := by.Require(exchange.Operate); err != nil {
		return err
	}
	for _, j := range s.jobs.Workers() {
		if j.name == name {
			return j.take(ctx)
		}
	}
	return fault.New(fault.NotFound, "this node runs no backup %.300q: 'dxp status' shows those that it does", name)
}
