//go:build peers

package load

import (
	"net/url"
	"os"
	"strings"
	"testing"
)

func init() {
	databases["mariadb"] = newMariaDB
	otherPaths["mariadb-insert"] = func(t testing.TB) string { return newMariaDB(t) + "?local_infile=false" }
}

func mariaDBServer(t testing.TB) *database {
	address := os.Getenv("DXP_TEST_MARIADB")
	if address == "" {
		t.Fatal(`DXP_TEST_MARIADB is not set: run eval "$(scripts/peers start mariadb)"`)
	}
	return openDatabase(t, "mariadb", address)
}

func newMariaDB(t testing.TB) string {
	server, name := mariaDBServer(t), uniqueName()
	server.run("CREATE DATABASE " + name + " CHARACTER SET utf8mb4")
	t.Cleanup(func() { server.run("DROP DATABASE " + name) })
	return changeURL(t, server.url, func(u *url.URL) { u.Path = name })
}

func TestMariaDBBendsNoValue(t *testing.T) {
	t.Parallel()
	for kind, create := range map[string]func(testing.TB) string{"mariadb": newMariaDB, "mariadb-insert": otherPaths["mariadb-insert"]} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			d := openDatabase(t, kind, create(t))
			d.run(`CREATE TABLE readings (id VARCHAR(3) CHARACTER SET latin1 PRIMARY KEY, n TINYINT, x INT, amount DECIMAL(4,1),
				at TIMESTAMP NOT NULL, day DATE, kind ENUM('a', 'b'), code INT)`,
				"CREATE TRIGGER cold BEFORE INSERT ON readings FOR EACH ROW IF new.n = -1 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'too cold'; END IF")
			n := newNode(t, d, nil)
			n.fields = "{id: {}, n: {type: int}, x: {type: float}, amount: {type: decimal}, at: {type: time}, day: {type: time}, kind: {}, code: {}}"
			n.configure("key: [id]")
			n.start()
			const at, day = "2026-01-01T06:00:00Z", "2026-01-01T00:00:00Z"
			good := []string{"B", "1", "2", "1.50", at, day, "a", "12"}
			bad := []struct {
				column        int
				value, reason string
			}{
				{0, "LONGER", "'id'"}, {0, "气", "id"}, {1, "300", "'n'"}, {2, "1.5", "round"}, {3, "1.25", "round"},
				{3, "1000", "'amount'"}, {4, "", "NOT NULL"}, {4, "2026-01-01T06:00:00.5Z", "round"}, {4, "1890-01-01T06:00:00Z", "at"},
				{5, at, "round"}, {6, "c", "'kind'"}, {7, "12b", "'code'"},
			}
			body := "id,n,x,amount,at,day,kind,code\nA," + strings.Join(good[1:], ",") + "\n"
			for _, b := range bad {
				row := append([]string{}, good...)
				row[b.column] = b.value
				body += strings.Join(row, ",") + "\n"
			}
			n.wantCounts(n.put("a.csv", body), Counts{Inserted: 1, Rejected: int64(len(bad))})
			n.wantCounts(n.put("b.csv", body), Counts{Duplicates: 1, Rejected: int64(len(bad))})
			for i, r := range n.rejects(RejectFilter{}) {
				wantContains(t, r.Reason, bad[i%len(bad)].reason)
			}
			n.wantCounts(n.put("c.csv", body+"C,-1,"+strings.Join(good[2:], ",")+"\n"), Counts{Duplicates: 1, Rejected: int64(len(bad)) + 1})
			wantEqual(t, len(n.rejects(RejectFilter{Reason: "too cold"})), 1)
			wantEqual(t, d.read("readings", "id", "amount", "at"), "A,1.5,2026-01-01 06:00:00")
		})
	}
}

func TestMariaDBWaitsForATableThatCanRollBack(t *testing.T) {
	t.Parallel()
	d := openDatabase(t, "mariadb", newMariaDB(t))
	d.run("CREATE TABLE readings (station TEXT, hour INT, temp BIT(8)) ENGINE = MyISAM")
	n := startNode(t, d, appending)
	n.send(nil, header+"A,1,10\n")
	wantContains(t, n.awaitState(Waiting).Error, "MyISAM", "ENGINE = InnoDB")
	d.run("ALTER TABLE readings ENGINE = InnoDB")
	n.drain()
	wantEqual(t, d.read("readings", "temp + 0"), "10")
}

// This test changes the whole server, and so runs alone.
func TestMariaDBWithOtherGlobalSettings(t *testing.T) {
	d := openDatabase(t, "mariadb", newMariaDB(t))
	d.run("SET GLOBAL local_infile = 0, GLOBAL innodb_flush_log_at_trx_commit = 2")
	t.Cleanup(func() { d.run("SET GLOBAL local_infile = 1, GLOBAL innodb_flush_log_at_trx_commit = 1") })
	n := startNode(t, d, keyed)
	n.send(nil, header+"A,1,10\n")
	wantContains(t, n.awaitState(Waiting).Error, "does not sync its commits")
	n.d = &database{url: d.url + "?unsynced=true"}
	n.configure(keyed)
	n.drain()
	d.wantRows("A,1,10")
}

func TestMariaDBOutlivesItsConnectionAndHidesItsPassword(t *testing.T) {
	t.Parallel()
	d := openDatabase(t, "mariadb", newMariaDB(t))
	n := startNode(t, d, keyed)
	n.put("a.csv", header+"A,1,10\n")
	d.run("KILL " + d.read("information_schema.processlist WHERE db = database() AND id <> connection_id()", "id"))
	n.put("b.csv", header+"A,1,10\nA,2,20\n")
	d.wantRows("A,1,10 A,2,20")
	for _, query := range []string{"", "tls=perhaps", "timeout=soon", "allowAllFiles=true"} {
		address := changeURL(t, d.url, func(u *url.URL) { u.User, u.RawQuery = url.UserPassword("nobody", "hunter2"), query })
		if _, err := (&plan{url: address}).connect(t.Context()); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", query, err)
		}
	}
}
