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
// last record stood at the end of the current element, which has the given depth. If another record
// follows, the field may be meant to change, so only one that had no value counts.
func (r *reader) checkNothingCameLate(depth int, another bool) error {
	if !r.looksOut || r.nodes[r.current].last < r.early {
		return nil
	}
	before := r.askWithoutLate(depth)
	for i, after := range r.askAtEnd(depth) {
		late := r.missed[i] && after.found
		if r.paths[i] == nil { // a function has a result even if it finds nothing
			late = (r.missed[i] || !another) && !after.ambiguous && string(after.text) != string(before[i].text)
		}
		if late {
			return rows.BadFile(r.in.Line(), "%s comes after the records that read it; %s", r.wanted[i], onlyBefore)
		}
	}
	return nil
}

// checkNothingCameBetween is checkNothingCameLate for what lies between the last record and the one
// that has just started, in the element that holds both.
func (r *reader) checkNothingCameBetween() error {
	if !r.looksOut || r.holding == 0 || !slices.Contains(r.missed, true) {
		return nil
	}
	record, branch := r.current, r.current
	for range r.in.Depth() - r.holding - 1 {
		branch = r.nodes[branch].parent
	}
	shared, last := r.nodes[branch].parent, r.nodes[branch].prev
	if last < r.early {
		return nil
	}
	r.current, r.nodes[shared].last, r.nodes[last].next = shared, last, 0
	err := r.checkNothingCameLate(r.holding, true)
	r.current, r.nodes[shared].last, r.nodes[last].next = record, branch, branch
	return err
}

// askWithoutLate is askAtEnd with the children that came after the last record unlinked meanwhile.
func (r *reader) askWithoutLate(depth int) []answer {
	whole := r.nodes[r.current]
	last := whole.last
	for last >= r.early {
		last = r.nodes[last].prev
	}
	next := r.nodes[last].next
	r.nodes[r.current].last = last
	answers := r.askAtEnd(depth)
	r.nodes[r.current], r.nodes[last].next = whole, next
	return answers
}

// askAtEnd answers the fields that read outside their record, from an empty stand-in for it.
func (r *reader) askAtEnd(depth int) []answer {
	first := r.addElement(r.current, nil, nil)
	defer r.drop(first)
	standIn := first
	for range r.recordDepth - depth - 1 {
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
