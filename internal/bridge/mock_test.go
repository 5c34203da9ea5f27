package bridge_test

import (
	"bufio"
	"bytes"
	"net"
	"testing"

	"dxp/internal/endpoint/amqp/frame"
)

type frameWriter func(body frame.Composite, payload []byte)

// pickyBroker serves one sender, and rejects only the message with a given text.
func pickyBroker(t *testing.T, unwanted string) (address string) {
	return mockBroker(t, func(f frame.Frame, write frameWriter) {
		switch body := f.Body.(type) {
		case *frame.Attach:
			body.Role = frame.Receiver
			write(body, nil)
			write(&frame.Flow{
				NextIncomingID: frame.Some[uint32](0), IncomingWindow: 1000,
				Handle: frame.Some(body.Handle), DeliveryCount: frame.Some[uint32](0), LinkCredit: frame.Some[uint32](1000),
			}, nil)
		case *frame.Transfer:
			state := frame.State{Kind: frame.Accepted}
			if bytes.HasSuffix(f.Payload, frame.AppendString(nil, unwanted)) {
				state = frame.State{Kind: frame.Rejected, Error: frame.Errorf(frame.NotAllowed, "not this one")}
			}
			write(&frame.Disposition{Role: frame.Receiver, First: body.DeliveryID.Value, Settled: true, State: state}, nil)
		}
	})
}

// floodingBroker serves one receiver with so many bytes of a message that it never ends. It closes
// the channel when the receiver detaches for the message's size.
func floodingBroker(t *testing.T, size int) (address string, refused <-chan struct{}) {
	tooLarge := make(chan struct{})
	return mockBroker(t, func(f frame.Frame, write frameWriter) {
		switch body := f.Body.(type) {
		case *frame.Attach:
			body.Role, body.InitialDeliveryCount = frame.Sender, frame.Some[uint32](0)
			write(body, nil)
		case *frame.Flow:
			for piece := make([]byte, 32<<10); size > 0; size -= len(piece) {
				write(&frame.Transfer{
					DeliveryID: frame.Some[uint32](0), DeliveryTag: []byte{0}, MessageFormat: frame.Some[uint32](0), More: true,
				}, piece[:min(size, len(piece))])
			}
		case *frame.Detach:
			if body.Error != nil && body.Error.Condition == "amqp:link:message-size-exceeded" {
				close(tooLarge)
			}
			write(&frame.Detach{Closed: true}, nil)
		}
	}), tooLarge
}

// mockBroker accepts one connection and its session, and leaves the frames of links to serve.
func mockBroker(t *testing.T, serve func(frame.Frame, frameWriter)) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _ = conn.Close() }()
		in := frame.NewReader(bufio.NewReader(conn))
		write := func(body frame.Composite, payload []byte) {
			out, _ := frame.AppendFrame(nil, 0, body, payload)
			_, _ = conn.Write(out) // the next read reports a failure
		}
		answer := func(body frame.Composite) { write(body, nil) }
		greet := func() {
			header, _ := in.ReadProtocolHeader()
			_, _ = conn.Write(header.Append(nil))
		}
		greet()
		answer(&frame.SASLMechanisms{Mechanisms: []frame.Symbol{"ANONYMOUS"}})
		for f, err := in.Read(); err == nil; f, err = in.Read() {
			switch body := f.Body.(type) {
			case *frame.SASLInit:
				answer(&frame.SASLOutcome{})
				greet()
			case *frame.Begin:
				body.RemoteChannel = frame.Some(f.Channel)
				answer(body)
			case *frame.Open, *frame.End, *frame.Close:
				answer(body)
			default:
				serve(f, write)
			}
		}
	}()
	return listener.Addr().String()
}
