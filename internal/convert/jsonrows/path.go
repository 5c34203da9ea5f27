package jsonrows

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"dxp/internal/convert/rows"
)

type stepKind uint8

const (
	byName  stepKind = iota // a.b
	byIndex                 // a[0]
	byValue                 // a[name=value]
	every                   // a[*] or a.*
)

type step struct {
	kind        stepKind
	name, value string
	index       int
	inObject    bool // it was written as a member and not as an element
}

var stepSyntax = regexp.MustCompile(`^(?:\.([^.\[\]]+)|\.?\[(?:(\*)|(\d{1,9})|"([^"]*)"|'([^']*)'|([^=\]]+)=("[^"]*"|'[^']*'|[^\]]*))\])`)

func parseSteps(path string) ([]step, error) {
	if path == "" || path == "." {
		return nil, nil
	}
	if path[0] != '.' && path[0] != '[' {
		path = "." + path
	}
	var steps []step
	for path != "" {
		m := stepSyntax.FindStringSubmatch(path)
		if m == nil || len(steps) == rows.MaxDepth {
			return nil, errors.New(`is not a path such as wind.speed or values[0]; write a name that holds a dot or a bracket as ["name"]`)
		}
		s := step{name: m[1] + m[4] + m[5], inObject: true}
		switch {
		case m[1] == "*" || m[2] != "":
			s = step{kind: every, inObject: m[1] != ""}
		case m[3] != "":
			s = step{kind: byIndex}
			s.index, _ = strconv.Atoi(m[3]) // nine digits at most
		case m[6] != "":
			s = step{kind: byValue, name: m[6], value: strings.Trim(m[7], `"'`)}
		}
		steps, path = append(steps, s), path[len(m[0]):]
	}
	return steps, nil
}

// branch is a node in the tree of the paths that are wanted below one value.
type branch struct {
	step
	cells    []int // that take this value
	branches []*branch
	all      []int // the cells here and below
}

func (b *branch) add(steps []step, cell int) {
	if b.all = append(b.all, cell); len(steps) == 0 {
		b.cells = append(b.cells, cell)
		return
	}
	i := slices.IndexFunc(b.branches, func(other *branch) bool { return other.step == steps[0] })
	if i < 0 {
		i, b.branches = len(b.branches), append(b.branches, &branch{step: steps[0]})
	}
	b.branches[i].add(steps[1:], cell)
}

// plan is a compiled Spec.
type plan struct {
	wanted   []string
	records  []step
	record   branch
	outer    []branch // for each step of records, what is wanted of the value that it starts from
	keys     [][]int  // for each step of records, the cells that take its key
	parallel []bool   // for each cell, whether it runs along an array
	splits   bool     // some cell does
	looksOut bool     // something is wanted of an enclosing value
}

func compile(spec rows.Spec) (*plan, error) {
	records, err := parseSteps(strings.TrimPrefix(spec.Records, "$"))
	if err != nil {
		return nil, rows.BadSetting("records", "%q %v", spec.Records, err)
	}
	if slices.ContainsFunc(records, func(s step) bool { return s.kind == byValue }) {
		return nil, rows.BadSetting("records", "this path cannot choose by value; use [*], and filter the rows")
	}
	p := &plan{wanted: spec.Wanted, records: records, outer: make([]branch, len(records)),
		keys: make([][]int, len(records)), parallel: make([]bool, len(spec.Wanted))}
	for cell, path := range spec.Wanted {
		if err := p.want(cell, path); err != nil {
			return nil, rows.BadWanted(path, "%q %v", path, err)
		}
	}
	return p, nil
}

func (p *plan) want(cell int, path string) error {
	if n, err := strconv.Atoi(strings.TrimPrefix(path, "$")); err == nil && path[0] == '$' {
		for level, s := range p.records {
			if s.kind == every {
				if n--; n == 0 {
					p.keys[level] = append(p.keys[level], cell)
					return nil
				}
			}
		}
		return errors.New("counts a * that `records` does not have")
	}
	level, steps, err := p.locate(path)
	if err != nil {
		return err
	}
	for i, s := range steps {
		if s.kind != every {
			continue
		}
		if level < len(p.records) || p.parallel[cell] || s.inObject {
			return errors.New("may have one [*], along an array inside the record; put any other * in `records`")
		}
		p.parallel[cell], p.splits, steps[i] = true, true, step{kind: every}
	}
	if level == len(p.records) {
		p.record.add(steps, cell)
	} else {
		p.outer[level].add(steps, cell)
		p.looksOut = true
	}
	return nil
}

// locate returns how many steps of records lead to the value that a path starts from, and the path from there.
func (p *plan) locate(path string) (level int, steps []step, err error) {
	if path == "$" || strings.HasPrefix(path, "$.") || strings.HasPrefix(path, "$[") {
		steps, err = parseSteps(path[1:])
		for level < len(p.records) && len(steps) > 0 && (steps[0] == p.records[level] || steps[0].kind == every && p.records[level].kind == every) {
			level, steps = level+1, steps[1:]
		}
		if level == len(p.records) && p.spreads() && len(steps) > 0 && steps[0].kind == every {
			steps = steps[1:]
		}
		return level, steps, err
	}
	for level = len(p.records); strings.HasPrefix(path, "../"); path = path[len("../"):] {
		for level--; level >= 0 && !p.records[level].inObject; {
			level--
		}
		if level < 0 {
			return 0, nil, errors.New("goes up past the objects that `records` leads through")
		}
	}
	steps, err = parseSteps(path)
	return level, steps, err
}

// spreads reports whether an array at the end of records stands for its elements.
func (p *plan) spreads() bool {
	return len(p.records) == 0 || p.records[len(p.records)-1].kind != every
}
