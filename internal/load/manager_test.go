package load

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/fault"
	"dxp/internal/archive"
	"dxp/message"
)

func (n *node) readKept(id message.ID) string {
	n.t.Helper()
	_, body, err := n.kept.Open(id)
	must(n.t, err)
	content, err := io.ReadAll(body)
	must(n.t, err)
	must(n.t, body.Close())
	return string(content)
}

func TestAFileThatIsCommittedButNotAcknowledgedAddsNothing(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		const body = header + "A,1,10\nA,2,x\n"
		n := startNode(t, d, appending)
		must(t, n.kept.Close()) // so that the load stops between its commit and its acknowledgement
		id := n.send(&message.File{Name: "a.csv"}, body)
		n.awaitState(Waiting)
		d.wantRows("A,1,10")
		n.stop()
		wantEqual(t, n.waiting(), 1)

		var err error
		n.kept, err = archive.Open(filepath.Join(n.dir, "archive"))
		must(t, err)
		n.start()
		n.drain()
		d.wantRows("A,1,10")
		wantEqual(t, len(n.rejects(RejectFilter{})), 1)
		wantEqual(t, n.readKept(id), body)
		wantEqual(t, n.awaitState(Idle), Status{
			Name: "surface", Queue: "in", Table: "readings", State: Idle, Files: 1, Rows: 1, Counts: Counts{Inserted: 1, Rejected: 1},
		})
	})
}

func TestStoppingAtAnyMomentLoadsEachRowOnce(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		const rounds, files = 20, 5
		n := startNode(t, d, appending)
		for round := range rounds {
			for i := range files {
				n.send(nil, lines(51, func(line int) string { return fmt.Sprintf("%d-%d,%d,1", round, i, line) }))
			}
			n.stop()
			n.start()
		}
		n.drain()
		wantEqual(t, d.read("readings", "count(*)", "count(DISTINCT concat(station, ' ', hour))"), fmt.Sprintf("%d,%[1]d", rounds*files*50))
		wantEqual(t, n.status().Files, rounds*files)
		n.wantDead()
	})
}

func TestALockedDatabaseMeansWaiting(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := startNode(t, d, keyed)
		n.awaitState(Idle)
		d.run("BEGIN", "INSERT INTO readings (station, hour) VALUES ('A', 1)")
		n.send(nil, header+"A,1,10\n")
		wantContains(t, strings.ToLower(n.awaitState(Waiting).Error), "database main", "lock")
		d.run("ROLLBACK")
		n.drain()
		d.wantRows("A,1,10")
		wantEqual(t, n.awaitState(Idle).Rejected, 0)
	})
}

func TestADroppedTableIsMadeAgain(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := startNode(t, d, keyed)
		n.put("a.csv", header+"A,1,10\n")
		d.run("DROP TABLE readings")
		n.put("b.csv", header+"A,2,20\n")
		d.wantRows("A,2,20")
	})
}

func TestLoadsFollowTheConfiguration(t *testing.T) {
	onSQLite(t, func(t *testing.T, d *database) {
		n := newNode(t, d, nil)
		n.start()
		document := func(fields, loads string) string {
			return fmt.Sprintf("queues: {in: {}, more: {}}\ndatabases: {main: %q}\nformats: {a: {type: csv, fields: %s}, b: {type: csv, fields: {x: {}}}}\n"+
				"loads:\n  first: {queue: in, format: a, database: main, table: readings, append: true, keep: 0}\n%s", d.url, fields, loads)
		}
		const second = "  second: {queue: more, format: b, database: main, table: other, append: true}\n"
		n.apply(document("{station: {}, hour: {type: int}}", second))
		n.await("both tables", func() bool { return n.status().State == Idle && n.manager.Status()[1].State == Idle })
		wantEqual(t, d.read("other", "count(*)"), "0")
		id := n.put("a.csv", header+"A,1,10\n")
		_, _, err := n.kept.Open(id)
		wantEqual(t, fault.CodeOf(err), fault.NotFound)

		untouched := n.loader("second")
		n.apply(document(readingFields, second))
		n.put("b.csv", header+"A,2,20\n")
		d.wantRows("A,1,null A,2,20")
		wantEqual(t, n.loader("second"), untouched)

		n.apply(document(readingFields, ""))
		wantEqual(t, len(n.manager.Status()), 1)
	})
}

func TestSQLiteWaitsForItsFolderAndNoticesAMove(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "later")
	url := "sqlite:" + filepath.Join(folder, "test.db")
	n := startNode(t, &database{url: url}, keyed)
	n.send(nil, header+"A,1,10\n")
	wantContains(t, n.awaitState(Waiting).Error, "create the database's folder")
	must(t, os.Mkdir(folder, 0o700))
	n.drain()

	must(t, os.RemoveAll(folder))
	must(t, os.Mkdir(folder, 0o700))
	n.put("b.csv", header+"A,2,20\n")
	openDatabase(t, "sqlite", url).wantRows("A,2,20")
}

func TestAFullSQLiteFileMeansWaiting(t *testing.T) {
	t.Parallel()
	n := newNode(t, &database{url: newSQLite(t)}, nil)
	n.configure(keyed)
	doc, _ := n.x.Config()
	s, err := openSession(t.Context(), planFor(doc, "surface"), nil)
	must(t, err)
	defer s.close()
	_, err = s.conn.Exec(t.Context(), "PRAGMA max_page_count = 1")
	must(t, err)
	n.put("a.csv", lines(2000, func(line int) string { return fmt.Sprintf("A,%d,1", line) }))
	consumer, err := n.x.System().Consume("in")
	must(t, err)
	defer consumer.Close()
	consumer.Grant(1)
	files, err := take(t.Context(), consumer)
	must(t, err)
	wantContains(t, fmt.Sprint(s.load(t.Context(), files)), "full")
	wantEqual(t, files[0].failure, "")
}

func TestSQLiteTablesThatResolveConflictsThemselves(t *testing.T) {
	t.Parallel()
	d := openDatabase(t, "sqlite", newSQLite(t))
	d.run("CREATE TABLE readings (station TEXT, hour INTEGER, temp INTEGER, UNIQUE (station, hour) ON CONFLICT IGNORE)",
		"CREATE TRIGGER hot BEFORE INSERT ON readings WHEN new.temp > 99 BEGIN SELECT RAISE(ROLLBACK, 'too hot'); END")
	n := startNode(t, d, keyed)
	n.together(func() {
		for i, row := range strings.Fields("A,1,10 A,2,100 A,1,11") {
			n.put(fmt.Sprint(i), header+row+"\n")
		}
	})
	d.wantRows("A,1,11")
	wantContains(t, n.wantDead("1")[0], "too hot")
}

func (n *node) loader(name string) *loader {
	for _, l := range n.manager.loaders() {
		if l.name == name {
			return l
		}
	}
	n.t.Fatalf("the load %s is not running", name)
	return nil
}
