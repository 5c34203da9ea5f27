package board

import (
	"slices"
	"testing"

	"dxp/message"
)

func FuzzRow(f *testing.F) {
	const day = 1_900_000_000
	f.Add(appendRow(nil, day, []cell{{slot: day, id: message.ID{Node: 7, Seq: day*1e6 + 5}, at: day * 1e6}, {slot: day + 3600, late: true}}))
	f.Fuzz(func(t *testing.T, row []byte) {
		cells := readRow(nil, day, row)
		same := func(a, b cell) bool { return a.slot == b.slot && a.late == b.late && a.id == b.id }
		if again := readRow(nil, day, appendRow(nil, day, cells)); len(cells) > len(row) || !slices.EqualFunc(cells, again, same) {
			t.Errorf("%v came back as %v", cells, again)
		}
	})
}
