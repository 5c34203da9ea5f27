package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"dxp/examples/internal/demo"
)

func TestSites(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	var out strings.Builder
	if err := demo.Run(t.Context(), &out, false, show); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	t.Log(&out)
	story := regexp.MustCompile(`(?s)\n  3-umbrellas\n.*\n  order-1\n.*hub > west +offline.*\n  order-2\n  order-3\n.*hub > west +online`)
	if !story.MatchString(out.String()) {
		t.Errorf("the output does not match %s", story)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
