package journal

import (
	"bytes"
	"cmp"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/jet"
)

// streamDir is where the engine keeps the journal that is in dir.
func streamDir(dir string) string {
	return filepath.Join(dir, "jetstream", "$G", "streams", streamName)
}

func blockDir(dir string) string { return filepath.Join(streamDir(dir), "msgs") }

// blockFiles lists the files in which the engine keeps the records, oldest first.
func blockFiles(dir string) []string { return blocksIn(blockDir(dir)) }

func blocksIn(folder string) []string {
	names, _ := fs.Glob(os.DirFS(folder), "*.blk") // the pattern is valid
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(blockNumber(a), blockNumber(b)) })
	for i, name := range names {
		names[i] = filepath.Join(folder, name)
	}
	return names
}

// blockStart returns the first record of the block that holds seq, or seq itself in the oldest block.
// A purge up to there only deletes files. Within a block it reads and rewrites that, while writes wait.
func blockStart(dir string, seq uint64) uint64 {
	start := seq
	for i, path := range blockFiles(dir) {
		first := jet.FirstSeq(path)
		if first > seq {
			break
		} else if i > 0 && first > 0 {
			start = first
		}
	}
	return start
}

// blockNumber takes the path of a block, or of its copy among the evidence.
func blockNumber(path string) int {
	name := strings.TrimSuffix(filepath.Base(path), ".blk")
	number, _ := strconv.Atoi(name[strings.LastIndexByte(name, '-')+1:])
	return number
}

// stretch is an entry of a block, or the bytes from a damaged one up to the next that is sound.
type stretch struct {
	offset, size int
	sound        bool
	at           time.Time // if it is sound
	// data is what the engine was given, as far as that can be told, and starts at dataOffset.
	data       []byte
	dataOffset int
	// record is empty unless data matches its checksum, as it does if only the engine's framing is damaged.
	record
}

// readBlock divides a block into stretches. They point into buffer, which then holds the block.
func readBlock(path string, buffer *bytes.Buffer) ([]stretch, error) {
	if err := jet.ReadBlock(path, buffer); err != nil {
		return nil, err
	}
	return divide(buffer.Bytes(), jet.NewHash(streamName+"-"+strconv.Itoa(blockNumber(path))))
}

func divide(block []byte, h hash.Hash64) (stretches []stretch, err error) {
	var last uint64
	for at := 0; at < len(block); {
		entry := jet.ReadEntry(block[at:], h)
		s := stretch{offset: at, size: entry.Size, sound: entry.Sound, at: entry.At, data: entry.Data}
		s.dataOffset = at + entry.Size - jet.HashSize - len(entry.Data)
		if !entry.Sound {
			s.size = nextSound(block, at, last, h) - at
		}
		if s.record, err = parseRecord(s.data); err != nil && !entry.Sound && entry.Size != s.size {
			// A length is damaged. The data lies between the engine's header and its hash.
			_, s.data, _ = bytes.Cut(block[at:max(at, at+s.size-jet.HashSize)], []byte("\r\n\r\n"))
			s.dataOffset = at + s.size - jet.HashSize - len(s.data)
			s.record, err = parseRecord(s.data)
		}
		if fault.CodeOf(err) == fault.Conflict {
			return nil, err
		}
		s.sound = s.sound && (err == nil || entry.Removed)
		stretches, last, at = append(stretches, s), max(last, s.seq), at+s.size
	}
	return stretches, nil
}

// nextSound finds the first sound record after a damaged entry, or the end. It must be later than
// record last, since a body may itself be a copy of a block.
func nextSound(block []byte, damaged int, last uint64, h hash.Hash64) int {
	for from := damaged + 1; from+jet.SubjectAt < len(block); from++ {
		skipped := bytes.Index(block[from+jet.SubjectAt:], []byte("j."))
		if skipped < 0 {
			break
		}
		from += skipped
		if subject := block[from+jet.SubjectAt:]; !bytes.HasPrefix(subject, []byte(subjectRecord)) && !bytes.HasPrefix(subject, []byte(subjectCheckpoint)) {
			continue
		}
		if entry := jet.ReadEntry(block[from:], h); entry.Sound {
			if r, err := parseRecord(entry.Data); err == nil && r.seq > last {
				return from
			}
		}
	}
	return len(block)
}

func (s stretch) damaged() bool { return !s.sound }

// vouches reports whether all before the stretch had been synced when it was written. The engine
// syncs each record before it writes the next, except for a takeover's fences.
func (s stretch) vouches() bool { return s.sound && s.seq != 0 && s.kind != kindFence }
