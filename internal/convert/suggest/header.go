package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// row is a line that has something, or a row of a sheet.
type row struct {
	line, last int // it may hold line breaks
	text       string
	cells      []string
}

type grid []row

func countOf(cells []string, fits func(string) bool) (n int) {
	for _, cell := range cells {
		if fits(cell) {
			n++
		}
	}
	return n
}

func isFilled(cell string) bool { return cell != "" }

// width is the commonest number of cells. Rows that have values count for more than a long preamble.
func (g grid) width() (width int) {
	votes := map[int]int{}
	for _, r := range g {
		n := len(r.cells)
		if votes[n] += 1 + 20*countOf(r.cells, isValue)/max(n, 1); votes[n] >= votes[width] {
			width = n
		}
	}
	return width
}

// table is a grid whose parts are known.
type table struct {
	grid
	width  int
	valued []bool // the columns of numbers or times
	// The rows from top to data stand above the columns, and header names them. It is -1 if none does.
	top, header, data int
	sheet, unreadable bool
}

// layOut finds the header. In a spaced table a gap shifts the cells, so only a whole one will do.
func (g grid) layOut(spaced bool) *table {
	t := &table{grid: g, width: g.width(), header: -1}
	t.findValued()
	if !slices.Contains(t.valued, true) { // nothing sets the rows apart from a header
		t.header = slices.IndexFunc(g, func(r row) bool { return len(r.cells) == t.width && 2*countOf(r.cells, isFilled) > t.width })
		t.top, t.data = max(t.header, 0), t.header+1
		return t
	}
	// A lone row of numbers may be part of a preamble.
	t.data = slices.IndexFunc(g, t.isData)
	for i := t.data; i >= 0 && i+1 < len(g); i++ {
		if t.isData(g[i]) && t.isData(g[i+1]) {
			t.data = i
			break
		}
	}
	isHeading := func(r row) bool {
		n := len(r.cells)
		return !t.isData(r) && (n == t.width || spaced && n == t.width+1 && r.cells[0] == "#" || !spaced && n > 1 && n >= t.width-1)
	}
	t.data = max(t.data, 0)
	end := t.data
	for end > 0 && !isHeading(g[end-1]) {
		end--
	}
	for t.top = end; t.top > 0 && isHeading(g[t.top-1]); {
		t.top--
	}
	best := 0
	for i := t.top; i < end; i++ {
		if merit := t.merit(g[i]); merit > 0 && merit >= best {
			t.header, best = i, merit
		}
	}
	if t.header < 0 {
		t.top, end = 0, 0
	}
	if first := slices.IndexFunc(g[end:], t.isData); first >= 0 {
		t.data = end + first
	}
	return t
}

func (t *table) findValued() {
	values, others := make([]int, t.width), make([]int, t.width)
	whole := slices.DeleteFunc(slices.Clone(t.grid), func(r row) bool { return len(r.cells) != t.width })
	// Where rows are few, those above them must not outvote them.
	if first := slices.IndexFunc(whole, func(r row) bool { return slices.ContainsFunc(r.cells, isValue) }); first > 0 {
		whole = whole[first:]
	}
	for _, r := range whole[len(whole)/4:] {
		for i, cell := range r.cells {
			if isValue(cell) {
				values[i]++
			} else if cell != "" && !markerWord().MatchString(cell) {
				others[i]++
			}
		}
	}
	for i := range t.width {
		t.valued = append(t.valued, values[i] > 0 && values[i] >= others[i])
	}
}

func (t *table) isData(r row) bool {
	values, others := 0, 0
	for i, cell := range r.cells[:min(len(r.cells), t.width)] {
		if t.valued[i] && isValue(cell) {
			values++
		} else if t.valued[i] && cell != "" && !markerWord().MatchString(cell) {
			others++
		}
	}
	return values > 0 && values >= others && 2*len(r.cells) > t.width && len(r.cells) <= t.width+1
}

var unitShape = lazy(`(?i)^[(\[]?(?:[°º] ?[cfk]?|℃|deg\w*(?: ?[cfk])?|grad ?c?|celsius|%|[hkm]?pa|mbar|[ckm]?m|in|ft|[a-z]{1,6}(?:/|\s)(?:s|h|d|m\^?[23²]|sec\w*)\S*|kn?ts?|mph|sec|volts?|unitless|units?|avg|smp|tot)[)\]]?$`)

func isUnits(r row) bool {
	return 3*countOf(r.cells, unitShape().MatchString) >= max(1, countOf(r.cells, isFilled))
}

// merit ranks the rows above the data as its header, which has the most different names.
func (t *table) merit(r row) int {
	distinct := map[string]bool{}
	for _, cell := range r.cells {
		if cell != "" && !isValue(cell) {
			distinct[cell] = true
		}
	}
	switch {
	case 3*len(distinct) < t.width || t.width > 1 && len(distinct) < 2 && !isUnits(r) && r.cells[0] != "":
		return 0
	case isUnits(r):
		return 1
	}
	return 1 + len(distinct)
}

func (t *table) numbered() []*column {
	columns := make([]*column, t.width)
	for i := range columns {
		columns[i] = &column{name: fmt.Sprint("column_", i+1), position: []int{i + 1}}
	}
	return columns
}

// columns gives the draft the settings that lead to the rows, and returns the columns.
func (t *table) columns(d *draft, undecoded bool) []*column {
	columns := t.numbered()
	if t.header >= 0 {
		t.name(columns, undecoded)
	}
	byName := slices.ContainsFunc(columns, func(c *column) bool { return len(c.from) > 0 })
	var skip int
	switch {
	case t.header < 0:
		d.add(set("header", "none").doubting("no line names the columns, so their fields are numbered; rename them"))
		skip = t.grid[t.data].line - 1
	case t.unreadable:
		d.add(set("header", "none"))
		skip = t.grid[t.data].line - 1
	default:
		if !byName {
			d.add(set("header", strconv.Itoa(t.grid[t.header].line)))
		}
		skip = t.grid[t.data-1].last - t.grid[t.header].last
	}
	if !byName && d.separator != "" && d.separator != blanks {
		d.add(set("separator", strings.Replace(d.separator, "\t", "tab", 1)))
	} else if d.separator == "" && !t.sheet {
		d.add(set("separator", "tab")) // so that a decimal comma is not taken for one
	}
	if skip > 0 {
		s := set("skip", strconv.Itoa(skip))
		// A damaged first row must not be dropped in silence, from this file and every later one.
		if last := t.grid[max(t.data-1, 0)]; t.data-1 > t.header && slices.ContainsFunc(last.cells, isValue) {
			s = s.doubting("line %d is passed over as a heading, though it holds a number or a time; if it is a row, lower this", last.line)
		}
		d.add(s)
	}
	t.allowFor(d)
	return columns
}

// name gives the columns what stands above them.
func (t *table) name(columns []*column, undecoded bool) {
	cellOf := func(r row, i int) string {
		if len(r.cells) == t.width+1 && r.cells[0] == "#" {
			i++
		}
		if i >= len(r.cells) || undecoded && !isASCII(r.cells[i]) {
			return ""
		}
		return r.cells[i]
	}
	seen := map[string][]*column{}
	for i, c := range columns {
		for k := t.top; k < t.data; k++ {
			if cell := cellOf(t.grid[k], i); cell != "" && k >= t.header {
				if c.heading = append(c.heading, cell); k > t.header && c.unit == "" && !markerWord().MatchString(cell) {
					c.unit = cell
				}
			}
		}
		text := cellOf(t.grid[t.header], i)
		if i == 0 {
			text = cmp.Or(strings.TrimSpace(strings.TrimPrefix(text, "#")), text)
		}
		// A sign for groups in a name would be taken for one.
		if c.name = slug(text, c.name); text == "" || t.unreadable || strings.Contains(text, "{group}") {
			continue
		}
		c.from, seen[text] = []string{text}, append(seen[text], c)
		if twins := seen[text]; len(twins) > 1 {
			twins[0].occurrence, c.occurrence = 1, len(twins)
		}
	}
}

// allowFor lets the draft read the comments and short rows among the data.
func (t *table) allowFor(d *draft) {
	comments, short := 0, 0
	for _, r := range t.grid[t.data:] {
		if strings.HasPrefix(r.text, "#") && !t.isData(r) {
			comments++
		} else if len(r.cells) < t.width && t.isData(r) {
			short++
		}
	}
	if comments > 0 {
		d.add(set("comment", "#"))
	}
	wider := t.header >= 0 && countOf(t.grid[t.header].cells[min(t.width, len(t.grid[t.header].cells)):], isFilled) > 0
	// In a spaced table, nothing says which cell a short row lacks.
	if (short > 1 || wider) && d.separator != blanks {
		d.add(set("ragged", "true").doubting("some rows are short, and are taken to lack their last cells; remove this to have them rejected"))
	}
}
