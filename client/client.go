// Package client is the Go SDK for dxp.
//
// A Client batches what its callers send, reconnects by itself, and resends so that each message
// is stored once. Refusals are *fault.Error values.
package client

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"

	"dxp/fault"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// ErrClosed is the answer to whatever was unfinished when a Client, Receiver or Temporary was closed.
var ErrClosed = fault.New(fault.Unavailable, "the client is closed")

// Client is a connection to a node. It is safe for concurrent use.
type Client struct {
	options
	conn  *grpc.ClientConn
	rpc   pb.ExchangeClient
	lines lines

	life     context.Context
	end      context.CancelFunc
	running  sync.WaitGroup
	outage   outage
	identity identity

	sealer     sealer
	messages   *Sender
	uploads    uploads
	committers committers
	calls      *mux
	replies    *mux
}

type options struct {
	patience time.Duration
	limit    int64
	log      *slog.Logger
	dial     []grpc.DialOption
	keep     func(Profile) error
}

// Option adjusts Dial.
type Option func(*options)

// WithPatience makes calls fail once the node has been away for d. By default they wait until
// their context ends. A message that fails so may or may not be stored.
func WithPatience(d time.Duration) Option { return func(o *options) { o.patience = d } }

// WithLog reports when the node goes away and comes back.
func WithLog(log *slog.Logger) Option { return func(o *options) { o.log = log } }

// WithDialer replaces the way that connections are made.
func WithDialer(dial func(ctx context.Context, address string) (net.Conn, error)) Option {
	return func(o *options) { o.dial = append(o.dial, grpc.WithContextDialer(dial)) }
}

// Dial prepares a client. It does not wait for the node; Info checks that it answers.
func Dial(profile Profile, with ...Option) (*Client, error) {
	c := &Client{options: options{log: slog.New(slog.DiscardHandler)}}
	for _, option := range with {
		option(&c.options)
	}
	c.identity.profile.Store(&profile)
	addresses, transport, err := profile.transport(&c.identity)
	if err != nil {
		return nil, err
	}
	pings, redial := keepalive.ClientParameters{Time: wire.PingInterval, Timeout: wire.PingTimeout}, 3*time.Second
	if len(addresses) > 1 { // another member may be serving by now
		pings, redial = keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}, 250*time.Millisecond
	}
	c.lines.prepare(addresses, transport, c.limit, append(c.dial,
		grpc.WithPerRPCCredentials(login{
			wire.ConnectionKey: rand.Text(),
			"authorization":    "Basic " + base64.StdEncoding.EncodeToString([]byte(profile.Name+":"+profile.Secret)),
		}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.3, Jitter: 0.3, MaxDelay: redial},
			MinConnectTimeout: 20 * time.Second,
		}),
		grpc.WithKeepaliveParams(pings),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(message.MaxBody), grpc.ForceCodecV2(wire.Codec{FromNode: true})),
		grpc.WithDisableRetry(),
	)...)
	if c.conn, err = c.lines.connect(wire.StreamWindow); err != nil {
		return nil, err
	}
	c.rpc, c.sealer.app = pb.NewExchangeClient(c.conn), profile.Name
	c.life, c.end = context.WithCancel(context.Background())
	c.messages, c.uploads.id = c.newSender(nil), rand.Text()
	c.calls, c.replies = c.newMux(c.rpc.CallStream), c.newMux(c.rpc.ReplyStream)
	c.startRenewing()
	return c, nil
}

// Close ends the client. Messages that were not yet acknowledged fail with ErrClosed, and may or
// may not be stored.
func (c *Client) Close() error {
	c.awaitRenewal()
	// Retiring only spares the node some memory, so it gets little time.
	ctx, cancel := context.WithTimeout(c.life, time.Second)
	defer cancel()
	var retiring sync.WaitGroup
	for _, from := range slices.Concat(c.messages.describeLanes(), c.committers.takeAll(), []*pb.Sender{c.uploads.describe()}) {
		if from.GetSettled() > 0 {
			retiring.Go(func() { _, _ = c.rpc.Send(ctx, &pb.SendRequest{Sender: from, Retire: true}) })
		}
	}
	retiring.Wait()
	c.end()
	c.running.Wait()
	c.lines.closeBulk()
	return c.conn.Close()
}

// Conn returns the connection, for the calls of the RPC contract that have no method here.
func (c *Client) Conn() grpc.ClientConnInterface { return c.conn }

// Info says which node answers.
type Info struct {
	// Incarnation is new when the node is installed anew.
	Incarnation message.Incarnation
	Account     string
}

// Info asks the node who it is. It fails at once, with fault.Unavailable, if the node is away.
func (c *Client) Info(ctx context.Context) (Info, error) {
	info, err := c.rpc.Info(ctx, &pb.InfoRequest{})
	return Info{Incarnation: message.Incarnation(info.GetIncarnation()), Account: info.GetAccount()}, wire.FromStatus(err)
}

type login map[string]string

func (l login) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return l, nil
}

func (login) RequireTransportSecurity() bool { return false }
