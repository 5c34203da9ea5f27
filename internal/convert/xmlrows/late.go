package xmlrows

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"dxp/internal/convert/rows"
)

const onlyBefore = "a field can read only its record and what comes before"

// looksAhead matches an expression that goes forward from the record, or from an element around it.
var looksAhead = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[(,|=+]\s*|(?:^|[^\w.])\.\.?/|(?:ancestor|parent)[\w-]*::[^/]*/)following(?:-sibling)?::`)
})

// checkNothingCameLate refuses a document in which a field would have had another value, had the
// last record stood at the end of the current element.
func (r *reader) checkNothingCameLate() error {
	if !r.looksOut || r.nodes[r.current].last < r.early {
		return nil
	}
	before := r.askWithoutLate()
	for i, after := range r.askAtEnd() {
		late := r.missed[i] && after.found
		if r.paths[i] == nil { // a function has a result even if it finds nothing
			late = !after.ambiguous && string(after.text) != string(before[i].text)
		}
		if late {
			return rows.BadFile(r.in.Line(), "%s comes after the records that read it; %s", r.wanted[i], onlyBefore)
		}
	}
	return nil
}

// askWithoutLate is askAtEnd with the children that came after the last record unlinked meanwhile.
func (r *reader) askWithoutLate() []answer {
	whole := r.nodes[r.current]
	last := whole.last
	for last >= r.early {
		last = r.nodes[last].prev
	}
	next := r.nodes[last].next
	r.nodes[r.current].last = last
	answers := r.askAtEnd()
	r.nodes[r.current], r.nodes[last].next = whole, next
	return answers
}

// askAtEnd answers the fields that read outside their record, from an empty stand-in for it.
func (r *reader) askAtEnd() []answer {
	first := r.addElement(r.current, nil, nil)
	defer r.drop(first)
	standIn := first
	for range r.recordDepth - r.in.Depth() - 2 {
		standIn = r.addElement(standIn, nil, nil)
	}
	answers := make([]answer, len(r.paths))
	for i, p := range r.paths {
		switch {
		case p != nil && p.leaves():
			answers[i] = r.answer(p, standIn)
		case p == nil && mayLeave(r.wanted[i]) && !strings.Contains(r.wanted[i], "preceding"):
			answers[i], _, _ = evaluate(r.expressions[i], &cursor{&r.tree, standIn}) // the records have met any error
		}
		answers[i].text = slices.Clone(answers[i].text)
	}
	return answers
}
