package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"

	"dxp/internal/disk"
)

// mark is what we know of the journal without asking the engine, which after a crash drops
// damaged records in silence.
type mark struct {
	Version  uint8
	Clean    bool   // the engine was stopped in order
	Serial   uint64 // counts writes of the mark
	Identity uint64
	Seq      uint64 // the last record known to be acknowledged
	Sum      uint32
}

// The file has two slots, written in turn and in place: a torn write spoils only one, and a
// full disk refuses neither.
const markSlot = 4096

type markFile struct {
	file *os.File
	mark
}

func (m mark) slot() []byte {
	raw, _ := binary.Append(nil, binary.LittleEndian, m) // fails only for types of no fixed size
	return binary.LittleEndian.AppendUint32(raw, crc32.Checksum(raw, castagnoli))
}

// readMark returns an empty mark if there is none.
func readMark(path string) (mark, error) {
	raw, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return mark{}, nil
	} else if err != nil {
		return mark{}, err
	}
	var newest mark
	for ; len(raw) >= markSlot; raw = raw[markSlot:] {
		var m mark
		_, err := binary.Decode(raw, binary.LittleEndian, &m)
		if err == nil && bytes.HasPrefix(raw, m.slot()) && m.Serial > newest.Serial {
			newest = m
		}
	}
	if newest.Serial == 0 {
		return mark{}, damaged("%s is unreadable", path)
	}
	return newest, checkVersion(newest.Version)
}

// openMark returns nil if there is no mark.
func openMark(path string) (*markFile, error) {
	newest, err := readMark(path)
	if err != nil || newest.Serial == 0 {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	return &markFile{file: file, mark: newest}, nil
}

func createMark(path string, identity uint64) (*markFile, error) {
	raw := make([]byte, 2*markSlot)
	copy(raw[markSlot:], mark{Version: FormatVersion, Serial: 1, Identity: identity}.slot())
	if err := disk.WriteFile(path, bytes.NewReader(raw), 0o600); err != nil {
		return nil, err
	}
	return openMark(path)
}

func (f *markFile) advance(to position, clean bool) error {
	if f.Seq == to.seq && f.Clean == clean {
		return nil
	}
	f.Serial++
	f.Seq, f.Sum, f.Clean = to.seq, to.sum, clean
	if _, err := f.file.WriteAt(f.slot(), int64(f.Serial%2)*markSlot); err != nil {
		return err
	}
	return f.file.Sync()
}
