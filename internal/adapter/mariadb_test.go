//go:build peers

package adapter_test

import (
	"context"
	"net/url"
	"os"
	"testing"

	"dxp/internal/load/mysql"
)

func init() { databases["mariadb"] = newMariaDB }

func newMariaDB(t *testing.T) string {
	server, name := os.Getenv("DXP_TEST_MARIADB"), uniqueName()
	if server == "" {
		t.Fatal(`DXP_TEST_MARIADB is not set: run eval "$(scripts/peers start mariadb)"`)
	}
	exec := mariaDBSession(t, server)
	exec("CREATE DATABASE " + name)
	t.Cleanup(func() { exec("DROP DATABASE " + name) })
	address, err := url.Parse(server)
	must(t, err)
	address.Path = name
	return address.String()
}

func mariaDBSession(t *testing.T, url string) func(sql string) {
	ctx := context.WithoutCancel(t.Context())
	link, err := mysql.Connect(ctx, url)
	must(t, err)
	t.Cleanup(func() { _ = link.Close() })
	return func(sql string) {
		_, err := link.ExecContext(ctx, sql)
		must(t, err)
	}
}

func TestPollOfMariaDBWaitsForARowThatCommitsLate(t *testing.T) {
	t.Parallel()
	url := newMariaDB(t)
	run(t, url, "CREATE TABLE events (id SERIAL, name TEXT)")
	exec := mariaDBSession(t, url)
	exec("BEGIN")
	exec("INSERT INTO events (name) VALUES ('slow')")
	run(t, url, "INSERT INTO events (name) VALUES ('quick')")
	r := start(t, pollWith(url, "table: events, cursor: id"))
	r.waitingFor("new rows wait for the end of the transaction")
	exec("COMMIT")
	equal(t, r.take("out", 2), []string{`{"id":1,"name":"slow"}`, `{"id":2,"name":"quick"}`})
}

func TestMariaDBKeepsDigitsAndFindsOnlyTrueParameters(t *testing.T) {
	t.Parallel()
	r := start(t, declare(newMariaDB(t))+adapterWith("type/ask",
		`sql: {database: d, statement: "SELECT CAST($1 AS DECIMAL(30, 2)) AS n, '\\'$2' AS a$3, $1 AS again -- $4", params: body}`))
	equal(t, r.call("12345678901234567890.10"), `[{"a$3":"'$2","again":"12345678901234567890.10","n":12345678901234567890.10}]`)
}
