package client

import (
	"context"
	"net"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"dxp/internal/throttle"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

// WithLimit keeps all of the client's traffic under a number of bytes a second in each direction,
// counted as they are on the line. Small messages take turns with large bodies. 0 is no limit.
func WithLimit(bytesPerSecond int64) Option { return func(o *options) { o.limit = bytesPerSecond } }

// lines is a client's two connections. Large bodies have one to themselves, so that no message
// waits behind them in a socket's buffer. It is made when the first needs it.
type lines struct {
	connect func(streamWindow int32) (*grpc.ClientConn, error)
	mu      sync.Mutex
	bulk    *grpc.ClientConn
}

// downloadWindow, with what waits for the disk, keeps what is fetched again after a restart under 16 MiB.
const downloadWindow = 12 << 20

// prepare takes the settings that both connections share.
func (l *lines) prepare(addresses []resolver.Address, transport credentials.TransportCredentials, limit int64, shared ...grpc.DialOption) {
	connectionWindow, buffer := int64(wire.ConnectionWindow), int64(wire.WriteBuffer)
	if limit > 0 {
		// Little may be under way, or it would pass the limit in a burst, and hold up the pings.
		connectionWindow, buffer = min(max(limit, 64<<10), connectionWindow), min(max(limit/16, 1<<10), buffer)
	}
	transport = layers{transport, throttle.New(limit), throttle.New(limit)}
	l.connect = func(streamWindow int32) (*grpc.ClientConn, error) {
		members := manual.NewBuilderWithScheme("dxp")
		members.InitialState(resolver.State{Addresses: addresses})
		return grpc.NewClient("dxp:///"+addresses[0].Addr, append(slices.Clip(shared),
			experimental.WithBufferPool(wire.Buffers),
			grpc.WithResolvers(members),
			grpc.WithTransportCredentials(transport),
			grpc.WithStaticStreamWindowSize(streamWindow),
			grpc.WithStaticConnWindowSize(int32(connectionWindow)),
			grpc.WithWriteBufferSize(int(buffer)),
			grpc.WithReadBufferSize(wire.WriteBuffer),
		)...)
	}
}

// bulk returns the service on the connection for large bodies.
func (c *Client) bulk() (pb.ExchangeClient, error) {
	l := &c.lines
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.life.Err() != nil {
		return nil, ErrClosed
	}
	if l.bulk == nil {
		var err error
		if l.bulk, err = l.connect(downloadWindow); err != nil {
			return nil, err
		}
	}
	return pb.NewExchangeClient(l.bulk), nil
}

func (l *lines) closeBulk() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bulk != nil {
		_ = l.bulk.Close() // it fails only if it is closed already
	}
}

// layers adds what goes below TLS. Doing that in a dialer would lose gRPC's way through proxies.
type layers struct {
	credentials.TransportCredentials
	reads, writes *throttle.Limiter
}

func (t layers) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn = throttle.Conn(conn, t.reads, t.writes)
	if t.Info().SecurityProtocol != "tls" {
		return t.TransportCredentials.ClientHandshake(ctx, authority, conn)
	}
	below := &wire.Gatherer{Conn: conn}
	secured, info, err := t.TransportCredentials.ClientHandshake(ctx, authority, below)
	if err != nil {
		return nil, nil, err
	}
	return below.Above(secured), info, nil
}

func (t layers) Clone() credentials.TransportCredentials {
	t.TransportCredentials = t.TransportCredentials.Clone()
	return t
}
