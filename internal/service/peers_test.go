//go:build peers && linux

package service

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestSystemdReadsTheUnitAsItIsMeant(t *testing.T) {
	dir, s := t.TempDir(), awkward()
	s.Program, s.Listens = filepath.Join(dir, "d x%p$HOME"), true
	must(t, os.WriteFile(s.Program, []byte("#!/bin/sh\n"), 0o700))
	unit, err := Unit(s)
	must(t, err)
	path := filepath.Join(dir, s.Name+".service")
	must(t, os.WriteFile(path, []byte(unit), 0o644))
	if out, err := exec.CommandContext(t.Context(), "systemd-analyze", "verify", path).CombinedOutput(); err != nil || strings.Contains(string(out), s.Name) {
		t.Fatalf("%v: %s", err, out)
	}

	// At this level it prints the unit as it has understood it.
	dump := exec.CommandContext(t.Context(), "systemd-analyze", "verify", path)
	dump.Env = append(os.Environ(), "SYSTEMD_LOG_LEVEL=debug")
	out, err := dump.Output()
	must(t, err)
	for _, part := range []string{"WorkingDirectory: /srv/50% off\n", "EnvironmentFile: /etc/dxp/a b.env\n", "ReadWritePaths: -/etc/dxp %i\n", `"/data/\"a\" b\\c"`, ` %n"`, `"two\nlines"`} {
		if !strings.Contains(string(out), part) {
			t.Errorf("no %q in\n%s", part, out)
		}
	}
}
