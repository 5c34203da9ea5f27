package overview

import "dxp/internal/exchange"

// Trace describes the store of the trace.
type Trace struct {
	Events int64  `json:"events"`
	Bytes  int64  `json:"bytes"`
	Oldest string `json:"oldest,omitempty"`
	Error  string `json:"error,omitempty" doc:"Why events cannot be stored, or passed to the hub"`
}

// trace returns nil for an app, and on a node that keeps no trace.
func (n Parts) trace(session *exchange.Session) *Trace {
	s := n.Monitor.Status()
	if !s.On || !session.Can(exchange.View) {
		return nil
	}
	return &Trace{s.Events, s.Bytes, moment(s.Oldest), s.Error}
}
