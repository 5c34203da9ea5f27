package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/fault"
	"dxp/internal/jet"
)

// salvaged is lines that shows where the gaps were.
type salvaged struct{ lines }

func (m *salvaged) Glean(start []byte) bool {
	m.text = fmt.Appendf(nil, "(%.5s)", start)
	return true
}

func (m *salvaged) Skip(Gap) { m.text = append(m.text, "[gap]"...) }

func survey(t *testing.T, dir string) string {
	t.Helper()
	s, err := OpenSurvey(dir, nil)
	must(t, err)
	defer s.Close()
	var m salvaged
	must(t, s.Replay(&m))
	return fmt.Sprintf("%s, and %d more", m.text, len(s.Rest()))
}

func TestEveryFlippedByteOfABlockShowsAndCostsAtMostItsRecord(t *testing.T) {
	j, _ := open(t, t.TempDir())
	for _, text := range []string{"one;", "two;", "three;"} {
		write(j, text)
	}
	path := blockFiles(crash(t, j))[0]
	block, err := os.ReadFile(path)
	must(t, err)
	for at := range block {
		block[at] ^= 1 << (at % 8)
		must(t, os.WriteFile(path, block, 0o600))
		block[at] ^= 1 << (at % 8)
		got := survey(t, j.dir)
		if gaps := strings.Count(got, "[gap]"); got == "one;two;three;, and 0 more" || gaps > 1 || strings.Count(got, ";")+gaps < 3 {
			t.Fatalf("damage to byte %d gives %q", at, got)
		}
	}
}

func TestALaterRecordShowsDamageThatTheMarkIsTooOldFor(t *testing.T) {
	dir := crash(t, filled(t))
	mark, err := openMark(filepath.Join(dir, "mark"))
	must(t, err)
	must(t, errors.Join(mark.advance(position{}, false), mark.file.Close()))
	spoil(t, dir, "record-18;")
	wantRefusal(t, dir, &lines{}, fault.Damaged, "dxp check")
	if got := survey(t, dir); !strings.Contains(got, "record-17;[gap]record-19;") {
		t.Fatalf("the survey gives %q", got)
	}
}

func TestWithoutItsCheckpointAJournalGivesItsStartAndTheRecords(t *testing.T) {
	j, _ := open(t, t.TempDir())
	state := "state" + strings.Repeat(".", partSize) + "second part"
	must(t, j.Checkpoint(write(j, "purged;"), []byte(state)))
	write(j, "later;")
	must(t, j.Purge(0))
	dir := crash(t, j)
	spoil(t, dir, "second part")
	// A purge leaves small records in their block, and a survey does not ask which it has removed.
	if got := survey(t, dir); got != "purged;[gap]later;, and 0 more" {
		t.Fatalf("with all records, the survey gives %.100q", got)
	}
	block, err := os.ReadFile(blockFiles(dir)[0])
	must(t, err)
	must(t, os.WriteFile(blockFiles(dir)[0], block[jet.ReadEntry(block, jet.NewHash("journal-1")).Size:], 0o600))
	if got := survey(t, dir); got != "(state)[gap]purged;[gap]later;, and 0 more" {
		t.Fatalf("without the first, it gives %.100q", got)
	}
}

func FuzzDivide(f *testing.F) {
	f.Add([]byte("\x1e\x00\x00\x00aaaaaaaabbbbbbbb\x00\x00cccccccc"))
	f.Add([]byte("x\x40\x00\x00\x80aaaaaaaabbbbbbbb\x08\x00j.record\x04\x00\x00\x00\r\n\r\ndddddddddddddddddddddddddddddddd"))
	f.Fuzz(func(t *testing.T, block []byte) {
		stretches, err := divide(block, jet.NewHash("journal-1"))
		end := 0
		for _, s := range stretches {
			if s.offset != end || s.size <= 0 || len(s.data) > 0 && &block[s.dataOffset] != &s.data[0] {
				t.Fatalf("after byte %d comes %+v", end, s)
			}
			end += s.size
		}
		if err == nil && end != len(block) {
			t.Fatalf("the stretches cover %d of %d bytes", end, len(block))
		}
	})
}
