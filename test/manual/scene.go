package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Scene is a bash script that sets up what a page's samples take for granted, runs them, and looks at
// what they did. It is in scenes/PAGE.sh, or for several in scenes/PAGE.NAME.sh. These lines in it refer
// to the page's samples, each by some text that no other holds:
//
//	sample 'TEXT' 'OLD' 'NEW'...  runs a shell sample, with any placeholders replaced
//	text 'TEXT' ...               prints a sample of any language; the line goes on as a command's does
//	omit 'TEXT' 'WHY'             excuses the shell samples with that text, which may be several
//
// stage.sh has the functions that a scene may call.
type Scene struct{ Name, Script string }

var (
	directive = regexp.MustCompile(`(?m)^(sample|text|omit) '([^']*)'(.*)$`)
	quoted    = regexp.MustCompile(`'([^']*)'`)
)

// Scenes returns the page's scenes among the files, with its samples in place. It fails if one of its
// shell samples is neither run nor excused.
func (p Page) Scenes(files fs.FS) (scenes []Scene, err error) {
	name := strings.TrimSuffix(path.Base(p.Path), ".md")
	names, err := fs.Glob(files, name+".*")
	covered := map[string]bool{}
	for _, file := range names {
		source, readErr := fs.ReadFile(files, file)
		script := directive.ReplaceAllStringFunc(string(source), func(line string) string {
			parts := directive.FindStringSubmatch(line)
			text, expandErr := p.expand(parts[1], parts[2], parts[3], covered)
			if expandErr != nil {
				err = errors.Join(err, fmt.Errorf("scenes/%s: %s: %w", file, line, expandErr))
			}
			return text
		})
		if err = errors.Join(err, readErr); strings.TrimSpace(script) != "" {
			scenes = append(scenes, Scene{strings.TrimSuffix(file, ".sh"), script})
		}
	}
	for _, sample := range p.Samples {
		if sample.IsShell() && !covered[sample.Place] {
			err = errors.Join(err, sample.Errorf("no scene runs this: add a line \"sample\" or \"omit\" to test/manual/scenes/%s.sh", name))
		}
	}
	return scenes, err
}

func (p Page) expand(verb, text, rest string, covered map[string]bool) (string, error) {
	found := slices.DeleteFunc(slices.Clone(p.Samples), func(sample Piece) bool {
		return !strings.Contains(sample.Text, text) || verb != "text" && !sample.IsShell()
	})
	if len(found) == 0 || len(found) > 1 && verb != "omit" {
		return "", fmt.Errorf("%d samples of %s hold that text", len(found), p.Path)
	} else if verb == "text" {
		return "printf %s " + quote(found[0].Text) + rest, nil
	}
	for _, sample := range found {
		covered[sample.Place] = true
	}
	if verb == "omit" {
		return "", nil
	}
	sample, pairs := found[0], quoted.FindAllStringSubmatch(rest, -1)
	for pair := range slices.Chunk(pairs, 2) {
		if len(pair) != 2 || !strings.Contains(sample.Text, pair[0][1]) {
			return "", fmt.Errorf("the sample lacks %s, or nothing takes its place", pair[0][0])
		}
		sample.Text = strings.ReplaceAll(sample.Text, pair[0][1], pair[1][1])
	}
	return sample.script()
}

func (p Piece) script() (string, error) {
	steps, err := p.Steps()
	script := "place=" + p.Place + "\n{\n"
	for _, step := range steps {
		if p.Language == "console" {
			script += "shows " + quote(step.Command) + " " + quote(step.Output) + "\n"
		} else {
			script += step.Command + "\n(($? == 0))\n" // set -e overlooks a failure before &&
		}
	}
	return script + "} >/tmp/output 2>&1\n", err
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
