package monitor

import (
	"time"

	"dxp/internal/monitor/board"
	"dxp/message"
)

// Kinds are the names of what can happen to a message, as Step and Search have them.
//
//	written       a file's own time, by its sender's clock; only in a Timeline
//	accepted      stored in a queue
//	forwarded     the next node has it
//	delivered     handed to an app or a worker
//	acknowledged  its consumer has finished with it
//	returned      its consumer has failed it, and it will come again
//	failed        a dead letter
//	retried       taken back from the dead letters
//	removed       purged or dropped
//	moved         to other queues
//	loaded        into a table
//	published     to a target or another broker
//	answered      a synchronous call has had its reply
func Kinds() []string {
	return []string{"accepted", "forwarded", "delivered", "acknowledged", "returned", "failed", "retried", "removed", "moved", "loaded", "published", "answered"}
}

// Step is something that has happened on one node.
type Step struct {
	At    time.Time `json:"at"`
	Kind  string    `json:"kind"`
	Node  string    `json:"node"` // "hub" or a gateway; for written, ""
	Queue string    `json:"queue,omitempty"`
	// App is the sender for written, accepted and loaded, and otherwise the consumer, where that is known.
	App string `json:"app,omitempty"`
	// Detail is the reason, the table, the target or the next node.
	Detail  string `json:"detail,omitempty"`
	Rows    int64  `json:"rows,omitempty"`
	Rejects int64  `json:"rejects,omitempty"`
}

// Timeline is all that is known of one message.
type Timeline struct {
	ID          message.ID `json:"id"`
	Sender      string     `json:"sender"`
	Destination string     `json:"destination"`
	Name        string     `json:"name,omitempty"` // of a file
	// Size is left out for a message that came in a batch.
	Size int64 `json:"size,omitempty"`
	// About is the message that a reply or a notice is about.
	About message.ID `json:"about,omitzero"`
	// State says in a word where it is: waiting, dropped for want of a subscriber, or the kind of the step that matters most.
	State   string     `json:"state"`
	Steps   []Step     `json:"steps"`
	Replies []Timeline `json:"replies,omitempty"`
}

// Search asks for events, newest first. What is left out matches everything.
type Search struct {
	// App is that of the Step or, with a Kind whose steps have none, the sender.
	App, Queue, Node string
	// Kind is one of Kinds.
	Kind string
	// Name is that of a file, with or without its folders; * matches any run of characters.
	Name        string
	From, Until time.Time
	// Limit is 50 by default, and at most 1,000.
	Limit int
	// Page is the Next of the page before.
	Page string
}

// Found is a page of events.
type Found struct {
	Events []Event `json:"events"`
	// Next is "" on the last page. A search that has looked for long ends its page early.
	Next string `json:"next,omitempty"`
}

// Event is a step of Count messages, of which ID is the first.
type Event struct {
	Step
	ID     message.ID `json:"id,omitzero"`
	Count  int        `json:"count"`
	Sender string     `json:"sender,omitempty"`
	Name   string     `json:"name,omitempty"`
	Size   int64      `json:"size,omitempty"`
}

// Chart asks for the throughput of the last Span, which is an hour by default and at most a day.
// It covers one queue, one node, or with neither all.
type Chart struct {
	Queue, Node string
	Span        time.Duration
	// Step is whole minutes: by default one, and ten if Span is over two hours. A queue's is then a multiple of ten.
	Step time.Duration
}

// Point is what went through in one step of a Chart. In all, a message counts as in where it was first
// accepted and as out where it was consumed; for a node, what crosses its links counts too.
type Point struct {
	At       time.Time `json:"at"`
	In       int64     `json:"in"`
	Out      int64     `json:"out"`
	Failed   int64     `json:"failed"`
	InBytes  int64     `json:"in_bytes"`
	OutBytes int64     `json:"out_bytes"`
	// FailedBytes and OutBytes go by the mean size of what waits in the queue.
	FailedBytes int64 `json:"failed_bytes"`
}

// Status is the state of the trace's store.
type Status struct {
	On     bool      `json:"on"`
	Events int64     `json:"events"`
	Bytes  int64     `json:"bytes"`
	Oldest time.Time `json:"oldest,omitzero"`
	// Error says why events cannot be stored or passed to the hub just now.
	Error string `json:"error,omitempty"`
}

// The lists that the queries return, as RPC and REST give them.
type (
	// Timelines is the answer of Trace.
	Timelines struct {
		Timelines []Timeline `json:"timelines"`
	}
	// Points is the answer of Throughput.
	Points struct {
		Points []Point `json:"points"`
	}
	// Standings is the answer of Standings.
	Standings struct {
		Expectations []board.Standing `json:"expectations"`
	}
)
