//go:build peers

package main

import (
	"os"
	"strings"
	"testing"
)

// Every job that needs no more than PostgreSQL still runs, and its counts add up.
func TestDXPFinishesEveryScenario(t *testing.T) {
	o := options{rounds: 1, scale: 0.002, dir: os.TempDir(), only: "dxp"}
	chosen, err := choose(nil, o)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := inLab(t.Context(), o, func(l *lab) error { return run(t.Context(), &out, l, chosen, o) }); err != nil {
		t.Fatal(err)
	}
	if tables := strings.Count(out.String(), "### "); tables != len(scenarios(1)) {
		t.Errorf("%d tables:\n%s", tables, &out)
	}
}
