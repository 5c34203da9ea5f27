package ftp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"
)

var (
	errAborted  = errors.New("the client sent ABOR")
	errDeserted = errors.New("the control connection ended")
)

// transfer is the use of one data connection.
type transfer struct {
	*connection
	ctx       context.Context
	cancel    context.CancelCauseFunc
	data      *dataConn
	moved     atomic.Int64
	listening chan struct{} // closed once the control connection is no longer read
}

// refuseTransfer says why no data connection can be made, or returns the zero reply.
func (c *connection) refuseTransfer() reply {
	switch {
	case !c.protected && !c.Plain:
		return say(521, "files must have TLS here: send PBSZ 0 and PROT P")
	case c.passive == nil && !c.active.IsValid():
		return say(425, "send PASV, EPSV, PORT or EPRT first")
	}
	return reply{}
}

// run announces a transfer, opens its data connection, lets move use it, and returns the last reply.
func (c *connection) run(opening reply, move func(*transfer) error) reply {
	defer c.forgetDataPort()
	c.send(opening)
	t := &transfer{connection: c, listening: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancelCause(c.ctx)
	defer t.cancel(nil)
	_ = c.control.SetReadDeadline(time.Time{})
	go t.listen()
	defer t.stopListening(0)

	b := spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(b)
	var err error
	if t.data, err = c.openData(t.ctx, b, &t.moved); err != nil && t.ctx.Err() == nil {
		return say(425, "no data connection: %v; try the other of active and passive mode, or check the firewalls", err)
	} else if err == nil {
		if err = move(t); err == nil {
			return say(226, "%d bytes moved", t.moved.Load())
		}
		t.data.reset()
	}
	if _, broke := errors.AsType[dataError](err); t.ctx.Err() != nil {
		err = context.Cause(t.ctx)
	} else if !broke {
		return c.refusal(err)
	}
	return say(426, "the transfer stopped after %d bytes, and can be resumed: %v", t.moved.Load(), err)
}

// listen answers what makes sense during a transfer. It ends at any other command, which then
// waits for its turn.
func (t *transfer) listen() {
	defer close(t.listening)
	for {
		cmd, err := t.commands.next()
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return
		case err != nil:
			t.cancel(errDeserted)
		case cmd.verb == "ABOR":
			t.cancel(errAborted)
		case cmd.verb == "NOOP":
			t.send(say(200, "here"))
			continue
		case cmd.verb == "STAT" && cmd.argument == "":
			t.send(say(213, "%d bytes moved so far", t.moved.Load()))
			continue
		}
		t.heard = &heard{cmd, err}
		return
	}
}

// stopListening gives the client some more time to be heard.
func (t *transfer) stopListening(grace time.Duration) {
	_ = t.control.SetReadDeadline(time.Now().Add(grace))
	<-t.listening
}

// deliver sends all of a file or a listing.
func (t *transfer) deliver(from io.Reader) error {
	if _, err := io.CopyBuffer(struct{ io.Writer }{t.data}, from, t.data.file[0]); err != nil {
		return err
	}
	return t.data.finish()
}

// collect receives an upload, and fails unless the client is still there and has not aborted.
func (t *transfer) collect(to io.Writer) error {
	start := time.Now()
	if err := copyAhead(to, t.data, t.data.file); err != nil {
		return err
	}
	_ = t.data.finish() // all has arrived, and the client may be gone from this connection

	// A client that dies closes both connections, in either order. The longer an upload took, the
	// likelier that is, and the less a wait matters. A timer is too coarse for a quick one.
	var grace time.Duration
	if took := time.Since(start); took > 20*time.Millisecond && !t.data.vouched() {
		grace = min(took/4, 200*time.Millisecond)
	} else if mayHaveInput(t.socket) {
		grace = 2 * time.Millisecond
	}
	t.stopListening(grace)
	return t.ctx.Err()
}

// copyAhead is io.Copy, but decrypts the next chunk while the last is being hashed and stored.
func copyAhead(to io.Writer, from io.Reader, chunks [2][]byte) error {
	written := make(chan error, 1)
	written <- nil
	for turn := 0; ; turn = 1 - turn {
		n, readErr := from.Read(chunks[turn])
		if err := <-written; err != nil {
			return err
		}
		arrived := chunks[turn][:n]
		write := func() {
			_, err := to.Write(arrived)
			written <- err
		}
		if readErr == nil {
			go write()
			continue
		}
		if write(); errors.Is(readErr, io.EOF) {
			readErr = nil
		}
		return cmp.Or(<-written, readErr)
	}
}

func (c *connection) abort(string) reply {
	c.forgetDataPort()
	c.restartAt = 0
	return say(226, "no transfer is running now")
}
