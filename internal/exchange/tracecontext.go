package exchange

import "dxp/message"

// InTrace returns the session as it is for a call that came with a W3C trace context. What it sends
// gets that context, unless it has its own.
func (s *Session) InTrace(c message.TraceContext) *Session {
	if c == (message.TraceContext{}) {
		return s
	}
	in := *s
	in.traceContext = c
	return &in
}
