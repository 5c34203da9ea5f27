//go:build peers

package load

import (
	"context"
	"crypto/rand"
	"flag"
	"net/url"
	"os"
	"path"
	"strings"
	"testing"
)

func init() { databases["postgres"] = newPostgres }

func postgresServer(t testing.TB) *database {
	address := os.Getenv("DXP_TEST_POSTGRES")
	if address == "" {
		t.Fatal(`DXP_TEST_POSTGRES is not set: run eval "$(scripts/peers start postgres)"`)
	}
	return openDatabase(t, "postgres", address)
}

// sparePostgres holds the URLs of emptied databases, since making and dropping one takes longer than most tests.
var sparePostgres = make(chan string, 1024)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the tests mostly wait for their servers; the command line overrules this
	m.Run()
	for len(sparePostgres) > 0 {
		u, _ := url.Parse(<-sparePostgres)
		if conn, err := (&plan{url: os.Getenv("DXP_TEST_POSTGRES")}).connect(context.Background()); err == nil {
			_, _ = conn.Exec(context.Background(), "DROP DATABASE "+path.Base(u.Path)+" WITH (FORCE)")
			_ = conn.Close()
		}
	}
}

// newPostgres gives a test a database rather than a schema, since advisory locks span schemas.
func newPostgres(t testing.TB) (address string) {
	select {
	case address = <-sparePostgres:
	default:
		server, name := postgresServer(t), uniqueName()
		server.run("CREATE DATABASE " + name)
		address = changeURL(t, server.url, func(u *url.URL) { u.Path = name })
	}
	t.Cleanup(func() {
		conn, err := (&plan{url: address}).connect(context.Background())
		must(t, err)
		(&database{Conn: conn, t: t}).run("DROP SCHEMA public CASCADE", "CREATE SCHEMA public", "GRANT USAGE ON SCHEMA public TO PUBLIC")
		must(t, conn.Close())
		sparePostgres <- address
	})
	return address
}

func TestPostgresRefusesValuesThatDoNotFit(t *testing.T) {
	t.Parallel()
	d := openDatabase(t, "postgres", newPostgres(t))
	d.run("CREATE TABLE readings (station VARCHAR(3), hour SMALLINT, temp JSON, PRIMARY KEY (station, hour))")
	n := startNode(t, d, keyed)
	const body = header + "A,1,10\nLONGER,1,10\nA,40000,10\nLON,1,10\n"
	n.wantCounts(n.put("a.csv", body), Counts{Inserted: 2, Rejected: 2})
	n.wantCounts(n.put("b.csv", body), Counts{Duplicates: 2, Rejected: 2})
	rejects := n.rejects(RejectFilter{Name: "b.csv"})
	wantContains(t, rejects[0].Reason, "station: value too long")
	wantContains(t, rejects[1].Reason, "hour: ", "out of range")
}

func TestPostgresBeingDownMeansWaiting(t *testing.T) {
	t.Parallel()
	server := postgresServer(t)
	d := openDatabase(t, "postgres", newPostgres(t))
	name := d.read("(SELECT 1) one", "current_database()")
	n := startNode(t, d, keyed)
	n.put("a.csv", header+"A,1,10\n")
	server.run("ALTER DATABASE " + name + " ALLOW_CONNECTIONS false")
	d.run("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
	n.send(nil, header+"A,1,10\nA,2,20\n")
	n.await("a refused connection", func() bool { return strings.Contains(n.status().Error, "not currently accepting connections") })
	server.run("ALTER DATABASE " + name + " ALLOW_CONNECTIONS true")
	n.drain()
	d.wantRows("A,1,10 A,2,20")
	wantEqual(t, n.awaitState(Idle).Counts, Counts{Inserted: 2, Duplicates: 1})
}

func TestPostgresLackingAPermissionMeansWaiting(t *testing.T) {
	t.Parallel()
	server, role, password := postgresServer(t), uniqueName(), rand.Text()
	server.run("CREATE ROLE " + role + " LOGIN PASSWORD '" + password + "'")
	t.Cleanup(func() { server.run("DROP ROLE " + role) })
	owner := openDatabase(t, "postgres", newPostgres(t))
	n := startNode(t, owner, keyed)
	n.awaitState(Idle)

	n.d = &database{url: changeURL(t, owner.url, func(u *url.URL) { u.User = url.UserPassword(role, password) })}
	n.configure(keyed)
	n.send(nil, header+"A,1,10\nA,1,10\n")
	trouble := n.awaitState(Waiting).Error
	wantContains(t, trouble, "permission denied")
	wantEqual(t, strings.Contains(trouble, password), false)
	owner.run("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO " + role) // and no right to create
	n.drain()
	owner.wantRows("A,1,10")
}

func TestPostgresErrorsHoldNoPassword(t *testing.T) {
	t.Parallel()
	for _, query := range []string{"sslmode=disable", "sslmode=perhaps", "connect_timeout=soon"} {
		address := changeURL(t, postgresServer(t).url, func(u *url.URL) { u.User, u.RawQuery = url.UserPassword("nobody", "hunter2"), query })
		_, err := (&plan{url: address}).connect(t.Context())
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestPostgresRefusesANameThatItWouldCut(t *testing.T) {
	t.Parallel()
	n := newNode(t, &database{url: newPostgres(t)}, nil)
	n.fields = "{" + strings.Repeat("温", 22) + ": {}}"
	n.configure(appending)
	n.start()
	wantContains(t, n.awaitState(Waiting).Error, "limit of 63 bytes")
}
