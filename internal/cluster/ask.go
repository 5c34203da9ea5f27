package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"dxp/fault"
	"dxp/internal/wait"
)

const (
	askSubject = "dxp.active"
	askTime    = 5 * time.Second
	codeHeader = "Dxp-Code"
)

// Answerer answers another member's question.
type Answerer func(question []byte) ([]byte, error)

// Answer has the member answer for the cluster until it is called with nil.
func (m *Member) Answer(answer Answerer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.answer = answer
}

func (m *Member) hearAsk(msg *nats.Msg) {
	m.mu.Lock()
	answer := m.answer
	m.mu.Unlock()
	if answer == nil {
		return
	}
	data, err := answer(msg.Data)
	reply := &nats.Msg{Data: data}
	if err != nil {
		reply = &nats.Msg{Header: nats.Header{codeHeader: {string(fault.CodeOf(err))}}, Data: []byte(err.Error())}
	}
	_ = msg.RespondMsg(reply) // the other member asks again
}

// Ask puts a question to the active member, and waits until there is one that answers.
// It asks again after patience.
func (m *Member) Ask(ctx context.Context, question []byte, patience time.Duration) ([]byte, error) {
	for {
		if _, someone := m.OtherActive(); someone {
			reply, err := m.request(ctx, askSubject, question, patience)
			if err == nil && reply.Header.Get(codeHeader) == "" {
				return reply.Data, nil
			} else if err == nil && reply.Header.Get(codeHeader) != string(fault.Unavailable) {
				return nil, &fault.Error{Code: fault.Code(reply.Header.Get(codeHeader)), Message: string(reply.Data)}
			}
		}
		if !wait.Pause(ctx, retryPause) {
			return nil, ctx.Err()
		}
	}
}

// retryPause is the time between requests while nobody answers.
const retryPause = 50 * time.Millisecond

var errNotRunning = fault.New(fault.Unavailable, "the cluster's engine is not running on this member")

func (m *Member) request(ctx context.Context, subject string, data []byte, patience time.Duration) (*nats.Msg, error) {
	r := m.current()
	if r == nil {
		return nil, errNotRunning
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return r.conn.RequestWithContext(ctx, subject, data)
}

// Remove has the cluster forget a member that is gone for good, and move its share to the one
// that has been started in its place.
func (m *Member) Remove(ctx context.Context, gone Identity) error {
	name := gone.Name
	others := m.Others()
	switch {
	case name == m.name || slices.ContainsFunc(others, func(p Presence) bool { return p.Name == name }):
		return fault.New(fault.Conflict, "the member %s is running: stop it first", name)
	case len(others) < Size-1:
		return fault.New(fault.Conflict, "no member has come in the place of %s: start the new one first, with the two that remain as its --peers", name)
	}
	r := m.current()
	if r == nil {
		return errNotRunning
	}
	conn, err := m.connectTo(r, systemName)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, 4*askTime)
	defer cancel()
	request, _ := json.Marshal(server.JSApiMetaServerRemoveRequest{Peer: gone.ID}) // strings always marshal
	for {
		var response server.JSApiMetaServerRemoveResponse
		attempt, cancel := context.WithTimeout(ctx, askTime)
		reply, err := conn.RequestWithContext(attempt, server.JSApiRemoveServer, request)
		if cancel(); err == nil {
			err = json.Unmarshal(reply.Data, &response)
		}
		switch {
		case err == nil && response.Error == nil:
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.others, name)
			return nil
		case err == nil && server.IsNatsErr(response.Error, server.JSClusterServerNotMemberErr):
			return fault.New(fault.NotFound, "the cluster has no member %.200q: 'dxp cluster status' lists them", name)
		case !wait.Pause(ctx, retryPause):
			return fault.New(fault.Timeout, "the cluster has not agreed to remove %s: %v", name, errors.Join(err, response.ToError()))
		}
	}
}
