package soap

import (
	"context"
	"fmt"
	"strings"

	"dxp/internal/exchange"
	"dxp/message"
)

// responder writes the response, given what its wrapper element holds.
type responder func(content func(*writer))

// action does what a request has asked for. It either responds or fails.
type action func(context.Context, *exchange.Session, responder) error

type operation struct {
	Name, Purpose string
	read          func(request *element) action
}

var operations = []operation{
	{"Send", "Stores a message, and returns its id once it is on disk.", send},
	{"Receive", "Waits for messages, which the caller then holds until it acknowledges them.", receive},
	{"Acknowledge", "Answers deliveries by their receipts.", acknowledge},
	{"Request", "Asks the apps that receive a type, and waits for the reply unless async is true.", request},
	{"Reply", "Answers a request that was received.", reply},
}

func operationNames() string {
	var names []string
	for _, o := range operations {
		names = append(names, o.Name)
	}
	return strings.Join(names, ", ")
}

func store(ctx context.Context, s *exchange.Session, destination string, m message.Message) (exchange.Result, error) {
	pending, err := s.Submit(ctx, &exchange.Batch{Destination: destination, Messages: []message.Message{m}})
	if err != nil {
		return exchange.Result{}, err
	}
	results, err := pending.Wait(ctx)
	if err != nil {
		return exchange.Result{}, err
	}
	return results[0], results[0].Err
}

func send(e *element) action {
	return sending(e.required("destination").token(), readMessage(e.required("message")))
}

func sending(destination string, m message.Message) action {
	return func(ctx context.Context, s *exchange.Session, respond responder) error {
		result, err := store(ctx, s, destination, m)
		if err != nil {
			return err
		}
		respond(func(w *writer) {
			w.value("id", result.ID)
			w.value("repeat", result.Repeat)
		})
		return nil
	}
}

func receive(e *element) action {
	source := exchange.Source{
		Destination:  e.required("source").token(),
		Subscription: e.optional("subscription").token(),
		Selector:     e.optional("selector").text(),
	}
	limit := int(e.optional("max").integer(1, exchange.MaxLeased))
	wait, hold := e.optional("waitSeconds").seconds(), e.optional("holdSeconds").seconds()
	asBytes := e.optional("asBytes").boolean()
	return func(ctx context.Context, s *exchange.Session, respond responder) error {
		leased, err := s.Lease(ctx, source, limit, wait, hold)
		if err != nil {
			return err
		}
		// Bodies are opened first, while a failure can still be a fault.
		deliveries := make([]delivery, len(leased))
		for i, l := range leased {
			if deliveries[i] = (delivery{Leased: l, asBytes: asBytes}); l.Message.Blob == nil {
				continue
			}
			blob, err := s.OpenLeased(l.Receipt)
			if err != nil {
				s.ReleaseLeased(leased)
				return err
			}
			defer func() { _ = blob.Close() }()
			deliveries[i].blob = blob
		}
		if err := ctx.Err(); err != nil {
			s.ReleaseLeased(leased)
			return err
		}
		showTraceOf(ctx, leased)
		respond(func(w *writer) {
			for i := range deliveries {
				w.delivery("delivery", &deliveries[i])
			}
		})
		return nil
	}
}

var outcomes = map[string]exchange.Outcome{"ack": exchange.Ack, "nack": exchange.Nack, "reject": exchange.Reject, "release": exchange.Release}

func acknowledge(e *element) action {
	var receipts []string
	for _, receipt := range e.all("receipt") {
		receipts = append(receipts, receipt.token())
	}
	outcome := exchange.Ack
	if given := e.optional("outcome"); given != nil {
		var known bool
		if outcome, known = outcomes[given.token()]; !known {
			e.refuse("<outcome> must be ack, nack, reject or release, unlike %.60q", given.token())
		}
	}
	reason := e.optional("reason").text()
	return func(ctx context.Context, s *exchange.Session, respond responder) error {
		if err := s.SettleLeased(ctx, outcome, reason, receipts...); err != nil {
			return err
		}
		respond(func(*writer) {})
		return nil
	}
}

func request(e *element) action {
	const prefix = string(message.Type) + "/"
	destination := prefix + strings.TrimPrefix(e.required("type").token(), prefix)
	m := readMessage(e.required("message"))
	options := exchange.CallOptions{Timeout: e.optional("timeoutSeconds").seconds(), All: e.optional("all").boolean()}
	asBytes := e.optional("asBytes").boolean()
	if e.optional("async").boolean() {
		if options != (exchange.CallOptions{}) || asBytes {
			e.refuse("an async request does not wait, so it takes no <timeoutSeconds>, <all> or <asBytes>: read its replies with Receive")
		}
		return sending(destination, m)
	}
	if m.Key != "" || m.ReplyTo != "" || m.TTL != 0 || m.Delay != 0 {
		e.refuse("<key>, <replyTo>, <ttlSeconds> and <delaySeconds> are for a request that is stored: set <async>, or leave them out")
	}
	return func(ctx context.Context, s *exchange.Session, respond responder) error {
		answer, err := s.Call(ctx, destination, &m, options)
		content := func(w *writer) {
			w.value("id", answer.Request)
			for _, m := range answer.Replies {
				w.delivery("reply", &delivery{Leased: exchange.Leased{Delivery: exchange.Delivery{Count: 1, Message: m}}, asBytes: asBytes})
			}
		}
		if err == nil {
			respond(content)
		} else if !answer.Request.IsZero() {
			return &refusal{error: err, detail: content}
		}
		return err
	}
}

func reply(e *element) action {
	id := parse(e.required("request"), "the id of a request", message.ParseID)
	m := readMessage(e.required("message"))
	receipt := e.optional("receipt").token()
	return func(ctx context.Context, s *exchange.Session, respond responder) error {
		result, err := store(ctx, s, message.ReplyDestination(id), m)
		if err != nil {
			return err
		}
		if receipt != "" {
			if err := s.SettleLeased(ctx, exchange.Ack, "", receipt); err != nil {
				return fmt.Errorf("the reply was sent, but the request was not acknowledged: %w", err)
			}
		}
		respond(func(w *writer) { w.value("repeat", result.Repeat) })
		return nil
	}
}
