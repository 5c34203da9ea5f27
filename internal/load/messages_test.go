package load

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/internal/archive"
	"dxp/message"
)

func TestADamagedBodyIsADeadLetter(t *testing.T) {
	body := lines(40_000, func(line int) string { return fmt.Sprintf("A,%d,10", line) })
	for name, damage := range map[string]func(path string) error{
		"changed": func(path string) error {
			return os.WriteFile(path, []byte(strings.Replace(body, ",10\n", ",11\n", 1)), 0o600)
		},
		"cut":     func(path string) error { return os.Truncate(path, 1000) },
		"removed": os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			onSQLite(t, func(t *testing.T, d *database) {
				n := startNode(t, d, keyed)
				n.together(func() {
					n.put("large.csv", body)
					n.put("small.csv", header+"B,1,10\n")
					blobs, err := filepath.Glob(filepath.Join(n.dir, "blob*", "*"))
					must(t, err)
					wantEqual(t, len(blobs), 1)
					must(t, damage(blobs[0]))
				})
				d.wantRows("B,1,10")
				wantContains(t, n.wantDead("large.csv")[0], "damaged")
			})
		})
	}
}

func TestALargeBodyIsCheckedBeforeItsCommit(t *testing.T) {
	t.Parallel()
	n := startNode(t, openDatabase(t, "sqlite", newSQLite(t)), appending)
	body := lines(2+batchBytes/(64<<10), func(int) string { return strings.Repeat("A", 64<<10) + ",1,10" })
	n.together(func() {
		n.watch("large.csv", body)
		blobs, err := filepath.Glob(filepath.Join(n.dir, "blob*", "*"))
		must(t, err)
		must(t, os.WriteFile(blobs[0], []byte(strings.Replace(body, ",10\n", ",11\n", 1)), 0o600))
	})
	wantContains(t, n.wantDead("large.csv")[0], "damaged")
	n.watch("large.csv", body)
	wantEqual(t, n.d.read("readings", "count(*)", "max(temp)"), fmt.Sprint(1+batchBytes/(64<<10), ",10"))
}

func TestOnlyBytesAndTextAreRead(t *testing.T) {
	onSQLite(t, func(t *testing.T, d *database) {
		n := newNode(t, d, nil)
		n.fields = readingFields + ", encoding: gb18030"
		n.configure(keyed)
		n.start()
		for _, m := range []message.Message{
			{Kind: message.Map, Map: map[string]any{"station": "A"}},
			{Kind: message.Stream, Stream: []any{"A"}},
			{Kind: message.Object, Body: []byte(header + "A,1,10\n")},
			{Kind: message.Empty},
			{Kind: message.Text, Body: []byte(header + "北京,2,20\n")},
			{NonPersistent: true, Body: []byte(header + "\xb1\xb1\xbe\xa9,3,30\n")},
		} {
			_, err := n.x.System().Send(t.Context(), "in", &m)
			must(t, err)
		}
		n.drain()
		d.wantRows("北京,2,20 北京,3,30")
		wantContains(t, strings.Join(n.wantDead("", "", "", ""), "\n"), "is a map", "is a stream", "is a Java object", "has no body")
	})
}

func TestOneMessageInSeveralLoads(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		const body = header + "A,1,10\n"
		n := newNode(t, d, nil)
		n.apply(fmt.Sprintf(`
topics: {all: {}}
subscriptions: {first: {topic: all}, second: {topic: all}, spare: {topic: all}}
databases: {main: %q}
formats: {plain: {type: csv, fields: %s}}
loads:
  first: {queue: first, format: plain, database: main, table: readings, append: true, keep: 1h}
  second: {queue: second, format: plain, database: main, table: other, append: true}
`, d.url, readingFields))
		n.start()
		id, err := n.x.System().Send(t.Context(), "topic/all", &message.Message{File: &message.File{Name: "a.csv"}, Body: []byte(body)})
		must(t, err)
		n.await("both loads", func() bool { return n.waiting() == 1 })
		_, err = n.x.System().Move(t.Context(), "spare", "first", "")
		must(t, err)
		n.drain()
		d.wantRows("A,1,10")
		wantEqual(t, d.read("other o JOIN dxp_files f ON f.dxp_file = o.dxp_file", "temp", "load_name"), "10,second")
		kept, err := n.kept.List(archive.Filter{ID: id})
		must(t, err)
		wantEqual(t, fmt.Sprint(mapped(kept, func(e archive.Entry) string { return e.Queue })), "[first second]")
		wantEqual(t, n.readKept(id), body)
	})
}
