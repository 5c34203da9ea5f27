package suggest

import "slices"

// family is a built-in format, and how its files start.
type family struct {
	format string
	start  pattern
	// zoneless files need to be told their zone. From a file's name come those that are named.
	zoneless, named bool
	doubt           string
	// Where the columns vary, the built-in format gives a record for each value, and a draft puts
	// them side by side. These are its header, from 1, and the columns that it reads by itself.
	header int
	own    []string
}

const monthDoubt = "a report gives only its day, so year and month come from a date before it or in the file's name, or else from when the file was last changed; check `time`"

var families = []family{
	{format: "toa5", start: lazy(`^\W*TOA5\W`), zoneless: true, header: 2, own: []string{"TIMESTAMP", "TMSTAMP", "RECORD", "RECNBR"}},
	{format: "dwd-cdc", start: lazy(`^STATIONS_ID; *MESS_DATUM`), header: 1, own: []string{"STATIONS_ID", "MESS_DATUM", "MESS_DATUM_BEGINN", "eor"}},
	{format: "dwd-poi", start: lazy(`^surface observations;Parameter description;`), header: 1, own: []string{"surface observations", "Parameter description"}},
	{format: "ghcn-daily", start: lazy(`^[A-Z]{2}[0-9A-Z_-]{9}\d{6}[0-9A-Z]{4}[ \d-]{5}`)},
	{format: "isd-lite", start: lazy(`^\d{4} \d\d \d\d \d\d(?:[ \d-]{5}\d){8}\s`), named: true},
	{format: "ndbc", start: lazy(`^#?YY(?:YY)? +MM +DD +hh +(?:mm +)?WD(?:IR)? +WSPD +GST +WVHT`), named: true},
	{format: "micaps-1", start: lazy(`(?i)^diamond\s+1\s`)},
	{format: "micaps-3", start: lazy(`(?i)^diamond\s+3\s`)},
	{format: "cma-aws", start: lazy(`^\w{5} \d{6} \d{7} [\d/-]{5} [\d/-]{5} .*\s+\d{14} `)},
	{format: "cma-national", start: lazy(`^\w{5} \d{14} \d{6} \d{7} .*\s+PP `)},
	{format: "metar", start: lazy(`(?m)^(?:(?:METAR|SPECI) )?(?:COR )?[A-Z][A-Z0-9]{3} \d{6}Z `), doubt: monthDoubt},
	{format: "synop", start: lazy(`(?m)^\s*AAXX\s+\d{4}[\d/]\s`), doubt: monthDoubt},
}

// recognise returns a draft that extends a built-in format, if one looks right and reads the file.
func (j *job) recognise() *draft {
	for _, f := range families {
		if j.workbook || !f.start().Match(j.start()) {
			continue
		}
		d := j.begin()
		if d.add(setting{key: "extends", value: f.format, doubt: f.doubt}); f.zoneless || j.Zone != "" {
			d.add(j.zone())
		}
		if d.name == f.format { // a format cannot extend itself
			d.name += "-files"
		}
		if f.header > 0 && j.sideBySide(d, f) != nil {
			continue
		}
		if j.reads(d) {
			return d
		}
		d.fields = []field{{name: "station", settings: []setting{set("value", "unknown")},
			doubt: "only a file's name gives the station, and this one has been renamed; write the station in `value`, or use `take: sender`"}}
		if f.named && j.reads(d) {
			return d
		}
	}
	return nil
}

// sideBySide adds a field for each column that the family does not read by itself.
func (j *job) sideBySide(d *draft, f family) error {
	_, g := j.topLines().separate()
	if len(g) <= f.header {
		return unfit("it has no rows")
	}
	t := g.layOut(false)
	if t.top, t.header = f.header-1, f.header-1; t.data <= t.header {
		return unfit("it lacks a header")
	}
	columns := t.numbered()
	t.name(columns, j.undecoded)
	columns = slices.DeleteFunc(columns, func(c *column) bool { return len(c.from) == 0 || slices.Contains(f.own, c.from[0]) })
	columns, err := j.survey(d, columns)
	if err != nil {
		return err
	}
	if j.undecoded && f.zoneless { // the others are known to be in one encoding
		d.doubt("%s", encodingDoubt+"Until then, text that is not ASCII is left out")
	}
	taken := names{"station": 1, "time": 1, "record": 1, "end_mark": 1, "variable": 1, "value": 1, "written": 1, "text": 1, "unit": 1}
	s := (&draft{}).chooseStyle(columns)
	for _, c := range columns {
		t := typeOf(c, s)
		if c.doubt = t.doubt; t.kind == "int" || len(c.distinct()) == 0 {
			t.kind = "float" // a logger writes 0 for 0.0
		}
		c.readAs(t.kind, slices.Concat(t.words, t.numbers))
		d.doubtMarkers(t.numbers)
		d.fields = append(d.fields, c.field(taken))
	}
	return nil
}

func (j *job) reads(d *draft) bool {
	t, err := j.try(d, j.content(), nil)
	return err == nil && t.records > t.rejects
}
