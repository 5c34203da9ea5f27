package rig

import "github.com/nats-io/nats.go"

// OpenNATSCalls is request and reply in core NATS, which has no queue, no acknowledgement and no trace.
func OpenNATSCalls(r *Round) (func() (Caller, error), []int, error) {
	server, address, err := startJetStream(r, false)
	if err != nil {
		return nil, nil, err
	}
	connect, err := echoByNATS(r, address)
	return connect, []int{server.ID()}, err
}

// NATSCalls does the same on a JetStream broker's server.
func NATSCalls(b *Broker) (func() (Caller, error), error) {
	return echoByNATS(b.Clients, b.JetStream.address())
}

func echoByNATS(r *Round, address string) (func() (Caller, error), error) {
	responder, err := connectNATS(r, address)
	if err != nil {
		return nil, err
	}
	if _, err := responder.Subscribe(echoType, func(m *nats.Msg) {
		if err := m.Respond(m.Data); err != nil {
			r.cancel(err)
		}
	}); err != nil {
		return nil, err
	}
	return func() (Caller, error) {
		conn, err := connectNATS(r, address)
		return func(body []byte) ([]byte, error) {
			reply, err := conn.RequestWithContext(r.Ctx, echoType, body)
			if err != nil {
				return nil, err
			}
			return reply.Data, nil
		}, err
	}, responder.Flush()
}
