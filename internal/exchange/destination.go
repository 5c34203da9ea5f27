package exchange

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/config"
	"dxp/message"
)

// maxCreated is how many queues, and how many topics, a node may have before apps can create no more.
const maxCreated = 10_000

// The queues that the node names itself start with one of these. No declared name has a colon.
const (
	prefixDurable    = "durable:"    // a client's durable subscription
	prefixSubscriber = "subscriber:" // a subscription that ends with its consumers
	prefixTemporary  = "temporary:"
	prefixTopic      = "topic:"    // only dead letters: the files that nobody subscribed to
	prefixType       = "type:"     // likewise: the requests that nobody receives
	prefixRequests   = "requests:" // and the app and the type
	prefixReplies    = "replies:"  // and the app
)

func isOwnQueue(name string) bool { return strings.Contains(name, ":") }

// right is one of an app's lists, and what a user needs in its place.
type right struct {
	list, verb string
	allows     func(config.App, message.Destination) bool
	needs      Right
}

var (
	maySend    = right{"send", "send to", config.App.MaySend, Operate}
	mayReceive = right{"receive", "receive from", config.App.MayReceive, Operate | ReadBodies}
	mayBrowse  = right{"receive", "receive from", config.App.MayReceive, ReadBodies}
	mayList    = right{"receive", "receive from", config.App.MayReceive, View}
)

func toRead(browses bool) right {
	if browses {
		return mayBrowse
	}
	return mayReceive
}

func (s *Session) rightsIn(a *access) config.App {
	if s.rights != nil {
		return *s.rights
	}
	return a.state.Document().Apps[s.name]
}

func (s *Session) may(a *access, r right, d message.Destination) bool {
	return s.has(a, r.needs) || r.allows(s.rightsIn(a), d)
}

// check says why the account may not use a declared destination, or a pattern of topics, so.
// Temporary destinations and replies pass: who may use one is known only with the broker locked.
func (s *Session) check(d message.Destination, r right) error {
	a := s.x.access.Load()
	if err := s.checkAccount(a, r.needs); err != nil || d.Temporary() || d.Kind == message.Reply {
		return err
	}
	doc := a.state.Document()
	if r.list == mayReceive.list && d.HasWildcard() {
		return s.checkPattern(a, d)
	}
	// Rights come first, so that an app cannot learn which names exist.
	if !s.may(a, r, d) {
		return s.forbidden(r, d)
	}
	_, isTopic := doc.Topics[d.Name]
	_, isQueue := doc.Readable(d.Name)
	_, isSubscription := doc.Subscriptions[d.Name]
	switch {
	case d.Kind == message.Queue && isSubscription && r.list == maySend.list:
		return fault.New(fault.Invalid, "%s is a subscription: send to topic/%s instead", d, doc.Subscriptions[d.Name].Topic)
	case d.Kind == message.Type && r.list == mayReceive.list && s.has(a, View):
		return fault.New(fault.Forbidden, "requests go to the apps that list their type, and a user is none: use such an app's profile")
	case d.Kind == message.Queue && isQueue, d.Kind == message.Topic && isTopic, d.Kind == message.Type && a.types[d.Name] != nil:
		return nil
	case s.x.Gateway != "" && s.rightsIn(a).MayCreate(d):
		return nil // the hub creates it when the first message gets there
	}
	names := maps.Keys(doc.AllReadable())
	switch d.Kind {
	case message.Topic:
		names = maps.Keys(doc.Topics)
	case message.Type:
		names = maps.Keys(a.types)
	}
	usable := slices.DeleteFunc(slices.Sorted(names), func(name string) bool {
		return !s.may(a, r, message.Destination{Kind: d.Kind, Name: name})
	})
	return fault.New(fault.NotFound, "there is no %s%s: declare it in the configuration and run 'dxp apply'", d, suggestion(d.Name, usable))
}

// checkPattern lets an app subscribe to more than it may read. It gets only what it may.
func (s *Session) checkPattern(a *access, pattern message.Destination) error {
	if s.may(a, mayReceive, pattern) {
		return nil
	}
	for name := range a.state.Document().Topics {
		if topic := (message.Destination{Kind: message.Topic, Name: name}); pattern.Matches(topic) && s.may(a, mayReceive, topic) {
			return nil
		}
	}
	return s.forbidden(mayReceive, pattern)
}

func (s *Session) forbidden(r right, d message.Destination) error {
	return fault.New(fault.Forbidden, "%s may not %s %s: add it to the app's %s list", s.name, r.verb, d, r.list)
}

// use is check, after it has created a missing destination for an app that may do so.
func (s *Session) use(d message.Destination, r right) error {
	err := s.check(d, r)
	creatable := d.Kind == message.Queue || d.Kind == message.Topic && !d.HasWildcard()
	if fault.CodeOf(err) != fault.NotFound || !creatable || !s.rightsIn(s.x.access.Load()).MayCreate(d) {
		return err
	}
	x := s.x
	x.adminMu.Lock()
	defer x.adminMu.Unlock()
	if err := s.check(d, r); fault.CodeOf(err) != fault.NotFound {
		return err
	}
	doc, _ := x.Config()
	if len(doc.Queues) >= maxCreated && d.Kind == message.Queue || len(doc.Topics) >= maxCreated && d.Kind == message.Topic {
		return fault.New(fault.TooLarge, "the node has %d %ss, so apps can create no more", maxCreated, d.Kind)
	}
	// It joins the configuration like any other, so it is exported, and is pruned when empty.
	name, _ := json.Marshal(d.Name) // a string always marshals
	source := config.Source{Path: "/first use", Text: fmt.Appendf(nil, "%ss: {%s: {}}", d.Kind, name)}
	if _, err = x.apply(Version{Who: s.name, How: firstUse}, false, applying(source, false)); err != nil {
		return err
	}
	if s.Record(&err, "config.create", d.String()); err != nil {
		return err
	}
	x.Log.Info("created on first use", "destination", d, "app", s.name)
	return s.check(d, r)
}

// CheckSend says why a send to a destination, or to a list of them, would be refused. It creates
// what the app may create.
func (s *Session) CheckSend(destination string) error {
	to, err := s.sendTo(destination)
	if err != nil {
		return err
	}
	if to[0].Kind == message.Reply {
		_, err := s.findRequest(to[0])
		return err
	}
	s.x.lock()
	defer s.x.unlock()
	return s.x.checkTemporaries(to)
}

func (s *Session) sendTo(destination string) ([]message.Destination, error) {
	to, err := message.ParseDestinations(destination)
	for i := 0; err == nil && i < len(to); i++ {
		if len(to) > 1 && (to[i].Kind == message.Type || to[i].Kind == message.Reply) {
			return nil, fault.New(fault.Invalid, "%s cannot be one of a list of destinations", to[i])
		}
		err = s.use(to[i], maySend)
	}
	return to, err
}

// queueNamed returns the queue behind a name as Status and dead letters show it, or behind a
// destination, if the account may use it so.
func (s *Session) queueNamed(name string, r right) (string, error) {
	if !isOwnQueue(name) {
		d, err := message.ParseDestination(name)
		if err == nil && d.Kind == message.Topic {
			name = prefixTopic + d.Name
		} else if err == nil && d.Kind == message.Queue {
			return d.Name, s.check(d, r)
		} else {
			return "", cmp.Or(err, fault.New(fault.Invalid, "%s is not a queue", d))
		}
	}
	a := s.x.access.Load()
	if err := s.checkAccount(a, r.needs); err != nil {
		return "", err
	}
	s.x.lock()
	defer s.x.unlock()
	owner, known := s.x.ownerOf(name)
	if known && (owner == s.name || s.has(a, r.needs)) {
		return name, nil
	}
	return "", fault.New(fault.NotFound, "there is no queue %.300q: 'dxp status' shows those that there are", name)
}

// ownerOf returns the app that has one of the node's own queues. It is called with the broker locked.
func (x *Exchange) ownerOf(queue string) (app string, known bool) {
	if sub := x.subscriptions[queue]; sub != nil {
		return sub.App, true
	}
	if name, found := strings.CutPrefix(queue, prefixTemporary); found {
		if t := x.temporaries[message.Destination{Kind: message.TempQueue, Name: name}]; t != nil {
			return t.session.name, true
		}
	}
	if app, _, is := splitRequestQueue(queue); is {
		return cmp.Or(app, config.Admin), true
	}
	if app, is := strings.CutPrefix(queue, prefixReplies); is {
		return app, true
	}
	return config.Admin, strings.HasPrefix(queue, prefixTopic) || strings.HasPrefix(queue, broker.DeliveredPrefix) || strings.HasPrefix(queue, broker.TransitPrefix)
}
