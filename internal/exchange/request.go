package exchange

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/config"
	"dxp/message"
)

const (
	// openFor is how long a request can still be answered once it has left its queue.
	openFor = 24 * time.Hour
	// maxValidated is the largest body that is checked against a schema, which takes it all in memory.
	maxValidated = 8 << 20

	reasonNoReceiver = "no app lists its type to receive"
)

// requestType is a type as the configuration has it.
type requestType struct {
	config.Type
	schema    *config.Schema
	receivers []string // of the apps that this node knows
}

// typeCounts are since the node started.
type typeCounts struct{ requests, replies, invalid, overdue int64 }

// requestQueue is an app's share of the request channel for one type. Its dead letters, and
// those of the requests that nobody receives, are the invalid channel.
func requestQueue(app, typeName string) string { return prefixRequests + app + ":" + typeName }

// splitRequestQueue also knows the queue of the requests that nobody receives, which has no app.
func splitRequestQueue(queue string) (app, typeName string, is bool) {
	if rest, found := strings.CutPrefix(queue, prefixRequests); found {
		return strings.Cut(rest, ":")
	}
	typeName, is = strings.CutPrefix(queue, prefixType)
	return "", typeName, is
}

// requestTypes works out the control tables: who gets each type.
func requestTypes(doc *config.Document) map[string]*requestType {
	types := map[string]*requestType{}
	apps := slices.Sorted(maps.Keys(doc.Apps))
	for name, settings := range doc.AllTypes() {
		t := &requestType{Type: settings}
		t.schema, _ = settings.CompileSchema() // the configuration has been checked
		for _, app := range apps {
			if doc.Apps[app].MayReceive(message.Destination{Kind: message.Type, Name: name}) {
				t.receivers = append(t.receivers, app)
			}
		}
		types[name] = t
	}
	return types
}

func (x *Exchange) countType(name string) *typeCounts {
	if x.typeCounts[name] == nil {
		x.typeCounts[name] = &typeCounts{}
	}
	return x.typeCounts[name]
}

// errandOf returns what the broker is to keep track of for a type's requests.
func (t *requestType) errandOf(m *message.Message) broker.Errand {
	errand := broker.Errand{Watch: broker.WatchFailed, OpenFor: micros(openFor), OpenAs: broker.Open}
	switch {
	case m.Properties[message.SynchronousProperty] != nil:
		errand.OpenFor = 0 // its call knows who owes a reply
	case t.ReplyWithin != 0:
		errand.OpenFor, errand.OpenAs = micros(m.Delay+time.Duration(t.ReplyWithin)), broker.Deadline
	}
	return errand
}

func micros(d time.Duration) broker.Time { return broker.Time(d.Microseconds()) }

// prepareRequest checks a request that has passed its Check, and stamps it.
func (o *outgoing) prepareRequest(m *message.Message) error {
	s := o.session
	if err := cmp.Or(s.checkReplyTo(m.ReplyTo), s.x.checkSchema(o.requestType.schema, m)); err != nil {
		return err
	}
	restamp(m, map[string]any{message.SenderProperty: s.name, message.TypeProperty: o.to[0].Name})
	if o.call != nil {
		m.Properties[message.SynchronousProperty] = true
	}
	return nil
}

// restamp gives m the node's properties in place of any that its sender has forged.
func restamp(m *message.Message, stamps map[string]any) {
	for name, value := range m.Properties {
		if !slices.Contains(message.StampedProperties, name) {
			stamps[name] = value
		}
	}
	// Its native form would show the receiver what the sender wrote instead.
	m.Properties, m.Native = stamps, nil
}

// checkReplyTo keeps a request from directing replies to where its sender could not read them.
func (s *Session) checkReplyTo(replyTo string) error {
	if replyTo == "" || s.came != nil { // only its first node uses it
		return nil
	}
	d, _ := message.ParseDestination(replyTo) // the message has been checked
	switch d.Kind {
	case message.Queue:
		if s.x.access.Load().state.Document().DemandsSignature(d) {
			return fault.New(fault.Invalid, "%s takes only signed messages, and replies are not signed: give another reply-to", d)
		}
		return cmp.Or(s.use(d, mayReceive), s.x.access.Load().net.checkHere(d))
	case message.TempQueue, message.TempTopic:
		s.x.lock()
		defer s.x.unlock()
		if t := s.x.temporaries[d]; t != nil && t.session.name == s.name {
			return nil
		}
	}
	return fault.New(fault.Invalid, "a reply goes to the requester alone, so reply-to is a temporary destination of its own or a queue that it may read, unlike %s", d)
}

func (x *Exchange) checkSchema(schema *config.Schema, m *message.Message) error {
	if schema == nil {
		return nil
	}
	if m.Size() > maxValidated {
		return fault.New(fault.TooLarge, "a request whose type has a schema is limited to %d MiB", maxValidated>>20)
	}
	body, err := x.readBody(m)
	if err != nil {
		return err
	}
	return schema.Check(body)
}

func (x *Exchange) readBody(m *message.Message) ([]byte, error) {
	content, err := x.openBody(m)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	return io.ReadAll(content)
}

// watchOf takes a sender's wish for feedback out of its message, so that a consumer that
// forwards the message does not ask again.
func watchOf(m *message.Message) (watch broker.Watch) {
	asked, _ := m.Feedback() // the message has been checked
	if len(asked) == 0 {
		return 0
	}
	m.Properties = maps.Clone(m.Properties)
	delete(m.Properties, message.FeedbackProperty)
	for _, status := range asked {
		watch |= watches[status]
	}
	return watch
}

var watches = map[message.Status]broker.Watch{
	message.Delivered: broker.WatchDelivered, message.Consumed: broker.WatchConsumed, message.Failed: broker.WatchFailed,
}
