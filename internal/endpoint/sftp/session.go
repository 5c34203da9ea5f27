package sftp

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"dxp/fault"
)

// Limits on a session. OpenSSH takes no larger packet.
const (
	maxPacket  = 256 << 10
	maxData    = maxPacket - 1024
	maxHandles = 256
	maxFolders = 32 // of the handles
	// flushSize is how much of replies may wait while there are more requests to read.
	flushSize = 32 << 10
)

// extensions are those of OpenSSH that are served, with their versions.
var extensions = [][2]string{{extensionRename, "1"}, {extensionSync, "1"}, {extensionLimits, "1"}}

const (
	extensionRename = "posix-rename@openssh.com"
	extensionSync   = "fsync@openssh.com"
	extensionLimits = "limits@openssh.com"
)

var (
	errMalformed   = errors.New("the request is malformed")
	errUnsupported = errors.New("this server has no links, and no such request")
)

// stream is an SSH channel.
type stream interface {
	io.ReadWriter
	Stderr() io.ReadWriter
}

// session is one run of the SFTP subsystem.
type session struct {
	*connection
	ctx     context.Context
	stream  stream
	handles map[string]*handle
	opened  uint64
	folders int
	told    string // the last reason that went to the client's terminal

	in  []byte
	out reply
	id  uint32 // of the request in hand
}

func newSession(ctx context.Context, c *connection, stream stream) *session {
	return &session{connection: c, ctx: ctx, stream: stream, handles: map[string]*handle{}}
}

// Read sends the replies before it waits for requests, so those that came together leave together.
func (s *session) Read(p []byte) (int, error) {
	if err := s.flush(); err != nil {
		return 0, err
	}
	return s.stream.Read(p)
}

func (s *session) flush() (err error) {
	if len(s.out) > 0 {
		_, err = s.stream.Write(s.out)
		s.out = s.out[:0]
	}
	return err
}

func (s *session) serve() error {
	defer func() {
		for _, h := range s.handles {
			h.abandon()
		}
	}()
	in := bufio.NewReaderSize(s, 16<<10)
	for first := true; ; first = false {
		kind, request, err := s.next(in)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return errors.Join(err, s.flush())
		case first != (kind == typeInit):
			return errors.New("a session begins with INIT, and has only one")
		case first:
			s.id = 3 // the version stands where an id would
			s.send(typeVersion, func(r reply) reply {
				for _, extension := range extensions {
					r = r.text(extension[0]).text(extension[1])
				}
				return r
			})
		default:
			s.id = request.uint32()
			before := len(s.out)
			if err := s.obey(kind, &request); len(s.out) == before {
				s.status(kind, err)
			}
		}
		if len(s.out) >= flushSize {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
}

// next returns a request that is good until the one after it.
func (s *session) next(in io.Reader) (kind byte, request packet, err error) {
	s.in = slices.Grow(s.in[:0], 4)[:4]
	if _, err := io.ReadFull(in, s.in); err != nil {
		return 0, packet{}, err
	}
	// Some clients put a header on top of 256 KiB of data.
	length := binary.BigEndian.Uint32(s.in)
	if length < 5 || length > maxPacket+1024 {
		return 0, packet{}, fmt.Errorf("a packet of %d bytes is outside the limits of 5 and %d", length, maxPacket)
	}
	s.in = slices.Grow(s.in[:0], int(length))[:length]
	if _, err := io.ReadFull(in, s.in); err != nil {
		return 0, packet{}, err
	}
	return s.in[0], packet{rest: s.in[1:]}, nil
}

// send adds a reply to the request in hand.
func (s *session) send(kind byte, body func(reply) reply) {
	start := len(s.out)
	s.out = body(append(s.out.uint32(0), kind).uint32(s.id))
	binary.BigEndian.PutUint32(s.out[start:], uint32(len(s.out)-start-4))
}

func (s *session) status(request byte, err error) {
	code, text := uint32(statusFailure), "OK"
	if err != nil {
		text = s.view.Encode(err.Error())
	}
	switch kind := fault.CodeOf(err); {
	case err == nil:
		code = statusOK
	case err == io.EOF: //nolint:errorlint // one that is wrapped is a failure, not the file's end
		code = statusEOF
	case errors.Is(err, errMalformed):
		code = statusBadMessage
	case errors.Is(err, errUnsupported):
		code = statusUnsupported
	case kind == fault.NotFound:
		code = statusNoSuchFile
	case kind == fault.Forbidden || kind == fault.Unauthenticated:
		code = statusDenied
	case kind == fault.Internal && s.ctx.Err() == nil:
		s.log.Error("an SFTP request failed", "error", err)
		text = "the node could not do this: its log says why"
	}
	// Clients try these to see what happens.
	probing := request == typeMkdir || request == typeStat || request == typeLstat || request == typeOpendir
	if s.terse && !probing && (code == statusFailure || code == statusDenied) && text != s.told {
		s.told = text
		_, _ = fmt.Fprintf(s.stream.Stderr(), "dxp: %s\r\n", text) // the status fails too if this does
	}
	s.send(typeStatus, func(r reply) reply { return r.uint32(code).text(text).text("en") })
}
