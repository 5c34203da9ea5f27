package rig

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"

	rabbit "github.com/rabbitmq/amqp091-go"

	"dxp/bench/launch"
	"dxp/client"
	"dxp/internal/endpoint/amqp/frame"
)

const (
	jmsQueue = "work"
	// JMSTopic is the topic of the jobs.
	JMSTopic = "news"

	jmsConfig = `
queues: {work: {}}
topics: {news: {}}
apps: {bench: {send: [queue/work, topic/news], receive: [queue/work, topic/news]}}
`
)

// Broker is a running server with one place to send to, and one or more to receive from. Each URL
// has a user and a password, and is nil if the server does not speak that protocol.
type Broker struct {
	URL, stomp, ftp, sftp *url.URL
	PIDs                  []int
	Target                frame.Target
	Sources               []frame.Source
	Usage                 Usage

	Clients   *Round          // in which they run
	Node      *Node           // nil on a peer
	artemis   bool            // its STOMP needs headers of its own
	JetStream *JetStreamQueue // if that is what it is
	Files     fileServer
}

// selector is that of a source, if it has one.
func (b *Broker) selector(source int) string {
	if !b.Usage.Selectors {
		return ""
	}
	return fmt.Sprintf("region = '%s'", Regions[source])
}

// SelectorFilter is a selector as Qpid JMS sends it.
func SelectorFilter(selector string) frame.Map {
	return frame.Map{{Key: frame.Symbol("jms-selector"), Value: frame.Described{Descriptor: uint64(frame.DescSelectorFilter), Value: selector}}}
}

// destination is the target as dxp writes it, such as queue/work.
func (b *Broker) destination() string {
	return fmt.Sprint(b.Target.Capabilities[0], "/", b.Target.Address)
}

// subscriber names a source's consumer.
func (b *Broker) subscriber(source int) string {
	return fmt.Sprint(path.Base(b.Target.Address), "-", source)
}

// subscription is the name of a source's durable subscription, if it has one.
func (b *Broker) subscription(source int) string {
	if b.Sources[source].Durable == 0 {
		return ""
	}
	return b.subscriber(source)
}

// OpenBroker starts a server that lasts for the round. It has a queue if there are no subscribers,
// and otherwise a topic with so many durable subscriptions.
type OpenBroker func(r *Round, subscribers int) (*Broker, error)

// Route names the places as Qpid JMS does: a queue if there are no subscribers, and otherwise a topic.
func (b *Broker) Route(topic string, subscribers int) *Broker {
	if subscribers == 0 {
		kind := []frame.Symbol{"queue"}
		b.Target, b.Sources = frame.Target{Address: jmsQueue, Capabilities: kind}, []frame.Source{{Address: jmsQueue, Capabilities: kind}}
		return b
	}
	kind := []frame.Symbol{"topic"}
	b.Target = frame.Target{Address: topic, Capabilities: kind}
	b.Sources = slices.Repeat([]frame.Source{{
		Address: topic, Capabilities: kind,
		Durable: frame.DurableUnsettledState, ExpiryPolicy: frame.ExpireNever, DistributionMode: frame.DistributeCopy,
	}}, subscribers)
	return b
}

// Doors are the addresses at which a node serves protocols, by the name of each one's flag.
type Doors map[string]string

// NewDoors finds a free address for each protocol.
func NewDoors(protocols ...string) Doors {
	d := Doors{}
	for _, protocol := range protocols {
		d[protocol] = launch.FreeAddress()
	}
	return d
}

// Flags are those of dxp serve that open them.
func (d Doors) Flags() (flags []string) {
	for protocol, address := range d {
		flags = append(flags, "--"+protocol, address)
	}
	return flags
}

// Broker returns the node that has these doors, as its app reaches it.
func (d Doors) Broker(h *Node, pids []int) (*Broker, error) {
	profile, err := client.LoadProfile(h.ProfileFile)
	at := func(protocol string) *url.URL {
		return &url.URL{Scheme: protocol, User: url.UserPassword(profile.Name, profile.Secret), Host: d[protocol]}
	}
	b := &Broker{URL: at("amqp"), stomp: at("stomp"), ftp: at("ftp"), sftp: at("sftp"), PIDs: pids, Node: h}
	b.Files = fileServer{upload: "/send/" + jmsQueue, download: "/receive/" + jmsQueue}
	return b.Route("", 0), err
}

// JMSHub is a hub that serves AMQP and STOMP.
type JMSHub struct {
	*Node
	*Broker
	Flags []string
}

// StartJMSHub has a queue if there are no subscribers, and otherwise a topic.
func (r *Round) StartJMSHub(subscribers int) (_ *JMSHub, err error) {
	d := NewDoors("amqp", "stomp")
	h := &JMSHub{Flags: d.Flags()}
	if h.Node, err = r.StartHub(jmsConfig, h.Flags...); err != nil {
		return nil, err
	}
	h.Broker, err = d.Broker(h.Node, h.Servers())
	h.Route(JMSTopic, subscribers)
	return h, err
}

// DXPBroker is the OpenBroker of dxp.
func DXPBroker(r *Round, subscribers int) (*Broker, error) {
	h, err := r.StartJMSHub(subscribers)
	if err != nil {
		return nil, err
	}
	return h.Broker, nil
}

// ArtemisBroker relies on Artemis to create each destination, durably, when it is first used.
func ArtemisBroker(r *Round, subscribers int) (*Broker, error) {
	server, err := r.StartPeer("artemis")
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(server.Address)
	b := &Broker{URL: address, stomp: address, PIDs: server.PIDs, artemis: true}
	return b.Route(JMSTopic, subscribers), err
}

// WidenRabbitCredit gives an AMQP 1.0 sender the whole window. RabbitMQ's default is far less.
func WidenRabbitCredit() error {
	return os.Setenv("ERL_FLAGS", fmt.Sprintf("-rabbit max_link_credit %d -rabbit max_incoming_window %d", Window, 2*Window))
}

// RabbitBroker is the OpenBroker of RabbitMQ.
func RabbitBroker(r *Round, subscribers int) (*Broker, error) {
	if err := WidenRabbitCredit(); err != nil {
		return nil, err
	}
	server, err := r.StartPeer("rabbitmq")
	if err != nil {
		return nil, err
	}
	return DeclareRabbit(server, subscribers)
}

// DeclareRabbit makes a quorum queue, or a fanout exchange with a quorum queue for each subscriber.
func DeclareRabbit(server Peer, subscribers int) (_ *Broker, err error) {
	b := &Broker{PIDs: server.PIDs, Target: frame.Target{Address: "/exchanges/amq.fanout"}}
	if b.URL, err = url.Parse(server.Address); err != nil {
		return nil, err
	}
	conn, err := rabbit.Dial(server.Address)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	for i := range max(1, subscribers) {
		name := rabbitQueueName
		if i > 0 {
			name += strconv.Itoa(i)
		}
		_, err := channel.QueueDeclare(name, true, false, false, false, rabbit.Table{rabbit.QueueTypeArg: rabbit.QueueTypeQuorum})
		if err := errors.Join(err, channel.QueueBind(name, "", "amq.fanout", false, nil)); err != nil {
			return nil, err
		}
		b.Sources = append(b.Sources, frame.Source{Address: "/queues/" + name})
	}
	if subscribers == 0 {
		b.Target.Address = b.Sources[0].Address
	}
	return b, nil
}

// ExpectEmpty checks that the server has nothing more for any receiver.
func (b *Broker) ExpectEmpty(ctx context.Context) (err error) {
	for i, source := range b.Sources {
		l, failure := AMQPReceiver(ctx, b.URL, b.subscriber(i), source)
		if failure == nil {
			failure = l.expectEmpty()
		}
		err = errors.Join(err, failure)
	}
	return err
}
