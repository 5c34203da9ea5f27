package main

import (
	"errors"
	"fmt"
	"hash/fnv"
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
	jmsTopic = "news"

	jmsConfig = `
queues: {work: {}}
topics: {news: {}}
apps: {bench: {send: [queue/work, topic/news], receive: [queue/work, topic/news]}}
`
)

// broker is a running server with one place to send to, and one or more to receive from. Each URL
// has a user and a password, and is nil if the server does not speak that protocol.
type broker struct {
	url, stomp, ftp, sftp *url.URL
	pids                  []int
	target                frame.Target
	sources               []frame.Source
	usage                 usage

	clients   *round          // in which they run
	node      *hub            // nil on a peer
	artemis   bool            // its STOMP needs headers of its own
	jetStream *jetStreamQueue // if that is what it is
	files     fileServer
}

// usage is what a job's clients ask of a broker, beyond carrying bodies.
type usage struct {
	selectors   bool // a body's property `region` decides which of two consumers gets it
	priorities  bool
	files       bool
	transaction int // so many sends are committed together
}

// regions are the values of the property that selectors read.
var regions = [2]string{"east", "west"}

// class puts every other numbered body in a second class.
func class(body []byte) int { return int(body[numberDigits-1] % 2) }

// marks are what a message carries beside its body. Each is zero if the job has no use for it.
type marks struct {
	region, file string
	priority     int
}

func (u usage) marks(body []byte) (m marks) {
	if u.selectors {
		m.region = regions[class(body)]
	}
	if u.priorities {
		m.priority = 4 + 4*class(body)
	}
	if u.files {
		m.file = fileName(body)
	}
	return m
}

// fileName differs for each body, as their first lines do.
func fileName(body []byte) string {
	hash := fnv.New64a()
	_, _ = hash.Write(body[:min(len(body), 80)])
	return fmt.Sprintf("%016x.csv", hash.Sum64())
}

// selector is that of a source, if it has one.
func (b *broker) selector(source int) string {
	if !b.usage.selectors {
		return ""
	}
	return fmt.Sprintf("region = '%s'", regions[source])
}

func selectorFilter(selector string) frame.Map {
	return frame.Map{{Key: frame.Symbol("jms-selector"), Value: frame.Described{Descriptor: uint64(frame.DescSelectorFilter), Value: selector}}}
}

// destination is the target as dxp writes it, such as queue/work.
func (b *broker) destination() string {
	return fmt.Sprint(b.target.Capabilities[0], "/", b.target.Address)
}

// subscriber names a source's consumer.
func (b *broker) subscriber(source int) string {
	return fmt.Sprint(path.Base(b.target.Address), "-", source)
}

// subscription is the name of a source's durable subscription, if it has one.
func (b *broker) subscription(source int) string {
	if b.sources[source].Durable == 0 {
		return ""
	}
	return b.subscriber(source)
}

// openBroker starts a server that lasts for the round. It has a queue if there are no subscribers,
// and otherwise a topic with so many durable subscriptions.
type openBroker func(r *round, subscribers int) (*broker, error)

// route names the places as Qpid JMS does: a queue if there are no subscribers, and otherwise a topic.
func (b *broker) route(topic string, subscribers int) *broker {
	if subscribers == 0 {
		kind := []frame.Symbol{"queue"}
		b.target, b.sources = frame.Target{Address: jmsQueue, Capabilities: kind}, []frame.Source{{Address: jmsQueue, Capabilities: kind}}
		return b
	}
	kind := []frame.Symbol{"topic"}
	b.target = frame.Target{Address: topic, Capabilities: kind}
	b.sources = slices.Repeat([]frame.Source{{
		Address: topic, Capabilities: kind,
		Durable: frame.DurableUnsettledState, ExpiryPolicy: frame.ExpireNever, DistributionMode: frame.DistributeCopy,
	}}, subscribers)
	return b
}

// doors are the addresses at which a node serves protocols, by the name of each one's flag.
type doors map[string]string

func newDoors(protocols ...string) doors {
	d := doors{}
	for _, protocol := range protocols {
		d[protocol] = launch.FreeAddress()
	}
	return d
}

func (d doors) flags() (flags []string) {
	for protocol, address := range d {
		flags = append(flags, "--"+protocol, address)
	}
	return flags
}

// broker returns the node that has these doors, as its app reaches it.
func (d doors) broker(h *hub, pids []int) (*broker, error) {
	profile, err := client.LoadProfile(h.profile)
	at := func(protocol string) *url.URL {
		return &url.URL{Scheme: protocol, User: url.UserPassword(profile.Name, profile.Secret), Host: d[protocol]}
	}
	b := &broker{url: at("amqp"), stomp: at("stomp"), ftp: at("ftp"), sftp: at("sftp"), pids: pids, node: h}
	b.files = fileServer{upload: "/send/" + jmsQueue, download: "/receive/" + jmsQueue}
	return b.route("", 0), err
}

// jmsHub is a hub that serves AMQP and STOMP.
type jmsHub struct {
	*hub
	*broker
	flags []string
}

func (r *round) startJMSHub(subscribers int) (_ *jmsHub, err error) {
	d := newDoors("amqp", "stomp")
	h := &jmsHub{flags: d.flags()}
	if h.hub, err = r.startHub(jmsConfig, h.flags...); err != nil {
		return nil, err
	}
	h.broker, err = d.broker(h.hub, h.servers())
	h.route(jmsTopic, subscribers)
	return h, err
}

func dxpBroker(r *round, subscribers int) (*broker, error) {
	h, err := r.startJMSHub(subscribers)
	if err != nil {
		return nil, err
	}
	return h.broker, nil
}

// artemisBroker relies on Artemis to create each destination, durably, when it is first used.
func artemisBroker(r *round, subscribers int) (*broker, error) {
	server, err := r.startPeer("artemis")
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(server.address)
	b := &broker{url: address, stomp: address, pids: server.pids, artemis: true}
	return b.route(jmsTopic, subscribers), err
}

// widenRabbitCredit gives an AMQP 1.0 sender the whole window. RabbitMQ's default is far less.
func widenRabbitCredit() error {
	return os.Setenv("ERL_FLAGS", fmt.Sprintf("-rabbit max_link_credit %d -rabbit max_incoming_window %d", window, 2*window))
}

func rabbitBroker(r *round, subscribers int) (*broker, error) {
	if err := widenRabbitCredit(); err != nil {
		return nil, err
	}
	server, err := r.startPeer("rabbitmq")
	if err != nil {
		return nil, err
	}
	return declareRabbit(server, subscribers)
}

// declareRabbit makes a quorum queue, or a fanout exchange with a quorum queue for each subscriber.
func declareRabbit(server peer, subscribers int) (_ *broker, err error) {
	b := &broker{pids: server.pids, target: frame.Target{Address: "/exchanges/amq.fanout"}}
	if b.url, err = url.Parse(server.address); err != nil {
		return nil, err
	}
	conn, err := rabbit.Dial(server.address)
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
		b.sources = append(b.sources, frame.Source{Address: "/queues/" + name})
	}
	if subscribers == 0 {
		b.target.Address = b.sources[0].Address
	}
	return b, nil
}
