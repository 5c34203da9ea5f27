package exchange

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/message"
)

const (
	// maxInterests is the number of topics and selectors from which a gateway asks for all topics instead.
	maxInterests = 1000
	// maxInterestText, in bytes of topics and selectors, does the same. Escaped, that much fits maxDemand.
	maxInterestText = 512 << 10
	// maxDemand keeps what is stored of one within a record of the journal.
	maxDemand = 4 << 20
	// demandPatience is how long a new consumer waits for the nodes above to learn of it.
	demandPatience = 5 * time.Second
)

// demand is what the consumers on a gateway and below it want. It flows up, so that a topic's
// messages and an app's requests flow down.
type demand struct {
	Topics   []interest `json:"topics,omitempty"`
	Attended []seat     `json:"attended,omitempty"`
}

type interest struct {
	Topic    string `json:"topic"`
	Selector string `json:"selector,omitempty"`
}

// seat says that an app is taking a type of request on a node.
type seat struct {
	App  string `json:"app"`
	Type string `json:"type"`
	Node string `json:"node"`
}

// demands is guarded by x.mu.
type demands struct {
	// These two count this node's own subscriptions and consumers.
	topics   map[interest]int
	attended map[seat]int
	// The children's topics are stored, so that messages collect while a link is down.
	below map[string]demand
	// subscriptions are the children's, by link, and the declared ones that live below, under "".
	subscriptions map[string][]*subscription

	version, confirmed uint64
	settled            chan struct{} // closed when confirmed rises, or the parent is lost
}

func newDemands() demands {
	return demands{
		topics: map[interest]int{}, attended: map[seat]int{}, below: map[string]demand{}, subscriptions: map[string][]*subscription{},
		version: 1, settled: make(chan struct{}),
	}
}

// count adds to the users of a key, and reports whether it has come or gone.
func count[K comparable](users map[K]int, key K, more int) bool {
	if users[key] += more; users[key] == 0 {
		delete(users, key)
		return true
	}
	return users[key] == more
}

// countInterest is called with the broker locked, as a client's subscription comes or goes.
func (x *Exchange) countInterest(sub *subscription, more int) {
	if x.Gateway != "" && sub.pattern.Kind == message.Topic && count(x.demands.topics, interest{sub.Topic, sub.Selector}, more) {
		x.demandChanged()
	}
}

// countAttendance is called with the broker locked, as a consumer comes or goes.
func (x *Exchange) countAttendance(c *Consumer, more int) {
	if c.from.Kind == message.Type && count(x.demands.attended, seat{c.session.name, c.from.Name, x.Name()}, more) {
		x.demandChanged()
	}
}

func (x *Exchange) demandChanged() {
	x.demands.version++
	if parent := x.links[config.Parent]; parent != nil {
		raise(parent.wake)
	}
	raise(x.untended)
}

func (x *Exchange) wholeDemand() (all demand) {
	topics := maps.Clone(x.demands.topics)
	all.Attended = slices.Collect(maps.Keys(x.demands.attended))
	for _, child := range x.access.Load().net.children {
		all.Attended = append(all.Attended, x.demands.below[child].Attended...)
		for _, wanted := range x.demands.below[child].Topics {
			topics[wanted]++
		}
	}
	all.Topics = slices.SortedFunc(maps.Keys(topics), func(a, b interest) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Selector, b.Selector))
	})
	var size int
	for _, wanted := range all.Topics {
		size += len(wanted.Topic) + len(wanted.Selector)
	}
	if len(all.Topics) > maxInterests || size > maxInterestText {
		all.Topics = []interest{{Topic: "topic/#"}}
	}
	return all
}

// Demand returns what a gateway is to tell its parent, unless that is still as it was at a version.
func (l *Link) Demand(known uint64) (version uint64, text []byte) {
	x := l.x
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.demands.version != known {
		text, _ = json.Marshal(x.wholeDemand()) // strings always marshal
	}
	return x.demands.version, text
}

// Confirm says that the nodes above have taken in a version of the demand.
func (l *Link) Confirm(version uint64) {
	l.x.mu.Lock()
	defer l.x.mu.Unlock()
	l.x.demands.confirmed = version
	l.x.demands.settle()
}

func (d *demands) settle() {
	close(d.settled)
	d.settled = make(chan struct{})
}

var errBadDemand = fault.New(fault.Invalid, "the gateway's list of subscriptions cannot be read, or is too long")

// seatsBehind returns, once each, those of the seats that a link can have.
func (a *access) seatsBehind(link string, claimed []seat) []seat {
	seats := map[seat]bool{}
	for _, s := range claimed {
		if a.net.below[s.Node] == link && a.types[s.Type] != nil && a.state.Document().Apps[s.App].AdmittedAt(s.Node) {
			seats[s] = true
		}
	}
	return slices.Collect(maps.Keys(seats))
}

// SetDemand takes what a child's Demand gave. It returns once the nodes above know it, if they can be reached.
func (l *Link) SetDemand(ctx context.Context, text []byte) error {
	x := l.x
	var d demand
	if len(text) > maxDemand || json.Unmarshal(text, &d) != nil || len(d.Topics) > maxInterests {
		return errBadDemand
	}
	stored, _ := json.Marshal(demand{Topics: d.Topics}) // strings always marshal
	if len(stored) > maxDemand {
		return errBadDemand
	}
	d.Attended = x.access.Load().seatsBehind(l.Name, d.Attended)
	subscriptions, err := d.compile(l.Name)
	if err != nil {
		return err
	}
	err = x.commit(ctx, func() {
		if !slices.Equal(x.demands.below[l.Name].Topics, d.Topics) {
			x.broker.Set(settingDemand+l.Name, stored)
			clear(x.routes)
		}
		x.demands.below[l.Name], x.demands.subscriptions[l.Name] = d, subscriptions
		x.demandChanged()
	})
	if err != nil {
		return err
	}
	return x.spreadDemand(ctx)
}

func (d demand) compile(link string) (subscriptions []*subscription, err error) {
	for _, wanted := range d.Topics {
		sub := &subscription{Topic: wanted.Topic, Selector: wanted.Selector, queue: linkQueue(link), link: link}
		if err := sub.compile(); err != nil {
			return nil, err
		}
		subscriptions = append(subscriptions, sub)
	}
	return subscriptions, nil
}

// loadDemands is called with the broker locked.
func (x *Exchange) loadDemands() error {
	for link, text := range x.broker.Settings(settingDemand) {
		var d demand
		err := json.Unmarshal(text, &d)
		if err == nil {
			x.demands.subscriptions[link], err = d.compile(link)
		}
		if err != nil {
			return fmt.Errorf("read the subscriptions of gateway %s: %w", link, err)
		}
		x.demands.below[link] = d
	}
	return nil
}

// leaveSeats is called with the broker locked when a link ends.
func (x *Exchange) leaveSeats(link string) {
	if link == config.Parent {
		x.demands.settle()
	} else if d := x.demands.below[link]; len(d.Attended) > 0 {
		x.demands.below[link] = demand{Topics: d.Topics}
		x.demandChanged()
	}
}

// spreadDemand returns once the routes heed the present demand, or the parent proves to be away.
func (x *Exchange) spreadDemand(ctx context.Context) error {
	if x.Gateway == "" {
		return x.reseat()
	}
	patience := time.NewTimer(demandPatience)
	defer patience.Stop()
	x.mu.Lock()
	for wanted := x.demands.version; x.demands.confirmed < wanted && x.links[config.Parent] != nil; x.mu.Lock() {
		settled := x.demands.settled
		x.mu.Unlock()
		select {
		case <-settled:
		case <-patience.C:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	x.mu.Unlock()
	return nil
}

// linkSubscribersOf returns a subscription for each link that a topic's messages may have to
// cross. All go up, since the nodes above do not say what they want. It is called with the broker locked.
func (x *Exchange) linkSubscribersOf(n *network, topic message.Destination) (subs []*subscription) {
	if topic.Kind != message.Topic {
		return nil
	}
	if n.isGateway() {
		subs = append(subs, &subscription{queue: linkQueue(config.Parent), link: config.Parent})
	}
	for link, wanted := range x.demands.subscriptions {
		matching := slices.DeleteFunc(slices.Clone(wanted), func(sub *subscription) bool { return !sub.pattern.Matches(topic) })
		if link == "" || len(matching) > 0 && n.below[link] == link && n.mayHear(link, topic) {
			subs = append(subs, matching...)
		}
	}
	return subs
}
