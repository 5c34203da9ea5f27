package convert

import (
	"math"
	"regexp"
	"regexp/syntax"
	"unicode"
	"unicode/utf8"
)

// rowPattern is the `pattern` of a format. Most such patterns are a row of runs such as \d+, and
// match most lines with each run taking all that it can. That is also the first way that the
// library would try, so where it works its result is the same, and it is several times as fast.
type rowPattern struct {
	*regexp.Regexp
	runs []run // nil if the pattern is not of that kind
}

// run is a repeated class of ASCII characters, or else the edge of a group or of the text.
type run struct {
	class       *[256]bool
	least, most int
	edge        syntax.Op // OpCapture, OpBeginText or OpEndText
	slot        int       // of a group's edge: twice the group's index, and one more for its end
}

func newRowPattern(pattern *regexp.Regexp) rowPattern {
	p := rowPattern{Regexp: pattern}
	if tree, err := syntax.Parse(pattern.String(), syntax.Perl); err != nil || !p.add(tree) {
		p.runs = nil
	}
	return p
}

// add appends the runs of a part of the pattern, and reports whether it consists of such.
func (p *rowPattern) add(part *syntax.Regexp) bool {
	least, most, repeats := 1, 1, true
	switch part.Op {
	case syntax.OpConcat:
		for _, sub := range part.Sub {
			if !p.add(sub) {
				return false
			}
		}
		return true
	case syntax.OpCapture:
		p.runs = append(p.runs, run{edge: part.Op, slot: 2 * (part.Cap - 1)})
		ok := p.add(part.Sub[0])
		p.runs = append(p.runs, run{edge: part.Op, slot: 2*part.Cap - 1})
		return ok
	case syntax.OpBeginText, syntax.OpEndText:
		p.runs = append(p.runs, run{edge: part.Op})
		return true
	case syntax.OpLiteral:
		for _, r := range part.Rune {
			p.runs = append(p.runs, run{class: classOf(&syntax.Regexp{Op: part.Op, Flags: part.Flags, Rune: []rune{r}}), least: 1, most: 1})
		}
		return true
	case syntax.OpStar:
		least, most = 0, math.MaxInt
	case syntax.OpPlus:
		most = math.MaxInt
	case syntax.OpQuest:
		least = 0
	case syntax.OpRepeat:
		if least, most = part.Min, part.Max; most < 0 {
			most = math.MaxInt
		}
	default:
		part, repeats = &syntax.Regexp{Sub: []*syntax.Regexp{part}}, false
	}
	class := classOf(part.Sub[0])
	if class == nil && repeats && part.Flags&syntax.NonGreedy == 0 && most == 1 {
		return p.add(part.Sub[0]) // an optional part is first tried as if it had to be there
	}
	p.runs = append(p.runs, run{class: class, least: least, most: most})
	return class != nil && part.Flags&syntax.NonGreedy == 0
}

// classOf returns the ASCII characters that a part matches, or nil if it is not of one character.
func classOf(part *syntax.Regexp) *[256]bool {
	var class [256]bool
	for c := range rune(utf8.RuneSelf) {
		switch {
		case part.Op == syntax.OpAnyChar, part.Op == syntax.OpAnyCharNotNL:
			class[c] = c != '\n' || part.Op == syntax.OpAnyChar
		case part.Op == syntax.OpCharClass:
			for i := 0; i < len(part.Rune); i += 2 {
				class[c] = class[c] || part.Rune[i] <= c && c <= part.Rune[i+1]
			}
		case part.Op == syntax.OpLiteral && len(part.Rune) == 1:
			class[c] = c == part.Rune[0]
			for other := unicode.SimpleFold(c); other != c && part.Flags&syntax.FoldCase != 0; other = unicode.SimpleFold(other) {
				class[c] = class[c] || other == part.Rune[0]
			}
		default:
			return nil
		}
	}
	return &class
}

// groups returns where each group starts and ends, in the memory of edges; nil if text does not match.
func (p *rowPattern) groups(edges []int, text []byte) []int {
	if p.runs != nil && isASCII(text) {
		if edges = resized(edges, 2*p.NumSubexp()); p.matchGreedily(edges, text) {
			return edges
		}
	}
	if all := p.FindSubmatchIndex(text); all != nil {
		return all[2:]
	}
	return nil
}

func (p *rowPattern) matchGreedily(edges []int, text []byte) bool {
	at := 0
	for i := range p.runs {
		switch r := &p.runs[i]; {
		case r.class != nil:
			start, stop := at, at+min(r.most, len(text)-at)
			for at < stop && r.class[text[at]] {
				at++
			}
			if at-start < r.least {
				return false
			}
		case r.edge == syntax.OpCapture:
			edges[r.slot] = at
		case r.edge == syntax.OpBeginText && at > 0, r.edge == syntax.OpEndText && at < len(text):
			return false
		}
	}
	return true
}
