package exchange

import (
	"context"
	"io"
	"time"

	"dxp/internal/config"
	"dxp/message"
)

// SendLarge is SendFrom for a body above message.MaxInline that is added only if wanted accepts its
// SHA-256. A body that breaks off adds nothing, and leaves the transaction as it was.
func (t *Transaction) SendLarge(destination string, m message.Message, content io.Reader, size int64, wanted func(message.Digest) bool) error {
	x := t.session.x
	if err := x.Room(size); err != nil {
		return err
	}
	body, err := x.writeBlob(&exactReader{content: content, left: size})
	if err != nil {
		return err
	}
	if wanted(body.SHA256) {
		t.sendWith(destination, m, body, nil)
	} else {
		x.removeBlob(body.Number)
	}
	return t.doomed
}

// finishGrace bounds the wait of a worker that is being stopped, for a journal that cannot write.
const finishGrace = 5 * time.Second

// Finish is Commit that returns once the transaction is on disk. It goes on waiting for a while
// after ctx has ended, so that the worker's successor finds what it has stored.
func (t *Transaction) Finish(ctx context.Context) error {
	pending, err := t.Commit(ctx)
	if err != nil {
		return err
	}
	if _, err = pending.Wait(ctx); err != nil && ctx.Err() != nil {
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishGrace)
		defer cancel()
		_, err = pending.Wait(grace)
	}
	return err
}

// Store is a transaction that only stores one value.
func (s *Session) Store(ctx context.Context, name string, value []byte) error {
	t := s.Begin()
	t.Store(name, value)
	return t.Finish(ctx)
}

// StandIn returns the session of a worker that sends to one destination: the app's, if it names one,
// and else one under its own name, which no app can have if it holds a colon.
func (x *Exchange) StandIn(name, app, destination string) *Session {
	if app != "" {
		return x.As(app)
	}
	return x.Local(name, config.App{Send: []string{destination}})
}
