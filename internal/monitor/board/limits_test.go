package board

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"dxp/fault"
)

func TestPagesAndExportsAreLimited(t *testing.T) {
	apps := "queues: {q: {}}\napps:\n"
	for i := range MaxCells/MaxSlots + 1 {
		apps += fmt.Sprintf("  s%d:\n", i)
	}
	f := start(t, apps, "schedule: '@every 1s', within: 1s, from: '*'")
	refused := func(err error, part string) {
		t.Helper()
		if fault.CodeOf(err) != fault.TooLarge || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want a refusal with %q", err, part)
		}
	}
	now := epoch.Add((maxExported + 1) * time.Second)
	_, err := f.Page(t.Context(), Query{From: epoch, Until: epoch.Add((MaxSlots + 1) * time.Second)}, now)
	refused(err, "1500 slots")
	_, err = f.Page(t.Context(), Query{Slots: MaxSlots, Limit: MaxCells}, now)
	refused(err, "500000 cells")
	refused(f.WriteCells(t.Context(), io.Discard, Query{From: epoch}, now), "200000 slots")
}
