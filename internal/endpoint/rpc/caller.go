package rpc

import (
	"context"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"dxp/internal/exchange"
)

// callers gives each connection a caller. It stands where gRPC expects TLS, which the node has set up already.
type callers struct {
	credentials.TransportCredentials
	x *exchange.Exchange
}

// attended is a connection with its caller.
type attended struct {
	net.Conn
	caller *exchange.Caller
}

func (c callers) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	a := attended{conn, c.x.NewCaller(conn)}
	a.caller.Door = "rpc"
	a.caller.Present(conn)
	return a, a, nil
}

func (attended) AuthType() string { return "dxp" }

func (a attended) Close() error {
	a.caller.Leave()
	return a.Conn.Close()
}

func callerOf(ctx context.Context) *exchange.Caller {
	from, _ := peer.FromContext(ctx) // every call has one
	return from.AuthInfo.(attended).caller
}
