// Package message defines the envelope that dxp carries: a header, typed properties and a body.
package message

import (
	"cmp"
	"crypto/sha256"
	"time"
)

// Limits on one message.
const (
	// MaxInline is the largest body that travels and is stored with its envelope.
	// A larger one is streamed, and stored as a blob.
	MaxInline = 256 << 10
	// MaxBody is the largest body of a message that is not a file. Files have no limit.
	MaxBody = 64 << 20
	// MaxHeader bounds the header, the properties and the file's name together, in bytes.
	MaxHeader = 64 << 10
	// MaxStructured bounds a Map or Stream body, in bytes, and MaxNesting its depth.
	MaxStructured = 2 << 20
	MaxNesting    = 32
)

// Priorities. A higher one goes first.
const (
	DefaultPriority = 4
	MaxPriority     = 9
)

// Kind says how to read a body.
type Kind uint8

// The kinds of body, as in JMS.
const (
	Bytes  Kind = iota
	Text        // UTF-8
	Map         // in Message.Map
	Stream      // in Message.Stream
	Object      // a serialised Java object, which dxp never looks into
	Empty       // there is no body
)

// Message is what a sender hands to a node and a consumer gets from it.
type Message struct {
	// ID, Sender, Accepted and Destination are stamped by the node that accepts the message.
	ID     ID
	Sender string
	// Accepted has microsecond precision, and rises with every message that one node accepts.
	Accepted time.Time
	// Destination is the queue or topic that it was sent to.
	Destination string
	// Node is set on a message that has come from another node, to the one that first accepted it.
	// ID and Accepted are still that node's, and TTL is what was left when it Arrived on this one.
	Node    string
	Arrived time.Time

	// Priority is from 0 to MaxPriority, or nil for DefaultPriority.
	Priority *int
	// NonPersistent lets a node acknowledge the message without its disk, and lose it in a restart.
	NonPersistent bool
	// TTL is how long it may wait for a consumer, or 0 for ever. Delay is how long it stays hidden.
	// Both count from Accepted, so the sender's clock does not matter.
	TTL, Delay time.Duration
	// Messages with one Group go to one consumer, in order. GroupSequence is only carried.
	Group         string
	GroupSequence uint32
	// Key makes a send idempotent: a second one from the same app, with the same destination and
	// key, is answered like the first and not stored. It is not delivered.
	Key string

	// These are carried for applications, as the JMS headers of the same names.
	MessageID     string
	CorrelationID string
	Type          string
	ReplyTo       string // a destination
	Timestamp     time.Time
	ContentType   string

	// Properties hold nil, bool, int8, int16, int32, int64, float32, float64, string or []byte
	// values. An int is carried as an int64.
	Properties map[string]any

	Kind Kind
	Body []byte
	// Map and Stream hold what a property can, and also []any and map[string]any.
	Map    map[string]any
	Stream []any
	// Blob is set by the node, in place of Body, when the body is larger than MaxInline.
	Blob *Blob

	// File is set when the body is a file or a piece of one.
	File *File

	// Native is what else the sender's protocol needs to deliver the message exactly as it was
	// sent. It is for a node's endpoints, and does not pass through the SDK.
	Native []byte
	// Transit is what nodes tell each other of its way. It does not pass through the SDK either.
	Transit []byte
}

// Digest is a SHA-256 sum.
type Digest = [sha256.Size]byte

// Blob describes a body that is stored apart from its envelope.
type Blob struct {
	Number uint64 // in the node's blob store
	Size   int64
	SHA256 Digest
}

// File describes a body that came from a file.
type File struct {
	// Name is a relative path with forward slashes. It holds the bytes that the file system
	// gave, which need not be UTF-8.
	Name     string
	Modified time.Time
	// Size and SHA256 describe the body. The node fills them in, and refuses a body that
	// differs from a SHA256 that the sender gave.
	Size   int64
	SHA256 Digest

	// Watched says that an agent found the file, which may thus be a later version of one
	// that was sent before under the same name.
	Watched bool
	// Identity is set on the pieces of a followed file. It stays the same while that file
	// grows or is renamed. A piece holds whole lines, from byte Offset of the file.
	Identity string
	Offset   int64
}

// Size returns the length of the body, wherever it is stored.
func (m *Message) Size() int64 {
	if m.Blob != nil {
		return m.Blob.Size
	}
	return int64(len(m.Body))
}

// Level returns the priority.
func (m *Message) Level() int {
	if m.Priority == nil {
		return DefaultPriority
	}
	return *m.Priority
}

// Expires returns when an accepted message expires, or the zero time.
func (m *Message) Expires() time.Time {
	if m.TTL == 0 {
		return time.Time{}
	}
	return cmp.Or(m.Arrived, m.Accepted).Add(m.TTL)
}

// NativeContent is the content type of a body that is AMQP's own sections, as they are too large or too deep to translate.
const NativeContent = "application/x-amqp-sections"

// JMSPrefix and a message's ID make its JMSMessageID, if its sender gave it no MessageID.
const JMSPrefix = "ID:"

// The properties that describe a file to a client that knows only messages.
const (
	FileNameProperty   = "dxp_file_name"
	FileSizeProperty   = "dxp_file_size"
	FileSHA256Property = "dxp_file_sha256"
)
