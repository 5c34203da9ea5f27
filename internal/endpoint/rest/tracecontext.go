package rest

import "dxp/message"

// joinTrace has what the request sends carry its trace context, and repeats that in the response.
func (c *call) joinTrace() {
	given := message.ReadTraceContext(c.r.Header.Values)
	c.session = c.session.InTrace(given)
	given.Write(c.w.Header().Set)
}

// showTraceOf gives a response with exactly one message the trace context of that, and one with
// several none.
func (c *call) showTraceOf(messages []incoming) {
	c.w.Header().Del(message.TraceParentProperty)
	c.w.Header().Del(message.TraceStateProperty)
	if len(messages) == 1 {
		(&message.Message{Properties: messages[0].Properties}).TraceContext().Write(c.w.Header().Set)
	}
}
