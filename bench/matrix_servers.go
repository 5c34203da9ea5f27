package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"dxp/bench/launch"
	"dxp/internal/nettest"
)

// server is a product, set up for some of the features. Their cells share it.
type server struct {
	name  string
	start func(*round) (*site, error)
	// compiles says that it is slow until its virtual machine has seen the job for a while.
	compiles bool
}

// site is a server that runs.
type site struct {
	round *round
	// near is sent to and far received from. They differ only across a link.
	near, far *broker
	// bulk fills and empties a deep queue.
	bulk messagingClient
	// topic returns the near broker with a topic in place of its queue.
	topic func() (*broker, error)
	db    *database
	// published is where its publication delivers.
	published folder
	program   string // DuckDB, among the readers' peers
}

const (
	// subscribers is how many durable subscriptions a topic has.
	subscribers = 4

	matrixConfig = `
queues: {work: {}}
apps:
  bench:
    send: [queue/work, "topic/*", type/echo]
    receive: [queue/work, "topic/*", type/echo]
    create: ["topic/*"]
`
	publishedDir = "published"
)

// allDoors are the protocols that have a port of their own.
var allDoors = []string{"amqp", "stomp", "ftp", "sftp"}

var (
	dxpHub = &server{name: "dxp", start: func(r *round) (*site, error) { return hubSite(r, matrixConfig) }}

	dxpPublisher = &server{name: "dxp", start: func(r *round) (*site, error) {
		s, err := hubSite(r, queueConfig+fmt.Sprintf("publications: {out: {from: queue/work, to: [%q]}}", "file://"+r.path(publishedDir)))
		if err != nil {
			return nil, err
		}
		s.published = folder(r.path(publishedDir))
		return s, os.MkdirAll(r.path(publishedDir), 0o755)
	}}

	dxpGateway = &server{name: "dxp", start: gatewaySite}
	dxpCluster = &server{name: "dxp", start: clusterSite}

	artemis = &server{name: "Artemis", compiles: true, start: func(r *round) (*site, error) {
		b, err := artemisBroker(r, 0)
		return jmsSite(b, leanAMQP), err
	}}

	rabbitMQ = &server{name: "RabbitMQ", start: func(r *round) (*site, error) {
		b, err := rabbitBroker(r, 0)
		if err != nil {
			return nil, err
		}
		topic := func() (*broker, error) {
			return declareRabbit(peer{address: b.url.String(), pids: b.pids}, subscribers)
		}
		return &site{near: b, far: b, bulk: leanAMQP, topic: topic}, nil
	}}
	rabbitShovel  = &server{name: "RabbitMQ", start: rabbitSite(openShovel)}
	rabbitCluster = &server{name: "RabbitMQ", start: rabbitSite(openRabbitMQCluster)}

	jetStream = &server{name: "JetStream", start: jetStreamSite}

	readerTools = &server{name: "the readers' peers", start: func(r *round) (*site, error) {
		tools, err := r.startPeer("readers")
		return &site{program: tools.address}, err
	}}

	openSSH = &server{name: "OpenSSH", start: folderSite(openSSHBroker)}
	vsftpd  = &server{name: "vsftpd", start: folderSite(vsftpdBroker)}
)

// jmsSite has a new topic for each cell, so that no earlier subscription collects.
func jmsSite(b *broker, bulk messagingClient) *site {
	topics := 0
	return &site{near: b, far: b, bulk: bulk, topic: func() (*broker, error) {
		topics++
		return new(*b).route(fmt.Sprint(jmsTopic, topics), subscribers), nil
	}}
}

func hubSite(r *round, config string) (*site, error) {
	d := newDoors(allDoors...)
	h, err := r.startHub(config, d.flags()...)
	if err != nil {
		return nil, err
	}
	b, err := d.broker(h, h.servers())
	return jmsSite(b, goSDK), err
}

func gatewaySite(r *round) (*site, error) {
	s, err := hubSite(r, fmt.Sprintf(sitesConfig, "hub"))
	if err != nil {
		return nil, err
	}
	d := newDoors(allDoors...)
	gateway, err := s.far.node.startGateway("east", nettest.Link{}, d.flags()...)
	if err != nil {
		return nil, err
	}
	s.near, err = d.broker(gateway, gateway.servers())
	return s, err
}

func clusterSite(r *round) (*site, error) {
	all := map[*launch.Member]doors{}
	c, err := r.startClusterWith(func(m *launch.Member) []string {
		all[m] = newDoors(allDoors...)
		return all[m].flags()
	})
	if err != nil {
		return nil, err
	}
	active, err := c.settle()
	if err != nil {
		return nil, err
	}
	c.hub.Hub = &launch.Hub{Process: active.Process}
	b, err := all[active].broker(c.hub, c.servers())
	return jmsSite(b, goSDK), err
}

// dxpLoader has a load, and a database of its own.
func dxpLoader(kind databaseKind) *server {
	return &server{name: "dxp", start: func(r *round) (*site, error) {
		db, err := kind.open(r)
		if err != nil {
			return nil, err
		}
		s, err := hubSite(r, loadConfigInUTC(db))
		if err == nil {
			s.db = db
		}
		return s, err
	}}
}

// bareDatabase has the table that importers fill.
func bareDatabase(kind databaseKind) *server {
	return &server{name: kind.name, start: func(r *round) (*site, error) {
		db, err := kind.open(r)
		if err == nil {
			_, err = db.ExecContext(r.ctx, kind.table)
		}
		return &site{db: db}, err
	}}
}

// rabbitSite is reached at the first of its addresses, and received from at the last.
func rabbitSite(open openQueue) func(*round) (*site, error) {
	return func(r *round) (*site, error) {
		if err := widenRabbitCredit(); err != nil {
			return nil, err
		}
		q, err := open(r)
		if err != nil {
			return nil, err
		}
		servers := q.(*rabbitQueue).peer
		addresses := strings.Fields(servers.address)
		near, nearErr := declareRabbit(peer{address: addresses[0], pids: servers.pids}, 0)
		far, farErr := declareRabbit(peer{address: addresses[len(addresses)-1], pids: servers.pids}, 0)
		return &site{near: near, far: far, bulk: leanAMQP}, errors.Join(nearErr, farErr)
	}
}

func folderSite(open func(*round) (*broker, error)) func(*round) (*site, error) {
	return func(r *round) (*site, error) {
		b, err := open(r)
		if err != nil {
			return nil, err
		}
		return &site{near: b.route("", 0), far: b, published: b.files.stored, bulk: messagingClient{
			sender:   func(context.Context, *broker) (sender, error) { return b.files.stored, nil },
			receiver: func(context.Context, *broker, int) (receiver, error) { return b.files.stored, nil },
		}}, nil
	}
}

func jetStreamSite(r *round) (*site, error) {
	q, err := openJetStream(true)(r)
	if err != nil {
		return nil, err
	}
	b := (&broker{pids: q.servers(), jetStream: q.(*jetStreamQueue)}).route("", 0)
	return &site{near: b, far: b}, nil
}

// pool starts each server when it is first needed.
type pool struct {
	ctx     context.Context
	lab     *lab
	running map[*server]*site
	broken  map[*server]error // those that did not start
}

func newPool(ctx context.Context, l *lab) *pool {
	return &pool{ctx: ctx, lab: l, running: map[*server]*site{}, broken: map[*server]error{}}
}

func (p *pool) get(s *server) (*site, error) {
	if p.running[s] != nil || p.broken[s] != nil {
		return p.running[s], p.broken[s]
	}
	r, err := p.lab.newRound(p.ctx)
	if err != nil {
		return nil, err
	}
	started, err := s.start(r)
	if err != nil {
		p.broken[s] = errors.Join(fmt.Errorf("%s did not start: %w", s.name, err), r.end())
		return nil, p.broken[s]
	}
	started.round, p.running[s] = r, started
	return started, nil
}

// stop ends the servers that run and are unwanted.
func (p *pool) stop(unwanted func(*server) bool) (err error) {
	for s, running := range p.running {
		if unwanted(s) {
			delete(p.running, s)
			err = errors.Join(err, running.round.end())
		}
	}
	return err
}
