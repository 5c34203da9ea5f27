package load

import (
	"testing"

	"dxp/message"
)

func TestAGrownFileAddsOnlyItsNewRows(t *testing.T) {
	aloneAndTogether(t, appending, func(t *testing.T, n *node, deliver func(func())) {
		const short = header + "A,1,10\nA,1,10\nA,2,x\n"
		var unchanged, grown message.ID
		deliver(func() {
			n.watch("a.csv", short)
			unchanged = n.watch("a.csv", short)
			grown = n.watch("a.csv", short+"A,3,30\n")
			n.watch("a.csv", short+"A,3,30\nA,4,x\n")
		})
		n.d.wantRows("A,1,10 A,1,10 A,3,30")
		n.wantCounts(unchanged, Counts{Duplicates: 2})
		n.wantCounts(grown, Counts{Inserted: 1, Duplicates: 2})
		wantEqual(t, n.d.read("dxp_rejects ORDER BY line", "line"), "4 6")
		n.wantDead()
	})
}

func TestOtherFilesAreNew(t *testing.T) {
	aloneAndTogether(t, appending, func(t *testing.T, n *node, deliver func(func())) {
		deliver(func() {
			n.watch("a.csv", header+"A,1,10\n")
			n.watch("a.csv", header+"B,1,10\nB,2,20\n") // rewritten
			n.watch("a.csv", header+"A,1,10\n")         // and back
			n.watch("b.csv", header+"A,1,10\n")
			n.put("a.csv", header+"A,1,10\n")
		})
		wantEqual(t, n.d.read("readings GROUP BY station ORDER BY station", "station", "count(*)"), "A,4 B,2")
	})
}

func TestARowThatWasCutShortIsMended(t *testing.T) {
	aloneAndTogether(t, appending, func(_ *testing.T, n *node, deliver func(func())) {
		var mended message.ID
		deliver(func() {
			n.watch("a.csv", header+"A,1,10\nA,2,2")
			n.watch("a.csv", header+"A,1,10\nA,2,2")
			mended = n.watch("a.csv", header+"A,1,10\nA,2,23\nA,3,30")
			n.watch("a.csv", header+"A,1,10\nA,2,23\nA,3,30\nA,")
			n.watch("a.csv", header+"A,1,10\nA,2,23\nA,3,30\nA,4,40\n")
		})
		n.d.wantRows("A,1,10 A,2,23 A,3,30 A,4,40")
		n.wantCounts(mended, Counts{Inserted: 1, Replaced: 1, Duplicates: 1})
		n.wantDead()
	})
}

// Wherever a writer pauses, the table ends up with the rows of the finished file.
func TestAFileSeenAtEveryLength(t *testing.T) {
	onSQLite(t, func(t *testing.T, d *database) {
		const whole = header + "A,1,10\r\n\"B\r\nb\",2,200\r\n\r\nC,3,30\r\n"
		n := startNode(t, d, appending)
		n.together(func() {
			for size := len(header + "A,1,1"); size <= len(whole); size++ {
				n.watch("a.csv", whole[:size])
			}
		})
		wantEqual(t, d.read("readings ORDER BY dxp_line", "hour", "temp", "dxp_line"), "1,10,2 2,200,3 3,30,6")
	})
}

func TestAVersionRetriedAfterALaterOne(t *testing.T) {
	const first, second = header + "A,1,10\n", header + "A,1,10\nA,2,20\nA,3,x\n"
	for name, c := range map[string]struct {
		settings, third, want string
		dead                  []string
	}{
		"that grew from it": {"", second + "A,4,40\n", "A,1,10 A,2,20 A,4,40", nil},
		"that is the same":  {", keep: 0", second, "A,1,10 A,2,20", nil},
		"that replaced it":  {"", header + "B,1,1000000000000000\nB,2,2\n", "A,1,10 A,2,20 B,1,1000000000000000 B,2,2", nil},
		"that is not kept":  {", keep: 0", second + "A,4,40\n", "A,1,10 A,2,20 A,4,40", []string{"a.csv"}},
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(t *testing.T, d *database) {
				n := startNode(t, d, appending+", max_rejects: 0")
				n.watch("a.csv", first)
				n.watch("a.csv", second)
				n.wantDead("a.csv")
				n.configure(appending + c.settings)
				n.watch("a.csv", c.third)
				n.retry()
				n.watch("a.csv", c.third)
				d.wantRows(c.want)
				n.wantDead(c.dead...)
			})
		})
	}
}
