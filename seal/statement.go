package seal

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"dxp/fault"
	"dxp/message"
)

// SignatureProperty holds a signed message's Statement, as a JSON Web Signature.
const SignatureProperty = "dxp_signature"

// ErrUnsigned is the answer to a message without a signature.
var ErrUnsigned = fault.New(fault.Damaged, "it is not signed")

// uncovered are the properties that nodes add, change or remove.
var uncovered = slices.Concat(message.StampedProperties, []string{
	SignatureProperty, message.FeedbackProperty, message.FileNameProperty, message.FileSizeProperty, message.FileSHA256Property,
	message.TraceParentProperty, message.TraceStateProperty,
})

// optional are the parts of a header that a JMS or HTTP library fills in after its caller has
// signed. A statement may leave them open.
var optional = []string{"message_id", "timestamp", "content_type"}

var kindNames = []string{"bytes", "text", "map", "stream", "object", "empty"}

// Statement is what a sender signs.
type Statement struct {
	From string   `json:"from"`
	To   []string `json:"to"`
	// Time is by the sender's clock. Nonce tells two sends of the same thing apart.
	Time  time.Time `json:"time,omitzero"`
	Nonce string    `json:"nonce,omitempty"`
	// SHA256 is that of the body as it travels. Content stands for what an encrypted one holds.
	SHA256     string            `json:"sha256"`
	Content    string            `json:"content,omitempty"`
	Header     map[string]string `json:"header"`
	Properties map[string]string `json:"properties,omitempty"`

	key PublicKey // that has signed it
}

func (s *Statement) signer() string { return s.From }

// FileName returns the name of the file that was sent, or "".
func (s *Statement) FileName() string {
	name, _ := url.PathUnescape(s.Header["file"]) // a name that does not read matches no file
	return name
}

// Body describes a body as it travels.
type Body struct {
	SHA256 message.Digest
	// Content is set if it is encrypted.
	Content message.Digest
}

// Sign adds a signature to m, whose map of properties it replaces.
func (s Signer) Sign(m *message.Message, to []message.Destination, body Body) {
	statement := &Statement{
		From: s.app, Time: time.Now().UTC().Truncate(time.Second), Nonce: rand.Text(),
		SHA256: hex.EncodeToString(body.SHA256[:]), Properties: propertiesOf(m),
	}
	for _, d := range to {
		statement.To = append(statement.To, d.String())
	}
	statement.Header = statement.headerOf(m)
	if body.Content != (message.Digest{}) {
		statement.Content = hex.EncodeToString(body.Content[:])
	}
	setProperty(m, SignatureProperty, s.sign(messageToken, statement))
}

func setProperty(m *message.Message, name, value string) {
	properties := make(map[string]any, len(m.Properties)+1)
	maps.Copy(properties, m.Properties)
	properties[name], m.Properties = value, properties
}

// Signed reports whether m claims to be signed.
func Signed(m *message.Message) bool {
	_, signed := m.Properties[SignatureProperty]
	return signed
}

// Verify checks that m is what its Sender has signed, and fails with fault.Damaged if not. Left to
// the caller are the destination, and that a Blob has the SHA-256 that it claims.
func Verify(m *message.Message, lookup Lookup) (*Statement, error) {
	if !Signed(m) {
		return nil, ErrUnsigned
	}
	token, _ := m.Properties[SignatureProperty].(string)
	s, err := readStatement(token, lookup)
	if err != nil {
		return nil, err
	}
	header := s.headerOf(m)
	for _, name := range optional {
		if _, stated := s.Header[name]; !stated {
			delete(header, name)
		}
	}
	if sum := BodySum(m); s.SHA256 != hex.EncodeToString(sum[:]) {
		return nil, fault.New(fault.Damaged, "its body is not the one that %s has signed", s.From)
	} else if s.From != m.Sender {
		return nil, fault.New(fault.Damaged, "it is signed by %s but was sent by %s", s.From, m.Sender)
	} else if name, differs := difference(s.Header, header); differs {
		return nil, fault.New(fault.Damaged, "its header's %.100q is not what %s has signed", name, s.From)
	} else if name, differs := difference(s.Properties, propertiesOf(m)); differs {
		return nil, fault.New(fault.Damaged, "its property %.100q is not what %s has signed", name, s.From)
	}
	return s, nil
}

func readStatement(token string, lookup Lookup) (s *Statement, err error) {
	s = &Statement{}
	s.key, err = verify(token, messageToken, s, lookup)
	return s, err
}

// Names reports whether the sender has named a destination of a kind.
func (s *Statement) Names(kind message.DestinationKind) bool {
	return slices.ContainsFunc(s.To, func(to string) bool { return strings.HasPrefix(to, string(kind)+"/") })
}

// CheckDestination fails unless the sender has named a destination that the pattern matches.
func (s *Statement) CheckDestination(pattern message.Destination) error {
	for _, text := range s.To {
		if d, err := message.ParseDestination(text); err == nil && (d == pattern || pattern.HasWildcard() && pattern.Matches(d)) {
			return nil
		}
	}
	return fault.New(fault.Damaged, "%s has signed it for %.300q, not for %s", s.From, strings.Join(s.To, ","), pattern)
}

// BodySum returns the SHA-256 that a signature states for m's body.
func BodySum(m *message.Message) message.Digest {
	if m.Blob != nil {
		return m.Blob.SHA256
	}
	return sha256.Sum256(m.Flat())
}

func difference(a, b map[string]string) (name string, differs bool) {
	for _, one := range []map[string]string{a, b} {
		for name := range one {
			if a[name] != b[name] {
				return name, true
			}
		}
	}
	return "", false
}

// headerOf leaves out what is empty, unless that would leave it open.
func (s *Statement) headerOf(m *message.Message) map[string]string {
	header := map[string]string{"message_id": m.MessageID, "timestamp": "", "content_type": m.ContentType}
	set := func(name, text string) {
		if text != "" {
			header[name] = text
		}
	}
	number := func(name string, n, usual int64) {
		if n != usual {
			header[name] = strconv.FormatInt(n, 10)
		}
	}
	set("kind", kindNames[m.Kind])
	set("group", m.Group)
	set("correlation_id", m.CorrelationID)
	set("type", m.Type)
	number("priority", int64(m.Level()), message.DefaultPriority)
	number("group_sequence", int64(m.GroupSequence), 0)
	// A request is delivered with the node's own reply-to.
	if d, err := message.ParseDestination(m.ReplyTo); m.ReplyTo != "" && err == nil && !s.Names(message.Type) {
		set("reply_to", d.String())
	}
	if !m.Timestamp.IsZero() {
		set("timestamp", strconv.FormatInt(m.Timestamp.UnixMilli(), 10))
	}
	if f := m.File; f != nil {
		set("file", escapeName(f.Name))
		set("file_identity", f.Identity)
		number("file_offset", f.Offset, 0)
	}
	return header
}

// escapeName keeps a name that is not UTF-8 exact in JSON.
func escapeName(name string) string {
	var text strings.Builder
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '%' {
			_, _ = fmt.Fprintf(&text, "%%%02X", b)
		} else {
			text.WriteByte(b)
		}
	}
	return text.String()
}

func propertiesOf(m *message.Message) map[string]string {
	properties := make(map[string]string, len(m.Properties))
	for name, value := range m.Properties {
		if !slices.Contains(uncovered, name) {
			properties[name] = typedText(value)
		}
	}
	return properties
}

// typedText ignores the width of a number, which not every protocol keeps.
func typedText(value any) string {
	switch v := value.(type) {
	case nil:
		return "null:"
	case string:
		return "text:" + v
	case bool:
		return "bool:" + strconv.FormatBool(v)
	case []byte:
		return "bytes:" + hex.EncodeToString(v)
	case float32:
		return typedText(float64(v))
	case float64:
		return fmt.Sprintf("float:%016x", math.Float64bits(v))
	default:
		return fmt.Sprint("int:", v)
	}
}
