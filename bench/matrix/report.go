package matrix

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/dustin/go-humanize"

	"dxp/bench/markdown"
)

const (
	// worstRatios is how many cells the report ends with.
	worstRatios = 10
	// level is the ratio, either way, that a machine's drift can cause by itself.
	level = 1.25
)

func sizeName(size int) string { return strings.Replace(humanize.IBytes(uint64(size)), ".0 ", " ", 1) }

func (s shape) String() string { return s.unlike(shape{}) }

// unlike names what differs from another shape.
func (s shape) unlike(base shape) string {
	var parts []string
	if s.size != base.size {
		parts = append(parts, sizeName(s.size))
	}
	if s.clients != base.clients {
		parts = append(parts, markdown.Count(s.clients)+" client"+strings.Repeat("s", min(1, s.clients-1)))
	}
	if s.depth != base.depth {
		parts = append(parts, markdown.Count(s.depth)+" deep")
	}
	return strings.Join(parts, ", ")
}

func (o outcome) String() string {
	if o.err != nil {
		return fmt.Sprint(o.name, " failed: ", o.err)
	}
	return o.name + " " + brief(o.rate)
}

// brief writes a rate in three digits.
func brief(rate float64) string {
	if rate >= 999.5 {
		return markdown.Number(rate/1000) + "k"
	}
	return markdown.Number(rate)
}

// fastest returns the best of the peers that did the job.
func (r result) fastest() (best outcome, found bool) {
	for _, peer := range r.peers {
		if peer.err == nil && peer.rate > best.rate {
			best, found = peer, true
		}
	}
	return best, found
}

// ratio is 0 without two rates.
func (r result) ratio() float64 {
	if best, found := r.fastest(); found && r.ours.err == nil {
		return r.ours.rate / best.rate
	}
	return 0
}

func times(ratio float64) string {
	if ratio < 1 {
		return fmt.Sprintf("**%.2f×**", ratio)
	}
	return fmt.Sprintf("%.1f×", ratio)
}

func (r result) text() string {
	best, found := r.fastest()
	switch {
	case r.limit != "":
		return r.limit
	case r.ours.err != nil:
		return "**failed**"
	case found:
		return fmt.Sprintf("%s, %s %s", brief(r.ours.rate), times(r.ratio()), best.name)
	case len(r.peers) > 0:
		return brief(r.ours.rate) + ", peer failed"
	case r.alone:
		return brief(r.ours.rate)
	}
	return brief(r.ours.rate) + ", no peer"
}

// pivot lays results out as a table, in the order in which its rows and columns first come.
func pivot(corner string, columns []string, results []result, place func(result) (row, column string)) string {
	var rows []string
	texts := map[[2]string]string{}
	for _, r := range results {
		if row, column := place(r); row != "" {
			if texts[[2]string{row, column}] = r.text(); !slices.Contains(rows, row) {
				rows = append(rows, row)
			}
		}
	}
	if len(rows) == 0 {
		return ""
	}
	columns = slices.DeleteFunc(slices.Clone(columns), func(column string) bool {
		return !slices.ContainsFunc(rows, func(row string) bool { return texts[[2]string{row, column}] != "" })
	})
	lines := [][]string{append([]string{corner}, columns...)}
	for _, row := range rows {
		line := []string{row}
		for _, column := range columns {
			line = append(line, cmp.Or(texts[[2]string{row, column}], "–"))
		}
		lines = append(lines, line)
	}
	return "\n" + markdown.Table(lines)
}

// failures has a line for each entrant that failed in a cell.
func failures(results []result) (lines []string) {
	for _, r := range results {
		for _, o := range append([]outcome{r.ours}, r.peers...) {
			if o.err != nil {
				first, _, _ := strings.Cut(o.String(), "\n")
				lines = append(lines, fmt.Sprintf("- %v: %.200s\n", r.cell, first))
			}
		}
	}
	return lines
}

func (a Axes) report(results []result, seed uint64) string {
	base := a.shapes()[0]
	var sizes, variants []string
	for _, size := range slices.Sorted(slices.Values(a.sizes)) {
		sizes = append(sizes, sizeName(size))
	}
	for _, s := range a.shapes()[1:] {
		variants = append(variants, s.unlike(base))
	}
	bySize := func(r result) (string, string) {
		others := shape{base.size, r.clients, r.depth}.unlike(base)
		return strings.TrimSuffix(r.title()+", "+others, ", "), sizeName(r.size)
	}
	var carried, read []result
	for _, r := range results {
		if r.feature.reader != nil {
			read = append(read, r)
		} else {
			carried = append(carried, r)
		}
	}
	text := fmt.Sprintf("%s, seed %d, passes of %v. A cell has dxp's messages, calls or files a second, and how many times\n"+
		"that is the rate of the fastest peer. Unless it says otherwise, it is of %v, on a queue that is %s deep.\n",
		markdown.Machine(), seed, a.box, shape{base.size, base.clients, 0}, markdown.Count(base.depth))
	if a.full {
		text += pivot("Feature", sizes, carried, bySize)
	} else {
		text += pivot("Feature", interfaces, carried, func(r result) (row, column string) {
			if r.shape == base {
				row = r.feature.name
			}
			return row, r.way
		})
		text += pivot("Along each axis", variants, carried, func(r result) (row, column string) {
			if r.shape != base {
				row = r.title()
			}
			return row, r.unlike(base)
		})
	}
	text += pivot("Reader, by `dxp convert`", sizes, read, bySize)
	if lines := failures(results); len(lines) > 0 {
		text += "\nFailures:\n\n" + strings.Join(lines, "")
	}
	return text + worst(results, base)
}

func (c cell) title() string {
	if c.feature.reader != nil {
		return c.feature.name
	}
	return c.feature.name + ", " + c.way
}

// worst lists each row's worst cell, for the rows where that is lowest.
func worst(results []result, base shape) string {
	ranked := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.ratio() == 0 })
	slices.SortStableFunc(ranked, func(a, b result) int { return cmp.Compare(a.ratio(), b.ratio()) })
	if len(ranked) == 0 {
		return ""
	}
	lines, listed := [][]string{{"Worst ratios", "dxp", "Fastest peer", "Ratio"}}, map[string]bool{}
	for _, r := range ranked {
		group := r.title()
		if r.feature.reader != nil && r.size <= 64<<10 { // these all time the start of a process
			group = "small files"
		}
		if best, _ := r.fastest(); !listed[group] && len(lines) <= worstRatios {
			listed[group] = true
			lines = append(lines, []string{strings.TrimSuffix(r.title()+", "+r.unlike(base), ", "), brief(r.ours.rate), best.String(), times(r.ratio())})
		}
	}
	from := func(ratio float64) int {
		return len(ranked) - sort.Search(len(ranked), func(i int) bool { return ranked[i].ratio() >= ratio })
	}
	return fmt.Sprintf("\nOf %d cells that have a peer, dxp is ahead in %d, level in %d and behind in %d. It is at least twice as fast in %d.\n\n%s",
		len(ranked), from(level), from(1/level)-from(level), len(ranked)-from(1/level), from(2), markdown.Table(lines))
}
