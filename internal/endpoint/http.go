package endpoint

import (
	"context"
	"net"
	"net/http"
	"sync"

	"dxp/internal/exchange"
)

type callerKey struct{}

// TrackCallers gives each connection of an HTTP server a caller, for CallerOf to find.
func TrackCallers(x *exchange.Exchange, server *http.Server) {
	var callers sync.Map // by connection
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		caller := x.NewCaller(conn)
		caller.Door = "rest"
		caller.Present(conn)
		callers.Store(conn, caller)
		return context.WithValue(ctx, callerKey{}, caller)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state != http.StateClosed && state != http.StateHijacked {
			return
		}
		if caller, tracked := callers.LoadAndDelete(conn); tracked {
			caller.(*exchange.Caller).Leave()
		}
	}
}

// CallerOf returns who has made a request. On a server that does not track them, nothing is known of it.
func CallerOf(x *exchange.Exchange, r *http.Request) *exchange.Caller {
	if caller, tracked := r.Context().Value(callerKey{}).(*exchange.Caller); tracked {
		return caller
	}
	return x.NewCaller(nil)
}
