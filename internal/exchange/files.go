package exchange

import (
	"io"
	"maps"

	"dxp/message"
)

// Here is what a worker needs that keeps users' files of its own, and sends them.

// Valid says why the session's account may no longer keep files. A user must be an operator.
func (s *Session) Valid() error {
	a := s.x.access.Load()
	if _, known := a.keys[s.name]; !known && s.rights == nil && !s.has(a, View) {
		return errUnauthenticated
	}
	return s.checkAccount(a, Operate)
}

// MaySend says why the session could not send to a destination. Unlike CheckSend, it creates nothing.
func (s *Session) MaySend(d message.Destination) error { return s.check(d, maySend) }

// DiskFull turns the system's error for a full disk into a fault.
func DiskFull(err error) error { return diskFull(err) }

// StoredUnder returns the stored values whose names start with prefix, by the rest of the name.
// They must not be changed.
func (x *Exchange) StoredUnder(prefix string) map[string][]byte {
	x.lock()
	defer x.unlock()
	return maps.Collect(x.broker.Settings(settingValue + prefix))
}

// SendFrom adds a message whose body it reads from content.
func (t *Transaction) SendFrom(destination string, m message.Message, content io.Reader, size int64) {
	var body *message.Blob
	var err error
	if size > message.MaxInline {
		body, err = t.session.x.writeBlob(&exactReader{content: content, left: size})
	} else {
		m.Body = make([]byte, size)
		_, err = io.ReadFull(content, m.Body)
	}
	t.sendWith(destination, m, body, err)
}

// SendStored adds a message whose body is a file as Session.SendStored takes it, above message.MaxInline.
func (t *Transaction) SendStored(destination string, m message.Message, path string, size int64, sum message.Digest) {
	number, err := t.session.x.blobs.Link(path)
	t.sendWith(destination, m, &message.Blob{Number: number, Size: size, SHA256: sum}, diskFull(err))
}

func (t *Transaction) sendWith(destination string, m message.Message, body *message.Blob, err error) {
	if t.Fail(err); err != nil {
		return
	}
	t.messages++
	batch := &Batch{Destination: destination, Sender: t.Sender, First: t.First + uint64(t.messages), Messages: []message.Message{m}}
	o := t.session.prepareBatch(batch, body, nil)
	t.Fail(o.results[0].Err)
	t.grow(int64(perBuffered + m.InlineSize()))
	t.sends = append(t.sends, o)
}
