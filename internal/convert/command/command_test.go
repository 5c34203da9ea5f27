//go:build unix

package command_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/internal/convert/command"
	"dxp/internal/convert/rows"
	"dxp/internal/convert/rowstest"
)

// file returns a file for which the script is allowed as the command "tool".
func file(t *testing.T, script, text string) *rows.File {
	f := rowstest.File(text)
	f.Name, f.Commands = "in.bin", t.TempDir()
	if err := os.WriteFile(filepath.Join(f.Commands, "tool"), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestOutput(t *testing.T) {
	t.Setenv("SECRET", "s3cret")
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	spec := rows.Spec{Wanted: []string{"a"}, Command: []string{"tool", "{}", "$x; y"}}
	for script, want := range map[string][]string{
		`cat; echo; echo oops; cat "$1"`:                  {"1: 7", "2! this is not valid JSON…", "3: 7"},
		`printf '{"a":"%s"}' "$2,$DXP_FILE_NAME,$SECRET"`: {"1: $x; y,in.bin,"},
		`cat; echo "no such table" >&2; exit 3`:           {"error: tool: the command ended with exit status 3: no such table"},
		`cat; kill -9 $$`:                                 {"error: tool: the command was killed: signal: killed"},
	} {
		rowstest.Same(t, rowstest.Read(t, command.Output, spec, file(t, script, `{"a":7}`)), want...)
	}
	spec.Timeout = "20ms"
	rowstest.Same(t, rowstest.Read(t, command.Output, spec, file(t, "sleep 600", "")), "error: tool: the command was killed: it did not end within `timeout`, 20ms")
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestWhatTheNodeLacksIsNotTheFilesError(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for want, change := range map[string]func(*rows.File){
		"--commands":       func(f *rows.File) { f.Commands = "" },
		"no such file":     func(f *rows.File) { f.Commands = t.TempDir() },
		"context canceled": func(f *rows.File) { f.Context = ended },
	} {
		f := file(t, "cat", "")
		change(f)
		_, err := rowstest.Try(command.Output, rows.Spec{Command: []string{"tool"}}, f)
		if _, bad := errors.AsType[*rows.FileError](err); bad || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	rowstest.Refused(t, command.Output, rows.Spec{Command: []string{"../tool"}}, "with no path")
	rowstest.Refused(t, command.Output, rows.Spec{Command: []string{"tool"}, Timeout: "5"}, "such as 30s")
}
