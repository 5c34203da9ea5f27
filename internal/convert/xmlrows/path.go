package xmlrows

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/antchfx/xpath"

	"dxp/internal/convert/rows"
)

const xmlNamespace = "http://www.w3.org/XML/1998/namespace"

// path is an XPath of the plain kind, which is followed without package xpath and without allocating.
type path struct {
	absolute bool
	steps    []step
}

type step struct {
	name
	up, self, attribute bool
	anyDepth            bool // it follows //
	position            int  // from 1, or 0
	tests               []test
}

// name fits a local name, or any if that is *, in a namespace, or in any if that is empty.
type name struct{ local, namespace string }

// test is [@name='value'].
type test struct {
	name
	value string
}

const nameSyntax = `(?:([\pL_][\pL\pN_.-]*):)?([\pL_][\pL\pN_.-]*|\*)`

var (
	stepSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(/{0,2})(?:(\.\.?)|(@?)` + nameSyntax + `)`) })
	testSyntax = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\[\s*(?:([1-9]\d{0,8})|@` + nameSyntax + `\s*=\s*(?:'([^']*)'|"([^"]*)"))\s*\]`)
	})
)

// parsePath returns nil for an XPath that is not plain, or has a prefix that is not declared.
func parsePath(text string, namespaces map[string]string) *path {
	p := &path{absolute: strings.HasPrefix(text, "/")}
	known := func(prefix string) bool { return prefix == "" || namespaces[prefix] != "" }
	for deep := 0; text != ""; {
		m := stepSyntax().FindStringSubmatch(text)
		if m == nil || !known(m[4]) || len(p.steps) == rows.MaxDepth || len(p.steps) > 0 && (m[1] == "" || p.steps[len(p.steps)-1].attribute) {
			return nil
		}
		s := step{name: name{m[5], namespaces[m[4]]}, up: m[2] == "..", self: m[2] == ".", attribute: m[3] != "", anyDepth: m[1] == "//"}
		for text = text[len(m[0]):]; strings.HasPrefix(text, "["); text = text[len(m[0]):] {
			if m = testSyntax().FindStringSubmatch(text); m == nil || !known(m[2]) || s.position > 0 || s.local == "" || s.attribute {
				return nil
			}
			if m[1] != "" {
				s.position, _ = strconv.Atoi(m[1]) // nine digits at most
			} else {
				s.tests = append(s.tests, test{name{m[3], namespaces[m[2]]}, m[4] + m[5]})
			}
		}
		if s.anyDepth {
			if deep++; deep > 2 || s.local == "" || s.attribute {
				return nil
			}
		}
		p.steps = append(p.steps, s)
	}
	if len(p.steps) == 0 {
		return nil
	}
	return p
}

// leaves reports whether a path may lead out of the record.
func (p *path) leaves() bool {
	for _, s := range p.steps {
		if s.up {
			return true
		}
	}
	return p.absolute
}

func (t *tree) named(id int32, n *name) bool {
	return (string(t.at(t.nodes[id].name)) == n.local || n.local == "*") && (n.namespace == "" || string(t.namespace(id)) == n.namespace)
}

func (t *tree) fits(id int32, s *step) bool {
	if t.nodes[id].kind != xpath.ElementNode || !t.named(id, &s.name) {
		return false
	}
tests:
	for i := range s.tests {
		for a := id + 1; a <= id+t.nodes[id].attrs; a++ {
			if string(t.at(t.nodes[a].value)) == s.tests[i].value && t.named(a, &s.tests[i].name) {
				continue tests
			}
		}
		return false
	}
	return true
}

// leadsTo reports whether steps lead to an element: from the document if absolute, and else from anywhere.
func (t *tree) leadsTo(id int32, steps []step, absolute bool) bool {
	if len(steps) == 0 {
		return id == 0 || !absolute
	}
	last := &steps[len(steps)-1]
	if !t.fits(id, last) {
		return false
	}
	for {
		id = t.nodes[id].parent
		if found := t.leadsTo(id, steps[:len(steps)-1], absolute); found || !last.anyDepth || id == 0 {
			return found
		}
	}
}

// answer is what a path finds.
type answer struct {
	text      []byte
	found     bool
	ambiguous bool // it finds several values that differ
}

func (a *answer) add(text []byte) {
	if a.found && string(a.text) != string(text) {
		a.ambiguous = true
	}
	a.text, a.found = text, true
}

func (t *tree) follow(id int32, steps []step, a *answer) {
	if len(steps) == 0 {
		a.add(t.value(id))
		return
	}
	switch s, n := &steps[0], &t.nodes[id]; {
	case s.self:
		t.follow(id, steps[1:], a)
	case s.up:
		if id != 0 {
			t.follow(n.parent, steps[1:], a)
		}
	case s.attribute:
		for attr := id + 1; attr <= id+n.attrs; attr++ {
			if t.named(attr, &s.name) && !t.declares(attr) {
				a.add(t.at(t.nodes[attr].value))
			}
		}
	case n.last != 0 && t.nodes[n.last].open && s.position == 0 && !s.anyDepth && s.local != "*" && t.fits(n.last, s):
		t.follow(n.last, steps[1:], a) // of several with this name, the one that holds the record is meant
	default:
		count := 0
		for child := n.first; child != 0 && !a.ambiguous; child = t.nodes[child].next {
			if t.fits(child, s) {
				if count++; s.position == 0 || s.position == count {
					t.follow(child, steps[1:], a)
				}
			}
			if s.anyDepth && t.nodes[child].first != 0 {
				t.follow(child, steps, a)
			}
		}
	}
}
