package load

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"dxp/internal/exchange"
	"dxp/message"
)

// ends returns the offset after each line of a file, and 0 before them.
func ends(whole string) []int {
	offsets := []int{0}
	for line := range strings.Lines(whole) {
		offsets = append(offsets, offsets[len(offsets)-1]+len(line))
	}
	return offsets
}

func TestPiecesShareTheirHeaderAndLineNumbers(t *testing.T) {
	aloneAndTogether(t, appending, func(t *testing.T, n *node, deliver func(func())) {
		const whole = "Logger 7\n" + "temp;hour;station\n" + "10;1;A\n" + "x;2;A\n" + "temp;hour;station\n" + "30;3;A\n"
		at := ends(whole)
		deliver(func() {
			for i := range at[1:] {
				n.piece(whole, at[i], at[i+1])
			}
		})
		wantEqual(t, n.d.read("readings ORDER BY hour", "hour", "temp", "dxp_line"), "1,10,3 3,30,6")
		wantEqual(t, n.d.read("dxp_rejects", "line", "text"), "4,x;2;A")
		n.wantDead()
	})
}

func TestPiecesOfferedAgainAddNothingTwice(t *testing.T) {
	aloneAndTogether(t, appending, func(t *testing.T, n *node, deliver func(func())) {
		whole := lines(40, func(line int) string { return fmt.Sprintf("A,%d,1", line) })
		at, random := ends(whole), rand.New(rand.NewPCG(3, 4))
		for _, last := range []int{11, 26, 40, 40} {
			deliver(func() {
				for from := 0; from < last; {
					to := min(from+1+random.IntN(9), last)
					n.piece(whole, at[from], at[to])
					from = to
				}
			})
		}
		wantEqual(t, n.d.read("readings", "count(*)", "count(DISTINCT hour)", "max(abs(hour - dxp_line))"), "39,39,0")
		n.wantDead()
	})
}

func (n *node) drop(id message.ID) {
	n.t.Helper()
	_, err := n.x.System().DropDead(exchange.DeadFilter{IDs: []message.ID{id}})
	must(n.t, err)
}

func (n *node) wantLines(want string) {
	n.t.Helper()
	wantEqual(n.t, n.d.read("readings ORDER BY hour", "hour", "dxp_line"), want)
}

func TestADeadPieceHoldsUpNoOther(t *testing.T) {
	aloneAndTogether(t, appending+", max_rejects: 0", func(_ *testing.T, n *node, deliver func(func())) {
		const whole = header + "A,2,x\n" + "A,3,x\nA,4,40\n" + "A,5,50\n" + "A,6,60\n"
		at := ends(whole)
		var first message.ID
		deliver(func() {
			first = n.piece(whole, 0, at[2])
			n.piece(whole, at[2], at[4])
			n.piece(whole, at[4], at[5])
		})
		n.wantDead("log.csv", "log.csv")
		n.wantLines("5,5")
		n.drop(first)
		n.retry()
		n.wantDead("log.csv")
		n.configure(appending)
		n.retry()
		n.piece(whole, at[5], at[6])
		n.wantLines("4,4 5,5 6,6")
		n.wantDead()
	})
}

func TestAPieceThatCannotBeReadIsCountedAllTheSame(t *testing.T) {
	aloneAndTogether(t, appending, func(t *testing.T, n *node, deliver func(func())) {
		whole := header + "A,2,20\n" + strings.Repeat("x", 2<<20) + "\n" + "A,4,40\n" + "A,5,50\n"
		at := ends(whole)
		deliver(func() {
			n.piece(whole, 0, at[4])
			n.piece(whole, at[4], at[5])
		})
		wantContains(t, n.wantDead("log.csv")[0], "longer than the limit")
		n.wantLines("5,5")
	})
}

func TestTheHeaderOfADroppedPieceServesAMendedFormat(t *testing.T) {
	onSQLite(t, func(t *testing.T, d *database) {
		const whole = "station,hour,celsius\n" + "A,2,20\n" + "A,3,30\n" + "A,4,40\n"
		n, at := startNode(t, d, appending), ends(whole)
		first := n.piece(whole, 0, at[2])
		n.piece(whole, at[2], at[3])
		for _, reason := range n.wantDead("log.csv", "log.csv") {
			wantContains(t, reason, `has no column "temp"`)
		}
		n.drop(first)
		n.fields = "{station: {}, hour: {type: int}, temp: {from: celsius, type: int}}"
		n.configure(appending)
		n.piece(whole, at[3], at[4])
		n.wantLines("4,4")
		n.retry()
		n.wantLines("3,3 4,4")
		n.wantDead()
	})
}

func TestAFollowedTableWithOtherColumnsIsNotSwallowed(t *testing.T) {
	onSQLite(t, func(t *testing.T, d *database) {
		whole := "a,b,c\n" + strings.Repeat("A,1,10\n", 5)
		n, at := startNode(t, d, appending), ends(whole)
		n.piece(whole, 0, at[2])
		n.piece(whole, at[2], at[6])
		wantContains(t, n.wantDead("log.csv")[0], "no header")
		n.fields = "{station: {from: a}, hour: {from: b, type: int}, temp: {from: c, type: int}}"
		n.configure(appending)
		n.retry()
		wantEqual(t, d.read("readings ORDER BY dxp_line", "dxp_line"), "2 3 4 5 6")
	})
}

func TestRowsLoadPastBytesThatNeverCame(t *testing.T) {
	aloneAndTogether(t, appending, func(_ *testing.T, n *node, deliver func(func())) {
		const whole = header + "A,2,20\n" + "A,3,30\n" + "A,4,40\n"
		at := ends(whole)
		deliver(func() {
			n.piece(whole, 0, at[2])
			n.piece(whole, at[3], at[4])
		})
		n.d.wantRows("A,2,20 A,4,40")
		n.piece(whole, 0, at[4])
		n.d.wantRows("A,2,20 A,3,30 A,4,40")
		n.wantDead()
	})
}

func TestAFileWhoseStartNeverCameSaysSo(t *testing.T) {
	onSQLite(t, func(t *testing.T, d *database) {
		const whole = header + "A,2,20\n" + "A,3,30\n" + header + "A,5,50\n"
		n, at := startNode(t, d, appending), ends(whole)
		n.piece(whole, at[1], at[2])
		n.piece(whole, at[2], at[3])
		n.retry()
		wantContains(t, n.wantDead("log.csv", "log.csv")[0], "header, is missing", "dxp put")
		n.piece(whole, at[3], at[5])
		d.wantRows("A,5,50")
	})
}

// A running agent sends its next piece before it learns that the node is new, and starts over.
func TestAPieceAheadOfTheReplayMendsItself(t *testing.T) {
	const whole = header + "A,2,20\n" + "A,3,30\n" + "A,4,40\n" + "A,5,50\n"
	at := ends(whole)
	for name, loaded := range map[string]int{"with a new database": 0, "with a restored one": at[2]} {
		t.Run(name, func(t *testing.T) {
			aloneAndTogether(t, appending, func(t *testing.T, n *node, deliver func(func())) {
				if loaded > 0 {
					startNode(t, n.d, appending).piece(whole, 0, loaded)
				}
				deliver(func() {
					n.piece(whole, at[3], at[4])
					n.piece(whole, 0, at[1])
					n.piece(whole, at[1], at[5])
				})
				n.wantLines("2,2 3,3 4,4 5,5")
				n.wantDead()
			})
		})
	}
}

func TestALongRunOfDeadPiecesKeepsItsRecordSmall(t *testing.T) {
	t.Parallel()
	whole := "station,hour,temp," + strings.Repeat("x", 8<<10) + "\n"
	for line := 2; line <= 40; line++ {
		whole += fmt.Sprintf("A,%d,warm,\n", line)
	}
	n, at := startNode(t, openDatabase(t, "sqlite", newSQLite(t)), appending), ends(whole)
	for i := range at[1:] {
		n.piece(whole, at[i], at[i+1])
	}
	wantEqual(t, n.d.read("dxp_sources WHERE version = 0", fmt.Sprint("length(progress) < ", 2*maxHoleStates)), "1")
	n.fields = "{station: {}, hour: {type: int}}"
	n.configure(appending)
	n.retry()
	wantEqual(t, n.d.read("readings", "count(*)", "count(DISTINCT hour)", "max(abs(hour - dxp_line))"), "39,39,0")
}

// In whatever order and cut its pieces come, each row of a file loads once.
func TestPiecesInAnyOrder(t *testing.T) {
	aloneAndTogether(t, appending, func(t *testing.T, n *node, deliver func(func())) {
		whole := lines(60, func(line int) string { return fmt.Sprintf("A,%d,1", line) })
		at, random := ends(whole), rand.New(rand.NewPCG(5, 6))
		deliver(func() {
			n.piece(whole, 0, at[1])
			for range 25 {
				from := random.IntN(60)
				n.piece(whole, at[from], at[min(from+1+random.IntN(6), 60)])
			}
			n.piece(whole, 0, at[60])
		})
		wantEqual(t, n.d.read("readings", "count(*)", "count(DISTINCT hour)"), "59,59")
		n.wantDead()
	})
}

func TestAFollowedFileThatStartsBadlyRecovers(t *testing.T) {
	onSQLite(t, func(t *testing.T, d *database) {
		const whole = header + "A,1,x\n" + "A,2,20\n"
		n, at := startNode(t, d, appending), ends(whole)
		n.piece(whole, 0, at[2])
		n.piece(whole, at[2], at[3])
		n.wantDead("log.csv")
		n.retry()
		d.wantRows("A,2,20")
		wantEqual(t, d.read("dxp_rejects", "line"), "2")
		n.wantDead()
	})
}
