package config

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"dxp/fault"
	"dxp/internal/convert"
	"dxp/message"
)

const weather = `queues:
  surface: {}
  orders: {max_deliveries: 0, backoff: 250ms, max_backoff: 1d12h}
apps:
  station-54511: {send: [queue/surface]}
  erp:
    send: ["queue/orders*"]
    receive:
      - orders
folders:
  inbox: {path: inbox, to: queue/surface, settle: 0s, include: ["**/*.csv"]}
databases:
  main: sqlite:observations.db    # a comment
formats:
  hourly:
    type: csv
    missing: ["-999"]
    fields:
      station: {from: STATIONS_ID}
      time: {from: [Date, Hour], type: time, layout: "%Y%m%d %H", zone: UTC}
      temp: {from: TT, type: float, scale: 0.10}
loads:
  surface: {queue: surface, format: hourly, database: main, table: observations, key: [station, time]}
`

var configDir, _ = filepath.Abs(filepath.FromSlash("/etc/dxp"))

func source(name, text string) Source {
	return Source{Path: filepath.Join(configDir, name), Text: []byte(text)}
}

func parse(t *testing.T, text string) *Document {
	t.Helper()
	doc, err := Parse(source("dxp.yaml", text))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func wantRefusal(t *testing.T, err error, parts ...string) {
	t.Helper()
	if fault.CodeOf(err) != fault.Invalid {
		t.Fatalf("got %v, want a refusal with %q", err, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the refusal lacks %q:\n%v", part, err)
		}
	}
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestParse(t *testing.T) {
	doc := parse(t, weather)
	wantEqual(t, fmt.Sprint(doc.Queues["surface"].Redelivery()), "10 1s 1m0s")
	wantEqual(t, fmt.Sprint(doc.Queues["orders"].Redelivery()), "0 250ms 36h0m0s")
	wantEqual(t, doc.Apps["erp"], App{Send: []string{"queue/orders*"}, Receive: []string{"orders"}})
	wantEqual(t, doc.Folders["inbox"], Folder{
		Path: filepath.Join(configDir, "inbox"), To: "queue/surface", Pickup: Pickup{Settle: new(Duration(0)), Include: []string{"**/*.csv"}},
	})
	wantEqual(t, doc.Databases["main"], "sqlite:"+filepath.Join(configDir, "observations.db"))
	wantEqual(t, doc.Formats["hourly"].Fields, convert.Fields{
		{Name: "station", From: convert.List{"STATIONS_ID"}},
		{Name: "time", From: convert.List{"Date", "Hour"}, Type: "time", Layout: convert.List{"%Y%m%d %H"}, Zone: "UTC"},
		{Name: "temp", From: convert.List{"TT"}, Type: "float", Scale: "0.10"},
	})
	wantEqual(t, doc.Loads["surface"].Retention(), 7*24*time.Hour)
	wantEqual(t, parse(t, strings.Replace(weather, "table:", "keep: 0, table:", 1)).Loads["surface"].Retention(), time.Duration(0))
}

func TestADefaultWaitGivesWayToTheOther(t *testing.T) {
	queues := parse(t, "queues: {slow: {backoff: 5m}, quick: {max_backoff: 20ms}}").Queues
	wantEqual(t, fmt.Sprint(queues["slow"].Redelivery()), "10 5m0s 5m0s")
	wantEqual(t, fmt.Sprint(queues["quick"].Redelivery()), "10 20ms 20ms")
}

func TestTheSameFileSavedAnotherWay(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(weather)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"BOM":                     "\ufeff" + weather,
		"UTF-16":                  utf16,
		"CRLF":                    strings.ReplaceAll(weather, "\n", "\r\n"),
		"CR":                      strings.ReplaceAll(weather, "\n", "\r"),
		"no last newline":         strings.TrimSpace(weather),
		"trailing blanks":         strings.ReplaceAll(weather, "\n", " \t\n"),
		"lines of only a tab":     strings.ReplaceAll(weather, "\n", "\n\t\n"),
		"comments after a tab":    strings.ReplaceAll(weather, "\n", "\n\t# note\n"),
		"tabs after colons":       strings.ReplaceAll(weather, ": ", ":\t"),
		"document marks":          "%YAML 1.2\n---\n" + weather + "...\n",
		"nothing after the colon": strings.Replace(weather, "surface: {}", "surface:", 1),
		"null after the colon":    strings.Replace(weather, "surface: {}", "surface: ~", 1),
		"one value for a list":    strings.Replace(weather, "[queue/surface]", "queue/surface", 1),
		"a destination in a load": strings.Replace(weather, "queue: surface", "queue: queue/surface", 1),
	} {
		t.Run(name, func(t *testing.T) { wantEqual(t, parse(t, text), parse(t, weather)) })
	}
}

func TestEmptyFiles(t *testing.T) {
	for _, text := range []string{"", "\n", "# nothing yet\n", "---\n", "{}", "\ufeff", "queues:\napps:\n"} {
		wantEqual(t, parse(t, text), &Document{})
	}
}

func TestNamesAreNeverNumbers(t *testing.T) {
	for _, name := range []string{"001", "1e3", "true", "no", "0x1F", "1_000", "1.50", ".inf", "null", "2026-01-01", "气温"} {
		doc := parse(t, strings.ReplaceAll(`
queues:
  NAME:
apps: {NAME: {send: [NAME]}}
databases: {NAME: "sqlite:a.db"}
formats: {NAME: {type: csv, missing: NAME, fields: {NAME: {from: NAME}}}}
loads:
  NAME:
    queue: NAME
    format: NAME
    database: NAME
    table: NAME
    key:
      - NAME
`, "NAME", name))
		wantEqual(t, doc.Apps[name].Send, []string{name})
		wantEqual(t, doc.Formats[name].Missing, convert.List{convert.Scalar(name)})
		wantEqual(t, doc.Loads[name], Load{Queue: name, Format: name, Database: name, Table: name, Key: []string{name}})
		wantRoundTrip(t, doc)
	}
}

func TestAnchors(t *testing.T) {
	doc := parse(t, `
queues:
  a: &patient {max_deliveries: 50, backoff: 5s}
  b: *patient
  c:
    backoff: 9s
    <<: *patient
formats:
  one: {type: csv, fields: &common {id: {}, name: {}}}
  two: {type: csv, fields: {<<: [*common], extra: {map: {T: 0, M: null}}}}
`)
	wantEqual(t, doc.Queues["b"], doc.Queues["a"])
	wantEqual(t, doc.Queues["c"], Queue{MaxDeliveries: new(50), Backoff: Duration(9 * time.Second)})
	wantEqual(t, doc.Formats["two"].Fields, convert.Fields{{Name: "id"}, {Name: "name"}, {Name: "extra", Map: convert.Map{"T": "0", "M": ""}}})
}

func TestOneMistakeIsOneProblem(t *testing.T) {
	for _, c := range []struct{ old, mistake, want string }{
		{"apps:", "aps:", `:4: aps: unknown key "aps": did you mean "apps"?`},
		{"settle:", "setle:", `:11: folders.inbox.setle: unknown key "setle": did you mean "settle"?`},
		{"scale:", "Scale:", `:21: formats.hourly.fields.temp.Scale: unknown key "Scale": did you mean "scale"?`},
		{"table:", "tabel:", `:23: loads.surface.tabel: unknown key "tabel": did you mean "table"?`},
		{"backoff: 250ms", "colour: red", "of home, max_deliveries, backoff, max_backoff"},
		{"- orders", "- ordres", `:9: apps.erp.receive.0: unknown queue "ordres": did you mean "orders"?`},
		{"- orders", "- topic/orders", `:9: apps.erp.receive.0: unknown topic "orders"`},
		{"- orders", "-", ":9: apps.erp.receive.0: the item is empty"},
		{"queue/orders*", "qeue/orders*", `:7: apps.erp.send.0: "qeue/orders*" can match no destination`},
		{"to: queue/surface", "to: queue/surfac", `:11: folders.inbox.to: unknown queue "surfac": did you mean "surface"?`},
		{"path: inbox, ", "", ":11: folders.inbox: the setting path is missing"},
		{"path: inbox", "path: ~/inbox", ":11: folders.inbox.path: ~ is not expanded"},
		{"**/*.csv", "[a", `:11: folders.inbox.include.0: "[a" is not a file pattern`},
		{"format: hourly", "format: hourlt", `:23: loads.surface.format: unknown format "hourlt": did you mean "hourly"?`},
		{"database: main", "database: mian", `unknown database "mian": did you mean "main"?`},
		{"[station, time]", "[station, tim]", `:23: loads.surface.key.1: unknown field "tim": did you mean "time"?`},
		{"[station, time]", "[time, time]", `"time" is in the key twice`},
		{", key: [station, time]", "", ":23: loads.surface: a load needs key"},
		{"key:", "append: true, key:", "not both"},
		{"key:", "append: maybe, key:", `"maybe" is neither true nor false`},
		{"table: observations", "table: dxp_files", "reserved"},
		{"temp:", "DXP_temp:", ":21: formats.hourly.fields.DXP_temp: names that start with dxp_ are reserved"},
		{"type: float", "type: flaot", ":21: formats.hourly.fields.temp.type: "},
		{"loads:\n", "loads:\n  again: {queue: surface, format: hourly, database: main, table: observations, append: true}\n", `:24: loads.surface.queue: the load "again" puts the same files of queue "surface" into`},
		{"table:", "files: ['[a'], table:", `:23: loads.surface.files.0: "[a" is not a file pattern`},
		{"erp:", "admin:", ":6: apps.admin: the name admin belongs to the built-in administrator"},
		{"erp:", "a/b:", `:6: apps.a/b: the name "a/b" cannot hold`},
		{"erp:", `"a\e[2J":`, ":6: apps.a\ufffd[2J: "},
		{"erp:", "station-54511:", `:6: "station-54511" is written twice, first on line 5`},
		{"250ms", "250", `:3: queues.orders.backoff: "250" is not a duration`},
		{"250ms", "0s", ":3: queues.orders.backoff: must be above zero"},
		{"250ms", "2d", ":3: queues.orders.max_backoff: 36h is less than backoff, which is 2d"},
		{"max_deliveries: 0", "max_deliveries: -1", `"-1" is not a whole number`},
		{"surface: {}", "surface: [a]", ":2: queues.surface: expected a set of keys, but found a list"},
		{"sqlite:observations.db", "oracle://db/x", ":13: databases.main: this kind of database is not supported"},
		{"sqlite:observations.db", "mysql://db", ":13: databases.main: the URL names no database"},
		{"sqlite:observations.db", "sqlserver://db/x", ":13: databases.main: the URL names no database"},
		{"sqlite:observations.db", "sqlite:///x.db", ":13: databases.main: write the path of a file straight after the colon"},
		{"sqlite:observations.db", "postgres://${A-B}/x", "a variable is written ${NAME}"},
		{"  erp:", "\terp:", ":6: the line is indented with a tab"},
		{"  erp:", "   erp:", "this is not valid YAML"},
		{`["**/*.csv"]`, "[*.csv]", ":11: *.csv refers to no earlier anchor"},
		{"type: csv", "type: !!str csv", ":16: a value that starts with ! or ? needs quotes"},
		{"a comment", "caf\xe9", ":13: this is not UTF-8 text"},
		{"queues:", "---\n---\nqueues:", ":3: a second document starts here"},
		{"surface: {}", "surface:\n    backoff:\u00a01s", ":2: queues.surface: expected a set of keys, but found a single value: it holds a no-break"},
		{"loads:", "---\nloads:", ":23: a second document starts here"},
	} {
		t.Run(c.mistake, func(t *testing.T) {
			for _, newline := range []string{"\n", "\r\n"} {
				_, err := Parse(source("dxp.yaml", strings.ReplaceAll(strings.Replace(weather, c.old, c.mistake, 1), "\n", newline)))
				wantRefusal(t, err, "dxp.yaml:", c.want)
				if strings.Contains(err.Error(), "\n") {
					t.Errorf("more than one problem:\n%v", err)
				}
			}
		})
	}
}

func TestAllProblemsComeAtOnceInOrder(t *testing.T) {
	text := strings.NewReplacer("key:", "kye:", "format: hourly", "format: daily", "- orders", "- order", "250ms", "soon").Replace(weather)
	_, err := Parse(source("dxp.yaml", text))
	wantRefusal(t, err, "4 problems")
	for i, want := range []string{`:3: queues.orders.backoff`, `:9: apps.erp.receive.0`, `"kye"`, `"daily"`} {
		if line := strings.Split(err.Error(), "\n")[i+1]; !strings.Contains(line, want) {
			t.Errorf("problem %d is %s, want %s", i+1, line, want)
		}
	}
}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

func TestLimits(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{strings.Repeat("#", MaxSize+1), "the limit is 1048576"},
		{strings.Repeat("[", 100_000), "nested deeper"},
		{strings.Repeat("- ", 100_000), "nested deeper"},
		{strings.Repeat("k", maxKeySize+1) + ": 1", "longer than the limit"},
		{"queues:\n" + numbered("  q%d-%d:\n", maxEntries+1), "limit of 10000 entries"},
		{"a0: &a0 [x]\n" + numbered("a%[2]d: &a%[2]d [*a%[1]d, *a%[1]d, *a%[1]d, *a%[1]d, *a%[1]d, *a%[1]d]\n", 12), "aliases written out"},
		{"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a, ", 100) + "]", "aliases written out"},
		{"queues: {" + strings.Repeat("a,", 400_000) + "}", "limit of 10000 entries"},
		{numbered("s%d-%d:\n"+strings.Repeat(" - a\n", 100), 1000), "words and signs"},
		{"a: &a [*a]", "no earlier anchor"},
		{numbered("k%d-%d: 1\n", 80), "and 30 more"},
	} {
		_, err := Parse(source("dxp.yaml", c.text))
		wantRefusal(t, err, c.want)
	}
	wantEqual(t, len(parse(t, "queues:\n"+numbered("  q%d-%d: {}\n", maxEntries)).Queues), maxEntries)
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "1.5s": 1500 * time.Millisecond, "90m": 90 * time.Minute, "7d": 7 * day, "0.5d": day / 2, "1d1h1m": day + 61*time.Minute} {
		var got, again Duration
		if err := got.UnmarshalText([]byte(text)); err != nil || time.Duration(got) != want {
			t.Errorf("%s is %v, %v", text, got, err)
		}
		if err := again.UnmarshalText([]byte(got.String())); err != nil || again != got {
			t.Errorf("%v is read back as %v, %v", got, again, err)
		}
	}
	for _, text := range []string{"", "d", "5", "-1s", "-1d", "1d-1h", "1h2d", "1d2d", "7 days", "999999d"} {
		if err := new(Duration).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestRights(t *testing.T) {
	for _, c := range []struct {
		pattern, destination string
		want                 bool
	}{
		{"orders", "queue/orders", true},
		{"orders", "topic/orders", false},
		{"queue/orders", "orders-2", false},
		{"queue/orders*", "orders", true},
		{"queue/orders*", "my-orders", false},
		{"*", "anything", true},
		{"*", "topic/anything", false},
		{"*/*", "topic/anything", true},
		{"a*b*c", "a-b-b-c", true},
		{"a*b*b", "ab", false},
		{"ab*ba", "aba", false},
		{"[a]?*", "[a]?x", true},
		{"[a]?*", "abx", false},
	} {
		d, err := message.ParseDestination(c.destination)
		if err != nil {
			t.Fatal(err)
		}
		sender, receiver := App{Send: []string{c.pattern}}, App{Receive: []string{c.pattern}}
		if sender.MaySend(d) != c.want || receiver.MayReceive(d) != c.want || sender.MayReceive(d) || receiver.MaySend(d) {
			t.Errorf("%s against %s: want %v, in its own list only", c.pattern, d, c.want)
		}
	}
}

// wantRoundTrip checks that an export and the stored form both give the document back.
func wantRoundTrip(t *testing.T, doc *Document) {
	t.Helper()
	text, err := doc.Export()
	if err != nil {
		t.Fatal(err)
	}
	exported, err := Parse(Source{Path: "elsewhere.yaml", Text: text})
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	for name, written := range exported.Databases {
		if written == HidePasswords(doc.Databases[name]) {
			exported.Databases[name] = doc.Databases[name]
		}
	}
	wantEqual(t, exported, doc)
	wantEqual(t, restart(t, State{doc: doc}).Document(), doc)
}

func FuzzParse(f *testing.F) {
	f.Add(weather)
	f.Add("queues:\n  a: &x {backoff: 1d}\n  'b c': {<<: *x}\n  \"\\u00e9\\\"#\":\n")
	f.Add("databases:\n  a: postgres://u:p@h/d?password=${P}\nformats:\n  f:\n    type: csv\n    fields:\n      a:\n        value: |\n          x\n")
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := Parse(source("dxp.yaml", text))
		if err != nil {
			wantRefusal(t, err, "dxp.yaml")
			return
		}
		wantRoundTrip(t, doc)
	})
}
