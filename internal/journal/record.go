package journal

import (
	"encoding/binary"
	"hash/crc32"

	"dxp/fault"
	"dxp/internal/disk"
)

// FormatVersion covers the records, the mark, and what the Machine stores in them.
const FormatVersion = 1

type kind uint8

const (
	kindOps        kind = iota + 1 // operations for the Machine
	kindFence                      // a writer takes over; the payload names it
	kindPart                       // a slice of a checkpoint
	kindCheckpoint                 // closes a checkpoint
	kindMoreOps                    // operations that count only once a record of kindOps has followed
	kindHandover                   // the writer has stopped; the payload names the member that is to follow it, if any
)

// A record is: checksum(4) version(1) kind(1) seq(8) epoch(8) predecessor's checksum(4) payload.
// The checksum covers all that follows it.
const headerSize = 26

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// position identifies one record: the sum tells it from another that reused its sequence.
type position struct {
	seq uint64
	sum uint32
}

type record struct {
	position
	kind     kind
	epoch    uint64
	prevSum  uint32
	raw      []byte // header and payload, as stored
	encoding byte
	plain    []byte // the payload, if there is an encoding
}

func newRecord(k kind, payload []byte) record {
	return record{kind: k, raw: append(make([]byte, headerSize, headerSize+len(payload)), payload...)}
}

func (r *record) hasOps() bool { return r.kind == kindOps || r.kind == kindMoreOps }

func (r *record) payload() []byte {
	if r.encoding != 0 {
		return r.plain
	}
	return r.raw[headerSize:]
}

// size is what the record counts for. It is that before any encoding, as the machine's sizes are.
func (r *record) size() int { return headerSize + len(r.payload()) }

// seal gives the record its place after prev, and writes its header.
func (r *record) seal(prev position, epoch uint64) {
	r.seq, r.prevSum, r.epoch = prev.seq+1, prev.sum, epoch
	r.raw[4], r.raw[5] = FormatVersion, byte(r.kind)|r.encoding
	binary.LittleEndian.PutUint64(r.raw[6:], r.seq)
	binary.LittleEndian.PutUint64(r.raw[14:], r.epoch)
	binary.LittleEndian.PutUint32(r.raw[22:], r.prevSum)
	r.sum = crc32.Checksum(r.raw[4:], castagnoli)
	binary.LittleEndian.PutUint32(r.raw, r.sum)
}

func parseRecord(raw []byte) (record, error) {
	if len(raw) < headerSize || binary.LittleEndian.Uint32(raw) != crc32.Checksum(raw[4:], castagnoli) {
		return record{}, damaged("a record does not match its checksum")
	}
	if err := checkVersion(raw[4]); err != nil {
		return record{}, err
	}
	return record{
		position: position{seq: binary.LittleEndian.Uint64(raw[6:]), sum: binary.LittleEndian.Uint32(raw)},
		kind:     kind(raw[5] &^ (compressed | encrypted)),
		encoding: raw[5] & (compressed | encrypted),
		epoch:    binary.LittleEndian.Uint64(raw[14:]),
		prevSum:  binary.LittleEndian.Uint32(raw[22:]),
		raw:      raw,
	}, nil
}

func checkVersion(version byte) error {
	return disk.CheckVersion("the data", int(version), FormatVersion)
}

func damaged(format string, args ...any) error {
	return fault.New(fault.Damaged, "the journal is damaged: "+format, args...)
}
