package convert

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// compileCells reads the numbers of cells that a row may have, whatever its lines.
func (c *Converter) compileCells(cells List) *SettingError {
	for _, written := range cells {
		text := strings.ReplaceAll(string(written), " ", "")
		if sum, stated := strings.CutPrefix(text, "preamble."); stated {
			c.widthGroup, text, _ = strings.Cut(sum, "+")
			if len(cells) > 1 || c.preamble == nil || c.preamble.SubexpIndex(c.widthGroup) < 0 {
				return badSetting("cells", "%q must stand alone, and needs a group (?P<%s>...) in `preamble`", written, c.widthGroup)
			} else if text == "" {
				c.widths = []int{0}
				break
			}
		}
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > maxColumns {
			return badSetting("cells", "%q is not a number of cells from 1 to %d, or a sum such as preamble.values + 4", written, maxColumns)
		}
		c.widths = append(c.widths, n)
	}
	return nil
}

// widths returns the numbers of cells that a row may have here, or none if the preamble gives a bad one.
func (r *Reader) widths() []int {
	if r.c.widthGroup == "" {
		return r.c.widths
	}
	n, err := strconv.Atoi(string(r.state.Captured[r.c.widthGroup]))
	if r.stated[0] = n + r.c.widths[0]; err != nil || r.stated[0] < max(r.c.minCells, 1) || r.stated[0] > maxColumns {
		return nil
	}
	return r.stated[:]
}

// firstOfSeveral parts a line that holds several whole rows, and puts back all but the first.
func (r *Reader) firstOfSeveral(ln line) line {
	var err error
	if r.spare, err = r.split(r.spare, ln.Text); err != nil || r.c.quote != 0 && bytes.IndexByte(ln.Text, r.c.quote) >= 0 {
		return ln
	}
	width := 0
	for _, w := range r.widths() {
		if len(r.spare)%w != 0 {
			continue
		} else if width > 0 || w == len(r.spare) {
			return ln
		}
		width = w
	}
	if width == 0 || r.startsTop(ln) {
		return ln
	}
	var parts []line
	text := bytes.Clone(ln.Text)
	for cells := range slices.Chunk(r.spare, width) {
		end := 0
		for _, cell := range cells {
			end += bytes.Index(text[end:], cell) + len(cell)
		}
		ln.Text, text = trim(text[:end:end]), text[end:]
		parts = append(parts, ln)
	}
	r.lines.ahead = append(parts[1:], r.lines.ahead...)
	return parts[0]
}

// countWrapped returns how many more lines it takes to reach one of the numbers in `cells`.
func (r *Reader) countWrapped(first line) (int, error) {
	widths := r.widths()
	if widths == nil {
		return 0, fmt.Errorf("preamble.%s is %q, which does not give `cells` a number that suits the fields", r.c.widthGroup, excerpt(r.state.Captured[r.c.widthGroup]))
	}
	most, total, own := slices.Max(widths), 0, 0
	for n, ln := 0, first; total < most && ln.Number-first.Number < maxRowLines; n++ {
		var err error
		if r.spare, err = r.split(r.spare, ln.Text); err != nil && n == 0 {
			return 0, err
		} else if err != nil || n > 0 && slices.Contains(widths, len(r.spare)) {
			break // that line is no part of this row
		}
		if total += len(r.spare); slices.Contains(widths, total) {
			return n, nil
		}
		if n == 0 {
			if own = total; r.startsTop(first) {
				break
			}
		}
		var ok bool
		if ln, ok = r.lines.peek(n); !ok && total < most && r.mayGoOn() {
			return 0, errUnfinished
		} else if !ok {
			break
		}
	}
	wanted := strings.ReplaceAll(strings.Trim(fmt.Sprint(widths), "[]"), " ", " or ")
	return 0, fmt.Errorf("the line has %d cells, and does not make the %s of `cells` with those below it", own, wanted)
}
