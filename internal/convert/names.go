package convert

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// foldName returns what is left of a column's name when case and padding are ignored.
func foldName(name []byte) string {
	return strings.ToLower(strings.Join(strings.Fields(norm.NFC.String(string(name))), " "))
}

// naming is the outcome of looking for the sources among a row's cells.
type naming struct {
	at      []int         // each source's cell
	found   int           // named sources that have one
	absent  []string      // the names of those that have none
	others  []otherColumn // the columns that `unpivot: "*"` makes groups of
	unclear error         // set if a name fits several cells
}

// locate finds each source's cell in what may be a header.
func (m *mapping) locate(cells [][]byte) naming {
	n := naming{at: make([]int, len(m.sources))}
	var folded map[string][]int
	for i, s := range m.sources {
		if !s.named() {
			n.at[i] = s.position - 1
			continue
		}
		fits := exactly(cells, s.name)
		if len(fits) < max(s.occurrence, 1) {
			if folded == nil {
				folded = m.foldCells(cells)
			}
			fits = folded[s.folded]
			if len(fits) == 1 && m.spelt[string(trim(cells[fits[0]]))] && string(trim(cells[fits[0]])) != s.name && s.optional {
				fits = nil // MM is another field's, and no stand-in for mm
			}
		}
		if len(fits) < max(s.occurrence, 1) {
			if n.at[i] = maxColumns; !s.optional {
				n.absent = append(n.absent, s.String())
			}
			continue
		}
		if !s.optional {
			n.found++
		}
		n.at[i] = fits[max(s.occurrence, 1)-1]
		if len(fits) > 1 && s.occurrence == 0 {
			n.unclear = fmt.Errorf("the name %q fits both column %d and column %d; choose with `occurrence: 1` or `occurrence: 2` in the field", s.name, fits[0]+1, fits[1]+1)
		}
	}
	if m.unpivotsOthers && len(n.absent) == 0 {
		n.others = otherColumns(cells, n.at)
	}
	return n
}

// otherColumn is a named column that no field reads.
type otherColumn struct {
	name []byte
	at   int
}

func otherColumns(cells [][]byte, read []int) (others []otherColumn) {
	taken := make(map[int]bool, len(read))
	for _, at := range read {
		taken[at] = true
	}
	for i, cell := range cells {
		if name := trim(cell); len(name) > 0 && !taken[i] {
			others = append(others, otherColumn{bytes.Clone(name), i})
		}
	}
	return others
}

func exactly(cells [][]byte, name string) (fits []int) {
	for i, cell := range cells {
		if string(cell) == name {
			fits = append(fits, i)
		}
	}
	if len(fits) > 0 {
		return fits
	}
	for i, cell := range cells { // padding alone must not make MM and mm ambiguous
		if string(trim(cell)) == name {
			fits = append(fits, i)
		}
	}
	return fits
}

func (m *mapping) foldCells(cells [][]byte) map[string][]int {
	folded := make(map[string][]int, len(cells))
	for i, cell := range cells {
		name := foldName(cell)
		folded[name] = append(folded[name], i)
	}
	for i, cell := range cells { // a header is often written as a comment
		if rest, ok := bytes.CutPrefix(trim(cell), []byte("#")); ok && folded[foldName(rest)] == nil {
			folded[foldName(rest)] = []int{i}
		}
	}
	for _, alias := range m.aliases {
		if folded[alias.name] == nil {
			folded[alias.name] = folded[alias.other]
		}
	}
	return folded
}

func (s source) String() string {
	if s.occurrence > 1 {
		return fmt.Sprintf("%q (occurrence %d)", s.name, s.occurrence)
	}
	return fmt.Sprintf("%q", s.name)
}
