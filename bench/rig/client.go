package rig

import (
	"context"
	"fmt"
	"hash/fnv"
)

// Usage is what a job's clients ask of a broker, beyond carrying bodies.
type Usage struct {
	Selectors   bool // a body's property `region` decides which of two consumers gets it
	Priorities  bool
	Files       bool
	Transaction int // so many sends are committed together
}

// Regions are the values of the property that selectors read.
var Regions = [2]string{"east", "west"}

// Class puts every other numbered body in a second class.
func Class(body []byte) int { return int(body[numberDigits-1] % 2) }

// marks are what a message carries beside its body. Each is zero if the job has no use for it.
type marks struct {
	region, file string
	priority     int
}

func (u Usage) marks(body []byte) (m marks) {
	if u.Selectors {
		m.region = Regions[Class(body)]
	}
	if u.Priorities {
		m.priority = 4 + 4*Class(body)
	}
	if u.Files {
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

// acks says when to acknowledge all that has come.
type acks struct{ messages, bytes int }

func (a *acks) due(body []byte, last bool) bool {
	if a.messages, a.bytes = a.messages+1, a.bytes+len(body); a.messages < ackBatch && a.bytes < ackBytes && !last {
		return false
	}
	*a = acks{}
	return true
}

// Stager is a sender that has work to do before the clock starts.
type Stager interface{ Stage(bodies [][]byte) error }

// Checker is a receiver that has work to do after the clock has stopped.
type Checker interface{ Check(w *Workload) error }

// MessagingClient connects to a broker. A connection ends with its context.
type MessagingClient struct {
	Sender   func(ctx context.Context, b *Broker) (Sender, error)
	Receiver func(ctx context.Context, b *Broker, source int) (Receiver, error)
	// Process says that each run of bodies starts a program.
	Process bool
}

// Sender is one client's sending end.
type Sender interface {
	// Send returns when every body is confirmed, with at most inFlight unconfirmed at a time.
	Send(bodies [][]byte, inFlight int) error
	Finish() error
}

// Receiver is one client's receiving end.
type Receiver interface {
	// Take gives w so many bodies, and acknowledges them.
	Take(messages int, w *Workload) error
	// Finish returns when the server has every acknowledgement.
	Finish() error
}

// Pipeline sends the bodies in order, and waits for the oldest whenever inFlight are unconfirmed.
func Pipeline[Receipt any](w *Workload, inFlight int, send func([]byte) (Receipt, error), confirm func(Receipt) error) (err error) {
	pending := make([]Receipt, inFlight)
	for i := 0; i < len(w.Bodies)+inFlight && err == nil; i++ {
		if i >= inFlight {
			err = confirm(pending[i%inFlight])
		}
		if i < len(w.Bodies) && err == nil {
			pending[i%inFlight], err = send(w.Bodies[i])
		}
	}
	return err
}
