package config

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const retained = `
databases: {main: "sqlite:a.db"}
formats: {f: {fields: {a: {type: text}}}}
topics: {t: {}}
`

func applyRetained(text string) (*Document, error) {
	state, _, err := State{}.Apply(Source{Path: filepath.Join(configDir, "dxp.yaml"), Text: []byte(retained + text)}, false)
	return state.Document(), err
}

func TestRetentionsTakeTheirAgeFromTheQueueOrItsLoad(t *testing.T) {
	doc, err := applyRetained(`
queues: {none: {}, off: {keep: 0s}, aged: {keep: 1h}, sized: {keep_size: 1kB}, copied: {archive: old}, loaded: {keep_size: 1kB}}
subscriptions: {s: {topic: t, keep: 1d, archive: old}}
loads: {l: {queue: loaded, format: f, database: main, table: x, append: true, keep: 2d}}`)
	if err != nil {
		t.Fatal(err)
	}
	old := filepath.Join(configDir, "old")
	want := map[string]Retention{
		"off": {}, "aged": {Age: time.Hour}, "sized": {Age: Forever, Size: 1000}, "copied": {Folder: old},
		"loaded": {Age: 2 * day, Size: 1000}, "s": {Age: day, Folder: old},
	}
	if got := doc.Retentions(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	for name, q := range doc.AllReadable() {
		if q.Keeps() == (name == "none" || name == "off") {
			t.Errorf("%s: Keeps = %v", name, q.Keeps())
		}
	}
}

func TestMistakesInRetentionAndBackupsAreNamed(t *testing.T) {
	const watched = "\nfolders: {in: {path: inbox, to: topic/t}}"
	for text, want := range map[string]string{
		"types: {order: {keep: 1d}}":                                                                                   "for queues and subscriptions",
		"queues: {q: {archive: inbox/old}}" + watched:                                                                  "watched folder",
		"backups: {b: {path: inbox, schedule: '@daily'}}" + watched:                                                    "watched folder",
		"backups: {b: {schedule: '@daily'}}":                                                                           "path is missing",
		"backups: {b: {path: '${DIR}', schedule: '@daily'}}":                                                           "variables",
		"backups: {b: {path: x, schedule: nightly}}":                                                                   "schedule",
		"backups: {b: {path: x, schedule: '@daily', zone: Mars/Tharsis}}":                                              "zone",
		"backups: {b: {path: x, schedule: '@daily', copies: 0}}":                                                       "at least one",
		"queues: {q: {keep: 1d}}\nloads: {l: {queue: q, format: f, database: main, table: x, append: true, keep: 2d}}": "remove one keep",
	} {
		if _, err := applyRetained(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
