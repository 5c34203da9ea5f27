package bulletin

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"dxp/internal/convert/rows"
)

// Knot is in metres a second.
const Knot = 1852.0 / 3600

// Report is one report, and takes its values.
type Report struct {
	Groups  []string // in upper case, without the =
	Preface []string

	heading   []string
	reference reference
	cells     *cells
	row       rows.Row
}

// cells are the wanted values, by the length of their names. A decoder offers many more, and this
// turns those away quicker than a map would.
type cells [32][]cell

type cell struct {
	name  string
	index int
}

func (c *cells) find(name string) (int, bool) {
	for _, cell := range c[len(name)] {
		if cell.name[0] == name[0] && cell.name == name {
			return cell.index, true
		}
	}
	return 0, false
}

func (r *Report) begin(p *passage) {
	r.Groups, r.Preface, r.heading, r.reference = p.groups, p.preface, p.heading, p.reference
	r.row.Line, r.row.Offset, r.row.Text = p.line, p.offset, append(r.row.Text[:0], p.text...)
	for i := range r.row.Cells {
		r.row.Cells[i] = r.row.Cells[i][:0]
	}
	r.Add("heading", p.heading...)
	r.Add("report", p.groups...)
	r.Flag("nil", false)
	r.Flag("corrected", len(p.heading) == 4 && (strings.HasPrefix(p.heading[3], "CC") || p.heading[3] == "COR"))
}

// Add appends groups to a value, with a space between them.
func (r *Report) Add(name string, groups ...string) {
	if i, ok := r.cells.find(name); ok {
		text := r.row.Cells[i]
		for _, group := range groups {
			if len(text) > 0 {
				text = append(text, ' ')
			}
			text = append(text, group...)
		}
		r.row.Cells[i] = text
	}
}

// Flag sets a value to true or false.
func (r *Report) Flag(name string, on bool) {
	if i, ok := r.cells.find(name); ok {
		r.row.Cells[i] = strconv.AppendBool(r.row.Cells[i][:0], on)
	}
}

// Number sets a value, to two places at most. NaN, which Digits gives for what is missing, sets nothing.
func (r *Report) Number(name string, n float64) {
	if i, ok := r.cells.find(name); ok && !math.IsNaN(n) {
		if n = math.Round(n*100) / 100; n == 0 {
			n = 0 // and not -0
		}
		r.row.Cells[i] = strconv.AppendFloat(r.row.Cells[i][:0], n, 'f', -1, 64)
	}
}

// HeadingTime returns the day, hour and minute in the bulletin's heading, or "".
func (r *Report) HeadingTime() string {
	if len(r.heading) == 0 {
		return ""
	}
	return r.heading[2]
}

// Time sets the time from six digits of day, hour and minute.
func (r *Report) Time(digits string) error {
	if !Fits(digits, "999999") || digits[:2] == "00" || digits[:2] > "31" || digits[2:] > "2400" || digits[4:] > "59" {
		return fmt.Errorf("%.20q is not a day of the month, an hour and a minute", digits)
	}
	day, hour, minute := Digits(digits[:2]), Digits(digits[2:4]), Digits(digits[4:])
	r.Number("day", day)
	r.Number("hour", hour)
	r.Number("minute", minute)
	i, wanted := r.cells.find("time")
	if !wanted {
		return nil
	}
	at, err := r.reference.resolve(int(day), time.Duration(hour*60+minute)*time.Minute)
	r.row.Cells[i] = at.AppendFormat(r.row.Cells[i][:0], time.RFC3339)
	return err
}

// Fits reports whether a group has a shape, in which 9 is a digit, n a digit or a slash, a a letter,
// ? a letter or digit, and anything else itself.
func Fits(group, shape string) bool {
	if len(group) != len(shape) {
		return false
	}
	for i := range len(shape) {
		c := group[i]
		digit, letter := c >= '0' && c <= '9', c >= 'A' && c <= 'Z'
		fits := c == shape[i]
		switch shape[i] {
		case '9':
			fits = digit
		case 'n':
			fits = digit || c == '/'
		case 'a':
			fits = letter
		case '?':
			fits = digit || letter
		}
		if !fits {
			return false
		}
	}
	return true
}

// Digits returns the number that text spells, or NaN unless it is all digits.
func Digits(text string) float64 {
	n := 0.0
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return math.NaN()
		}
		n = n*10 + float64(text[i]-'0')
	}
	if text == "" {
		return math.NaN()
	}
	return n
}

// Tenths reads a sign, which is 0 for plus and 1 for minus, and then tenths.
func Tenths(text string) float64 {
	switch text[0] {
	case '0':
		return Digits(text[1:]) / 10
	case '1':
		return -Digits(text[1:]) / 10
	}
	return math.NaN()
}
