package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"dxp/fault"
)

const (
	maxReported = 50  // problems in one error
	maxQuoted   = 100 // characters of a user's text in one problem
)

// path leads from the top of a document to a value: keys, and positions in lists.
type path []string

func (p path) to(steps ...string) path { return slices.Concat(p, steps) }

func (p path) item(position int) path { return p.to(strconv.Itoa(position)) }

// problems gathers all that is wrong with a file, so that one run shows everything.
type problems struct {
	file    string
	root    *value // as written, for line numbers
	list    []problem
	omitted int
	flawed  map[[2]string]bool // the entries that have a problem
}

type problem struct {
	line int
	at   path
	text string
}

func (ps *problems) full() bool { return len(ps.list) >= maxReported }

func (ps *problems) atLine(line int, format string, args ...any) {
	if ps.full() {
		ps.omitted++
		return
	}
	ps.list = append(ps.list, problem{line: line, text: fmt.Sprintf(format, args...)})
}

// at notes a problem on the line of the value at p, or else of its nearest ancestor in the file.
func (ps *problems) at(p path, format string, args ...any) {
	if len(p) >= 2 {
		if ps.flawed == nil {
			ps.flawed = map[[2]string]bool{}
		}
		ps.flawed[[2]string(p)] = true
	}
	if ps.full() {
		ps.omitted++
		return
	}
	if len(p) > 2 && slices.ContainsFunc(ps.list, func(earlier problem) bool { return slices.Equal(earlier.at, p) }) {
		return // a second problem with one setting follows from the first
	}
	line, steps := ps.locate(p)
	if steps < min(len(p), 2) {
		line = 0 // the entry is live, and not in this file
	}
	ps.list = append(ps.list, problem{line, p, cmp.Or(strings.Join(p, "."), "the file") + ": " + fmt.Sprintf(format, args...)})
}

// locate follows p as far as the file goes, and returns that value's line and the steps taken.
func (ps *problems) locate(p path) (line, steps int) {
	v := ps.root
	if v == nil {
		return 0, 0
	}
	for ; steps < len(p); steps++ {
		position := slices.IndexFunc(v.Children, func(child *value) bool { return child.Key == p[steps] })
		if v.Shape == list {
			position, _ = strconv.Atoi(p[steps])
		}
		if position < 0 || position >= len(v.Children) {
			break
		}
		v = v.Children[position]
	}
	return v.line, steps
}

// unknown notes that name is none of the valid names of its kind, and offers the nearest.
func (ps *problems) unknown(p path, kind, name string, valid []string) {
	if ps.full() {
		ps.at(p, "") // only counted, so spare the search
		return
	}
	if len(valid) == 0 {
		ps.at(p, "unknown %s %s: declare it under %ss", kind, quote(name), kind)
		return
	}
	nearest, near := Nearest(name, valid)
	hint := fmt.Sprintf("did you mean %s?", quote(nearest))
	if !near && len(valid) <= 20 {
		hint = fmt.Sprintf("the nearest is %s, of %s", quote(nearest), strings.Join(valid, ", "))
	}
	ps.at(p, "unknown %s %s: %s", kind, quote(name), hint)
}

// Nearest returns the valid name that is most like name, and whether a slip of the hand explains
// the difference.
func Nearest(name string, valid []string) (nearest string, near bool) {
	wanted, least := strings.ToLower(clip(name)), -1
	for _, candidate := range valid {
		if distance := levenshtein.ComputeDistance(wanted, strings.ToLower(clip(candidate))); least < 0 || distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest, least >= 0 && least <= max(2, len(wanted)/3)
}

// err returns every problem as one refusal, a line each, or nil if there is none.
func (ps *problems) err() error {
	if len(ps.list) == 0 {
		return nil
	}
	slices.SortStableFunc(ps.list, func(a, b problem) int { return a.line - b.line })
	var lines []string
	if total := len(ps.list) + ps.omitted; total > 1 {
		lines = append(lines, fmt.Sprintf("the configuration has %d problems:", total))
	}
	for _, p := range ps.list {
		place := ps.file
		if p.line > 0 && place == "" { // an editor's text
			place = "line " + strconv.Itoa(p.line)
		} else if p.line > 0 {
			place += ":" + strconv.Itoa(p.line)
		}
		lines = append(lines, strings.Map(printable, strings.TrimPrefix(place+": ", ": ")+withoutPasswords(p.text)))
	}
	if ps.omitted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", ps.omitted))
	}
	return fault.New(fault.Invalid, "%s", strings.Join(lines, "\n"))
}

func printable(r rune) rune {
	if unicode.IsControl(r) {
		return unicode.ReplacementChar
	}
	return r
}

// A URL in the wrong place is quoted like any other mistake, so every message is screened.
var passwordInText = regexp.MustCompile(`(://[^:\s]*:)\S*(@)|((?i:password)=)[^&\s"]*`)

func withoutPasswords(text string) string {
	return passwordInText.ReplaceAllString(text, "$1$3"+hidden+"$2")
}

func clip(text string) string {
	if runes := []rune(text); len(runes) > maxQuoted {
		return string(runes[:maxQuoted]) + "…"
	}
	return text
}

func quote(text string) string { return strconv.Quote(clip(withoutPasswords(text))) }
