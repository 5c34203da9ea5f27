package filetree

import (
	"time"

	"dxp/internal/codec"
	"dxp/internal/disk"
)

type state uint8

// The states of a record. The numbers are stored.
const (
	folder     state = iota
	incomplete       // no client has said that it is whole
	stored           // whole, under /home or a temporary name
	settling         // whole, and to be sent when it is due
	sent             // only a copy, for clients that look
	followed         // its whole lines have been sent
)

// record is what the journal knows of a file or a folder.
type record struct {
	state state
	content
	modified time.Time // as the client has it
	written  time.Time // by the node's clock
	due      time.Time

	// lines says that the last upload was a logger's, which adds lines to a text.
	lines bool
	// delivered is how many bytes have been sent, whole or as pieces with the identity.
	delivered int64
	identity  string
}

// content says where a file's bytes are.
type content struct {
	size int64
	// A small file's are in its record at first, so that one write of the journal stores it.
	inline []byte
	// Otherwise they are in the store's file with this number.
	number uint64
	// hash is SHA-256's state after them, if the file is theirs alone.
	hash []byte
	// If it is a pack of many, it has packSize bytes.
	offset, packSize int64
	// sum is their SHA-256, if they are in a pack.
	sum []byte
	// linked says that the file is a message's body too, and so must not change.
	linked bool
	// extents are where a cluster has the file.
	extents []extent
}

// numbers returns those of the content's file and extents.
func (c *content) numbers() (numbers []uint64) {
	if c.number != 0 {
		numbers = append(numbers, c.number)
	}
	for _, e := range c.extents {
		numbers = append(numbers, e.number)
	}
	return numbers
}

// growable reports whether more can be written to the content's own file.
func (c *content) growable() bool { return c.hash != nil && !c.linked }

// charge is what the record takes of its account's quota.
func (r *record) charge() int64 {
	if r.state == sent {
		return 0
	}
	return r.size
}

// A record that has extents has a version of its own.
const recordVersion, extentsVersion = 1, 2

func (r *record) encode() []byte {
	b := append(make([]byte, 0, 96+len(r.hash)+len(r.inline)), recordVersion, byte(r.state), bit(r.lines), bit(r.linked))
	for _, n := range []int64{r.modified.UnixMicro(), r.written.UnixMicro(), r.due.UnixMicro(), r.size, r.offset, r.packSize, r.delivered} {
		b = codec.AppendInt(b, n)
	}
	b = codec.AppendBytes(codec.AppendBytes(codec.AppendUint(b, r.number), r.identity), r.hash)
	b = codec.AppendBytes(b, r.sum)
	if r.extents != nil {
		b[0] = extentsVersion
		b = codec.AppendUint(b, uint64(len(r.extents)))
		for _, e := range r.extents {
			b = codec.AppendInt(codec.AppendUint(b, e.number), e.end)
		}
	}
	return append(b, r.inline...)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// decodeRecord returns a record that shares b's memory.
func decodeRecord(b []byte) (r record, err error) {
	in := codec.NewReader(b)
	version := in.Byte()
	if err := disk.CheckVersion("it", int(version), extentsVersion); err != nil {
		return r, err
	}
	r.state, r.lines, r.linked = state(in.Byte()), in.Byte() == 1, in.Byte() == 1
	r.modified, r.written, r.due = time.UnixMicro(in.Int()), time.UnixMicro(in.Int()), time.UnixMicro(in.Int())
	r.size, r.offset, r.packSize, r.delivered = in.Int(), in.Int(), in.Int(), in.Int()
	r.number, r.identity = in.Uint(), in.Text()
	if hash := in.Bytes(); len(hash) > 0 {
		r.hash = hash
	}
	if sum := in.Bytes(); len(sum) > 0 {
		r.sum = sum
	}
	if version == extentsVersion {
		for left := in.Uint(); left > 0 && in.Err() == nil; left-- {
			r.extents = append(r.extents, extent{in.Uint(), in.Int()})
		}
	}
	r.inline = in.Fixed(in.Len())
	return r, in.Err()
}
