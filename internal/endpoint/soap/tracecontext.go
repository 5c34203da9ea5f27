package soap

import (
	"context"
	"net/http"

	"dxp/internal/exchange"
	"dxp/message"
)

type responseHeader struct{}

// joinTrace has what a call sends carry its trace context, and repeats that in the response.
func joinTrace(w http.ResponseWriter, r *http.Request, s *exchange.Session) (context.Context, *exchange.Session) {
	given := message.ReadTraceContext(r.Header.Values)
	given.Write(w.Header().Set)
	return context.WithValue(r.Context(), responseHeader{}, w.Header()), s.InTrace(given)
}

// showTraceOf gives a response with exactly one delivery the trace context of that, and any other none.
func showTraceOf(ctx context.Context, leased []exchange.Leased) {
	header, _ := ctx.Value(responseHeader{}).(http.Header)
	header.Del(message.TraceParentProperty)
	header.Del(message.TraceStateProperty)
	if len(leased) == 1 && header != nil {
		leased[0].Message.TraceContext().Write(header.Set)
	}
}
