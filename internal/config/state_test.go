package config

import (
	"fmt"
	"strings"
	"testing"
)

func restart(t *testing.T, s State) State {
	t.Helper()
	data, err := s.Marshal()
	if err == nil {
		s, err = UnmarshalState(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// node is a state that is stored and read back after every step.
type node struct {
	*testing.T
	State
}

func (n *node) step(name, text string, prune bool, want []string) {
	n.Helper()
	before := n.Document().tree()
	next, changes, err := n.Apply(source(name, text), prune)
	if err != nil {
		n.Fatal(err)
	}
	if !equal(before, n.Document().tree()) {
		n.Error("Apply changed the state that it was called on")
	}
	var got []string
	for _, c := range changes {
		got = append(got, c.Action+" "+c.Section+"."+c.Name)
	}
	wantEqual(n.T, got, want)
	n.State = restart(n.T, next)
}

func (n *node) apply(name, text string, want ...string) { n.Helper(); n.step(name, text, false, want) }
func (n *node) prune(name, text string, want ...string) { n.Helper(); n.step(name, text, true, want) }

func (n *node) export() string {
	n.Helper()
	text, err := n.Document().Export()
	if err != nil {
		n.Fatal(err)
	}
	return string(text)
}

func (n *node) refuse(name, text string, prune bool, parts ...string) {
	n.Helper()
	next, changes, err := n.Apply(source(name, text), prune)
	wantRefusal(n.T, err, parts...)
	if changes != nil || next.doc != n.doc {
		n.Error("a refused file changed something")
	}
}

func weatherNode(t *testing.T) *node {
	n := &node{T: t}
	n.apply("dxp.yaml", weather, "add queues.orders", "add queues.surface", "add apps.erp", "add apps.station-54511",
		"add folders.inbox", "add databases.main", "add formats.hourly", "add loads.surface")
	return n
}

func TestApplyingAgainChangesNothing(t *testing.T) {
	n := weatherNode(t)
	n.apply("dxp.yaml", weather)
	n.apply("dxp.yaml", strings.Replace(weather, "1d12h", "36h", 1))
	n.apply("other/export.yaml", n.export())
	n.prune("other/export.yaml", n.export())
	wantEqual(t, n.Document(), parse(t, weather))
}

func TestAFileNeverUndoesALaterEdit(t *testing.T) {
	n := &node{T: t}
	n.apply("a", "queues: {q: {backoff: 1s, max_deliveries: 3}}", "add queues.q")
	n.apply("b", "queues: {q: {backoff: 5s, max_deliveries: 3}}", "change queues.q")
	n.apply("a", "queues: {q: {backoff: 1s, max_deliveries: 3}}")

	n.apply("a", "queues: {q: {backoff: 1s, max_deliveries: 4}}", "change queues.q")
	wantEqual(t, n.export(), "queues:\n  q: {max_deliveries: 4, backoff: 5s}\n")
	n.apply("a", "queues: {q: {backoff: 1s}}", "change queues.q")
	wantEqual(t, n.export(), "queues:\n  q: {backoff: 5s}\n")
	n.apply("a", "queues: {q: {backoff: 2s}}", "change queues.q")
	wantEqual(t, n.export(), "queues:\n  q: {backoff: 2s}\n")
}

func TestAnEntryNewToAFileReplacesTheLiveOne(t *testing.T) {
	n := weatherNode(t)
	n.apply("edit.yaml", "apps: {erp: {receive: [orders]}}", "change apps.erp")
	wantEqual(t, n.Document().Apps["erp"], App{Receive: []string{"orders"}})
}

func TestFieldsMergeInOrder(t *testing.T) {
	format := func(fields string) string { return "formats: {f: {type: csv, fields: {" + fields + "}}}" }
	n := &node{T: t}
	n.apply("a", format("z: {}, y: {}, x: {}"), "add formats.f")
	n.apply("b", format("z: {}, y: {type: int}, x: {}, b: {}"), "change formats.f")
	n.apply("a", format("y: {}, a: {}, z: {}"), "change formats.f")
	wantEqual(t, n.Document(), parse(t, format("y: {type: int}, a: {}, z: {}, b: {}")))
}

func TestOnlyPruneRemoves(t *testing.T) {
	n := &node{T: t}
	n.apply("a", "queues: {one: {}, two: {}}", "add queues.one", "add queues.two")
	n.apply("b", "queues: {one: {backoff: 5s}, three: {}}", "change queues.one", "add queues.three")
	n.apply("a", "")
	n.prune("a", "queues: {one: {}}", "change queues.one", "remove queues.three", "remove queues.two")
	n.apply("b", "queues: {one: {backoff: 5s}, three: {}}")
	wantEqual(t, n.export(), "queues:\n  one: {}\n")
	n.refuse("b", "queues: {three: {}}\napps: {x: {send: three}}", false, `b:2: apps.x.send.0: the queue "three" was removed after`)
}

func TestPruningEverythingIsSaidOutright(t *testing.T) {
	n := &node{T: t}
	n.apply("a", "queues: {one: {}}", "add queues.one")
	n.refuse("a", "\n", true, "the file is empty")
	n.prune("a", "{}", "remove queues.one")
}

func TestReferencesToWhatIsLive(t *testing.T) {
	n := weatherNode(t)
	more := "queues: {upper: {}}\nloads:\n  upper: {queue: upper, format: hourly, database: main, table: upper, key: time}"
	n.refuse("more.yaml", more, true, `more.yaml:3: loads.upper.format: unknown format "hourly": declare it under formats`)
	n.refuse("more.yaml", strings.Replace(more, "hourly", "hourl", 1), false, `more.yaml:3: `, `did you mean "hourly"?`)
	n.apply("more.yaml", more, "add queues.upper", "add loads.upper")
	n.refuse("edit.yaml", "formats: {hourly: {type: csv, fields: {station: {}}}}", false, `edit.yaml: loads.upper.key.0: unknown field "time"`)
	n.refuse("edit.yaml", "loads: {a: {queue: upper, format: hourly, database: main, table: upper, append: true}}", false, `edit.yaml:1: loads.a.queue: the load "upper"`)
}

func TestRelativePathsNeedAFolderOnTheNode(t *testing.T) {
	_, _, err := State{}.Apply(Source{Path: "stdin", Text: []byte(weather)}, false)
	wantRefusal(t, err, "stdin:11: ", "stdin:13: ", "write an absolute path")
}

func TestStoredStateOfAnotherRelease(t *testing.T) {
	for data, want := range map[string]string{
		`{"version":2}`: "version 2",
		`{"version":1,"live":{"s":3,"c":[{"k":"robots"}]}}`: `unknown key "robots"`,
		`{"vers`: "reading the stored configuration",
	} {
		if _, err := UnmarshalState([]byte(data)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", data, err, want)
		}
	}
}
