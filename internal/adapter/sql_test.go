package adapter_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/internal/adapter/database"
)

// databases make an empty database of each kind, and return its URL.
var databases = map[string]func(*testing.T) string{"sqlite": func(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "stock.db")
	must(t, os.WriteFile(path, nil, 0o600))
	return "sqlite:" + path
}}

func eachDatabase(t *testing.T, test func(t *testing.T, url string)) {
	t.Parallel()
	for name, create := range databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, create(t))
		})
	}
}

func run(t *testing.T, url, statement string) (rows []string) {
	t.Helper()
	conn, err := database.Open(t.Context(), url)
	must(t, err)
	defer conn.Close()
	_, err = conn.Run(t.Context(), statement, nil, func(row database.Row) error {
		rows = append(rows, fmt.Sprint(row.Values))
		return nil
	})
	must(t, err)
	return rows
}

func declare(url string) string { return fmt.Sprintf("databases: {d: %q}\n", url) }

func TestSQL(t *testing.T) {
	eachDatabase(t, func(t *testing.T, url string) {
		run(t, url, "CREATE TABLE items (id BIGINT PRIMARY KEY, name TEXT, code TEXT, price DECIMAL(10, 2))")
		r := start(t, declare(url)+adapterWith("type/ask",
			`sql: {database: d, statement: "INSERT INTO items (name, id, code, price) VALUES ($2, $1, $3, $4) RETURNING *", params: [body.id, body.name, body.code, body.price]}`,
			`reply: {json: "[changed, result[0]]"}`))
		const row = `{"code":"007","id":9007199254740993,"name":"'); DROP TABLE items; --","price":10.25}`
		equal(t, r.call(row), "[1,"+row+"]")
		contains(t, strings.Replace(strings.ToLower(r.call(row)), "duplicate entry", "unique", 1), "error:", "unique")
		equal(t, r.call(`{"id": 2, "name": ""}`), `[1,{"code":null,"id":2,"name":"","price":null}]`)
	})
}

func TestSQLWaitsForItsTable(t *testing.T) {
	eachDatabase(t, func(t *testing.T, url string) {
		r := start(t, declare(url)+adapterWith("in", "to: out", `sql: {database: d, statement: "INSERT INTO later VALUES ($1)", params: body}`))
		r.send("1")
		r.waitingFor("later")
		run(t, url, "CREATE TABLE later (n INTEGER)")
		equal(t, r.take("out", 1), []string{"[]"})
		equal(t, run(t, url, "SELECT * FROM later"), []string{"[1]"})
	})
}

func TestAResultPastTheLimitUndoesItsStatement(t *testing.T) {
	eachDatabase(t, func(t *testing.T, url string) {
		column := "TEXT"
		if strings.HasPrefix(url, "mysql:") {
			column = "LONGTEXT"
		}
		run(t, url, "CREATE TABLE notes (note "+column+")")
		r := start(t, declare(url)+adapterWith("in", "input: text",
			`sql: {database: d, statement: "INSERT INTO notes VALUES ($1) RETURNING concat(note, note, note, note, note) AS five", params: body}`))
		r.send(strings.Repeat("x", 1<<20))
		contains(t, r.reason(), "undone", "4 MiB")
		equal(t, run(t, url, "SELECT count(*) FROM notes"), []string{"[0]"})
	})
}

func pollWith(url, settings string) string {
	return declare(url) + "polls: {p: {app: stock, database: d, to: out, every: 10ms, " + settings + "}}\n"
}

func TestPollSendsEachRowOnce(t *testing.T) {
	eachDatabase(t, func(t *testing.T, url string) {
		// Its pages end among rows with one cursor.
		const backlog = 2500
		run(t, url, "CREATE TABLE events (day DATE, n INTEGER)")
		run(t, url, `INSERT INTO events WITH RECURSIVE c(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM c WHERE i < 49)
			SELECT date(CASE WHEN a.i < 6 THEN '2026-01-01' ELSE '2026-01-02' END), a.i * 50 + b.i + 1 FROM c a, c b`)
		r := start(t, pollWith(url, "table: events, cursor: day"))
		distinct := map[string]bool{}
		for _, body := range r.take("out", backlog) {
			distinct[body] = true
		}
		equal(t, len(distinct), backlog)

		r.Restart(t)
		run(t, url, "INSERT INTO events VALUES ('2026-01-02', 2500)") // the very same as one that was sent
		equal(t, r.take("out", 1), []string{`{"day":"2026-01-02","n":2500}`})
		run(t, url, "INSERT INTO events VALUES ('2026-01-03', 1), (NULL, 2), ('2026-01-02', 0)")
		equal(t, r.take("out", 2), []string{`{"day":"2026-01-02","n":0}`, `{"day":"2026-01-03","n":1}`})
		run(t, url, "INSERT INTO events VALUES ('2026-01-04', 1)")
		equal(t, r.take("out", 1), []string{`{"day":"2026-01-04","n":1}`})
	})
}

func TestPollOfAQueryWithAKey(t *testing.T) {
	eachDatabase(t, func(t *testing.T, url string) {
		run(t, url, "CREATE TABLE orders (id BIGINT, state TEXT)")
		r := start(t, pollWith(url, `query: "SELECT * FROM orders WHERE state <> 'draft';", cursor: id, key: id`))
		run(t, url, "INSERT INTO orders VALUES (1, 'draft'), (9007199254740993, 'new')")
		equal(t, r.take("out", 1), []string{`{"id":9007199254740993,"state":"new"}`})
		run(t, url, "UPDATE orders SET state = 'paid' WHERE id > 1")
		r.Restart(t)
		run(t, url, "INSERT INTO orders VALUES (9007199254740994, 'new')")
		equal(t, r.take("out", 1), []string{`{"id":9007199254740994,"state":"new"}`})

		must(t, r.apply(pollWith(url, "table: orders, cursor: misspelt")))
		r.waitingFor("misspelt")
	})
}
