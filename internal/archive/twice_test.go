package archive

import (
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
