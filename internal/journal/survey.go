package journal

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"dxp/fault"
	"dxp/internal/damage"
	"dxp/internal/jet"
	"dxp/internal/vault"
)

// Survey reads the journal of a single node that is stopped, without the engine, which would mend
// damage by destroying what follows it. It writes nothing, and is for one goroutine.
type Survey struct {
	// flaws are the damaged things that cost no record.
	flaws []damage.Finding

	decoder Journal
	dir     string
	marked  uint64   // the last record known to be acknowledged
	places  []place  // of the records that match their checksums, in order
	spoilt  []spoilt // in the order of the blocks
	file    *os.File // the block that was read last
}

type place struct {
	position
	prevSum      uint32
	kind         kind
	rescued      bool // only the evidence has it
	block        *string
	offset, size int32
	at           int64 // in nanoseconds, or 0
}

// spoilt is a damaged stretch of a block.
type spoilt struct {
	damage.Finding
	after uint64 // the last record before it in its block, or before the block
	data  []byte
}

// maxSpoilt bounds the damaged bytes that are kept for a guess at what they held.
const maxSpoilt = 4 << 20

// OpenSurvey reads and checks every block of the journal in dir.
func OpenSurvey(dir string, v *vault.Vault) (*Survey, error) {
	s := &Survey{dir: dir, decoder: Journal{Options: Options{Vault: v}}}
	if err := s.checkMark(); err != nil {
		return nil, err
	}
	var buffer bytes.Buffer
	blocks := blockFiles(dir)
	for i, path := range append(blocks, blocksIn(filepath.Join(dir, evidenceName))...) {
		stretches, err := readBlock(path, &buffer)
		if err != nil {
			return nil, err
		}
		if i >= len(blocks)-1 {
			stretches = s.withoutTornTail(stretches)
		}
		s.add(path, stretches, i >= len(blocks))
	}
	// Of two with one number, one in a block counts before one in the evidence.
	slices.SortStableFunc(s.places, func(a, b place) int { return cmp.Compare(a.seq, b.seq) })
	s.places = slices.CompactFunc(s.places, func(a, b place) bool { return a.seq == b.seq })
	if i := slices.IndexFunc(s.places, func(p place) bool { return p.rescued }); i >= 0 {
		s.flaw(*s.places[i].block, "the engine has cut a damaged block short, and only this copy has the records from %d on", s.places[i].seq)
	}
	return s, nil
}

// Close releases the open block.
func (s *Survey) Close() {
	if s.file != nil {
		_ = s.file.Close() // it was only read
		s.file = nil
	}
}

func (s *Survey) flaw(path, format string, args ...any) {
	s.flaws = append(s.flaws, damage.Finding{Path: path, Problem: fmt.Sprintf(format, args...), Effect: damage.NoLoss})
}

// checkMark also checks the engine's description of the stream, which must be of the same journal.
func (s *Survey) checkMark() error {
	path := filepath.Join(s.dir, "mark")
	m, err := readMark(path)
	if fault.CodeOf(err) == fault.Damaged {
		s.flaws = append(s.flaws, damage.Finding{Path: path, Problem: "it is unreadable", Effect: "whether the journal's end is missing cannot be told"})
	} else if err != nil {
		return err
	}
	s.marked = m.Seq
	path = filepath.Join(streamDir(s.dir), server.JetStreamMetaFile)
	description, _ := os.ReadFile(path) // what cannot be read does not match
	sum, _ := os.ReadFile(filepath.Join(streamDir(s.dir), server.JetStreamMetaFileSum))
	h := jet.NewHash(streamName)
	if _, _ = h.Write(description); hex.EncodeToString(h.Sum(nil)) != string(sum) {
		s.flaw(path, "it is missing, or does not match %s", server.JetStreamMetaFileSum)
	} else if m.Serial != 0 && !bytes.Contains(description, fmt.Appendf(nil, `"%x"`, m.Identity)) {
		s.flaw(path, "it belongs to another node than the mark does")
	}
	return nil
}

// withoutTornTail drops a write that a power cut has interrupted, and so nobody was told of.
func (s *Survey) withoutTornTail(stretches []stretch) []stretch {
	last := s.lastPlaced()
	for i, one := range stretches {
		if one.damaged() && last >= s.marked && !slices.ContainsFunc(stretches[i:], stretch.vouches) {
			return stretches[:i]
		}
		last = cmp.Or(one.seq, last)
	}
	return stretches
}

func (s *Survey) lastPlaced() uint64 {
	if len(s.places) == 0 {
		return 0
	}
	return s.places[len(s.places)-1].seq
}

func (s *Survey) add(path string, stretches []stretch, rescued bool) {
	for _, one := range stretches {
		where := fmt.Sprintf("bytes %d to %d do not match their checksum", one.offset, one.offset+one.size-1)
		if one.seq == 0 && one.damaged() {
			kept := bytes.Clone(one.data[:min(len(one.data), maxSpoilt/(len(s.spoilt)+1))])
			s.spoilt = append(s.spoilt, spoilt{damage.Finding{Path: path, Problem: where, Effect: damage.NoLoss}, s.lastPlaced(), kept})
		} else if one.damaged() && !rescued {
			s.flaw(path, "%s, but record %d within them does", where, one.seq)
		}
		if one.seq != 0 {
			p := place{position: one.position, prevSum: one.prevSum, kind: one.kind, rescued: rescued, block: &path, offset: int32(one.dataOffset), size: int32(len(one.data))}
			if one.sound {
				p.at = one.at.UnixNano()
			}
			s.places = append(s.places, p)
		}
	}
}

// search returns the index of the first record from seq on.
func (s *Survey) search(seq uint64) (index int, found bool) {
	return slices.BinarySearchFunc(s.places, seq, func(p place, seq uint64) int { return cmp.Compare(p.seq, seq) })
}

// Read returns the payload of a record.
func (s *Survey) Read(seq uint64) ([]byte, error) {
	i, found := s.search(seq)
	if !found {
		return nil, missing(seq)
	}
	p := s.places[i]
	if s.file == nil || s.file.Name() != *p.block {
		s.Close()
		file, err := os.Open(*p.block)
		if err != nil {
			return nil, err
		}
		s.file = file
	}
	raw := make([]byte, p.size)
	if _, err := s.file.ReadAt(raw, int64(p.offset)); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	r, err := parseRecord(raw)
	if err == nil {
		err = s.decoder.decode(&r)
	}
	if err != nil {
		return nil, err
	}
	return r.payload(), nil
}

// KeyFits reports whether the records can be read with the key, or without one if there is none.
func (s *Survey) KeyFits() bool {
	i := slices.IndexFunc(s.places, func(p place) bool { return p.kind != kindFence })
	if i < 0 {
		return false
	}
	_, err := s.Read(s.places[i].seq)
	return err == nil
}

// Gap is a run of records that cannot be read.
type Gap struct {
	First, Last uint64
	// They were written between these times, which are zero if unknown.
	After, Before time.Time
	// Path and Problem say where they were.
	Path, Problem string
	// Guess is what the first one's operations look like now, if they are neither encrypted nor compressed.
	Guess []byte
}

// GapAt describes the gap in which record seq lies, and takes its damage out of what Rest gives.
func (s *Survey) GapAt(seq uint64) Gap {
	gap := Gap{First: 1, Last: max(seq, s.marked), Path: blockDir(s.dir)}
	i, _ := s.search(seq)
	if i > 0 {
		gap.First, gap.After, gap.Path = s.places[i-1].seq+1, timeOf(s.places[i-1].at), *s.places[i-1].block
	}
	if i < len(s.places) {
		gap.Last, gap.Before = s.places[i].seq-1, timeOf(s.places[i].at)
	}
	records := fmt.Sprintf("records %d to %d are", gap.First, gap.Last)
	if gap.First == gap.Last {
		records = fmt.Sprintf("record %d is", gap.First)
	}
	gap.Problem = records + " missing"
	// A damaged stretch at the start of a block follows the last record of the one before.
	within := func(d spoilt) bool { return d.after+1 == gap.First }
	if at := slices.IndexFunc(s.spoilt, within); at >= 0 {
		d := s.spoilt[at]
		if gap.Path, gap.Problem = d.Path, records+" unreadable: "+d.Problem; len(d.data) > headerSize && s.decoder.Vault == nil {
			gap.Guess = d.data[headerSize:]
		}
	}
	s.spoilt = slices.DeleteFunc(s.spoilt, within)
	return gap
}

func timeOf(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}

// Rest returns the damage that GapAt has not told of.
func (s *Survey) Rest() []damage.Finding {
	rest := slices.Clone(s.flaws)
	for _, d := range s.spoilt {
		if filepath.Base(filepath.Dir(d.Path)) != evidenceName {
			rest = append(rest, d.Finding)
		}
	}
	return rest
}

// Holes returns a record of each gap from record first on.
func (s *Survey) Holes(first uint64) (holes []uint64) {
	from, _ := s.search(first)
	for _, p := range s.places[from:] {
		if p.seq != first {
			holes = append(holes, first)
		}
		first = p.seq + 1
	}
	return holes
}
