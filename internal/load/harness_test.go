package load

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/internal/archive"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/expect"
	"dxp/internal/load/db"
	"dxp/message"
)

// databases make an empty database and return its URL. The tag peers adds the servers.
var databases = map[string]func(testing.TB) string{"sqlite": newSQLite}

func newSQLite(t testing.TB) string { return "sqlite:" + filepath.Join(t.TempDir(), "test.db") }

// otherPaths reach those databases in ways that differ only in how Copy works.
var otherPaths = map[string]func(testing.TB) string{}

// onEach runs a test against each database.
func onEach(t *testing.T, test func(t *testing.T, d *database)) { onAll(t, test, databases) }

// onSQLite is for the rules that send no statement which other tests do not send to every database.
func onSQLite(t *testing.T, test func(t *testing.T, d *database)) {
	t.Parallel()
	test(t, openDatabase(t, "sqlite", newSQLite(t)))
}

func onEachPath(t *testing.T, test func(t *testing.T, d *database)) {
	onAll(t, test, databases, otherPaths)
}

func onAll(t *testing.T, test func(t *testing.T, d *database), sets ...map[string]func(testing.TB) string) {
	t.Parallel()
	for _, set := range sets {
		for kind, create := range set {
			t.Run(kind, func(t *testing.T) {
				t.Parallel()
				test(t, openDatabase(t, kind, create(t)))
			})
		}
	}
}

func uniqueName() string { return "test_" + strings.ToLower(rand.Text()) }

func changeURL(t testing.TB, address string, change func(*url.URL)) string {
	u, err := url.Parse(address)
	must(t, err)
	change(u)
	return u.String()
}

var must = expect.NoError

func wantEqual[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func wantContains(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("%q lacks %q", got, part)
		}
	}
}

// database is a connection of the test's own.
type database struct {
	db.Conn
	t         testing.TB
	kind, url string
}

func openDatabase(t testing.TB, kind, url string) *database {
	conn, err := (&plan{url: url}).connect(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	return &database{conn, t, kind, url}
}

// dialects say in a database's own words what the tests write for SQLite and PostgreSQL.
var dialects = map[string]*strings.Replacer{
	"mariadb": strings.NewReplacer(" AS TEXT", " AS CHAR", " TEXT", " VARCHAR(50) COLLATE utf8mb4_bin"),
	"sqlserver": strings.NewReplacer(" AS TEXT", " AS NVARCHAR(MAX)", " TEXT", " NVARCHAR(50) COLLATE Latin1_General_100_BIN2",
		"||", "+", "length(", "len(", "BEGIN", "BEGIN TRANSACTION", "ROLLBACK", "ROLLBACK TRANSACTION"),
}

// is reports whether the database is one of some products, however it is reached.
func (d *database) is(products ...string) bool {
	product, _, _ := strings.Cut(d.kind, "-")
	return slices.Contains(products, product)
}

func (d *database) translate(sql string) string {
	for product, dialect := range dialects {
		if d.is(product) {
			return dialect.Replace(sql)
		}
	}
	return sql
}

func (d *database) run(statements ...string) {
	d.t.Helper()
	for _, sql := range statements {
		_, err := d.Exec(context.Background(), d.translate(sql))
		must(d.t, err)
	}
}

// read returns rows as text, with spaces between rows and commas between columns.
func (d *database) read(from string, columns ...string) string {
	d.t.Helper()
	cells := mapped(columns, func(column string) string { return "coalesce(CAST(" + column + " AS TEXT), 'null')" })
	var row string
	var rows []string
	sql := "SELECT " + strings.Join(cells, " || ',' || ") + " FROM " + from
	must(d.t, d.Query(d.t.Context(), d.translate(sql), nil, []any{&row}, func() { rows = append(rows, row) }))
	return strings.Join(rows, " ")
}

func (d *database) wantRows(want string) {
	d.t.Helper()
	wantEqual(d.t, d.read("readings ORDER BY station, hour, dxp_file, dxp_line", "station", "hour", "temp"), want)
}

const (
	header        = "station,hour,temp\n"
	readingFields = "{station: {}, hour: {type: int}, temp: {type: int}}"
	keyed         = "key: [station, hour]"
	appending     = "append: true"
)

// node is an exchange with its loads.
type node struct {
	t          testing.TB
	d          *database
	dir        string
	x          *exchange.Exchange
	kept       *archive.Store
	manager    *Manager
	fields     string
	commands   string
	formatType string
}

// newNode has no configuration, and its loads are not started. now may be nil.
func newNode(t testing.TB, d *database, now func() time.Time) *node {
	n := &node{t: t, d: d, dir: t.TempDir()}
	var err error
	n.x, err = exchange.Open(exchange.Options{Dir: n.dir, Log: slog.New(slog.DiscardHandler), Now: now})
	must(t, err)
	n.kept, err = archive.Open(filepath.Join(n.dir, "archive"))
	must(t, err)
	t.Cleanup(func() {
		n.stop()
		must(t, n.kept.Close())
		must(t, n.x.Close())
	})
	return n
}

func startNode(t testing.TB, d *database, settings string) *node {
	n := newNode(t, d, nil)
	n.configure(settings)
	n.start()
	return n
}

func (n *node) start() { n.manager = Start(n.x, n.kept, n.commands, slog.New(slog.DiscardHandler)) }

func (n *node) stop() {
	if n.manager != nil {
		n.manager.Stop()
		n.manager = nil
	}
}

// configure declares the load surface, and waits until a running manager has taken it up.
func (n *node) configure(settings string) {
	n.t.Helper()
	n.apply(fmt.Sprintf("queues: {in: {}}\ndatabases: {main: %q}\nformats: {plain: {type: %s, fields: %s}}\n"+
		"loads: {surface: {queue: in, format: plain, database: main, table: readings, %s}}\n", n.d.url,
		cmp.Or(n.formatType, "csv"), cmp.Or(n.fields, readingFields), settings))
}

func (n *node) apply(document string) {
	n.t.Helper()
	source := config.Source{Path: filepath.Join(n.dir, "dxp.yaml"), Text: []byte(document)}
	_, err := n.x.System().Apply(n.t.Context(), source, exchange.ApplyOptions{Prune: true})
	must(n.t, err)
	doc, _ := n.x.Config()
	n.await("the new configuration", func() bool {
		if n.manager == nil {
			return true
		}
		loaders := n.manager.loaders()
		for _, l := range loaders {
			if !reflect.DeepEqual(l.plan, planFor(doc, l.name)) {
				return false
			}
		}
		return len(loaders) == len(doc.Loads)
	})
}

func (n *node) await(what string, happened func() bool) {
	n.t.Helper()
	timeout, again := time.After(time.Minute), time.Tick(time.Millisecond)
	for !happened() {
		select {
		case <-again:
		case <-timeout:
			n.t.Fatalf("%s never came: %+v", what, n.manager.Status())
		}
	}
}

func (n *node) status() Status { return n.manager.Status()[0] }

func (n *node) awaitState(state State) Status {
	n.t.Helper()
	var status Status
	n.await(string(state), func() bool {
		status = n.status()
		return status.State == state
	})
	return status
}

// drain waits until every message is acknowledged or dead.
func (n *node) drain() {
	n.t.Helper()
	n.await("an empty queue", func() bool { return n.waiting() == 0 })
}

func (n *node) waiting() (count int) {
	status, err := n.x.System().Status()
	must(n.t, err)
	for _, q := range status.Queues {
		count += q.Ready + q.Held + q.Waiting
	}
	return count
}

func (n *node) send(about *message.File, body string) message.ID {
	n.t.Helper()
	id, err := n.x.System().Send(n.t.Context(), "in", &message.Message{File: about, Body: []byte(body)})
	must(n.t, err)
	return id
}

// put, watch and piece send a file as dxp put, an agent and a following agent would.
// If the loads are running, they wait for the outcome.
func (n *node) put(name, body string) message.ID { return n.offer(&message.File{Name: name}, body) }

func (n *node) watch(name, body string) message.ID {
	return n.offer(&message.File{Name: name, Watched: true}, body)
}

func (n *node) piece(whole string, from, to int) message.ID {
	return n.offer(&message.File{Name: "log.csv", Watched: true, Identity: "log-1", Offset: int64(from)}, whole[from:to])
}

func (n *node) offer(about *message.File, body string) message.ID {
	n.t.Helper()
	id := n.send(about, body)
	if n.manager != nil {
		n.drain()
	}
	return id
}

// together has all that send sends reach the load in one batch.
func (n *node) together(send func()) {
	n.t.Helper()
	n.stop()
	send()
	n.start()
	n.drain()
}

// aloneAndTogether runs a test with each file in its own transaction, and with all in one.
func aloneAndTogether(t *testing.T, settings string, test func(t *testing.T, n *node, deliver func(send func()))) {
	t.Parallel()
	t.Run("alone", func(t *testing.T) {
		onSQLite(t, func(t *testing.T, d *database) { test(t, startNode(t, d, settings), func(send func()) { send() }) })
	})
	t.Run("together", func(t *testing.T) {
		onEach(t, func(t *testing.T, d *database) {
			n := startNode(t, d, settings)
			test(t, n, n.together)
		})
	})
}

// wantDead checks the dead letters' names, and returns their reasons.
func (n *node) wantDead(names ...string) []string {
	n.t.Helper()
	letters, err := n.x.System().DeadLetters(n.t.Context(), exchange.DeadFilter{})
	must(n.t, err)
	reasons := mapped(letters, func(l exchange.DeadLetter) string { return l.Reason })
	if got := mapped(letters, func(l exchange.DeadLetter) string { return archive.FileOf(&l.Message).Name }); !slices.Equal(got, names) {
		n.t.Fatalf("the dead letters are %q, want %q: %q", got, names, reasons)
	}
	return reasons
}

func (n *node) retry(ids ...message.ID) {
	n.t.Helper()
	_, err := n.x.System().RetryDead(exchange.DeadFilter{IDs: ids})
	must(n.t, err)
	n.drain()
}

func (n *node) wantCounts(id message.ID, want Counts) {
	n.t.Helper()
	got := n.d.read("dxp_files WHERE message_id = '"+id.String()+"'", "inserted", "replaced", "duplicates", "superseded", "rejected")
	wantEqual(n.t, got, fmt.Sprintf("%d,%d,%d,%d,%d", want.Inserted, want.Replaced, want.Duplicates, want.Superseded, want.Rejected))
}

func (n *node) rejects(filter RejectFilter) []Reject {
	n.t.Helper()
	rejects, err := n.manager.Rejects(n.t.Context(), filter)
	must(n.t, err)
	return rejects
}

// lines returns a file with a row for each line from 2 to last.
func lines(last int, row func(line int) string) string {
	var file strings.Builder
	file.WriteString(header)
	for line := 2; line <= last; line++ {
		file.WriteString(row(line) + "\n")
	}
	return file.String()
}
