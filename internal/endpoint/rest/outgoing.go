package rest

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/message"
)

var kindNames = []string{
	message.Bytes: "bytes", message.Text: "text", message.Map: "map", message.Stream: "stream", message.Object: "object", message.Empty: "empty",
}

// outgoing is a message as a sender writes it, in JSON or in parameters.
type outgoing struct {
	Destination   string          `json:"destination,omitempty" doc:"The default is the batch's"`
	Body          json.RawMessage `json:"body,omitempty" doc:"A string is sent as its text, and any other value as JSON"`
	Bytes         []byte          `json:"body_base64,omitempty"`
	Kind          string          `json:"kind,omitempty" enum:"bytes,text,map,stream,object,empty"`
	ContentType   string          `json:"content_type,omitempty"`
	Key           string          `json:"key,omitempty" doc:"An idempotency key"`
	Priority      *int            `json:"priority,omitempty" minimum:"0" maximum:"9"`
	TTL           string          `json:"ttl,omitempty" example:"1h"`
	Delay         string          `json:"delay,omitempty" example:"30s"`
	NonPersistent bool            `json:"non_persistent,omitempty"`
	Group         string          `json:"group,omitempty"`
	GroupSequence uint32          `json:"group_sequence,omitempty"`
	MessageID     string          `json:"message_id,omitempty"`
	CorrelationID string          `json:"correlation_id,omitempty"`
	Type          string          `json:"type,omitempty"`
	ReplyTo       string          `json:"reply_to,omitempty"`
	Timestamp     time.Time       `json:"timestamp,omitzero" required:"false"`
	Properties    map[string]any  `json:"properties,omitempty"`
	Feedback      string          `json:"feedback,omitempty" doc:"Asks for notices" example:"consumed,failed"`
	File          string          `json:"file,omitempty" doc:"Makes it a file of this name"`
	Modified      time.Time       `json:"modified,omitzero" required:"false"`
	SHA256        string          `json:"sha256,omitempty"`
}

var messageParams = []param{
	{"kind", aText, "bytes, text, map, stream, object or empty. The default is text for UTF-8 of up to 256 KiB, and otherwise bytes"},
	{"key", aText, "The same as the header Idempotency-Key"},
	{"priority", aNumber, "From 0 to 9; the default is 4"},
	{"ttl", aDuration, "How long it may wait for a consumer"},
	{"delay", aDuration, "How long it stays hidden"},
	{"non_persistent", aFlag, "Acknowledge it without the disk"},
	{"group", aText, "Messages of one group are delivered in order"},
	{"group_sequence", aNumber, "Carried for the receiver"},
	{"message_id", aText, "Carried for the receiver"},
	{"correlation_id", aText, "Carried for the receiver"},
	{"type", aText, "Carried for the receiver"},
	{"timestamp", aTime, "Carried for the receiver"},
	{"reply_to", aText, "A destination for replies"},
	{"feedback", aText, "Asks for notices: all, or any of delivered, consumed and failed with commas between them"},
	{"property", manyTexts, "NAME=VALUE, a text property"},
	{"properties", aText, "A JSON object, for properties that are numbers or booleans"},
	{"file", aText, "Makes it a file of this name, of any size"},
	{"modified", aTime, "When the file was last changed"},
	{"sha256", aText, "The file's sum in hexadecimal; a body that differs is refused"},
}

// idempotencyKey takes the header with or without the quotes of a structured field.
func (c *call) idempotencyKey() string {
	key := c.r.Header.Get("Idempotency-Key")
	if len(key) > 2 && key[0] == '"' && key[len(key)-1] == '"' {
		return key[1 : len(key)-1]
	}
	return key
}

// outgoing reads the header of a message whose body is the request's.
func (c *call) outgoing() (*outgoing, error) {
	o := &outgoing{ContentType: c.r.Header.Get("Content-Type"), Key: cmp.Or(c.text("key"), c.idempotencyKey())}
	if len(c.values) == 0 {
		return o, nil
	}
	o.Kind, o.TTL, o.Delay, o.NonPersistent = c.text("kind"), c.text("ttl"), c.text("delay"), c.flag("non_persistent")
	o.Group, o.GroupSequence, o.Feedback = c.text("group"), uint32(c.number("group_sequence")), c.text("feedback")
	o.MessageID, o.CorrelationID, o.Type, o.ReplyTo = c.text("message_id"), c.text("correlation_id"), c.text("type"), c.text("reply_to")
	o.Timestamp, o.File, o.Modified, o.SHA256 = c.time("timestamp"), c.text("file"), c.time("modified"), c.text("sha256")
	if c.values.Has("priority") {
		o.Priority = new(c.number("priority"))
	}
	if c.values.Has("properties") {
		if err := decodeJSON("the parameter properties", []byte(c.text("properties")), &o.Properties); err != nil {
			return nil, err
		}
	}
	for _, property := range c.values["property"] {
		name, value, found := strings.Cut(property, "=")
		if !found {
			return nil, fault.New(fault.Invalid, "write a property as NAME=VALUE, unlike %.100q", property)
		}
		if o.Properties == nil {
			o.Properties = map[string]any{}
		}
		o.Properties[name] = value
	}
	return o, nil
}

// header fills in all of m but its body.
func (o *outgoing) header(m *message.Message) (err error) {
	*m = message.Message{
		ContentType: o.ContentType, Key: o.Key, Priority: o.Priority, NonPersistent: o.NonPersistent, Group: o.Group, GroupSequence: o.GroupSequence,
		MessageID: o.MessageID, CorrelationID: o.CorrelationID, Type: o.Type, ReplyTo: o.ReplyTo, Timestamp: o.Timestamp, Properties: o.Properties,
	}
	if o.Kind != "" {
		kind := slices.Index(kindNames, o.Kind)
		if kind < 0 {
			return fault.New(fault.Invalid, "a kind is one of %s, unlike %.100q", strings.Join(kindNames, ", "), o.Kind)
		}
		m.Kind = message.Kind(kind)
	}
	if o.Feedback != "" {
		m.AskForFeedback(message.Status(o.Feedback))
	}
	if m.TTL, err = optionalDuration("ttl", o.TTL); err != nil {
		return err
	}
	if m.Delay, err = optionalDuration("delay", o.Delay); err != nil {
		return err
	}
	m.File, err = o.file()
	return err
}

func optionalDuration(name, text string) (time.Duration, error) {
	d, err := time.ParseDuration(cmp.Or(text, "0"))
	if err != nil {
		return 0, fault.New(fault.Invalid, "%s must be %s, unlike %.100q", name, aDuration.example, text)
	}
	return d, nil
}

func (o *outgoing) file() (*message.File, error) {
	if o.File == "" && (o.SHA256 != "" || !o.Modified.IsZero()) {
		return nil, fault.New(fault.Invalid, "sha256 and modified describe a file: give its name as file")
	} else if o.File == "" {
		return nil, nil
	}
	file := &message.File{Name: o.File, Modified: o.Modified}
	sum, err := hex.DecodeString(o.SHA256)
	if err != nil || len(sum) != 0 && len(sum) != len(file.SHA256) {
		return nil, fault.New(fault.Invalid, "sha256 must be 64 hexadecimal digits")
	}
	copy(file.SHA256[:], sum)
	return file, nil
}

// message fills in m from an item of a batch.
func (o *outgoing) message(m *message.Message) error {
	if err := o.header(m); err != nil {
		return err
	}
	body := o.Bytes
	switch {
	case len(o.Body) == 0:
		return setBody(m, body)
	case o.Bytes != nil:
		return fault.New(fault.Invalid, "give body or body_base64, not both")
	case o.Body[0] == '"':
		var text string
		if err := decodeJSON("a body", o.Body, &text); err != nil {
			return err
		}
		body = []byte(text)
	default:
		if body = o.Body; !m.Structured() {
			m.ContentType = cmp.Or(m.ContentType, "application/json")
		}
	}
	if o.Kind == "" && m.File == nil {
		m.Kind = message.Text
	}
	return setBody(m, body)
}

// setBody reads a map or a stream from JSON, and takes any other body as it is.
func setBody(m *message.Message, body []byte) error {
	switch m.Kind {
	case message.Map:
		return decodeJSON("a map", body, &m.Map)
	case message.Stream:
		return decodeJSON("a stream", body, &m.Stream)
	}
	m.Body = body
	return nil
}
