// Package monitor says where each message is and what is late: the trace, the throughput and the arrival board.
package monitor

import (
	"context"
	"io"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/internal/monitor/board"
)

// Monitor is a node's trace and board. It is safe for concurrent use. A nil one is that of a node
// that runs with --no-trace: its queries fail and say so, and Standings and Throughput are empty.
type Monitor struct{}

var errOff = fault.New(fault.Refused, "this node keeps no trace: start it without --no-trace")

// Trace returns the timeline of the message with an id, or those of the newest files with a name.
// An app gets only what it has sent or received. If there is nothing, it fails with fault.NotFound.
func (m *Monitor) Trace(ctx context.Context, s *exchange.Session, idOrName string) ([]Timeline, error) {
	return nil, errOff
}

// Search returns a page of events. An app gets only its own.
func (m *Monitor) Search(ctx context.Context, s *exchange.Session, search Search) (*Found, error) {
	return nil, errOff
}

// Throughput returns a point for each step, oldest first. The caller checks rights, as for all that follows.
func (m *Monitor) Throughput(chart Chart) []Point { return nil }

// Status returns the state of the store.
func (m *Monitor) Status() Status { return Status{} }

// Board returns a page of an expectation's board.
func (m *Monitor) Board(ctx context.Context, q board.Query) (*board.Page, error) { return nil, errOff }

// Rates returns completeness and timeliness by day or month.
func (m *Monitor) Rates(ctx context.Context, q board.RatesQuery) (*board.Rates, error) {
	return nil, errOff
}

// BoardCSV writes a line for each cell of all the stations that match, whatever Offset and Limit say.
func (m *Monitor) BoardCSV(ctx context.Context, w io.Writer, q board.Query) error { return errOff }

// RatesCSV writes a line for each station and period, whatever Offset and Limit say.
func (m *Monitor) RatesCSV(ctx context.Context, w io.Writer, q board.RatesQuery) error { return errOff }

// Standings says for each expectation, in order of name, who is late or missing now. It is cheap
// enough to call every few seconds. On a gateway it is empty.
func (m *Monitor) Standings(ctx context.Context) ([]board.Standing, error) { return nil, nil }
