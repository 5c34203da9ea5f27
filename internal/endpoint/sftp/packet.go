package sftp

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"dxp/internal/filetree"
)

// The types of packet, from draft-ietf-secsh-filexfer-02.
const (
	typeInit     = 1
	typeVersion  = 2
	typeOpen     = 3
	typeClose    = 4
	typeRead     = 5
	typeWrite    = 6
	typeLstat    = 7
	typeFstat    = 8
	typeSetstat  = 9
	typeFsetstat = 10
	typeOpendir  = 11
	typeReaddir  = 12
	typeRemove   = 13
	typeMkdir    = 14
	typeRmdir    = 15
	typeRealpath = 16
	typeStat     = 17
	typeRename   = 18
	typeExtended = 200

	typeStatus        = 101
	typeHandle        = 102
	typeData          = 103
	typeName          = 104
	typeAttributes    = 105
	typeExtendedReply = 201
)

// The codes of a status.
const (
	statusOK          = 0
	statusEOF         = 1
	statusNoSuchFile  = 2
	statusDenied      = 3
	statusFailure     = 4
	statusBadMessage  = 5
	statusUnsupported = 8
)

// The flags of an open request, after the one for reading.
const (
	openWrite = 2 << iota
	openAppend
	openCreate
	openTruncate
	openExclusive
)

// The flags that say which attributes follow.
const (
	hasSize = 1 << iota
	hasOwner
	hasMode
	hasTimes
)

// The kinds of file in a mode.
const (
	modeFolder = 0o040000
	modeFile   = 0o100000
)

// packet takes a request apart. Once it has run short it yields zeros, so a caller checks at the end.
type packet struct {
	rest  []byte
	short bool
}

func (p *packet) take(n uint32) []byte {
	if uint64(n) > uint64(len(p.rest)) {
		p.rest, p.short = nil, true
		return nil
	}
	taken := p.rest[:n]
	p.rest = p.rest[n:]
	return taken
}

func (p *packet) uint32() uint32 {
	if b := p.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

// offset reads a size or a position. One that is too large for any file stays so.
func (p *packet) offset() int64 {
	high, low := p.uint32(), p.uint32()
	return int64(min(uint64(high)<<32|uint64(low), math.MaxInt64))
}

func (p *packet) bytes() []byte { return p.take(p.uint32()) }

func (p *packet) text() string { return string(p.bytes()) }

// attributes are those of a client's that count. Extended ones come last, and are left unread.
type attributes struct {
	flags    uint32
	size     int64
	modified time.Time
}

func (p *packet) attributes() attributes {
	a := attributes{flags: p.uint32()}
	if a.flags&hasSize != 0 {
		a.size = p.offset()
	}
	if a.flags&hasOwner != 0 {
		p.take(8)
	}
	if a.flags&hasMode != 0 {
		p.take(4)
	}
	if a.flags&hasTimes != 0 {
		p.take(4)
		a.modified = time.Unix(int64(p.uint32()), 0)
	}
	return a
}

// reply is replies that are being put together.
type reply []byte

func (r reply) uint32(n uint32) reply { return binary.BigEndian.AppendUint32(r, n) }

func (r reply) uint64(n uint64) reply { return binary.BigEndian.AppendUint64(r, n) }

func (r reply) text(s string) reply { return append(r.uint32(uint32(len(s))), s...) }

func (r reply) attributes(info filetree.Info) reply {
	mode := uint32(modeFile)
	if info.Mode.IsDir() {
		mode = modeFolder
	}
	seconds := uint32(min(max(info.Modified.Unix(), 0), math.MaxUint32))
	return r.uint32(hasSize | hasMode | hasTimes).uint64(uint64(info.Size)).uint32(mode | uint32(info.Mode.Perm())).uint32(seconds).uint32(seconds)
}

// longName is a line of ls -l, which some clients parse.
func longName(info filetree.Info, now time.Time) string {
	layout := "Jan _2 15:04"
	if age := now.Sub(info.Modified); age < -time.Hour || age > 180*24*time.Hour {
		layout = "Jan _2  2006"
	}
	return fmt.Sprintf("%s    1 dxp      dxp      %8d %s %s", info.Mode, info.Size, info.Modified.UTC().Format(layout), info.Name)
}
