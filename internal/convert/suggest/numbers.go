package suggest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/width"
)

// style is a way to write numbers.
type style struct {
	decimal, thousands string
	shape              pattern
}

func newStyle(decimal, thousands string) style {
	whole, point := `\d+`, regexp.QuoteMeta(decimal)
	if thousands != "" {
		whole = `(?:\d+|[1-9]\d{0,2}(?:` + regexp.QuoteMeta(thousands) + `\d{3})+)`
	}
	return style{decimal, thousands, lazy(`^[+-]?(?:` + whole + `(?:` + point + `\d*)?|` + point + `\d+)(?:[eE][+-]?\d{1,2})?$`)}
}

// styles are in the order of preference.
var styles = []style{
	newStyle(".", ""), newStyle(",", ""), newStyle(".", ","), newStyle(",", "."), newStyle(".", " "), newStyle(",", " "), newStyle(".", "'"),
}

var signs = strings.NewReplacer("−", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ")

// inASCII replaces the other digits and signs that package convert takes in a number.
func inASCII(text string) string {
	if isASCII(text) {
		return text
	}
	return signs.Replace(width.Fold.String(text))
}

func (s style) read(text string) (number float64, ok bool) {
	if text = inASCII(text); !s.shape().MatchString(text) {
		return 0, false
	}
	if s.thousands != "" {
		text = strings.ReplaceAll(text, s.thousands, "")
	}
	number, err := strconv.ParseFloat(strings.Replace(text, s.decimal, ".", 1), 64)
	return number, err == nil
}

var (
	// markerWord is what people and loggers write for no value.
	markerWord = lazy(`(?i)^(?:[-/*?._–—]+|[+-]?(?:nan|inf)|#?n[/.]?a\.?|#(?:div/0|value|ref|num)!|null|nil|none|nd|mm?|msng|missing|no ?data|缺测)$`)
	// markerNumber is one that is meant to be out of any range.
	markerNumber = lazy(`^(?:-?9{2,}(?:[.,](?:9+0*|0+))?|-?3276[678](?:[.,]0+)?|-[67]999)$`)
	leadingZero  = lazy(`^0\d+$`)
	identifier   = lazy(`(?i:^(?:key|stations?|stn|site|wmo|wban|usaf)$|(?:^|_)(?:id|code|serial)$|^(?:station|stn|site)_?(?:id|no|nr|num))|[a-z]I[dD]$|站号|编号`)
)

// chooseStyle finds the style in which the most cells of columns of numbers can be read.
func (d *draft) chooseStyle(columns []*column) style {
	scores := make([]int, len(styles))
	example := ""
	for _, c := range columns {
		var marked []string // only these can tell styles apart
		for text := range c.distinct() {
			if text = inASCII(text); strings.ContainsAny(text, ".,' ") && isNumber(text) {
				marked = append(marked, text)
			}
		}
		slices.Sort(marked)
		for _, text := range spread(marked, 500) {
			example = text
			for i, s := range styles {
				if s.shape().MatchString(text) {
					scores[i]++
				}
			}
		}
	}
	best := slices.Index(scores, slices.Max(scores))
	switch s := styles[best]; {
	case best == 1 && scores[2] == scores[1]:
		d.add(set("decimal", ",").doubting("the comma in %s is taken for a decimal sign; if it marks thousands, write `thousands: \",\"` instead", example))
	case best == 0 && scores[0] > 0 && scores[3] == scores[0] && d.separator == ";":
		d.add(set("decimal", ".").doubting("the point in %s is taken for a decimal sign; if it marks thousands, write `decimal: \",\"` and `thousands: \".\"`", example))
	case s.decimal != ".":
		d.add(set("decimal", s.decimal))
	}
	if styles[best].thousands != "" {
		d.add(set("thousands", styles[best].thousands))
	}
	return styles[best]
}

func isNumber(text string) bool {
	text = inASCII(text)
	return text != "" && strings.Trim(text, "0123456789+-.,' eE") == "" &&
		slices.ContainsFunc(styles, func(s style) bool { return s.shape().MatchString(text) })
}

// typing is what a column's values show.
type typing struct {
	kind           string   // "" for text
	words, numbers []string // the markers of missing values
	doubt          string
}

func typeOf(c *column, s style) (t typing) {
	var others, suspects []string
	numbers, cells, whole, code, logical := 0, 0, true, false, true
	low, high := math.Inf(1), math.Inf(-1)
	counts := c.distinct()
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		if markerWord().MatchString(text) {
			t.words = append(t.words, text)
			continue
		}
		cells += counts[text]
		logical = logical && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false"))
		number, ok := s.read(text)
		if !ok {
			others = append(others, text)
			continue
		}
		numbers += counts[text]
		whole = whole && !strings.ContainsAny(inASCII(text), s.decimal+"eE")
		code = code || leadingZero().MatchString(inASCII(text)) || len(text) > 18
		if markerNumber().MatchString(text) {
			suspects = append(suspects, text)
		} else {
			low, high = min(low, number), max(high, number)
		}
	}
	switch {
	case cells > 0 && logical:
		t.kind = "bool"
		return t
	case len(others) > 0 && 2*numbers > cells && !code && !identifier().MatchString(c.name):
		return typing{doubt: fmt.Sprintf("this is left as text, since some of its numbers read %s; for `type: float`, cover those with `missing`, `map` or `suffix`",
			quoteSome(others))}
	case len(others) > 0 || len(counts) == 0 || whole && numbers > 0 && (code || identifier().MatchString(c.name)):
		return typing{}
	}
	for _, text := range suspects {
		// A humidity of 99 or a pressure of 999 lies among its column's values.
		number, _ := s.read(text)
		if number < 0 && number < 1.5*low || number > 0 && number > 2*high && (number > 100 || !whole) {
			t.numbers = append(t.numbers, text)
		}
	}
	if t.kind = "float"; whole && low <= high {
		t.kind = "int"
	}
	return t
}

// typeColumns gives each column its type, and the format its style and markers.
func (d *draft) typeColumns(columns []*column) {
	s := d.chooseStyle(columns)
	typings := make([]typing, len(columns))
	for i, c := range columns {
		typings[i] = typeOf(c, s)
	}
	// A marker goes to the whole format, for columns that had no gap in this file, unless it
	// may be a value in one.
	isShared := func(marker string) bool {
		number, numeric := s.read(marker)
		for i, c := range columns {
			if c.distinct()[marker] > 0 && !slices.Contains(typings[i].words, marker) && !slices.Contains(typings[i].numbers, marker) {
				return false
			}
		}
		return !numeric || number <= -999 || number > 9000
	}
	shared := map[string]bool{}
	for i, c := range columns {
		t := typings[i]
		var own []string
		for _, marker := range slices.Concat(t.words, t.numbers) {
			if shared[marker] || isShared(marker) {
				shared[marker] = true
			} else {
				own = append(own, marker)
			}
		}
		c.doubt = cmp.Or(t.doubt, c.doubt)
		c.readAs(t.kind, own)
		d.doubtMarkers(t.numbers)
	}
	if len(shared) > 0 {
		d.add(list("missing", slices.Sorted(maps.Keys(shared))))
	}
}

func (c *column) readAs(kind string, markers []string) {
	if kind != "" {
		c.reading = append(c.reading, set("type", kind))
	}
	if len(markers) > 0 {
		c.reading = append(c.reading, list("missing", markers))
	}
}

func (d *draft) doubtMarkers(numbers []string) {
	for _, number := range numbers {
		d.doubt("%s lies far from the other values, and is taken for a missing one; if it is real, take it out of `missing`", number)
	}
}

func quoteSome(texts []string) string {
	const most = 5
	var quoted []string
	for _, text := range spread(texts, most) {
		quoted = append(quoted, fmt.Sprintf("%.30q", text))
	}
	if len(texts) > most {
		quoted = append(quoted, "the like")
	}
	return strings.Join(quoted, " or ")
}

// spread returns at most so many items, from the first to the last.
func spread[T any](items []T, most int) []T {
	if len(items) <= most {
		return items
	}
	picked := make([]T, most)
	for i := range picked {
		picked[i] = items[int64(i)*int64(len(items)-1)/int64(most-1)]
	}
	return picked
}
