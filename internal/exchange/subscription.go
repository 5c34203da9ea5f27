package exchange

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/config"
	"dxp/internal/selector"
	"dxp/message"
)

const (
	maxSubscriptionsPerApp = 20_000
	// maxSubscriptionNames bounds the bytes in the names of the clients' subscriptions. A send names
	// each that it goes to, and a record that is too large for the journal would stop all writing.
	maxSubscriptionNames = 4 << 20
)

// subscription is a queue that topics feed. The exported fields of a durable one are stored.
type subscription struct {
	subscriptionKey
	Topic    string `json:"topic"`
	Selector string `json:"selector,omitempty"`
	Shared   bool   `json:"shared,omitempty"`
	NoLocal  bool   `json:"no_local,omitempty"`

	queue      string
	pattern    message.Destination
	wants      *selector.Selector
	link       string // set if it stands for subscribers on other nodes
	connection string // of a plain subscriber
	consumers  int
}

// subscriptionKey is how a client names a subscription. Each app has names of its own, so none
// can take over another's. One from the configuration has no App, and a plain one no Name.
type subscriptionKey struct {
	App      string `json:"app"`
	ClientID string `json:"client_id,omitempty"`
	Name     string `json:"name"`
	Durable  bool   `json:"durable"`
}

func (sub *subscription) compile() (err error) {
	if sub.pattern, err = message.ParsePattern(sub.Topic); err == nil {
		sub.wants, err = selector.Parse(sub.Selector)
	}
	return err
}

func (s *Session) keyOf(name string, durable, global bool) subscriptionKey {
	key := subscriptionKey{App: s.name, ClientID: s.clientID, Name: name, Durable: durable}
	if global {
		key.ClientID = ""
	}
	return key
}

func checkLabel(what, text string) error {
	if len(text) > 2*message.MaxName || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return fault.New(fault.Invalid, "a %s is up to %d bytes of text without control characters", what, 2*message.MaxName)
	}
	return nil
}

// subscribe finds or makes the subscription that a consumer asks for, and says whether it has
// changed what is stored. It is called with the broker locked.
func (s *Session) subscribe(source Source, pattern message.Destination, wants *selector.Selector) (sub *subscription, stored bool, err error) {
	x := s.x
	sub = &subscription{
		subscriptionKey: s.keyOf(source.Subscription, source.Durable, source.Global),
		Topic:           pattern.String(), Selector: wants.String(), Shared: source.Shared, NoLocal: source.NoLocal,
		pattern: pattern, wants: wants, connection: s.connection,
	}
	if old := x.named[sub.subscriptionKey]; old != nil {
		same := old.Topic == sub.Topic && old.Selector == sub.Selector && old.NoLocal == sub.NoLocal
		switch {
		case old.Shared != sub.Shared:
			return nil, false, fault.New(fault.Conflict, "the subscription %q exists, and is %s: use it so, or unsubscribe first", sub.Name, map[bool]string{true: "shared", false: "not shared"}[old.Shared])
		case old.consumers > 0 && !old.Shared:
			return nil, false, fault.New(fault.Conflict, "the subscription %q has a consumer, and is not shared", sub.Name)
		case same:
			return old, false, nil
		case old.consumers > 0:
			return nil, false, fault.New(fault.Conflict, "the subscription %q is in use with another topic or selector", sub.Name)
		case !source.Replace:
			return nil, false, fault.New(fault.Conflict, "the subscription %q is to %s with the selector %q: use it so, or unsubscribe first", sub.Name, old.Topic, old.Selector)
		}
		x.removeSubscription(old)
	} else if x.subscriptionCount[s.name] >= maxSubscriptionsPerApp {
		return nil, false, fault.New(fault.TooLarge, "%s has %d subscriptions, which is the limit", s.name, maxSubscriptionsPerApp)
	} else if x.subscriptionNames >= maxSubscriptionNames {
		return nil, false, fault.New(fault.TooLarge, "the names of the node's subscriptions take %d MiB, which is the limit: unsubscribe some, or use shorter names", maxSubscriptionNames>>20)
	}

	// The random end keeps it apart from an earlier one of the name that is still being deleted.
	parts := slices.DeleteFunc([]string{s.name, sub.ClientID, sub.Name, strings.ToLower(rand.Text()[:8])}, func(part string) bool { return part == "" })
	sub.queue = prefixSubscriber + strings.Join(parts, ":")
	if sub.Durable {
		sub.queue = prefixDurable + strings.Join(parts, ":")
		text, _ := json.Marshal(sub) // strings and booleans always marshal
		x.broker.Set(settingSubscription+sub.queue, text)
	}
	x.addSubscription(sub)
	return sub, sub.Durable, nil
}

func (x *Exchange) addSubscription(sub *subscription) {
	x.subscriptions[sub.queue] = sub
	if sub.Name != "" {
		x.named[sub.subscriptionKey] = sub
	}
	if sub.App != "" {
		x.subscriptionCount[sub.App]++
		x.subscriptionNames += len(sub.queue)
		x.configureSubscription(sub)
		x.countInterest(sub, +1)
	}
	x.forgetRoutes(sub)
}

func (x *Exchange) configureSubscription(sub *subscription) {
	doc, _ := x.Config()
	x.configure(sub.queue, doc.Topics[sub.pattern.Name].Queue)
}

// removeSubscription deletes a client's subscription with all that it holds.
func (x *Exchange) removeSubscription(sub *subscription) {
	delete(x.subscriptions, sub.queue)
	delete(x.named, sub.subscriptionKey)
	x.subscriptionCount[sub.App]--
	x.subscriptionNames -= len(sub.queue)
	x.countInterest(sub, -1)
	if sub.Durable {
		x.broker.Set(settingSubscription+sub.queue, nil)
	}
	x.forgetRoutes(sub)
	x.deleteQueue(sub.queue)
}

func (x *Exchange) deleteQueue(queue string) {
	x.broker.Set(settingPaused+queue, nil)
	x.broker.Delete(queue)
	delete(x.fullWaits, queue)
	delete(x.jammed, queue)
	x.notifyRoom()
}

// loadSubscriptions brings back the durable subscriptions, and deletes the queues that ended
// with the last run.
func (x *Exchange) loadSubscriptions() error {
	x.lock()
	defer x.unlock()
	for queue, text := range x.broker.Settings(settingSubscription) {
		sub := &subscription{queue: queue}
		if err := json.Unmarshal(text, sub); err != nil {
			return fmt.Errorf("read subscription %s: %w", queue, err)
		}
		if err := sub.compile(); err != nil {
			return fmt.Errorf("read subscription %s: %w", queue, err)
		}
		x.addSubscription(sub)
	}
	for queue := range x.broker.Settings(settingPaused) {
		x.broker.Pause(queue, true)
	}
	for _, queue := range x.broker.Queues() {
		if _, known := x.ownerOf(queue); known {
			x.configureOnce(queue)
		} else if isOwnQueue(queue) && queue != broker.EventQueue && queue != broker.TraceQueue {
			x.deleteQueue(queue)
		}
	}
	return x.loadDemands()
}

// declareSubscriptions follows the configuration. It is called with the broker locked.
func (x *Exchange) declareSubscriptions(n *network) {
	for queue, sub := range x.subscriptions {
		if sub.App == "" {
			delete(x.subscriptions, queue)
		} else {
			x.configureSubscription(sub)
		}
	}
	x.demands.subscriptions[""] = nil
	for name, declared := range n.state.Document().AllSubscriptions() {
		pattern, _ := declared.Pattern() // the configuration has been checked
		wants, _ := selector.Parse(declared.Selector)
		sub := &subscription{queue: name, Topic: pattern.String(), Selector: declared.Selector, pattern: pattern, wants: wants}
		if sub.link = n.linkFor(message.Destination{Kind: message.Queue, Name: name}); sub.link == "" {
			x.addSubscription(sub)
		} else if sub.link != config.Parent {
			sub.queue = linkQueue(sub.link)
			x.demands.subscriptions[""] = append(x.demands.subscriptions[""], sub)
		}
	}
	clear(x.routes) // rights may have changed too
}

// Subscription describes one of the account's durable subscriptions.
func (s *Session) Subscription(name string, global bool) (Source, error) {
	s.x.lock()
	defer s.x.unlock()
	sub, err := s.durable(name, global)
	if err != nil {
		return Source{}, err
	}
	return Source{Destination: sub.Topic, Selector: sub.Selector, Subscription: name, Durable: true, Shared: sub.Shared, Global: global, NoLocal: sub.NoLocal}, nil
}

func (s *Session) durable(name string, global bool) (*subscription, error) {
	if err := s.checkAccount(s.x.access.Load(), Operate); err != nil {
		return nil, err
	}
	if sub := s.x.named[s.keyOf(name, true, global)]; sub != nil {
		return sub, nil
	}
	if sub := s.x.subscriptions[name]; sub != nil && sub.Durable && (sub.App == s.name || s.has(s.x.access.Load(), Operate)) {
		return sub, nil
	}
	return nil, fault.New(fault.NotFound, "%s has no durable subscription %.300q", s.name, name)
}

// Unsubscribe deletes a durable subscription that has no consumer, with all that it holds. It
// also takes the name of its queue, by which an operator can delete any.
func (s *Session) Unsubscribe(ctx context.Context, name string, global bool) (err error) {
	if _, isUser := s.User(); isUser {
		defer s.Record(&err, "subscription.delete", name)
	}
	written := s.x.commit(ctx, func() {
		var sub *subscription
		if sub, err = s.durable(name, global); err == nil && sub.consumers > 0 {
			err = fault.New(fault.Conflict, "the subscription %q is in use: close its consumers first", name)
		} else if err == nil {
			s.x.removeSubscription(sub)
		}
	})
	return cmp.Or(err, written)
}
