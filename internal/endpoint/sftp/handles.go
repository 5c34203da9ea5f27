package sftp

import (
	"io"
	"strconv"
	"time"

	"dxp/fault"
	"dxp/internal/filetree"
)

var (
	errNoHandle    = fault.New(fault.Invalid, "the handle is not open")
	errWrongHandle = fault.New(fault.Forbidden, "the handle was not opened for this")
)

// handle is a file that is being written or read, or else a folder.
type handle struct {
	writer  *filetree.Writer
	reader  *filetree.Reader
	folder  filetree.Info
	entries []filetree.Info // that are still to be sent

	// Of the clients that append, some give true offsets. Others count from 0, or always say 0.
	appends, written, ignoresOffsets bool
}

func (h *handle) abandon() {
	if h.writer != nil {
		h.writer.Break()
	} else if h.reader != nil {
		_ = h.reader.Close() // nothing is lost
	}
}

func (s *session) checkRoom() error {
	if len(s.handles) >= maxHandles || s.folders >= maxFolders {
		return fault.New(fault.TooLarge, "a session may have %d handles open, %d of them folders: close some", maxHandles, maxFolders)
	}
	return nil
}

func (s *session) grant(h *handle) {
	s.opened++
	name := strconv.FormatUint(s.opened, 36)
	s.handles[name] = h
	s.send(typeHandle, func(r reply) reply { return r.text(name) })
}

func (s *session) openFile(name string, flags uint32, given attributes) (err error) {
	if err := s.checkRoom(); err != nil {
		return err
	}
	h := &handle{appends: flags&openAppend != 0}
	if flags&(openWrite|openAppend) == 0 {
		h.reader, err = s.view.Open(name)
	} else {
		h.writer, err = s.view.Create(s.ctx, name, filetree.WriteOptions{
			Create: flags&openCreate != 0, Exclusive: flags&openExclusive != 0, Truncate: flags&openTruncate != 0, Append: h.appends,
		})
	}
	if err != nil {
		return err
	}
	if h.writer != nil && given.flags&hasTimes != 0 {
		h.writer.SetModified(given.modified)
	}
	s.grant(h)
	return nil
}

func (s *session) openFolder(name string) (err error) {
	if err := s.checkRoom(); err != nil {
		return err
	}
	h := &handle{}
	if h.folder, err = s.view.Stat(name); err != nil {
		return err
	}
	if h.entries, err = s.view.List(name); err != nil {
		return err
	}
	s.folders++
	s.grant(h)
	return nil
}

// onHandle obeys a request that starts with a handle. The only extended one is fsync.
func (s *session) onHandle(kind byte, request *packet) error {
	name := request.bytes()
	var offset int64
	var length uint32
	var data []byte
	var given attributes
	switch kind {
	case typeRead:
		offset, length = request.offset(), request.uint32()
	case typeWrite:
		offset, data = request.offset(), request.bytes()
	case typeFsetstat:
		given = request.attributes()
	}
	h := s.handles[string(name)]
	switch {
	case request.short:
		if h != nil && h.writer != nil { // a write may have been lost
			h.writer.Break()
		}
		return errMalformed
	case h == nil:
		return errNoHandle
	case kind == typeClose:
		delete(s.handles, string(name))
		return s.close(h)
	case kind == typeFstat:
		s.describe(h.info())
		return nil
	case kind == typeRead && h.reader != nil:
		return s.sendData(h.reader, offset, int(min(length, maxData)))
	case kind == typeReaddir && h.folder.Mode.IsDir():
		return s.sendEntries(h)
	case h.writer == nil && (kind == typeExtended || kind == typeFsetstat && given.flags&hasSize == 0):
		return nil
	case h.writer == nil || kind == typeReaddir:
		return errWrongHandle
	case kind == typeRead:
		return s.sendData(h.writer, offset, int(min(length, maxData)))
	case kind == typeWrite:
		return h.write(data, offset)
	case kind == typeFsetstat:
		return h.setstat(given)
	}
	return h.writer.Sync()
}

func (s *session) close(h *handle) error {
	switch {
	case h.writer != nil:
		return h.writer.Close()
	case h.reader != nil:
		return h.reader.Close()
	}
	s.folders--
	return nil
}

func (h *handle) info() filetree.Info {
	switch {
	case h.writer != nil:
		return h.writer.Info()
	case h.reader != nil:
		return h.reader.Info()
	}
	return h.folder
}

func (h *handle) write(data []byte, offset int64) (err error) {
	if !h.written {
		h.written, h.ignoresOffsets = true, h.appends && offset == 0
	}
	if h.ignoresOffsets {
		_, err = h.writer.Write(data)
	} else {
		_, err = h.writer.WriteAt(data, offset)
	}
	return err
}

func (h *handle) setstat(given attributes) error {
	if given.flags&hasTimes != 0 {
		h.writer.SetModified(given.modified)
	}
	if given.flags&hasSize != 0 {
		return h.writer.Truncate(given.size)
	}
	return nil
}

// sendEntries fills a reply up to the size that every client must take.
func (s *session) sendEntries(h *handle) error {
	if len(h.entries) == 0 {
		return io.EOF
	}
	const enough = 24 << 10
	var list reply
	count, now := 0, time.Now()
	for ; count < len(h.entries) && len(list) < enough; count++ {
		info := h.entries[count]
		list = list.text(info.Name).text(longName(info, now)).attributes(info)
	}
	h.entries = h.entries[count:]
	s.send(typeName, func(r reply) reply { return append(r.uint32(uint32(count)), list...) })
	return nil
}
