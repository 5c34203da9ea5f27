package amqp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"dxp/internal/endpoint/amqp/frame"
	"dxp/internal/exchange"
	"dxp/message"
)

// partingTime is how long a client may take to read the last frames and hang up.
const partingTime = time.Second

// connection is one client's. The lock guards all of it, and its sessions and links, except for
// the input, which is the reader's alone.
type connection struct {
	*server
	node   context.Context // ends when the node stops
	alive  context.Context // ends with the connection
	end    context.CancelFunc
	socket net.Conn
	in     *input

	workers sync.WaitGroup
	mu      sync.Mutex
	changed sync.Cond // there is more room to write or to store, or something has ended
	out     output

	caller     *exchange.Caller
	account    *exchange.Session
	unidentify func()
	qpidJMS    bool
	speaking   bool // SASL is over
	opened     bool // our open is sent
	closed     bool // nothing more is sent or read
	farewell   bool // the client has closed, and is owed our close
	channelMax uint16
	sessions   map[uint16]*session
	links      int // with those that are detached but still hold deliveries

	// What one read brought is gathered, and acted on together.
	starting []*lane
	settling []*consumer

	lanes        map[string]*lane
	storing      int // bytes in the lanes
	assembling   int
	scratch      message.Message
	transactions map[string]*transaction
	declared     uint64
}

func newConnection(node context.Context, s *server, socket net.Conn) *connection {
	c := &connection{server: s, node: node, socket: socket, in: newInput(socket), out: output{maxFrame: frame.MinMaxFrameSize}}
	c.alive, c.end = context.WithCancel(node)
	c.changed.L = &c.mu
	return c
}

// run calls f with the lock, and writes what it has sent. A panic ends only this connection.
func (c *connection) run(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			c.log.Error("a connection has panicked", "cause", cause, "stack", string(debug.Stack()))
			c.close(frame.Errorf(frame.InternalError, "the node has met a fault of its own; its log says more"))
		}
	}()
	f()
	c.flush()
}

// spawn is run in a goroutine that the connection waits for.
func (c *connection) spawn(f func()) {
	c.workers.Add(1)
	c.crew.start(func() {
		defer c.workers.Done()
		c.run(f)
	})
}

// meanwhile is spawn for a timer, which holds no lock and may come too late.
func (c *connection) meanwhile(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.spawn(f)
	}
}

// unlocked calls what may wait. Anything may have ended by the time that it returns.
func (c *connection) unlocked(f func()) {
	c.mu.Unlock()
	defer c.mu.Lock()
	f()
}

func (c *connection) serve() {
	c.caller = c.exchange.NewCaller(c.socket)
	defer c.caller.Leave()
	c.caller.Present(c.socket)
	err := c.login()
	if err == nil {
		err = c.open()
	}
	for err == nil && !c.closed && !c.farewell {
		if !c.in.frames.Ready() {
			c.catchUp()
			c.awaitCapacity()
			c.allow(c.patience.idle)
		}
		var f frame.Frame
		if f, err = c.read(); err == nil {
			err = c.handle(f)
		}
	}
	c.catchUp()
	if _, told := errors.AsType[*frame.Error](err); told {
		c.close(err)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		c.close(frame.Errorf(frame.ResourceLimitExceeded, "the client has been silent for too long; it must send heartbeats"))
	} else if err != nil {
		c.stop()
	}
}

// allow sets how long the next reads may take.
func (c *connection) allow(wait time.Duration) {
	if !c.closed {
		_ = c.socket.SetReadDeadline(time.Now().Add(wait)) // a broken socket fails the read
	}
}

func (c *connection) read() (f frame.Frame, err error) {
	c.unlocked(func() { f, err = c.in.read() })
	if c.closed {
		return f, net.ErrClosed
	}
	return f, err
}

// catchUp acts on what has been gathered.
func (c *connection) catchUp() {
	c.applySettlements()
	c.startLanes()
	c.flushLater()
}

// awaitCapacity stops reading from a client that is far ahead of the disk, or reads no answers.
func (c *connection) awaitCapacity() {
	for !c.closed && (c.storing > maxStoring || len(c.out.buffer) > maxUnwritten) {
		c.changed.Wait()
	}
}

// handle returns the errors that end the connection.
func (c *connection) handle(f frame.Frame) error {
	switch body := f.Body.(type) {
	case nil:
		return nil
	case *frame.Begin:
		return c.begin(f.Channel, body)
	case *frame.Close:
		c.farewell = true
		return nil
	case *frame.Transfer, *frame.Disposition, *frame.Flow:
	case *frame.Attach, *frame.Detach, *frame.End:
		c.catchUp()
	default:
		return frame.Errorf(frame.IllegalState, "the connection is open already")
	}
	s := c.sessions[f.Channel]
	if s == nil {
		return frame.Errorf(frame.IllegalState, "no session has begun on channel %d", f.Channel)
	}
	return s.handle(f)
}

// close tells the client why the connection ends, if it has got far enough to be told.
func (c *connection) close(why error) {
	if c.closed {
		return
	}
	if why != nil {
		c.log.Debug("closing a connection", "from", c.socket.RemoteAddr(), "error", why)
	}
	if c.speaking {
		if !c.opened {
			c.sendOpen(frame.Entry{Key: propertyRefused, Value: true})
		}
		c.send(0, &frame.Close{Error: c.describe(why)})
	}
	c.stop()
}

// stop wakes all that waits for the client. What has been sent still goes out.
func (c *connection) stop() {
	if c.closed {
		return
	}
	c.closed = true
	c.end()
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	_ = c.socket.SetWriteDeadline(time.Now().Add(partingTime))
	c.changed.Broadcast()
	c.flushLater()
}

// release gives back what the connection holds. Messages that have arrived whole are still stored.
func (c *connection) release() {
	c.catchUp()
	lost := !c.farewell && c.node.Err() == nil
	for _, s := range c.sessions {
		s.release(lost)
	}
	if c.unidentify != nil {
		c.unidentify()
	}
	for c.farewell && !c.closed && c.storing > 0 {
		c.changed.Wait()
	}
	c.close(nil)
	if c.out.heartbeat != nil {
		c.out.heartbeat.Stop()
	}
}

// hangUp reads to the end, since closing a socket with input unread may lose its last output.
func (c *connection) hangUp() {
	c.in.release()
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok && !c.farewell && half.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(partingTime))
		_, _ = io.Copy(io.Discard, c.socket)
	}
}
