package metrics

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// ContentType is that of what Gather returns.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// MaxNames is how many things of one kind, such as queues, have series of their own.
const MaxNames = 2500

// page is the text format, whose families each stand in one piece.
type page struct {
	text    []byte
	omitted int
}

var labelText = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// labels takes names and values by turns.
func labels(pairs ...string) string {
	if len(pairs) == 0 {
		return ""
	}
	var all []string
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, pair[0]+`="`+labelText.Replace(strings.ToValidUTF8(pair[1], "?"))+`"`)
	}
	return "{" + strings.Join(all, ",") + "}"
}

// family begins one. By convention, just the names of counters end with _total.
func (p *page) family(name, help string) {
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	p.text = append(p.text, "# HELP "+name+" "+help+"\n# TYPE "+name+" "+kind+"\n"...)
}

func (p *page) sample(name, labels string, value float64) {
	p.text = append(append(append(p.text, name...), labels...), ' ')
	p.text = append(strconv.AppendFloat(p.text, value, 'f', -1, 64), '\n')
}

// single writes a family of one sample.
func (p *page) single(name, help string, value float64, pairs ...string) {
	p.family(name, help)
	p.sample(name, labels(pairs...), value)
}

// counts writes a family from its values by labels.
func (p *page) counts(name, help string, values map[string]int) {
	type count struct {
		labels string
		value  int
	}
	var all []count
	for labels, value := range values {
		all = append(all, count{labels, value})
	}
	slices.SortFunc(all, func(a, b count) int { return cmp.Compare(a.labels, b.labels) })
	table(p, all, func(c count) string { return c.labels }, column[count]{name, help, func(c count) float64 { return float64(c.value) }})
}

// column is a family with a sample for each row of a table.
type column[Row any] struct {
	name, help string
	value      func(Row) float64
}

// table writes the first MaxNames rows. Of those whose labels are the same, it takes the first.
func table[Row any](p *page, rows []Row, labelsOf func(Row) string, columns ...column[Row]) {
	var kept []Row
	var named []string
	seen := map[string]bool{}
	for _, row := range rows {
		if len(kept) == MaxNames {
			break
		} else if name := labelsOf(row); !seen[name] {
			seen[name], kept, named = true, append(kept, row), append(named, name)
		}
	}
	p.omitted += len(rows) - len(kept)
	for _, c := range columns {
		p.family(c.name, c.help)
		for i, row := range kept {
			p.sample(c.name, named[i], c.value(row))
		}
	}
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
