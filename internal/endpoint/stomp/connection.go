package stomp

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"
	"sync"

	"dxp/fault"
	"dxp/internal/endpoint"
	"dxp/internal/endpoint/stomp/frame"
	"dxp/internal/exchange"
)

// connection is a client's. Unless noted, its fields belong to the goroutine that reads, or do
// not change after the login.
type connection struct {
	*server
	link    *link
	reader  *frame.Reader
	out     *output
	version frame.Version

	session         *exchange.Session
	releaseClientID func()
	names           names // shared with the feeds
	pipeline        *pipeline
	gathering

	subscriptions map[string]*subscription // by id
	byAckPrefix   map[string]*subscription
	consumers     int
	transactions  map[string]*transaction
	// turn is held by the feed that has messages in memory, so a stuck client pins one batch.
	turn sync.Mutex
}

// refusal is an error with headers for its ERROR frame.
type refusal struct {
	error
	headers []frame.Header
}

func (r refusal) Unwrap() error { return r.error }

func refuseReceipt(err error, receipt string) error {
	return refusal{err, []frame.Header{{Name: "receipt-id", Value: receipt}}}
}

var (
	errDisconnected = errors.New("the client has disconnected")
	errStopping     = fault.New(fault.Unavailable, "the node is stopping: connect again")
)

func (s *server) serve(l *link, t transport, byCertificate bool) {
	caller := s.exchange.NewCaller(l.Conn)
	defer caller.Leave()
	if byCertificate {
		caller.Present(l.Conn)
	}
	c := &connection{server: s, link: l, reader: frame.NewReader(t, limitsBeforeLogin), out: &output{transport: t}}
	defer c.out.close()
	if err := c.login(caller); err != nil {
		l.part()
		c.report(err)
		return
	}
	c.pipeline = startPipeline(c)
	err := c.readFrames()
	c.finish(errors.Is(err, errDisconnected))
	if errors.Is(err, errDisconnected) && l.life.Err() == nil {
		if c.farewell != nil {
			c.out.writeOne(c.version, c.farewell)
		}
		return
	}
	c.report(err)
}

func (c *connection) readFrames() error {
	for c.link.life.Err() == nil {
		f, err := c.reader.Next()
		if f != nil {
			err = c.obey(f)
			if receipt, asked := f.Lookup("receipt"); err != nil && asked {
				err = refuseReceipt(err, receipt)
			}
		} else if err == nil {
			c.flush()
			err = c.reader.Fill()
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(c.link.life)
}

func (c *connection) obey(f *frame.Frame) (err error) {
	switch f.Command {
	case "SEND":
		return c.send(f)
	case "SUBSCRIBE":
		return c.subscribe(f)
	case "COMMIT":
		return c.commit(f)
	case "ACK":
		err = c.settle(f, exchange.Ack)
	case "NACK":
		err = c.settle(f, exchange.Retry)
	case "UNSUBSCRIBE":
		err = c.unsubscribe(f)
	case "BEGIN":
		err = c.begin(f)
	case "ABORT":
		err = c.abort(f)
	case "DISCONNECT":
		if receipt, asked := f.Lookup("receipt"); asked {
			c.farewell = &frame.Frame{Command: "RECEIPT", Headers: []frame.Header{{Name: "receipt-id", Value: receipt}}}
		}
		return errDisconnected
	case "CONNECT", "STOMP":
		return fault.New(fault.Invalid, "this connection has logged in already")
	default:
		return fault.New(fault.Invalid, "%.40q is not a command of a STOMP client; if it is the rest of a body with NUL in it, send content-length", f.Command)
	}
	if err == nil {
		c.owe(f, false)
	}
	return err
}

// finish stores all that was read, and gives up all that the connection has. That comes before
// the last frame, so a client that connects again at once finds nothing in its way.
func (c *connection) finish(orderly bool) {
	c.link.part()
	for _, sub := range c.subscriptions {
		sub.halt()
	}
	c.flush()
	for _, t := range c.transactions {
		t.rollback()
	}
	lost := !orderly && !errors.Is(context.Cause(c.link.life), context.Canceled)
	for _, sub := range c.subscriptions {
		c.remove(sub, lost)
	}
	c.flush()
	c.pipeline.stop()
	c.names.close()
	c.releaseClientID()
}

// report writes the ERROR frame for what has ended the connection.
func (c *connection) report(err error) {
	// What has ended the link's life belongs to an earlier frame.
	err = cmp.Or(context.Cause(c.link.life), err)
	switch {
	case errors.Is(err, context.Canceled):
		err = errStopping
	case errors.Is(err, os.ErrDeadlineExceeded) && c.session == nil:
		err = fault.New(fault.Unauthenticated, "no CONNECT frame came within %v", endpoint.LoginTime)
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fault.New(fault.Unavailable, "nothing came for %v: send the heartbeats that CONNECT promised, or promise none", c.link.silence)
	}
	refused, _ := errors.AsType[refusal](err)
	if refused.error == nil && fault.CodeOf(err) == fault.Internal && c.link.life.Err() == nil {
		c.log.Debug("a connection was lost", "from", c.link.RemoteAddr(), "error", err)
		return
	}
	c.log.Info("a connection has ended with an error", "from", c.link.RemoteAddr(), "error", err)
	text := err.Error()
	c.out.writeOne(c.version, &frame.Frame{Command: "ERROR", Body: []byte(text), Headers: append(refused.headers,
		frame.Header{Name: "code", Value: string(fault.CodeOf(err))},
		frame.Header{Name: "message", Value: text},
		frame.Header{Name: "content-type", Value: plainText},
		frame.Header{Name: frame.ContentLength, Value: strconv.Itoa(len(text))},
	)})
}

// required returns a header that the frame must have.
func required(f *frame.Frame, name string) (string, error) {
	if value := f.Get(name); value != "" {
		return value, nil
	}
	return "", fault.New(fault.Invalid, "%s needs the header %s", f.Command, name)
}
