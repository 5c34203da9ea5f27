package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/Azure/go-amqp"

	"dxp/internal/auth"
)

const (
	// setupTime is how long a remote may take from the dial until the link is attached.
	setupTime = 30 * time.Second
	// graceTime is how long a bridge that stops has to settle what is on its way.
	graceTime = 2 * time.Second
	// silenceTime is how long a remote may say nothing before it is taken for lost.
	silenceTime = time.Minute
)

// asQueue has Artemis use an anycast queue. Otherwise it would make an address that keeps nothing.
var asQueue = []string{"queue"}

// remote is a connection to the other broker.
type remote struct {
	*amqp.Session
	conn *amqp.Conn
	// setup is for attaching, and lasting outlives the bridge by graceTime.
	setup, lasting context.Context
}

// is reports whether the remote names itself so. The standard leaves open what a rejection means.
func (r *remote) is(product string) bool { return r.conn.Properties()["product"] == product }

// connected runs move on a new connection, until that fails or ctx ends.
func (b *bridge) connected(ctx context.Context, move func(context.Context, *remote) error) error {
	address, err := b.Remote()
	if err != nil {
		return err
	}
	setup, cancel := context.WithTimeout(ctx, setupTime)
	defer cancel()
	socket, err := b.dial(setup, address)
	if err != nil {
		return err
	}
	lasting, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	context.AfterFunc(lasting, func() { _ = socket.Close() })
	defer context.AfterFunc(ctx, func() { time.AfterFunc(graceTime, hangUp) })()

	options := &amqp.ConnOptions{
		ContainerID: "dxp-bridge-" + rand.Text(), HostName: address.Hostname(),
		IdleTimeout: silenceTime, SASLType: amqp.SASLTypeAnonymous(),
	}
	if address.User != nil {
		password, _ := address.User.Password()
		options.SASLType = amqp.SASLTypePlain(address.User.Username(), password)
	}
	r := &remote{setup: setup, lasting: lasting}
	if r.conn, err = amqp.NewConn(setup, socket, options); err != nil {
		return fmt.Errorf("log in to %s: %w", address.Host, err)
	}
	defer func() { _ = r.conn.Close() }()
	if r.Session, err = r.conn.NewSession(setup, nil); err != nil {
		return fmt.Errorf("log in to %s: %w", address.Host, err)
	}
	err = move(ctx, r)
	time.AfterFunc(graceTime, hangUp)
	_ = r.Close(lasting) // its answer shows that the last settlements were read
	return err
}

func (b *bridge) dial(ctx context.Context, address *url.URL) (net.Conn, error) {
	if address.Scheme == "amqp" {
		return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "5672")))
	}
	roots, err := auth.ReadRoots(b.CA)
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots}}
	return dialer.DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "5671")))
}
