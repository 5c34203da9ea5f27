package suggest

import (
	"slices"
	"strconv"
	"strings"
)

const (
	maxFields  = 1000
	maxIndexed = 12 // items of a list inside a record that get a field each
)

// shape is what all the values at one path in JSON or XML have in common.
type shape struct {
	step     string // the last of its path
	name     string
	unit     string
	parent   *shape
	children []*shape
	byStep   map[string]*shape
	count    int  // of its values
	texts    int  // of those that are text or a number
	most     int  // values of it in one parent
	list     bool // there may be several in one parent
	keyed    bool // its key in an object is data
}

func (s *shape) child(step, name string) *shape {
	c := s.byStep[step]
	if c == nil {
		if c = (&shape{step: step, name: name, parent: s}); s.byStep == nil {
			s.byStep = map[string]*shape{}
		}
		s.byStep[step], s.children = c, append(s.children, c)
	}
	return c
}

func (s *shape) isLeaf() bool { return len(s.children) == 0 }

// path returns the shapes from below top down to s.
func (s *shape) path(top *shape) (path []*shape) {
	for ; s != top; s = s.parent {
		path = append(path, s)
	}
	slices.Reverse(path)
	return path
}

// yield counts the values that would be fields if s were the records.
func (s *shape) yield() int {
	n := s.texts
	for _, c := range s.children {
		if !c.list || c.isLeaf() {
			n += c.yield()
		}
	}
	return n
}

// records returns the list that holds the most values, or s itself.
func (s *shape) records() *shape {
	best, most := s, s.yield()
	var visit func(*shape)
	visit = func(at *shape) {
		for _, c := range at.children {
			// A list of several records is what a file is about, even if more is said around it.
			if n := c.yield(); c.list && !c.isLeaf() && (n > most || best == s && c.count > 1 && 3*n > most) {
				best, most = c, n
			}
			visit(c)
		}
	}
	visit(s)
	return best
}

// leaves returns the values in s that are outside any list of records, and the lists that it passed over.
func (s *shape) leaves(except *shape) (leaves, passed []*shape) {
	if s.texts > 0 || s.isLeaf() && s.parent != nil && !s.list {
		leaves = append(leaves, s)
	}
	for _, c := range s.children {
		switch {
		case c == except:
		case c.list && (c.keyed || c.most > maxIndexed) && !c.isLeaf():
			passed = append(passed, c)
		default:
			more, lists := c.leaves(except)
			leaves, passed = append(leaves, more...), append(passed, lists...)
		}
	}
	return leaves, passed
}

// outside returns the single values around the records, which each of them shares.
func (s *shape) outside() (leaves []*shape) {
	for inner := s; inner.parent != nil; inner = inner.parent {
		around, _ := inner.parent.leaves(inner)
		around = slices.DeleteFunc(around, func(leaf *shape) bool {
			return leaf.texts == 0 || leaf == inner.parent || slices.ContainsFunc(leaf.path(inner.parent), func(s *shape) bool { return s.list })
		})
		leaves = append(around, leaves...)
	}
	return leaves
}

// syntax is how JSON or XML writes a path.
type syntax struct {
	join  func(steps []string) string
	index func(s *shape, i int) string // the step to one item of a list, from 0
}

// columns returns one for a leaf, or one for each item of the lists on the way to it.
func (x syntax) columns(leaf, top *shape) (columns []*column) {
	var walk func(path []*shape, steps, words []string)
	walk = func(path []*shape, steps, words []string) {
		switch {
		case len(columns) > maxFields:
		case len(path) == 0:
			words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "" })
			if name := strings.Join(words, "_"); len(name) > maxName/2 && len(words) > 1 && !isNumber(words[len(words)-1]) {
				words = words[len(words)-1:]
			}
			columns = append(columns, leaf.column(x.join(steps), strings.Join(words, "_")))
		case path[0].list:
			for i := range min(path[0].most, maxIndexed) {
				number := map[bool]string{true: strconv.Itoa(i + 1)}[path[0].most > 1]
				walk(path[1:], append(slices.Clip(steps), x.index(path[0], i)), append(slices.Clip(words), path[0].name, number))
			}
		default:
			walk(path[1:], append(slices.Clip(steps), path[0].step), append(slices.Clip(words), path[0].name))
		}
	}
	walk(leaf.path(top), nil, nil)
	return columns
}

func (s *shape) column(from, name string) *column {
	if name = slug(name, slug(s.name, "value")); isNumber(name) {
		name = "value_" + name
	}
	return &column{name: name, from: []string{from}, heading: []string{s.name}, unit: s.unit}
}

func stepsOf(path []*shape) (steps []string) {
	for _, s := range path {
		steps = append(steps, s.step)
	}
	return steps
}

// finish says what a draft of JSON or XML leaves out.
func (j *job) finish(d *draft, columns []*column, passed []string) ([]*column, error) {
	if j.undecoded {
		d.useStandIn()
		columns = slices.DeleteFunc(columns, func(c *column) bool { return !isASCII(c.from[0]) })
	}
	if len(passed) > 0 {
		d.doubt("the list at %s is not read in full; to make its items the rows, set `records`", quoteSome(passed))
	}
	if len(columns) > maxFields {
		d.doubt("only the first %d values have a field; check `records`", maxFields)
	} else if len(columns) == 0 {
		return nil, unfit("it holds no values")
	}
	return columns[:min(len(columns), maxFields)], nil
}
