package filetree

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"slices"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/message"
)

// startSize is how much of a file shows whether it is text, and is taken to hold its header.
const startSize = 32 << 10

// destination returns what a folder under /send stands for: a queue, or else a topic.
func destination(session *exchange.Session, name string) (string, error) {
	queue, topic := message.Destination{Kind: message.Queue, Name: name}, message.Destination{Kind: message.Topic, Name: name}
	refusal := session.MaySend(queue)
	if refusal == nil {
		return queue.String(), nil
	}
	if err := session.MaySend(topic); err == nil || fault.CodeOf(refusal) == fault.Forbidden && fault.CodeOf(err) == fault.NotFound {
		return topic.String(), err
	}
	return queue.String(), refusal
}

// sends reports whether a finished file at a place is to be sent.
func (a *account) sends(at place) bool {
	return at.area == config.SendFolder && !a.settings().IsTemporary(at.name)
}

// finish returns the record of a file that its client has said is whole, and sends what is to be
// sent of it. Only a whole file has to settle, as lines show for themselves where they end.
func (c *change) finish(at place, r record, settle bool) record {
	if !c.sends(at) {
		r.state, r.lines = stored, false
		return r
	}
	if r.identity != "" || r.lines {
		start, err := c.store.read(r.content, 0, startSize)
		if c.tx.Fail(err); r.identity != "" || isText(start) {
			return c.sendLines(at, r, start)
		}
	}
	if r.lines = false; settle {
		r.state, r.due = settling, c.x.Now().Add(c.settings().SettleTime())
		return r
	}
	return c.sendWhole(at, r)
}

// flush returns the record of a file that will get no more, and sends all that is owed of it.
func (c *change) flush(e *entry) record {
	switch r := e.record; {
	case r.state == settling && r.identity == "":
		return c.sendWhole(placeOf(e.path), r)
	case r.state == settling || r.state == followed:
		return c.sendPiece(placeOf(e.path), r, r.size)
	}
	return e.record
}

func (c *change) sendWhole(at place, r record) record {
	m := message.Message{File: &message.File{Name: at.name, Modified: r.modified}}
	if r.size > message.MaxInline {
		to, _ := destination(c.session, at.queue) // the send says what is wrong with it
		sum, err := r.digest()
		if err = cmp.Or(err, c.store.trim(r.content)); err == nil {
			c.tx.SendStored(to, m, c.store.path(r.number), r.size, sum)
		}
		c.tx.Fail(err)
		r.linked = true
	} else {
		c.sendRange(at, m, r.content, 0, r.size)
	}
	r.state, r.delivered = sent, r.size
	return r
}

func (c *change) sendLines(at place, r record, start []byte) record {
	end, err := c.store.endOfLines(r.content, r.delivered, lineEnd(start))
	c.tx.Fail(err)
	return c.sendPiece(at, r, end)
}

func (c *change) sendPiece(at place, r record, end int64) record {
	if r.state = followed; end <= r.delivered {
		return r
	}
	var m message.Message
	if r.identity == "" && r.delivered > 0 {
		start, err := c.store.read(r.content, 0, min(startSize, r.delivered))
		if c.tx.Fail(err); r.delivered > startSize {
			start = start[:bytes.LastIndexByte(start, lineEnd(start))+1]
		}
		m.Properties = map[string]any{message.FileStartProperty: start}
	}
	r.identity = cmp.Or(r.identity, rand.Text())
	m.File = &message.File{Name: at.name, Modified: r.modified, Identity: r.identity, Offset: r.delivered}
	c.sendRange(at, m, r.content, r.delivered, end)
	r.delivered = end
	return r
}

func (c *change) sendRange(at place, m message.Message, of content, from, end int64) {
	open := c.store.open
	if from == 0 { // a check of a later piece would read all the earlier ones again
		open = c.store.openChecked
	}
	body, err := open(of)
	if c.tx.Fail(err); err == nil {
		to, _ := destination(c.session, at.queue) // the send says what is wrong with it
		c.tx.SendFrom(to, m, io.NewSectionReader(body, from, end-from), end-from)
		c.tx.Fail(body.Close())
	}
}

// isText allows the control characters that instruments and bulletins frame their lines with.
func isText(start []byte) bool {
	return !slices.ContainsFunc(start, func(b byte) bool { return b == 0 || b > 4 && b < '\t' || b > 0x0f && b < 0x1a })
}

// lineEnd returns the byte that ends the lines of a text, which is CR only if the text shows
// that no LF follows.
func lineEnd(start []byte) byte {
	if cr := bytes.IndexByte(start, '\r'); cr >= 0 && cr < len(start)-1 && !bytes.Contains(start, []byte("\n")) {
		return '\r'
	}
	return '\n'
}

func isLineEnd(b byte) bool { return b == '\n' || b == '\r' }

// endOfLines returns where the last whole line after an offset ends, or that offset.
func (s *store) endOfLines(c content, after int64, lineEnd byte) (_ int64, err error) {
	from, err := s.open(c)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	buffer := make([]byte, min(c.size-after, 64<<10))
	for end := c.size; end > after; end -= int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), end-after)]
		if _, err := from.ReadAt(buffer, end-int64(len(buffer))); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(buffer, lineEnd); i >= 0 {
			return end - int64(len(buffer)-i-1), nil
		}
	}
	return after, nil
}
