package matrix

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"dxp/bench/launch"
	"dxp/bench/rig"
	"dxp/internal/nettest"
)

// server is a product, set up for some of the features. Their cells share it.
type server struct {
	name  string
	start func(*rig.Round) (*site, error)
	// compiles says that it is slow until its virtual machine has seen the job for a while.
	compiles bool
}

// site is a server that runs.
type site struct {
	round *rig.Round
	// near is sent to and far received from. They differ only across a link.
	near, far *rig.Broker
	// uncrossed counts what still waits for the link. It is nil where there is none.
	uncrossed func(context.Context) (int, error)
	// bulk fills and empties a deep queue.
	bulk rig.MessagingClient
	// topic returns the near broker with a topic in place of its queue.
	topic func() (*rig.Broker, error)
	db    *rig.Database
	// published is where its publication delivers.
	published rig.Folder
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

// likeSSH encrypts what is held against rsync. The other brokers are plain, and so are the doors that they share.
var likeSSH = []string{"--tls", "--amqp-plain", "--stomp-plain"}

var (
	dxpHub     = &server{name: "dxp", start: func(r *rig.Round) (*site, error) { return hubSite(r, matrixConfig) }}
	dxpFileHub = &server{name: "dxp", start: func(r *rig.Round) (*site, error) { return hubSite(r, matrixConfig, likeSSH...) }}

	dxpPublisher = &server{name: "dxp", start: func(r *rig.Round) (*site, error) {
		s, err := hubSite(r, rig.QueueConfig+fmt.Sprintf("publications: {out: {from: queue/work, to: [%q]}}", "file://"+r.Path(publishedDir)), likeSSH...)
		if err != nil {
			return nil, err
		}
		s.published = rig.Folder(r.Path(publishedDir))
		return s, os.MkdirAll(r.Path(publishedDir), 0o755)
	}}

	dxpGateway = &server{name: "dxp", start: gatewaySite}
	dxpCluster = &server{name: "dxp", start: clusterSite}

	artemis = &server{name: "Artemis", compiles: true, start: func(r *rig.Round) (*site, error) {
		b, err := rig.ArtemisBroker(r, 0)
		return jmsSite(b, rig.LeanAMQP), err
	}}

	rabbitMQ = &server{name: "RabbitMQ", start: func(r *rig.Round) (*site, error) {
		b, err := rig.RabbitBroker(r, 0)
		if err != nil {
			return nil, err
		}
		topic := func() (*rig.Broker, error) {
			return rig.DeclareRabbit(rig.Peer{Address: b.URL.String(), PIDs: b.PIDs}, subscribers)
		}
		return &site{near: b, far: b, bulk: rig.LeanAMQP, topic: topic}, nil
	}}
	rabbitShovel  = &server{name: "RabbitMQ", start: rabbitSite(rig.OpenShovel)}
	rabbitCluster = &server{name: "RabbitMQ", start: rabbitSite(rig.OpenRabbitMQCluster)}

	jetStream        = &server{name: "JetStream", start: jetStreamSite(rig.OpenJetStream(true))}
	jetStreamCluster = &server{name: "JetStream", start: jetStreamSite(rig.OpenJetStreamCluster)}

	readerTools = &server{name: "the readers' peers", start: func(r *rig.Round) (*site, error) {
		tools, err := r.StartPeer("readers")
		return &site{program: tools.Address}, err
	}}

	openSSH = &server{name: "OpenSSH", start: folderSite(rig.OpenSSHBroker)}
	vsftpd  = &server{name: "vsftpd", start: folderSite(rig.VsftpdBroker)}
)

// jmsSite has a new topic for each cell, so that no earlier subscription collects.
func jmsSite(b *rig.Broker, bulk rig.MessagingClient) *site {
	topics := 0
	return &site{near: b, far: b, bulk: bulk, topic: func() (*rig.Broker, error) {
		topics++
		return new(*b).Route(fmt.Sprint(rig.JMSTopic, topics), subscribers), nil
	}}
}

func hubSite(r *rig.Round, config string, flags ...string) (*site, error) {
	d := rig.NewDoors(allDoors...)
	h, err := r.StartHub(config, append(d.Flags(), flags...)...)
	if err != nil {
		return nil, err
	}
	b, err := d.Broker(h, h.Servers())
	return jmsSite(b, rig.GoSDK), err
}

func gatewaySite(r *rig.Round) (*site, error) {
	s, err := hubSite(r, fmt.Sprintf(rig.SitesConfig, "hub"))
	if err != nil {
		return nil, err
	}
	d := rig.NewDoors(allDoors...)
	gateway, err := s.far.Node.StartGateway("east", nettest.Link{}, d.Flags()...)
	if err != nil {
		return nil, err
	}
	s.uncrossed = gateway.Waiting
	s.near, err = d.Broker(gateway, gateway.Servers())
	return s, err
}

func clusterSite(r *rig.Round) (*site, error) {
	all := map[*launch.Member]rig.Doors{}
	c, err := r.StartClusterWith(func(m *launch.Member) []string {
		all[m] = rig.NewDoors(allDoors...)
		return all[m].Flags()
	})
	if err != nil {
		return nil, err
	}
	active, err := c.Settle()
	if err != nil {
		return nil, err
	}
	// A plain HTTP client does not look for the active member, so it needs the profile in which that one comes first.
	admin, err := active.Admin()
	if err != nil {
		return nil, err
	}
	c.Hub = &launch.Hub{Process: active.Process, Admin: admin}
	b, err := all[active].Broker(c.Node, c.Servers())
	return jmsSite(b, rig.GoSDK), err
}

// dxpLoader has a load, and a database of its own.
func dxpLoader(kind rig.DatabaseKind) *server {
	return &server{name: "dxp", start: func(r *rig.Round) (*site, error) {
		db, err := kind.Open(r)
		if err != nil {
			return nil, err
		}
		s, err := hubSite(r, rig.LoadConfigInUTC(db), likeSSH...)
		if err == nil {
			s.db = db
		}
		return s, err
	}}
}

// bareDatabase has the table that importers fill.
func bareDatabase(kind rig.DatabaseKind) *server {
	return &server{name: kind.Name, start: func(r *rig.Round) (*site, error) {
		db, err := kind.Open(r)
		if err == nil {
			_, err = db.ExecContext(r.Ctx, kind.Table)
		}
		return &site{db: db}, err
	}}
}

// rabbitSite is reached at the first of its addresses, and received from at the last.
func rabbitSite(open rig.OpenQueue) func(*rig.Round) (*site, error) {
	return func(r *rig.Round) (*site, error) {
		if err := rig.WidenRabbitCredit(); err != nil {
			return nil, err
		}
		q, err := open(r)
		if err != nil {
			return nil, err
		}
		servers := q.(*rig.RabbitQueue).Peer
		addresses := strings.Fields(servers.Address)
		near, nearErr := rig.DeclareRabbit(rig.Peer{Address: addresses[0], PIDs: servers.PIDs}, 0)
		far, farErr := rig.DeclareRabbit(rig.Peer{Address: addresses[len(addresses)-1], PIDs: servers.PIDs}, 0)
		s := &site{near: near, far: far, bulk: rig.LeanAMQP}
		if len(addresses) > 1 {
			s.uncrossed = q.Waiting
		}
		return s, errors.Join(nearErr, farErr)
	}
}

func folderSite(open func(*rig.Round) (*rig.Broker, error)) func(*rig.Round) (*site, error) {
	return func(r *rig.Round) (*site, error) {
		b, err := open(r)
		if err != nil {
			return nil, err
		}
		return &site{near: b.Route("", 0), far: b, published: b.Files.Stored, bulk: rig.MessagingClient{
			Sender:   func(context.Context, *rig.Broker) (rig.Sender, error) { return b.Files.Stored, nil },
			Receiver: func(context.Context, *rig.Broker, int) (rig.Receiver, error) { return b.Files.Stored, nil },
		}}, nil
	}
}

func jetStreamSite(open rig.OpenQueue) func(*rig.Round) (*site, error) {
	return func(r *rig.Round) (*site, error) {
		q, err := open(r)
		if err != nil {
			return nil, err
		}
		b := (&rig.Broker{PIDs: q.Servers(), JetStream: q.(*rig.JetStreamQueue)}).Route("", 0)
		return &site{near: b, far: b}, nil
	}
}
