package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"time"

	"dxp/internal/codec"
	"dxp/internal/envelope"
	"dxp/message"
)

// Entry describes a kept file, or a kept message that is not a file.
type Entry struct {
	ID       message.ID
	Queue    string
	Sender   string
	Accepted time.Time
	Expires  time.Time
	// File has a Size and a SHA256 even for a message that is not a file. Its Name is then empty.
	message.File
	Kind       message.Kind
	Properties map[string]any
}

// FileOf describes the body of any message as a file, with its size and checksum.
func FileOf(m *message.Message) message.File {
	switch {
	case m.File != nil:
		return *m.File
	case m.Blob != nil:
		return message.File{Size: m.Blob.Size, SHA256: m.Blob.SHA256}
	}
	return message.File{Size: int64(len(m.Body)), SHA256: sha256.Sum256(m.Body)}
}

// record is what the index holds for an entry.
type record struct {
	Entry
	since     time.Time     // it is kept
	retention time.Duration // that Keep was given
	shelf     int64
	offset    int64 // in the shelf's pack, or unpacked
}

// unpacked is the offset of a body that has a file of its own.
const unpacked = -1

const numberSize = 8

// weight is what an entry counts for toward a limit of size: its body, and about its room in the index.
func (r *record) weight() int64 {
	const indexed = 256
	return r.Size + int64(indexed+len(r.Name))
}

func appendID(key []byte, id message.ID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(key, uint64(id.Node)), id.Seq)
}

func timeKey(t time.Time) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 0, 24), uint64(max(t.UnixMicro(), 0)))
}

// keyOf names an entry. A message that reaches several queues has one for each.
func keyOf(id message.ID, blindedQueue []byte) []byte {
	return append(appendID(nil, id), blindedQueue...)
}

// encode writes where the body is, the message's envelope without it, and a checksum.
func (r *record) encode() []byte {
	out := make([]byte, 0, 256)
	for _, number := range []int64{int64(r.ID.Node), int64(r.ID.Seq), r.Accepted.UnixMicro(), r.since.UnixMicro(), int64(r.retention), r.shelf, r.offset} {
		out = codec.AppendInt(out, number)
	}
	out = envelope.Append(codec.AppendBytes(out, r.Queue), &message.Message{
		Sender: r.Sender, Kind: r.Kind, Properties: r.Properties, File: &r.File, Blob: &message.Blob{Size: r.Size},
	})
	return binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(out))
}

func (s *Store) unsealRecord(sealed []byte) (*record, error) {
	data, err := s.vault.Unseal(sealed)
	if err != nil {
		return nil, errDamagedIndex
	}
	return decodeRecord(data)
}

func decodeRecord(data []byte) (*record, error) {
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, errDamagedIndex
	}
	in := codec.NewReader(bytes.Clone(data[:end])) // properties point into it, and outlive the transaction
	r := &record{}
	r.ID = message.ID{Node: message.Incarnation(in.Int()), Seq: uint64(in.Int())}
	r.Accepted, r.since, r.retention = time.UnixMicro(in.Int()).UTC(), time.UnixMicro(in.Int()).UTC(), time.Duration(in.Int())
	r.shelf, r.offset, r.Queue = in.Int(), in.Int(), in.Text()
	var m message.Message
	if envelope.Decode(in.Fixed(in.Len()), &m) != nil || in.Err() != nil || m.File == nil {
		return nil, errDamagedIndex
	}
	r.Sender, r.Kind, r.Properties, r.File = m.Sender, m.Kind, m.Properties, *m.File
	return r, nil
}
