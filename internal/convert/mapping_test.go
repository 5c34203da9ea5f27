package convert_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/internal/convert"
)

var sent = convert.Origin{
	Name: "in/54511_20260131.csv", Sender: "station-54511", Properties: map[string]string{"site": "roof", "a b": "7"},
	Accepted: time.Date(2026, 2, 1, 0, 10, 0, 0, time.UTC),
}

// example is a file and all that it gives: its rows, then "! " and each reject's line and a part of
// its reason, or "!! " and a part of the file's error.
type example struct {
	name, format, text string
	want               []string
}

func (r result) outcome() []string {
	if r.err != nil {
		return []string{"!! " + r.err.Error()}
	}
	got := slices.Clone(r.rows)
	for _, reject := range r.rejects {
		got = append(got, fmt.Sprintf("! %d: %s", reject.Line, reject.Reason))
	}
	return got
}

var faultMark = regexp.MustCompile(`^!!? (\d+: )?`)

func (e example) gives(t *testing.T, how string, r result) {
	t.Helper()
	if got := r.outcome(); !slices.EqualFunc(got, e.want, func(got, want string) bool {
		mark := faultMark.FindString(want)
		return got == want || mark != "" && strings.HasPrefix(got, mark) && strings.Contains(got, want[len(mark):])
	}) {
		t.Errorf("%s%s:\n got %q\nwant %q", e.name, how, got, e.want)
	}
}

// check reads each file whole, and those that have no fault line by line too.
func check(t *testing.T, from convert.Origin, examples []example) {
	t.Helper()
	for _, e := range examples {
		c, err := compileYAML(e.format)
		if err != nil {
			t.Errorf("%s: %v", e.name, err)
			continue
		}
		got := readSent(c, strings.NewReader(e.text), from)
		e.gives(t, "", got)
		if c.Follows() && got.err == nil && len(got.rejects) == 0 {
			e.gives(t, ", in pieces", readSentPieces(c, from, strings.SplitAfter(e.text, "\n")...))
		}
	}
}

func rows(want ...string) []string { return want }

func TestValuesFromOutsideTheRow(t *testing.T) {
	const titled = "skip: 1\nfields: {s: {line: header-1, column: 2}, unit: {line: header+1, from: v}, v: {type: int}}"
	check(t, sent, []example{
		{"name", `fields: {s: {take: file.name, pattern: '^\d+'}, p: {take: file.path}, v: {}}`, "v\n1\n", rows("54511|in/54511_20260131.csv|1")},
		{"name that does not fit", `fields: {s: {take: file.name, pattern: '^x'}, v: {}}`, "v\n1\n", rows(`!! s: "54511_20260131.csv" does not match`)},
		{"date in the name, hour in the row", `
fields:
  day: {take: file.name, pattern: '_(\d{4})(\d\d)(\d\d)', hidden: true}
  h: {hidden: true}
  time: {take: [day, h], type: time, layout: '%Y %m %d %H', zone: UTC}`, "h\n24\n25\n", rows("2026-02-01T00:00:00Z", "! 3: time: ")},
		{"properties", `fields: {v: {}, a: {take: properties.site}, b: {take: properties.none}, c: {expr: 'int(properties["a b"]) * 2'}}`, "v\n1\n", rows("1|roof|∅|14")},
		{"title and units", titled, "Site,A\n\nv\nmm\n1\n", rows("A|mm|1")},
		{"no title", titled, "v\nmm\n1\n", rows("!! `line` header-1 is empty")},
		{"cell", "fields: {s: {cell: B2}, h: {cell: b1, type: float}, v: {}}", "Height,1.5\nStation,007\nv,w\n1,2\n", rows("007|1.5|1")},
		{"any line", "comment: '#'\nfields: {s: {line: any, pattern: 'Site: (.*)'}, v: {}}", "# x\n# Site: A\nv\n1\n# y\n# Site: B\n2\n", rows("A|1", "B|2")},
		{"misfit title", "fields: {s: {line: 1}, v: {}}", "caf\xe9\nv\n1\n", rows("!! `encoding`")},
		{"no header", "header: none\nskip: 1\nfields: {s: {line: 1, column: 2}, v: {column: 1, type: int}}", "Site,A\n1\nSite,B\n2\n", rows("A|1", "B|2")},
	})
	c := mustCompile(t, titled)
	example{name: "joined files", want: rows("A|mm|1", "B|in|2", "A|mm|3")}.gives(t, "", readWhole(c, "Site,A\nv\nmm\n1\nSite,B\nv\nin\n2\nSite,A\nv\nmm\n3\n"))
}

func TestAStationCanSendOnlyItsOwnRows(t *testing.T) {
	const (
		checked = "fields: {id: {sender: 'station-(.*)', invalid: missing}, v: {}}"
		bound   = "fields: {id: {take: sender, pattern: 'station-(.*)'}, v: {}}"
		text    = "id,v\n54511,1\n54512,2\n,3\n"
	)
	check(t, sent, []example{
		{"checked", checked, text, rows("54511|1", `! 3: id: is "54512", but the sender "station-54511" may`, "! 4: id: ")},
		{"bound", bound, text, rows("54511|1", "54511|2", "54511|3")},
		{"whole name", "fields: {id: {sender: true}}", "id\nstation-54511\nx\n", rows("station-54511", "! 3: ")},
		{"not picked", "pick: v\n" + checked, text, rows("1", "! 3: ", "! 4: ")},
		{"in the title", "fields: {id: {line: 1, sender: 'station-(.*)'}, v: {}}", "54512\nv\n1\n", rows("! 3: may send only")},
	})
	for sender, reason := range map[string]string{"": "--sender", "no-station-54511": "does not match"} {
		reason = "! " + reason
		check(t, convert.Origin{Sender: sender}, []example{
			{"checked", checked, text, rows(reason, reason, reason)}, {"bound", bound, text, rows(reason, reason, reason)},
		})
	}
}

func TestChecksFiltersAndExpressions(t *testing.T) {
	check(t, sent, []example{
		{"required", "fields: {a: {required: true, missing: x}, b: {}}", "a,b\n1,1\nx,2\n", rows("1|1", "! 3: a: is missing")},
		{"range after scale", "fields: {a: {type: decimal, scale: 0.1, min: -5, max: 5}}", "a\n50\n51\n-51\n", rows("5.0", "! 5.1 is above the `max` of 5", "! below")},
		{"range of times", "zone: UTC\nfields: {a: {type: time, layout: '%d.%m.%Y', min: 2000-01-01}}", "a\n1.1.1970\n", rows("! below the `min`")},
		{"lenient", "fields: {a: {type: int, max: 100, invalid: missing, default: 0}}", "a\n1\n101\nx\n", rows("1", "0", "0")},
		{"filter", "where: kind == 'FM' && v > 0\nfields: {kind: {}, v: {type: int}}", "kind,v\nFM,1\nFM,0\nFM,\nSOD,2\nFM,x\n", rows("FM|1", "! 6: v: ")},
		{"unwanted rows may be bad", "where: kind == 'FM'\nfields: {v: {type: int}, kind: {hidden: true}}", "kind,v\nSOD,x\nFM,1\n", rows("1")},
		{"filter of another type", "where: v\nfields: {v: {}}", "v\nx\n", rows("! not true or false")},
		{"arithmetic", "fields: {f: {type: float, hidden: true}, c: {expr: (f - 32) / 1.8, type: float}, k: {}}", "f,k\n71.6,a\n,b\n", rows("22|a", "∅|b")},
		{"no finite number", "fields: {n: {type: int}, c: {expr: 1 / n, type: decimal}}", "n\n4\n0\n", rows("4|0.25", "! divides by zero")},
		{"names", `fields: {date: {type: date}, a b: {}, c: {expr: 'let y = date.Year(); upper($env["a b"]) + string(y)'}}`, "date,a b\n2026-01-01,x\n", rows("2026-01-01|x|X2026")},
		{"times", `{zone: UTC, fields: {end: {type: time}, start: {expr: 'end - duration("1h")', type: time}}}`, "end\n2026-01-01\n", rows("2026-01-01T00:00:00Z|2025-12-31T23:00:00Z")},
		{"decimal comma", "decimal: ','\nfields: {a: {type: float}, b: {expr: a * 3, type: float}, c: {take: a, type: decimal}}", "a\n0,1\n", rows("0.1|0.3|0.1")},
		{"optional and aliases", "aliases: {Temp: t}\nfields: {t: {}, month: {from: MM}, mm: {optional: true}}", "TEMP,MM\n1,2\n", rows("1|2|∅")},
		{"zone in the row", "fields: {z: {hidden: true}, t: {type: time, zone_from: z}}", "z,t\nAsia/Tokyo,2026-01-01 09:00\n+01,2026-01-01 09:00\nMars,2026-01-01\n",
			rows("2026-01-01T00:00:00Z", "2026-01-01T08:00:00Z", `! "Mars" is not a zone`)},
	})
}

func TestOffsetsAndCountedTimes(t *testing.T) {
	timed := func(layout string) string { return "{type: time, zone: '+08:00', layout: " + layout + "}" }
	for _, tt := range [][3]string{
		{"{type: decimal, offset: -273.15}", "288.7", "15.55"},
		{"{type: float, scale: 0.1, offset: 1000}", "-23", "997.7"},
		{timed("epoch"), "1767225600.25", "2026-01-01T00:00:00.25Z"},
		{timed("epoch"), "-1", "1969-12-31T23:59:59Z"},
		{timed("epoch"), "1767225600000", "! not a date"},
		{timed("epoch"), "1.76723E+09", "! spreadsheet"},
		{timed("epoch_ms"), "1767225600001", "2026-01-01T00:00:00.001Z"},
		{timed("epoch_ns"), "1767225600000001999", "2026-01-01T00:00:00.000001Z"},
		{timed("serial"), "46023.3333333333", "2026-01-01T00:00:00Z"},
		{timed("serial1904"), "44561.5", "2026-01-01T04:00:00Z"},
		{"{type: date, layout: serial}", "59", "1900-02-28"},
		{"{type: date, layout: serial}", "60", "! not a date"},
		{"{type: date, layout: serial}", "61", "1900-03-01"},
		{"{type: date, layout: serial}", "0", "! not a date"},
		{"{type: date, layout: '%Y%m'}", "202602", "2026-02-01"},
		{"{type: date, layout: ['%Y%m%d', '%d.%m.%Y']}", "2.1.2026", "2026-01-02"},
	} {
		if got := readOne(t, tt[0], tt[1]); !matches(got, tt[2]) {
			t.Errorf("%s reads %s as %s, want %s", tt[0], tt[1], got, tt[2])
		}
	}
}

func TestTimesWithoutAYearLieShortlyBeforeTheirReference(t *testing.T) {
	for _, tt := range [][4]string{
		{"%d%H%MZ", "312354Z", "2026-02-01T00:05:00Z", "2026-01-31T23:54:00Z"},
		{"%d%H%MZ", "010002Z", "2025-12-31T23:59:00Z", "2026-01-01T00:02:00Z"},
		{"%d%H%MZ", "200000Z", "2026-01-05T00:00:00Z", "2025-12-20T00:00:00Z"},
		{"%d%H%MZ", "310000Z", "2026-03-05T00:00:00Z", "! shortly before its `reference`, 2026-03-05"},
		{"%b %d %T", "Dec 31 23:00:00", "2026-01-01T00:00:00Z", "2025-12-31T23:00:00Z"},
		{"%H:%M", "23:50", "2026-01-02T00:05:00Z", "2026-01-01T23:50:00Z"},
		{"%H:%M%z", "08:00+08", "2026-01-01T23:59:00Z", "2026-01-02T00:00:00Z"},
		{"%H:%M", "23:50", "", "! `reference` is missing"},
	} {
		format := fmt.Sprintf("zone: UTC\nfields: {r: {type: time, hidden: true}, t: {type: time, layout: '%s', reference: [r, file.modified]}}", tt[0])
		check(t, sent, []example{{tt[1], format, "t,r\n" + tt[1] + "," + tt[2] + "\n", rows(tt[3])}})
	}
}

func TestUnpivoting(t *testing.T) {
	const byName = "unpivot: [00, 12]\nfields: {id: {}, hour: {take: group, type: int}, t: {from: 'T{group}', type: int}}"
	check(t, sent, []example{
		{"by name", byName, "T12,id,T00\n2,A,1\n,B,3\n", rows("A|0|1", "A|12|2", "B|0|3")},
		{"empty groups kept", "empty_groups: keep\n" + byName, "id,T00,T12\nB,3,\n", rows("B|0|3", "B|12|∅")},
		{"bad groups", byName, "id,T00,T12\nA,x,2\nB,x,y\n", rows("A|12|2", `! 2: group 00: t: "x"`, "! 1 more groups")},
		{"filter", "where: t > 1\n" + byName, "id,T00,T12\nA,1,2\n", rows("A|12|2")},
		{"by step", "header: none\nunpivot: 08..10\nfields: {h: {take: group}, v: {column: 1, step: 2}, q: {column: 2, step: 2}}", "1,a,2,b,3,c\n", rows("08|1|a", "09|2|b", "10|3|c")},
		{"other columns", "unpivot: '*'\nfields: {id: {}, name: {take: group}, v: {from: '{group}', type: int}}", "a,id,b,\n1,A,2,\nid,c\nB,3\n", rows("A|a|1", "A|b|2", "B|c|3")},
		{"paths", "type: jsonl\nunpivot: 0..1\nfields: {id: {}, v: {from: 'v[{group}]'}}", `{"id":1,"v":[5,6]}` + "\n", rows("1|5", "1|6")},
	})
	wide := "id" + strings.Repeat(",c", 4000) + "\n" + strings.Repeat("A"+strings.Repeat(",1", 4000)+"\n", 3)
	c := mustCompile(t, "unpivot: '*'\nfields: {id: {}, name: {take: group}, v: {from: '{group}', type: int}}")
	if got := readWhole(c, wide); len(got.rows) != 12000 || len(slices.Compact(got.rows)) != 1 {
		t.Errorf("a row with more values than a batch gives %d rows, %v", len(got.rows), got.err)
	}
}
