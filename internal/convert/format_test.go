package convert_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"dxp/internal/convert"
)

func TestFormatsKeepTheirOrderAndText(t *testing.T) {
	const text = `
separator: "\t"
missing: &none [-999, 99.00, NULL, "---", 1e3]
zone: +08:00
fields:
  zulu: &plain {from: 001, type: decimal, scale: 0.10, missing: *none}
  007: {column: [2, 1], map: {-1: 0, 010: no, "a: b": ~, "#": "'", "null": x}}
  alpha:
  "true": *plain
  气温: {<<: *plain, type: float}
`
	none := convert.List{"-999", "99.00", "NULL", "---", "1e3"}
	want := convert.Format{Separator: "\t", Missing: none, Zone: "+08:00", Fields: convert.Fields{
		{Name: "zulu", From: convert.List{"001"}, Scale: "0.10", Missing: none, Type: "decimal"},
		{Name: "007", Column: convert.List{"2", "1"}, Map: convert.Map{"-1": "0", "010": "no", "a: b": "", "#": "'", "null": "x"}},
		{Name: "alpha"},
		{Name: "true", From: convert.List{"001"}, Scale: "0.10", Missing: none, Type: "decimal"},
		{Name: "气温", From: convert.List{"001"}, Scale: "0.10", Missing: none, Type: "float"},
	}}
	var stored convert.Format
	parsed, parseErr := parseFormat(text)
	asJSON, jsonErr := json.Marshal(want)
	if err := errors.Join(parseErr, jsonErr, json.Unmarshal(asJSON, &stored)); err != nil {
		t.Fatal(err)
	}
	for _, got := range []convert.Format{parsed, stored} {
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}

func TestMistakesPointAtTheirSetting(t *testing.T) {
	const fields = "\nfields: {a: {}}"
	for text, path := range map[string]string{
		"type: xls" + fields:                              "type",
		"encoding: ebcdic" + fields:                       "encoding",
		"separator: '::'" + fields:                        "separator",
		"quote: x" + fields:                               "quote",
		"header: none" + fields:                           "header",
		"header: 0" + fields:                              "header",
		"skip: -1" + fields:                               "skip",
		"decimal: x" + fields:                             "decimal",
		"thousands: ." + fields:                           "thousands",
		"zone: Local" + fields:                            "zone",
		"type: csv":                                       "fields",
		"fields: {a: {value: 1}}":                         "fields",
		"fields: {a: {column: 1}}":                        "header",
		"fields: {a: {}, A: {}}":                          "fields.A",
		"fields: {a: {type: real}}":                       "fields.a.type",
		"fields: {a: {scale: 2}}":                         "fields.a.scale",
		"fields: {a: {type: int, scale: 0}}":              "fields.a.scale",
		"fields: {a: {type: int, value: x}}":              "fields.a.value",
		"fields: {a: {type: int, map: {T: x}}}":           "fields.a.map.T",
		"fields: {a: {type: int, suffix: 0}}":             "fields.a.suffix",
		"fields: {a: {column: x}}":                        "fields.a.column",
		"fields: {a: {column: 1, from: b}}":               "fields.a.column",
		"fields: {a: {type: time, zone: Mars}}":           "fields.a.zone",
		"fields: {a: {type: time, layout: '%F %T'}}":      "fields.a.layout",
		"fields: {a: {type: date, layout: 'yyyy-MM-dd'}}": "fields.a.layout",
		"fields: {a: {type: date, layout: '%F %H:%m'}}":   "fields.a.layout",
		"fields: {a: {type: date, layout: '%F %I'}}":      "fields.a.layout",
		"fields: {a: {type: date, layout: '%F %Q'}}":      "fields.a.layout",
		"fields: {a: {type: date, layout: '%d'}}":         "fields.a.layout",
		"fields: {a: {type: date, reference: file.time}}": "fields.a.reference",
		"fields: {a: {offset: 1}}":                        "fields.a.offset",
		"fields: {a: {min: 1}}":                           "fields.a.min",
		"fields: {a: {type: int, min: 2, max: 1}}":        "fields.a.min",
		"fields: {a: {sender: 'station-.*'}}":             "fields.a.sender",
		"fields: {a: {pattern: '('}}":                     "fields.a.pattern",
		"fields: {a: {take: b}, b: {}}":                   "fields.a.take",
		"fields: {a: {}, b: {expr: 'a + c'}}":             "fields.b.expr",
		"fields: {a: {}, b: {expr: 'now()'}}":             "fields.b.expr",
		"fields: {a: {}, b: {cell: 3B}}":                  "fields.b.cell",
		"fields: {a: {}, b: {line: any}}":                 "fields.b.line",
		"fields: {a: {from: 'T{group}'}}":                 "fields.a.from",
		"fields: {a: {chars: 1-2}}":                       "fields.a.chars",
		"fields: {a: {hidden: true}}":                     "fields",
		"{type: fixed, fields: {a: {chars: 3-2}}}":        "fields.a.chars",
		"{type: fixed, separator: x, fields: {a: {}}}":    "separator",
		"{type: regex, pattern: '(x)', fields: {a: {}}}":  "fields.a.from",
		"{type: regex, fields: {a: {}}}":                  "pattern",
		"{type: jsonl, fields: {a: {from: 'x['}}}":        "fields.a.from",
		"{unpivot: 1..3, fields: {a: {}}}":                "unpivot",
		"{where: 'a >', fields: {a: {}}}":                 "where",
		"{members: '[', fields: {a: {}}}":                 "members",
		"{extends: ndbc, pick: rain}":                     "pick",
		"extends: f":                                      "extends",
		"extends: toa6":                                   "extends",
	} {
		_, err := compileYAML(text)
		if err == nil || !strings.Contains(err.Error(), "formats.f."+path+": ") {
			t.Errorf("%s: got %v, want an error at %s", text, err, path)
		}
	}
}

func TestTheManualsFormatsCompile(t *testing.T) {
	var manual []byte
	for _, page := range []string{"formats", "fields", "built-in-formats"} {
		text, err := os.ReadFile("../../docs/" + page + ".md")
		if err != nil {
			t.Fatal(err)
		}
		manual = append(manual, text...)
	}
	formats := 0
	for _, rest := range strings.Split(string(manual), "```yaml")[1:] {
		example, _, _ := strings.Cut(rest, "```")
		found, err := parseFormats(example)
		if err != nil {
			t.Error(err)
		}
		formats += len(found)
	}
	if formats == 0 {
		t.Error("the manual shows no format")
	}
}

func TestAFormatOfDocumentsCannotDropTheSender(t *testing.T) {
	const base = "formats:\n  own: {fields: {id: {sender: true, hidden: true}, station: {take: id}}}\n"
	if _, err := parseFormats(base + "  doc: {extends: own, type: records}"); err == nil || !strings.Contains(err.Error(), "bound to its sender") {
		t.Errorf("got %v", err)
	}
	if _, err := parseFormats(base + "  doc: {extends: own, type: records, fields: {station: {sender: true}}}"); err != nil {
		t.Error(err)
	}
}

func TestALoadOfDocumentsCannotLoseTheBindingOfItsKey(t *testing.T) {
	const text = `
queues: {in: {}}
databases: {main: "postgres://db/main"}
formats:
  own: {fields: {id: {sender: true}, part: {hidden: true}, station: {expr: %s}}}
  doc: {extends: own, type: records}
  same: {extends: doc}
loads: {l: {queue: in, format: same, database: main, table: t, key: [station]}}`
	if _, err := parseFormats(fmt.Sprintf(text, "id + part")); err == nil || !strings.Contains(err.Error(), "another sender") {
		t.Errorf("got %v", err)
	}
	if _, err := parseFormats(fmt.Sprintf(text, "upper(id)")); err != nil {
		t.Error(err)
	}
}
