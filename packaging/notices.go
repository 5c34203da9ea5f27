package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const preface = `Third-party notices

dxp is under the Apache License 2.0. Its programs also contain the works below, each unchanged and
under its own terms. The source of a module, as the Mozilla Public License asks for the modules that
it covers, is at the address in its name, and 'go mod download NAME@VERSION' fetches it.

The portal's pages, styles and icons, the built-in formats and the example's files are part of dxp.
The time zone data in Go is from the IANA Time Zone Database, and github.com/ncruces/go-sqlite3-wasm
is a translation of SQLite. Both of those are in the public domain.
`

var (
	licenceName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying)([-.].*)?$`)
	noticeName  = regexp.MustCompile(`(?i)^(notice|patents|authors)(\.txt|\.md)?$`)
)

// linked is a package as go list describes it.
type linked struct {
	Dir, Root  string
	Standard   bool
	EmbedFiles []string
	Module     *struct {
		Path, Version, Dir string
		Main               bool
	}
}

// work is a module, or Go itself, with the folders from which it has code or data in a program.
type work struct {
	root string
	dirs []string
}

// writeNotices prints the terms of all that is linked into the given programs.
func writeNotices(out io.Writer, programs []string) error {
	works, err := linkedWorks(programs)
	if err != nil {
		return err
	}
	text := bytes.NewBufferString(preface)
	for _, name := range slices.Sorted(maps.Keys(works)) {
		files, err := works[name].terms()
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, file := range files {
			content, err := os.ReadFile(filepath.Join(works[name].root, file))
			if err != nil {
				return err
			}
			rule := strings.Repeat("=", 79)
			fmt.Fprintf(text, "\n%s\n%s: %s\n%[1]s\n\n%[4]s\n", rule, name, filepath.ToSlash(file), bytes.TrimRight(content, "\r\n"))
		}
	}
	_, err = text.WriteTo(out)
	return err
}

func linkedWorks(programs []string) (map[string]work, error) {
	list := exec.Command("go", append([]string{"list", "-deps", "-json=Dir,Root,Standard,EmbedFiles,Module"}, programs...)...)
	list.Stderr = os.Stderr
	listed, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	works := map[string]work{}
	for packages := json.NewDecoder(bytes.NewReader(listed)); packages.More(); {
		var p linked
		if err := packages.Decode(&p); err != nil {
			return nil, err
		}
		name, root := "Go "+strings.TrimPrefix(runtime.Version(), "go"), p.Root
		if !p.Standard {
			if p.Module.Main {
				continue
			}
			name, root = p.Module.Path+"@"+p.Module.Version, p.Module.Dir
		}
		dirs := append(works[name].dirs, p.Dir)
		for _, file := range p.EmbedFiles {
			dirs = append(dirs, filepath.Join(p.Dir, filepath.Dir(file)))
		}
		works[name] = work{root, dirs}
	}
	return works, nil
}

// terms returns the files of terms in the work's linked folders and above them, since a module may
// hold a copy of another's code under that one's licence.
func (w work) terms() (files []string, err error) {
	seen, licensed := map[string]bool{}, false
	for _, dir := range w.dirs {
		for ; len(dir) >= len(w.root) && !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			entries, err := os.ReadDir(dir)
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				isLicence := licenceName.MatchString(entry.Name()) && filepath.Ext(entry.Name()) != ".go"
				if !entry.IsDir() && (isLicence || noticeName.MatchString(entry.Name())) {
					files = append(files, filepath.Join(dir, entry.Name())[len(w.root)+1:])
					licensed = licensed || isLicence && dir == w.root
				}
			}
		}
	}
	if !licensed {
		return nil, fmt.Errorf("there is no licence file in %s, so it cannot be released: find its terms, or do without it", w.root)
	}
	slices.Sort(files)
	return files, nil
}
