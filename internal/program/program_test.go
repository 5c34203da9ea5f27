//go:build unix

package program_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/internal/program"
)

func TestEndlessOutputIsCutOff(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "tool"), []byte("#!/bin/sh\nyes\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	p, err := program.Find(dir, "tool")
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	tooLarge := errors.New("too large")
	if err := p.Run(t.Context(), program.Call{Stdout: &out, MaxOutput: 4, TooLarge: tooLarge}); !errors.Is(err, tooLarge) || out.String() != "y\ny\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
