package load

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/internal/archive"
	"dxp/message"
)

// twoLoads has the queue in feed readings in the test's database, and the table other in a second one.
func (n *node) twoLoads(second, first, other string) {
	n.t.Helper()
	n.apply(fmt.Sprintf(`
queues: {in: {}}
databases: {main: %q, second: %q}
formats: {plain: {fields: %s}, winds: {fields: {station: {}, wind: {type: int}}}}
loads:
  a: {queue: in, format: plain, database: main, table: readings, append: true, %s}
  b: {queue: in, format: winds, database: second, table: other, append: true, %s}
`, n.d.url, second, readingFields, first, other))
}

const bothHeader = "station,hour,temp,wind\n"

func TestAQueueFeedsTheLoadsWhosePatternsMatch(t *testing.T) {
	onSQLite(t, func(t *testing.T, d *database) {
		n, second := newNode(t, d, nil), openDatabase(t, "sqlite", newSQLite(t))
		n.twoLoads(second.url, `files: ["t-*.csv", "both/**"], keep: 0`, `files: ["w-*", "both/**"]`)
		n.start()
		n.put("deep/T-1.CSV", header+"A,1,10\n")
		n.put("w-1.txt", "station,wind\nA,5\n")
		n.put("both/x/1", bothHeader+"B,2,20,6\n")
		n.put("stray.csv", header+"C,3,30\n")
		n.offer(nil, header+"D,4,40\n")
		half := n.put("both/half", header+"E,5,50\n")
		d.wantRows("A,1,10 B,2,20 E,5,50")
		wantEqual(t, second.read("other", "station", "wind"), "A,5 B,6")
		reasons := n.wantDead("stray.csv", "", "both/half")
		wantContains(t, reasons[0], "no load of queue in takes the name stray.csv", "a takes t-*.csv, both/**; b takes w-*")
		wantContains(t, reasons[1], "without a file name")
		wantContains(t, reasons[2], "load b: ", "wind")
		kept, err := n.kept.List(archive.Filter{})
		must(t, err)
		wantEqual(t, fmt.Sprint(mapped(kept, func(e archive.Entry) string { return e.Name })), "[both/half both/x/1 w-1.txt]")

		n.twoLoads(second.url, "", `files: ["w-*"]`)
		n.retry()
		n.wantDead()
		n.wantCounts(half, Counts{Inserted: 1})
		d.wantRows("A,1,10 B,2,20 C,3,30 D,4,40 E,5,50")
	})
}

func TestAFileIsAcknowledgedOnceEveryLoadHasIt(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		folder := filepath.Join(t.TempDir(), "later")
		n, second := newNode(t, d, nil), "sqlite:"+filepath.Join(folder, "b.db")
		n.twoLoads(second, "", `files: [both]`)
		n.start()
		n.send(&message.File{Name: "both"}, bothHeader+"A,1,10,5\n")
		n.send(&message.File{Name: "one"}, header+"A,2,20\n")
		n.await("the file that waits for no other load", func() bool { return n.waiting() == 1 })
		d.wantRows("A,1,10 A,2,20")

		n.stop() // between the two commits
		must(t, os.Mkdir(folder, 0o700))
		n.start()
		n.drain()
		d.wantRows("A,1,10 A,2,20")
		wantEqual(t, openDatabase(t, "sqlite", second).read("other", "wind"), "5")
	})
}

func TestTwoLoadsStoppedAtAnyMomentLoadEachRowOnce(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		const rounds = 10
		n := newNode(t, d, nil)
		n.twoLoads(d.url, "", "")
		n.start()
		whole := bothHeader
		for round := range rounds {
			from := len(whole)
			whole += fmt.Sprintf("piece,%d,1,%[1]d\n", round)
			n.send(&message.File{Name: "log", Watched: true, Identity: "log", Offset: int64(from * min(round, 1))}, whole[from*min(round, 1):])
			n.send(nil, bothHeader+strings.Repeat(fmt.Sprintf("message,%d,1,%[1]d\n", round), 2))
			n.stop()
			n.start()
		}
		n.drain()
		n.wantDead()
		wantEqual(t, d.read("readings", "count(*)", "sum(hour)"), "30,135")
		wantEqual(t, d.read("other", "count(*)", "sum(wind)"), "30,135")
	})
}
