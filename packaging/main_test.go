package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWhatItPrints(t *testing.T) {
	for args, parts := range map[string][]string{
		"unit":                      {"# Part of the package", `ExecStart="/usr/bin/dxp" "serve"`, "User=dxp\n", "ProtectHome=yes\n"},
		"completion bash dxp-agent": {"-F __start_dxp-agent dxp-agent"},
		"completion zsh dxp":        {"#compdef dxp"},
		"completion fish dxp":       {"complete -c dxp "},
		"completion powershell dxp": {"-CommandName 'dxp'"},
		"notices dxp/cmd/dxp": {
			"\nGo 1.", "Copyright 2009 The Go Authors", "Mozilla Public License Version 2.0", ": NOTICE.txt\n",
			": zstd/internal/xxhash/LICENSE.txt\n", "\ngithub.com/vbauerster/mpb/v8@",
		},
	} {
		var out strings.Builder
		if err := run(&out, strings.Fields(args)); err != nil {
			t.Fatalf("%s: %v", args, err)
		}
		for _, part := range parts {
			if !strings.Contains(out.String(), part) {
				t.Errorf("%s lacks %q", args, part)
			}
		}
	}
}

func TestTermsComeFromLinkedFoldersAndALicenceIsRequired(t *testing.T) {
	root := t.TempDir()
	add := func(names ...string) {
		for _, name := range names {
			path := filepath.Join(root, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			} else if err := os.WriteFile(path, nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	module := work{root, []string{filepath.Join(root, "used", "deep")}}
	add("NOTICE", "license.go", "used/COPYING", "used/deep/notice.go", "unused/LICENSE")
	if _, err := module.terms(); err == nil || !strings.Contains(err.Error(), "no licence file") {
		t.Errorf("without a licence of its own: %v", err)
	}
	add("License.txt")
	if files, err := module.terms(); err != nil || !slices.Equal(files, []string{"License.txt", "NOTICE", filepath.Join("used", "COPYING")}) {
		t.Errorf("found %q, %v", files, err)
	}
}
