package suggest

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/xlsx"
)

// topRows is how many rows show a table's shape. A header may have 1,000 lines above it.
const topRows = 1500

// blanks stands for the separator of a table whose cells are parted by spaces.
const blanks = " "

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// topLines returns the first lines that have something, not yet split.
func (s *sample) topLines() (top grid) {
	lines := strings.Split(lineEnds.Replace(strings.TrimRight(string(s.head), "\x00\x1a")), "\n")
	if s.cut {
		lines = lines[:len(lines)-1]
	}
	for i := 0; i < len(lines) && len(top) < topRows; i++ {
		r := row{line: i + 1, text: lines[i]}
		// A spreadsheet writes the line breaks in a cell as they are.
		for n := 1; n <= 3 && i+n < len(lines) && strings.Count(r.text, `"`)%2 == 1; n++ {
			if whole := strings.Join(lines[i:i+n+1], "\n"); strings.Count(whole, `"`)%2 == 0 && strings.Count(lines[i+n], `"`) > 0 {
				r.text, i = whole, i+n
			}
		}
		if strings.Trim(r.text, " \t,;|") != "" {
			r.last = i + 1
			top = append(top, r)
		}
	}
	return top
}

func split(text, separator string) []string {
	if separator == blanks {
		if !strings.Contains(text, `"`) {
			return strings.Fields(text)
		}
		text = strings.Join(strings.Fields(text), " ")
	}
	if !strings.Contains(text, `"`) {
		return strings.Split(text, separator)
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = rune(separator[0]), true, separator != "\t"
	cells, _ := reader.Read() // lazy quotes cannot be wrong
	return cells
}

func (g grid) splitBy(separator string) grid {
	g = slices.Clone(g)
	for i := range g {
		g[i].cells = split(g[i].text, separator)
		for k, cell := range g[i].cells {
			g[i].cells[k] = strings.TrimSpace(cell)
		}
	}
	return g
}

// order says how much like a table some split lines are: they have one width, and their cells
// are not themselves several values with another separator between them.
func (g grid) order() (score float64) {
	width := g.width()
	for _, r := range g {
		if len(r.cells) != width || width < 2 {
			continue
		}
		score++
		for _, cell := range r.cells {
			pieces := strings.FieldsFunc(cell, func(c rune) bool { return strings.ContainsRune(",;|\t ", c) })
			if !isValue(cell) && (strings.ContainsAny(cell, ";|\t") || slices.ContainsFunc(pieces, isValue)) {
				score -= 0.9 / float64(width)
			}
		}
	}
	return score
}

// separate splits lines by the separator that makes the best table of them. It gives nil if none makes one.
func (g grid) separate() (separator string, best grid) {
	// A file of one column has no separator.
	best, most := g.splitBy("\x00"), 0.0
	if values := best.values(); values > 0 && values < len(g) {
		most = 0.95 * float64(values+1)
	}
	for _, s := range []string{"\t", ";", ",", "|", blanks} {
		candidate := g.splitBy(s)
		score := candidate.order()
		if s == blanks { // any prose has those
			score = 0.85 * min(score, 2*float64(candidate.values()))
		}
		if score > most {
			separator, best, most = s, candidate, score
		}
	}
	if most < 0.8 || most < float64(len(g))/20 && most < 2 {
		return "", nil
	}
	return separator, best
}

// findTable drafts delimited or whitespace-separated text.
func (j *job) findTable(d *draft) ([]*column, error) {
	var g grid
	if d.separator, g = j.topLines().separate(); g == nil {
		return nil, unfit("its lines do not form a table")
	}
	d.add(set("type", map[bool]string{true: "whitespace", false: "csv"}[d.separator == blanks]))
	t := g.layOut(d.separator == blanks)
	if t.data == len(g) {
		return nil, errNoRows
	} else if j.undecoded {
		t.readWithoutEncoding(d)
	}
	return t.columns(d, j.undecoded), nil
}

// readWithoutEncoding passes over the bytes that are not UTF-8, if they all lie above the rows.
func (t *table) readWithoutEncoding(d *draft) {
	odd := func(r row) bool { return !utf8.ValidString(r.text) }
	if slices.ContainsFunc(t.grid[t.data:], odd) || !slices.ContainsFunc(t.grid[:t.data], odd) {
		d.useStandIn()
	} else if t.unreadable = t.header >= 0 && odd(t.grid[t.header]); t.unreadable {
		d.doubt("%s", encodingDoubt+"Until then its header cannot be read, and columns go by position")
	} else {
		d.doubt("%s", encodingDoubt+"The rows of this one are ASCII, so they can be read without")
	}
}

// values counts the rows in which at least half of the cells are numbers or times.
func (g grid) values() (count int) {
	for _, r := range g {
		if n := countOf(r.cells, isValue); n > 0 && 2*n >= len(r.cells) {
			count++
		}
	}
	return count
}

// findSheet drafts the first sheet of a workbook.
func (j *job) findSheet(d *draft) ([]*column, error) {
	var g grid
	err := j.eachMember(func(file *rows.File) (more bool, err error) {
		if file.Name != j.member {
			return true, nil
		}
		g, err = topOfSheet(file)
		return false, err
	})
	if err != nil {
		return nil, err
	} else if len(g) == 0 {
		return nil, unfit("its first sheet is empty")
	}
	d.add(set("type", "xlsx"))
	t := g.layOut(false)
	if t.sheet = true; t.data == len(g) {
		return nil, errNoRows
	}
	return t.columns(d, false), nil
}

func topOfSheet(file *rows.File) (g grid, err error) {
	open, err := xlsx.Sheet.Compile(rows.Spec{})
	if err != nil {
		return nil, err
	}
	sheet, err := open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = sheet.Close() }()
	width := 0
	for len(g) < topRows {
		next, err := sheet.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		r := row{line: int(next.Line), last: int(next.Line)}
		for _, cell := range next.Cells {
			r.cells = append(r.cells, strings.TrimSpace(string(cell)))
		}
		g, width = append(g, r), max(width, len(r.cells))
	}
	for i := range g { // a sheet leaves out the empty cells at a row's end
		g[i].cells = append(g[i].cells, make([]string, width-len(g[i].cells))...)
	}
	return g, nil
}
