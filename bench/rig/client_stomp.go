package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"

	stomp "dxp/internal/endpoint/stomp/frame"
)

// LeanSTOMP is to STOMP 1.2 what leanAMQP is to AMQP, with the same window and batches.
var LeanSTOMP = MessagingClient{
	Sender: func(ctx context.Context, b *Broker) (Sender, error) { return dialSTOMP(ctx, b, "") },
	Receiver: func(ctx context.Context, b *Broker, i int) (Receiver, error) {
		c, err := dialSTOMP(ctx, b, b.subscription(i))
		if err != nil {
			return nil, err
		}
		return c, c.subscribe(c.destination, "ack", "client", "selector", b.selector(i), "durable-subscription-name", b.subscription(i))
	},
}

// stompConn is a connection for one goroutine.
type stompConn struct {
	conn        net.Conn
	in          *stomp.Reader
	out         []byte
	destination string
	usage       Usage
	early       []stompMessage
	artemis     bool
	routing     string // for Artemis, which goes by this header and not by a prefix
}

type stompMessage struct {
	body []byte
	ack  string
}

func dialSTOMP(ctx context.Context, b *Broker, clientID string) (*stompConn, error) {
	conn, err := dialUntil(ctx, b.stomp)
	if err != nil {
		return nil, err
	}
	c := &stompConn{
		conn: conn, in: stomp.NewReader(conn, stomp.Limits{Headers: 100, Head: ioSize, Body: 64 << 20}),
		destination: "/" + b.destination(), usage: b.Usage, artemis: b.artemis,
	}
	if b.artemis {
		c.destination, c.routing = b.Target.Address, map[bool]string{true: "ANYCAST", false: "MULTICAST"}[b.subscription(0) == ""]
	}
	password, _ := b.stomp.User.Password()
	c.put("CONNECT", nil, "accept-version", "1.2", "host", b.stomp.Hostname(), "login", b.stomp.User.Username(), "passcode", password, "client-id", clientID)
	_, err = c.expect("CONNECTED")
	c.in.Version = stomp.V12
	return c, err
}

func (c *stompConn) subscribe(destination string, headers ...string) error {
	prefetch := []string{"activemq.prefetchSize", strconv.Itoa(Window)}
	if c.artemis { // it counts bytes
		prefetch = []string{"consumer-window-size", strconv.Itoa(16 * ackBytes)}
	}
	c.put("SUBSCRIBE", nil, slices.Concat(headers, prefetch,
		[]string{"destination", destination, "subscription-type", c.routing, "id", "0", "receipt", "subscribed"})...)
	return c.awaitReceipt()
}

// awaitReceipt keeps the messages that come before it.
func (c *stompConn) awaitReceipt() error {
	for {
		f, err := c.expect("RECEIPT", "MESSAGE")
		if err != nil || f.Command == "RECEIPT" {
			return err
		}
		c.early = append(c.early, stompMessage{bytes.Clone(f.Body), strings.Clone(f.Get("ack"))})
	}
}

// put adds a frame to what is pending. The headers are names and values in turn. An empty one is left out.
func (c *stompConn) put(command string, body []byte, headers ...string) {
	c.out = stomp.AppendCommand(c.out, command)
	for i := 0; i < len(headers); i += 2 {
		if headers[i+1] != "" {
			c.out = c.in.Version.AppendHeader(c.out, headers[i], headers[i+1])
		}
	}
	if body != nil {
		c.out = stomp.AppendNumber(c.out, stomp.ContentLength, int64(len(body)))
	}
	c.out = stomp.AppendBody(c.out, body)
}

func (c *stompConn) flush() (err error) {
	if len(c.out) > 0 {
		_, err = c.conn.Write(c.out)
	}
	c.out = c.out[:0]
	return err
}

// expect writes what is pending before it waits.
func (c *stompConn) expect(commands ...string) (*stomp.Frame, error) {
	for {
		if f, err := c.in.Next(); f != nil && !slices.Contains(commands, f.Command) {
			return nil, fmt.Errorf("%s came in place of %s: %s", f.Command, commands[0], f.Get("message"))
		} else if f != nil || err != nil {
			return f, err
		}
		if err := c.flush(); err != nil {
			return nil, err
		}
		if err := c.in.Fill(); err != nil {
			return nil, err
		}
	}
}

func (c *stompConn) putMessage(body []byte, transaction, receipt string) {
	m, priority := c.usage.marks(body), ""
	if m.priority != 0 {
		priority = strconv.Itoa(m.priority)
	}
	c.put("SEND", body, "destination", c.destination, "destination-type", c.routing, "persistent", "true", "receipt", receipt,
		"transaction", transaction, "priority", priority, "region", m.region, "dxp_file_name", m.file)
}

func (c *stompConn) transact(bodies [][]byte) error {
	for group := range slices.Chunk(bodies, c.usage.Transaction) {
		id := fileName(group[0])
		c.put("BEGIN", nil, "transaction", id)
		for _, body := range group {
			c.putMessage(body, id, "")
		}
		c.put("COMMIT", nil, "transaction", id, "receipt", id)
		if _, err := c.expect("RECEIPT"); err != nil {
			return err
		}
	}
	return nil
}

func (c *stompConn) Send(bodies [][]byte, inFlight int) error {
	if c.usage.Transaction > 0 {
		return c.transact(bodies)
	}
	sent := 0
	return Pipeline(&Workload{Bodies: bodies}, inFlight, func(body []byte) (receipt string, err error) {
		sent++
		receipt = strconv.Itoa(sent)
		if c.putMessage(body, "", receipt); len(c.out) >= ioSize {
			err = c.flush()
		}
		return receipt, err
	}, func(receipt string) error {
		f, err := c.expect("RECEIPT")
		if err == nil && f.Get("receipt-id") != receipt {
			err = fmt.Errorf("receipt %s came in place of %s", f.Get("receipt-id"), receipt)
		}
		return err
	})
}

func (c *stompConn) next() (m stompMessage, err error) {
	if len(c.early) > 0 {
		m, c.early = c.early[0], c.early[1:]
		return m, nil
	}
	f, err := c.expect("MESSAGE")
	if err != nil {
		return m, err
	}
	return stompMessage{f.Body, f.Get("ack")}, nil
}

func (c *stompConn) Take(messages int, w *Workload) error {
	var unanswered acks
	for taken := 1; taken <= messages; taken++ {
		m, err := c.next()
		if err != nil {
			return err
		}
		if err := w.Receive(m.body); err != nil {
			return err
		}
		if unanswered.due(m.body, taken == messages) {
			c.put("ACK", nil, "id", m.ack)
		}
	}
	return c.flush()
}

func (c *stompConn) Finish() error {
	c.put("DISCONNECT", nil, "receipt", "bye")
	// Artemis may close before it has written the receipt. A lost acknowledgement would show as a repeat.
	if err := c.awaitReceipt(); !c.artemis || !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
