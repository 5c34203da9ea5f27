// Package trace is the record of what happens to messages: the events, and the compact form in which
// a node gathers them. An event covers a run of messages, so a batch costs one.
package trace

import (
	"time"

	"dxp/message"
)

// Kind says what has happened. The numbers are stored.
type Kind uint8

// The kinds of event.
const (
	Accepted     Kind = iota + 1 // into a queue, or into none if its topic had no subscriber
	Delivered                    // handed to App
	Acknowledged                 // on a link's queue: the next node has it
	Returned                     // its consumer has failed it, and it will come again
	Failed                       // a dead letter
	Retried                      // taken back from the dead letters
	Removed                      // purged or dropped
	Moved                        // to the queues in Detail
	Loaded                       // into the table in Detail
	Published                    // to the target in Detail
	Answered                     // a synchronous call has had the reply of App
	kinds
)

// Event is something that has happened on one node to Count messages, whose sequences there follow each other.
type Event struct {
	Kind  Kind
	At    Micros
	Queue string
	Seq   uint64
	Count int
	// App is the sender for Accepted and Loaded, and the consumer otherwise, where that is known.
	App    string
	Detail string

	// These are for Accepted, Loaded and Published. Origin is the first message's id, unless this
	// node has given that; the ids of the others follow it.
	Origin      message.ID
	Destination string // if that is not just the queue
	Name        string // of a file; Count is then 1
	Modified    Micros
	Size        int64  // of the bodies together
	About       uint64 // the sequence of the message that a reply or a notice is about

	// These are for Loaded. From and Until are the earliest and the latest time in the rows, or 0.
	Rows, Rejects int64
	From, Until   Micros
	// Times are all the times in the rows, in order, if there are several and they follow some pattern.
	Times   []Stride
	Dated   bool // the rows have only dates, each given as its midnight in UTC
	Emptied bool // a reload has taken back all the rows that the file had
}

// Micros is microseconds since 1970.
type Micros int64

// Time returns the time in UTC.
func (m Micros) Time() time.Time { return time.UnixMicro(int64(m)).UTC() }

// MicrosOf returns 0 for the zero time.
func MicrosOf(t time.Time) Micros {
	if t.IsZero() {
		return 0
	}
	return Micros(t.UnixMicro())
}

// NewHome is the Detail of a move to the queue of the same name on another node.
const NewHome = "its new home"
