package sftp

import (
	"io"
	"path"
	"strings"

	"dxp/internal/filetree"
)

// obey carries a request out. Unless it has sent a reply, the error is the status to send.
func (s *session) obey(kind byte, request *packet) error {
	switch kind {
	case typeClose, typeRead, typeWrite, typeFstat, typeFsetstat, typeReaddir:
		return s.onHandle(kind, request)
	case typeExtended:
		return s.extended(request)
	case typeRename:
		return s.rename(request)
	}
	name := request.text()
	var flags uint32
	var given attributes
	switch kind {
	case typeOpen:
		flags, given = request.uint32(), request.attributes()
	case typeSetstat:
		given = request.attributes()
	}
	if request.short {
		return errMalformed
	}
	switch kind {
	case typeOpen:
		return s.openFile(name, flags, given)
	case typeOpendir:
		return s.openFolder(name)
	case typeStat, typeLstat:
		info, err := s.view.Stat(name)
		if err == nil {
			s.describe(info)
		}
		return err
	case typeSetstat:
		return s.setstat(name, given)
	case typeRemove:
		return s.view.Remove(s.ctx, name)
	case typeMkdir:
		return s.view.Mkdir(s.ctx, name)
	case typeRmdir:
		return s.view.Rmdir(s.ctx, name)
	case typeRealpath:
		if !strings.HasPrefix(name, "/") {
			name = s.view.Start() + "/" + name
		}
		name = path.Clean(name[:min(len(name), maxData/4)]) // the tree refuses one that is near as long
		s.send(typeName, func(r reply) reply { return r.uint32(1).text(name).text(name).uint32(0) })
		return nil
	}
	return errUnsupported
}

func (s *session) extended(request *packet) error {
	switch request.text() {
	case extensionRename:
		return s.rename(request)
	case extensionSync:
		return s.onHandle(typeExtended, request)
	case extensionLimits:
		s.send(typeExtendedReply, func(r reply) reply { return r.uint64(maxPacket).uint64(maxData).uint64(maxData).uint64(maxHandles) })
		return nil
	}
	return errUnsupported
}

// rename replaces a file in either of its forms, as a client that sends a name again expects.
func (s *session) rename(request *packet) error {
	from, to := request.text(), request.text()
	if request.short {
		return errMalformed
	}
	return s.view.Rename(s.ctx, from, to)
}

func (s *session) describe(info filetree.Info) {
	s.send(typeAttributes, func(r reply) reply { return r.attributes(info) })
}

func (s *session) setstat(name string, given attributes) error {
	if given.flags&hasSize != 0 {
		if err := s.view.Truncate(s.ctx, name, given.size); err != nil {
			return err
		}
	}
	if given.flags&hasTimes != 0 {
		return s.view.SetModified(s.ctx, name, given.modified)
	}
	_, err := s.view.Stat(name)
	return err
}

// sendData reads straight into the reply.
func (s *session) sendData(from io.ReaderAt, offset int64, length int) (err error) {
	start, n := len(s.out), 0
	s.send(typeData, func(r reply) reply {
		if cap(r)-len(r) < 4+length {
			r = append(make(reply, 0, len(r)+4+length+flushSize), r...)
		}
		n, err = from.ReadAt(r[len(r)+4:len(r)+4+length], offset)
		return r.uint32(uint32(n))[:len(r)+4+n]
	})
	if n == 0 && err != nil {
		s.out = s.out[:start]
	}
	return err
}
