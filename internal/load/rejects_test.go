package load

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"dxp/fault"
	"dxp/internal/archive"
	"dxp/internal/convert"
	"dxp/internal/load/db"
)

const checkedTable = "CREATE TABLE readings (station TEXT, hour BIGINT, temp BIGINT CHECK (temp < 100), PRIMARY KEY (station, hour))"

func threeBadRows() string {
	return lines(1001, func(line int) string {
		switch line {
		case 3:
			return `"A,3,1`
		case 500:
			return "A,500,warm"
		case 900:
			return "A,900,100"
		}
		return fmt.Sprintf("A,%d,1", line)
	})
}

func TestParseAndDatabaseErrorsAreTreatedAlike(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		d.run(checkedTable)
		n := startNode(t, d, keyed)
		id := n.put("in/a.csv", threeBadRows())
		n.wantCounts(id, Counts{Inserted: 997, Rejected: 3})
		wantEqual(t, d.read("readings", "count(*)"), "997")
		rejects := n.rejects(RejectFilter{})
		wantEqual(t, fmt.Sprint(mapped(rejects, func(r Reject) string { return fmt.Sprintln(r.Load, r.File == id, r.Name, r.Line, r.Text) })),
			"[surface true in/a.csv 3 \"A,3,1\n surface true in/a.csv 500 A,500,warm\n surface true in/a.csv 900 A,900,100\n]")
		wantContains(t, rejects[0].Reason, "quote")
		wantContains(t, rejects[1].Reason, "temp", "warm")
		wantContains(t, strings.ToLower(rejects[2].Reason), "the database refused it", "constraint")
	})
}

func TestAFailedFileLeavesNothingAndSparesItsNeighbours(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		if d.run(checkedTable); d.is("mariadb") {
			d.run("ALTER TABLE readings ADD fifty BOOLEAN AS (nullif(temp = 50, false)) STORED UNIQUE")
		} else {
			d.run("CREATE UNIQUE INDEX one_at_fifty ON readings (temp) WHERE temp = 50")
		}
		n := startNode(t, d, keyed+", max_rejects: 0")
		n.together(func() {
			n.put("before.csv", header+"A,2,7\n")
			n.put("bad.csv", threeBadRows()+"C,1,50\n")
			n.put("foreign.csv", "what,is\nthis,file\n")
			n.put("rival.csv", header+"B,1,50\n") // refused only while bad.csv's row is there
			n.put("after.csv", header+"B,2,8\n")
		})
		d.wantRows("A,2,7 B,1,50 B,2,8")
		reasons := n.wantDead("bad.csv", "foreign.csv")
		wantContains(t, reasons[0], "3 rows were rejected", "max_rejects is 0", "line 3: ", "line 500: ", "line 900: ")
		wantContains(t, reasons[1], "station")
		wantEqual(t, d.read("dxp_files ORDER BY dxp_file", "name"), "before.csv rival.csv after.csv")
		wantEqual(t, len(n.rejects(RejectFilter{})), 0)
		kept, err := n.kept.List(archive.Filter{})
		must(t, err)
		wantEqual(t, len(kept), 3)
	})
}

func TestAFileWithoutAGoodRowIsADeadLetter(t *testing.T) {
	onSQLite(t, func(t *testing.T, d *database) {
		d.run(checkedTable)
		n := startNode(t, d, keyed)
		n.put("a.csv", header+"A,1,100\nA,2,x\n")
		n.wantCounts(n.put("empty.csv", header), Counts{})
		wantContains(t, n.wantDead("a.csv")[0], "2 rows were rejected and no row is good", "line 2: ", "line 3: ")
	})
}

func TestOddBytesAndRepeatedHeaders(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := startNode(t, d, keyed)
		n.put("a.csv", header+"A,1,10\n"+header+"A\x00,2,20\nA,3,30\n")
		d.wantRows("A,1,10 A,3,30")
		wantEqual(t, d.read("dxp_rejects", "line", "text"), `4,A\x00,2,20`)
	})
}

func TestAnAmbiguousLocalTimeOverwritesNothing(t *testing.T) {
	onSQLite(t, func(t *testing.T, d *database) {
		n := newNode(t, d, nil)
		n.fields = "{at: {type: time, zone: America/New_York}, temp: {type: int}}"
		n.configure("key: [at]")
		n.start()
		n.wantCounts(n.put("a.csv", "at,temp\n2026-11-01 00:30,1\n2026-11-01 01:30,2\n2026-11-01 01:30,3\n"), Counts{Inserted: 1, Rejected: 2})
		wantEqual(t, d.read("dxp_rejects ORDER BY line", "line"), "3 4")
	})
}

func TestADeferredConstraintCostsNoOtherFile(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		deferred := " DEFERRABLE INITIALLY DEFERRED"
		if d.is("mariadb", "sqlserver") { // which check every constraint at once
			deferred = ""
		}
		d.run("CREATE TABLE stations (id TEXT PRIMARY KEY)", "INSERT INTO stations VALUES ('A')",
			"CREATE TABLE readings (station TEXT, FOREIGN KEY (station) REFERENCES stations (id)"+deferred+")")
		n := startNode(t, d, appending)
		n.together(func() {
			n.put("a.csv", header+"A,1,10\n")
			n.put("unknown.csv", header+"B,1,10\n")
			n.put("c.csv", header+"A,2,20\n")
		})
		d.wantRows("A,1,10 A,2,20")
		wantContains(t, n.wantDead("unknown.csv")[0], "constraint")
	})
}

func TestRejectsCanBeChosen(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := startNode(t, d, keyed)
		first := n.put("站/a.csv", header+"A,1,1\nA,2,x\nA,3,x\n")
		n.put("data.csv", header+"A,1,1\nA,4,x\n")
		second := n.rejects(RejectFilter{})[0].Accepted
		for filter, want := range map[RejectFilter]string{
			{}:                          "[A,4,x A,2,x A,3,x]",
			{Load: "surface", Limit: 2}: "[A,4,x A,2,x]",
			{File: first}:               "[A,2,x A,3,x]",
			{Name: "a.csv"}:             "[A,2,x A,3,x]",
			{Name: "站/a.csv"}:           "[A,2,x A,3,x]",
			{Name: "%' OR 1=1 --"}:      "[]",
			{Reason: "TEMP", Sender: "admin", Queue: "queue/in", Limit: 1}: "[A,4,x]",
			{Reason: "%"}:       "[]",
			{Sender: "another"}: "[]",
			{Queue: "another"}:  "[]",
			{Since: second}:     "[A,4,x]",
			{Until: second}:     "[A,2,x A,3,x]",
		} {
			wantEqual(t, fmt.Sprint(mapped(n.rejects(filter), func(r Reject) string { return r.Text })), want)
		}
		var exported []string
		must(t, n.manager.ExportRejects(t.Context(), RejectFilter{Limit: 1}, func(r Reject) error {
			exported = append(exported, r.Text)
			return nil
		}))
		wantEqual(t, fmt.Sprint(exported), "[A,2,x A,3,x A,4,x]")
		_, err := n.manager.Rejects(t.Context(), RejectFilter{Load: "other"})
		wantEqual(t, fault.CodeOf(err), fault.NotFound)
	})
}

// counting adds up the rows that a real database is offered.
type counting struct {
	db.Conn
	rows int
}

func (c *counting) Copy(ctx context.Context, t *db.Table, rows [][]convert.Value) error {
	c.rows += len(rows)
	return c.Conn.Copy(ctx, t, rows)
}

func TestFindingRefusedRowsTakesLinearWork(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		const count = 300
		d.run("CREATE TABLE numbers (n BIGINT CHECK (n > 0))")
		conn := &counting{Conn: d}
		numbers, err := openTarget(t.Context(), conn, "numbers", columnsOf(convert.Int, "n"), nil)
		must(t, err)
		for _, every := range []int{1, 2, 10, 100, count} {
			f, c := new(file), new(chunk)
			for line := 1; line <= count; line++ {
				c.add(f, "", &convert.Record{Line: int64(line), Values: []convert.Value{number(int64(line % every))}})
			}
			var rejects []reject
			conn.rows = 0
			must(t, d.Transact(t.Context(), "numbers", func() (err error) {
				rejects, err = numbers.write(t.Context(), c.rows)
				return err
			}))
			wantEqual(t, len(rejects), count/every)
			wantEqual(t, f.counts.Inserted, int64(count-count/every))
			if conn.rows > 10*count {
				t.Errorf("with a bad row in every %d, the database was offered %d rows", every, conn.rows)
			}
		}
	})
}
