package agent

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"dxp/message"
)

// MaxLine is the longest line of a followed file, in bytes.
const MaxLine = 4 << 20

var (
	errLongLine = fmt.Errorf("a line is longer than %d MiB; leave the file out of --follow to ship it whole", MaxLine>>20)
	errUTF16    = errors.New("UTF-16 text cannot be cut into lines; leave the file out of --follow to ship it whole")
	errRewrite  = errors.New("lines that were already sent have been rewritten")
)

// stream is a followed file, under whatever name it has now. One piece is in flight at a time.
type stream struct {
	id     string
	name   string // what its pieces are called: its last path that a pattern followed
	path   string // where it is, or was last
	former string // where it was before that
	inode  uint64
	copied bool  // it only repeats lines of another stream
	lost   bool  // the file at path is no longer this one
	gone   int64 // when the search for it ended, in seconds since 1970

	dest string
	node message.Incarnation
	sent int64 // that node has every byte before this

	// The piece in flight runs from sent to until.
	ticket ticket
	until  int64
	hash   message.Digest

	holder *entry
	busy   bool
	mark   *mark // kept in memory only while it is lost
	lostAt time.Duration
	lostIn uint32 // the full scan that had last started by then
}

func (s *stream) fields(c *codec) {
	c.text(&s.name)
	c.text(&s.path)
	c.text(&s.former)
	integer(c, &s.inode)
	c.flag(&s.copied)
	c.flag(&s.lost)
	integer(c, &s.gone)
	c.word(&s.dest)
	integer(c, &s.node)
	integer(c, &s.sent)
	c.ticket(&s.ticket)
	integer(c, &s.until)
	c.digest(&s.hash)
}

func (a *agent) save(s *stream) {
	if a.streams.all[s.id] == s {
		a.state.put(streamTable, s.id, s)
	}
}

func (a *agent) markOf(s *stream) *mark {
	m := &mark{}
	if !a.state.get(markTable, s.id, m) && a.state.err == nil {
		a.state.err = a.state.damaged(errors.New("a followed file's record is missing"))
	}
	return m
}

// open opens a file for comparing and reading, and notes its stamp.
func (a *agent) open(e *entry) (*os.File, sample, error) {
	f, err := openFile(a.abs(e.path))
	if err != nil {
		return nil, sample{}, err
	}
	st, err := statOpen(f)
	var s sample
	if err == nil {
		a.sight(e.path, st)
		s, err = newSample(f, st.size)
	}
	if err != nil {
		_ = f.Close()
		return nil, sample{}, err
	}
	return f, s, nil
}

// track checks that a file still is its stream, and moves the mark up to its last line end.
// If it is not, the stream is lost and the mark nil.
func (a *agent) track(e *entry, file sample) (*mark, error) {
	s, m := e.stream, a.markOf(e.stream)
	holds, err := m.continuedBy(file)
	if err != nil {
		return nil, err
	}
	if !holds || s.inode != e.seen.inode || s.copied && file.size != m.end {
		a.lose(s)
		e.first = a.now()
		a.touch(e)
		return nil, nil
	}
	start := max(m.end, file.size-markSize)
	last, err := readRange(file, start, file.size)
	if n := bytes.LastIndexAny(last, "\r\n") + 1; n > 0 {
		return a.extend(s, m, file, start+int64(n))
	}
	return m, err
}

// extend moves a mark up to end, and checks that the file was not replaced while it was read.
func (a *agent) extend(s *stream, m *mark, file sample, end int64) (*mark, error) {
	next, err := m, error(nil)
	if end > m.end {
		if next, err = readMark(file, end); err != nil {
			return nil, err
		}
	}
	if file, err = newSample(file.ReaderAt, file.size); err != nil {
		return nil, err
	}
	if holds, err := m.continuedBy(file); err != nil {
		return nil, err
	} else if !holds {
		return nil, errChanged
	}
	if next != m {
		a.state.put(markTable, s.id, next)
	}
	return next, nil
}

// preparePiece sends a followed file's next lines, if it has any.
func (a *agent) preparePiece(e *entry) {
	if e.stream.busy {
		return // its result brings the file back here
	}
	seen := e.seen
	f, file, err := a.open(e)
	if err != nil {
		a.fail(e, err)
		return
	}
	defer func() { _ = f.Close() }()
	racy := a.racy(e)
	m, err := a.track(e, file)
	limit := file.size
	if a.Once && m != nil && e.seen.size > seen.size { // a run ends, however fast the file grows
		limit, e.seen = seen.size, seen
	}
	var piece []byte
	if err == nil && m != nil {
		piece, err = a.nextPiece(e, m, file, limit)
	}
	switch {
	case errors.Is(err, errRewrite):
		a.drop(e.stream)
		a.touch(e)
	case err != nil:
		a.fail(e, err)
	case len(piece) > 0:
		a.offerPiece(e, piece)
	case m != nil:
		if a.recovered(e); racy && !a.Once {
			a.schedule(e, e.since+e.seen.tick())
		}
	}
}

// nextPiece reads the piece that is in doubt, or else the whole lines that follow the last one.
func (a *agent) nextPiece(e *entry, m *mark, file sample, limit int64) ([]byte, error) {
	s := e.stream
	if strings.HasPrefix(file.head, "\xff\xfe") || strings.HasPrefix(file.head, "\xfe\xff") {
		return nil, errUTF16
	}
	if dest := a.rules.destination(s.name); dest != s.dest || s.node != a.node.incarnation {
		if dest != s.dest || s.sent > 0 {
			a.releaseTicket(&s.ticket)
		}
		s.dest, s.node, s.sent = dest, a.node.incarnation, 0
		a.save(s)
	}
	if s.copied {
		return nil, nil
	}
	if s.ticket.issued() {
		piece, err := readRange(file, s.sent, s.until)
		if err == nil && sha256.Sum256(piece) != s.hash {
			return nil, errRewrite
		}
		return piece, err
	}
	piece, err := a.readLines(e, file, limit)
	if err == nil && len(piece) > 0 {
		_, err = a.extend(s, m, file, s.sent+int64(len(piece)))
	}
	return piece, err
}

func (a *agent) readLines(e *entry, file sample, limit int64) ([]byte, error) {
	s := e.stream
	var data []byte
	for _, size := range []int64{message.MaxInline, MaxLine} {
		var err error
		if data, err = readRange(file, s.sent, max(s.sent, min(limit, s.sent+size))); err != nil {
			return nil, err
		}
		if n := wholeLines(data, file.head); n > 0 || len(data) == 0 {
			return data[:n], nil
		}
		if s.sent+size >= limit {
			return a.lastLine(e, data, limit == file.size), nil
		}
	}
	return nil, errLongLine
}

// lastLine decides on a line without an end. Its writer may be in the middle of it, so it is
// shipped only from a file that was rotated away and has settled. While the file that took its
// place is empty, the writer may not have gone over to that one.
func (a *agent) lastLine(e *entry, line []byte, still bool) []byte {
	s := e.stream
	successor := a.entries[s.former]
	rotated := still && s.former != "" && (e.treatment != followed || successor != nil)
	finished := rotated && (successor == nil || successor.seen.size > 0)
	settled := e.since + max(a.Settle, minSettle)
	switch {
	case finished && a.now() >= settled:
		return line
	case finished:
		a.schedule(e, settled)
	case rotated && !a.Once:
		a.schedule(e, a.now()+a.Scan)
	case a.Once:
		a.Log.Info("the last line has no line end yet, and waits for one", "file", e.path, "bytes", len(line))
	}
	return nil
}

func (a *agent) offerPiece(e *entry, piece []byte) {
	s := e.stream
	if !s.ticket.issued() {
		s.ticket, s.until, s.hash = a.issueTicket(), s.sent+int64(len(piece)), sha256.Sum256(piece)
		a.save(s)
	}
	s.busy = true
	j := &job{ticket: s.ticket, dest: s.dest, message: a.newMessage(s.name, e.seen, s.hash), size: int64(len(piece))}
	j.message.Body, j.message.File.Identity, j.message.File.Offset = piece, s.id, s.sent
	j.done = func(node message.Incarnation, err error) { a.finishPiece(s, j, node, err) }
	a.add(j)
}

func (a *agent) finishPiece(s *stream, j *job, node message.Incarnation, err error) {
	s.busy = false
	if err == nil {
		a.summary.Pieces++
		a.releaseTicket(&s.ticket)
		if s.sent == 0 && s.node != rewound {
			s.node = node // else a new incarnation lacks the earlier pieces, and the next one starts over
		}
		s.sent = s.until
		a.save(s)
	}
	switch e := s.holder; {
	case e == nil:
	case err != nil:
		a.refused(e, j, err)
	default:
		a.recovered(e)
		a.schedule(e, 0)
	}
}
