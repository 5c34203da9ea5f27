package xmlrows

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/antchfx/xpath"

	"dxp/internal/convert/rows"
)

// plan is a compiled Spec.
type plan struct {
	wanted     []string
	namespaces map[string]string
	records    *path
	paths      []*path // nil where package xpath is needed
	looksOut   bool    // a field may read outside its record
}

func compile(spec rows.Spec) (*plan, error) {
	p := &plan{wanted: spec.Wanted, namespaces: map[string]string{"xml": xmlNamespace}}
	maps.Copy(p.namespaces, spec.Namespaces)
	delete(p.namespaces, "")
	p.records = parsePath(cmp.Or(spec.Records, "/*"), p.namespaces)
	if p.records == nil || slices.ContainsFunc(p.records.steps, func(s step) bool { return s.local == "" || s.attribute || s.position > 0 }) {
		return nil, rows.BadSetting("records", "%q is not a path of elements such as /data/station[@kind='auto']/obs; any prefix must be in `namespaces`", spec.Records)
	}
	for _, text := range spec.Wanted {
		plain := parsePath(text, p.namespaces)
		if p.paths = append(p.paths, plain); plain != nil {
			p.looksOut = p.looksOut || plain.leaves()
			continue
		}
		if _, err := xpath.CompileWithNS(text, p.namespaces); err != nil {
			return nil, rows.BadWanted(text, "%q is not an XPath (%v); a prefix must be in `namespaces`, or be left out", text, err)
		}
		if looksAhead().MatchString(text) {
			return nil, rows.BadWanted(text, "%q looks past the end of the record; %s", text, onlyBefore)
		}
		p.looksOut = p.looksOut || mayLeave(text)
	}
	return p, nil
}

func mayLeave(expression string) bool {
	for _, mark := range []string{"..", "ancestor", "parent", "preceding", "following", "(/", "[/", " /", ",/", "|/", "=/"} {
		if strings.Contains("("+expression, mark) {
			return true
		}
	}
	return false
}

// evaluate answers an expression, and says whether the answer is a number.
func evaluate(e *xpath.Expr, at *cursor) (a answer, number bool, err error) {
	defer func() {
		if cause := recover(); cause != nil { // how package xpath reports an argument of the wrong type
			err = fmt.Errorf("%s cannot be worked out: %v", e, cause)
		}
	}()
	switch v := e.Evaluate(at).(type) {
	case *xpath.NodeIterator:
		for !a.ambiguous && v.MoveNext() {
			a.add([]byte(v.Current().Value()))
		}
	case float64:
		if number = !math.IsNaN(v); number {
			a.add(strconv.AppendFloat(nil, v, 'g', 15, 64))
		}
	default:
		a.add(fmt.Append(nil, v))
	}
	return a, number, nil
}
