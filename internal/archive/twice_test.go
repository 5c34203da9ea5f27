package archive

import (
	"crypto/sha256"
	"strings"
	"testing"
	"time"
)

// A member fetches the others' shelves in any order.
func TestOfAFileThatWasKeptTwiceTheLaterCounts(t *testing.T) {
	member := openAt(t, t.TempDir(), epoch.Add(week+time.Hour))
	for _, kept := range []time.Time{epoch.Add(week), epoch} {
		other, into := openAt(t, t.TempDir(), kept), &Restorer{Store: member}
		must(t, other.Keep("q", week, []Item{small(1, "a", "a.csv", "body")}))
		must(t, other.Backup(into.Add, func(err error) { t.Error(err) }))
		must(t, into.Flush())
	}
	wantBody(t, member, 1, "body")
}

func TestARestoreCountsDescriptionsTowardItsBatch(t *testing.T) {
	into := &Restorer{Store: openAt(t, t.TempDir(), epoch)}
	r := &record{shelf: 1, Entry: Entry{Properties: map[string]any{"p": strings.Repeat("x", 60<<10)}}}
	r.Name, r.SHA256 = "empty", sha256.Sum256(nil)
	const parts = 2 * restoreBatch / (60 << 10)
	for seq := range uint64(parts) {
		r.ID = id(seq + 1)
		must(t, into.Add(partOf(r, strings.NewReader(""))))
	}
	if len(into.records) > parts/2+1 {
		t.Errorf("%d of %d records are still in memory", len(into.records), parts)
	}
}
