package load

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"dxp/fault"
	"dxp/internal/archive"
	"dxp/message"
)

// mendedFields read the marker M, which readingFields reject, and read every temp differently.
const mendedFields = "{station: {}, hour: {type: int}, temp: {type: int, missing: M, scale: 10}}"

func (n *node) mend(fields, settings string) {
	n.t.Helper()
	n.fields = fields
	n.configure(settings)
}

func (n *node) reload(request ReloadRequest) ReloadReport {
	n.t.Helper()
	request.Queue = "in"
	reports, err := n.manager.Reload(n.t.Context(), request)
	must(n.t, err)
	wantEqual(n.t, len(reports), 1)
	n.wantTotalsOfTheLedger()
	return reports[0]
}

func (n *node) wantTotalsOfTheLedger() {
	n.t.Helper()
	s := n.status()
	want := n.d.read("dxp_files", "count(*)", "coalesce(sum(inserted), 0)", "coalesce(sum(duplicates), 0)", "coalesce(sum(rejected), 0)")
	wantEqual(n.t, n.d.read("dxp_loads", "files", "inserted", "duplicates", "rejected"), want)
	wantEqual(n.t, fmt.Sprintf("%d,%d,%d,%d", s.Files, s.Inserted, s.Duplicates, s.Rejected), want)
}

func wantReport(t *testing.T, got ReloadReport, files, removed, rejectedBefore int64, counts Counts) {
	t.Helper()
	wantEqual(t, fmt.Sprint(got), fmt.Sprint(ReloadReport{Load: "surface", Table: "readings", Files: files, Removed: removed, RejectedBefore: rejectedBefore, Counts: counts}))
}

func TestReloadReplacesTheRowsAndRejectsOfEachFile(t *testing.T) {
	for _, settings := range []string{keyed, appending} {
		t.Run(settings, func(t *testing.T) {
			onEach(t, func(t *testing.T, d *database) {
				n := startNode(t, d, settings)
				n.put("a.csv", header+"A,1,1\nA,2,M\nA,3,x\n")
				n.offer(nil, header+"B,1,2\n")
				n.mend(mendedFields, settings)
				wantReport(t, n.reload(ReloadRequest{DryRun: true}), 2, 2, 2, Counts{Inserted: 3, Rejected: 1})
				d.wantRows("A,1,1 B,1,2")
				wantReport(t, n.reload(ReloadRequest{}), 2, 2, 2, Counts{Inserted: 3, Rejected: 1})
				d.run("DELETE FROM dxp_files WHERE name = 'a.csv'", "UPDATE dxp_loads SET files = 1, inserted = 1, rejected = 0")
				n.stop()
				n.start()
				wantEqual(t, n.reload(ReloadRequest{}).Removed, 3)
				d.wantRows("A,1,10 A,2,null B,1,20")
				wantEqual(t, d.read("dxp_rejects", "line"), "4")
			})
		})
	}
}

func TestReloadChoosesFilesAndKeepsTheirAge(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := startNode(t, d, keyed)
		old := n.put("x/old.csv", header+"A,1,1\nA,2,M\nA,3,3\n")
		n.put("new.csv", header+"A,1,4\nA,2,5\n")
		n.mend(mendedFields, keyed)
		kept, err := n.kept.List(archive.Filter{})
		must(t, err)
		for _, request := range []ReloadRequest{{File: old}, {Name: "old.csv"}, {Until: kept[0].Accepted, Sender: "admin"}} {
			wantEqual(t, n.reload(request).Counts, Counts{Inserted: 1, Superseded: 2})
			d.wantRows("A,1,4 A,2,5 A,3,30")
		}
		wantEqual(t, n.reload(ReloadRequest{Sender: "another"}).Files, 0)
		wantEqual(t, n.reload(ReloadRequest{Since: kept[0].Accepted}).Files, 1)
		d.wantRows("A,1,40 A,2,50 A,3,30")
		for request, code := range map[ReloadRequest]fault.Code{{}: fault.Invalid, {Queue: "none"}: fault.NotFound, {Load: "none"}: fault.NotFound} {
			_, err := n.manager.Reload(t.Context(), request)
			wantEqual(t, fault.CodeOf(err), code)
		}
	})
}

func TestReloadMovesKeysOntoThoseOfNewerFiles(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := startNode(t, d, keyed)
		n.put("1", header+"A,1,1\n")
		n.put("2", header+"A,2,2\n")
		n.put("broken", header+"B,1,1000000000000000000\n") // its failure parts the others' transaction
		n.put("4", header+"A,4,4\n")
		n.mend(`{station: {}, hour: {type: int, scale: 2}, temp: {type: int, scale: 10}}`, keyed)
		report := n.reload(ReloadRequest{})
		d.wantRows("A,2,10 A,4,20 A,8,40 B,1,1000000000000000000")
		wantEqual(t, fmt.Sprintln(report.Files, report.Failed, report.Failures[0].Name), "3 1 broken\n")
		wantContains(t, report.Failures[0].Reason, "no row is good")
		n.wantDead()
	})
}

func TestReloadOfAFileThatGrew(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		const whole = header + "A,1,1\nA,2,M\nA,3,33\nA,4,4\nA,5,5\n"
		n := startNode(t, d, appending)
		n.watch("a.csv", header+"Z,1,9\n") // written anew afterwards
		first := n.watch("a.csv", whole[:len(header)+12])
		n.watch("a.csv", whole[:len(header)+17])
		n.watch("a.csv", whole[:len(header)+24])
		n.mend(mendedFields, appending)
		wantReport(t, n.reload(ReloadRequest{File: first}), 1, 3, 1, Counts{Inserted: 4})
		d.wantRows("A,1,10 A,2,null A,3,330 A,4,40 Z,1,9")
		wantReport(t, n.reload(ReloadRequest{}), 2, 5, 0, Counts{Inserted: 5})
		n.watch("a.csv", whole[:len(header)+24]+"4\nA,5,5\n") // the last row was not finished
		d.wantRows("A,1,10 A,2,null A,3,330 A,4,440 A,5,50 Z,1,90")
	})
}

func TestReloadOfAFollowedFile(t *testing.T) {
	for _, settings := range []string{keyed, appending} {
		t.Run(settings, func(t *testing.T) {
			onEach(t, func(t *testing.T, d *database) {
				const whole, h = header + "A,1,1\nA,2,M\nA,3,3\nA,4,4\nA,5,5\n", len(header)
				n := startNode(t, d, settings)
				n.piece(whole, 0, h+6)
				middle := n.piece(whole, h+6, h+18)
				n.piece(whole, 0, h+24) // offered again, with one new row
				n.piece(whole, 0, h+6)
				n.mend(mendedFields, settings)
				wantReport(t, n.reload(ReloadRequest{File: middle}), 1, 1, 1, Counts{Inserted: 2})
				d.wantRows("A,1,1 A,2,null A,3,30 A,4,4")
				wantReport(t, n.reload(ReloadRequest{}), 4, 4, 0, Counts{Inserted: 4})
				n.piece(whole, h+24, len(whole))
				wantEqual(t, d.read("readings ORDER BY hour", "temp", "dxp_line"), "10,2 null,3 30,4 40,5 50,6")

				n.mend("{station: {}, hour: {type: int}, temp: {from: TT}}", settings)
				wantEqual(t, n.reload(ReloadRequest{}).Failed, 4)
				wantEqual(t, d.read("readings", "count(*)"), "5")
			})
		})
	}
}

func TestReloadFillsANewLoad(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		const whole = bothHeader + "A,1,1,1\nA,2,2,2\n"
		n := newNode(t, d, nil)
		n.twoLoads(d.url, "", "files: [nothing]")
		n.start()
		n.piece(whole, 0, len(whole)-8)
		n.piece(whole, len(whole)-8, len(whole))
		n.watch("a.csv", bothHeader+"B,1,1,3\n")
		n.watch("a.csv", bothHeader+"B,1,1,3\nB,2,2,4\n")
		n.twoLoads(d.url, "", "")
		for range 2 {
			_, err := n.manager.Reload(t.Context(), ReloadRequest{Load: "b"})
			must(t, err)
			wantEqual(t, d.read("other ORDER BY wind", "wind"), "1 2 3 4")
		}
	})
}

func TestAReloadOutlivesItsCallerAndItsNode(t *testing.T) {
	onSQLite(t, func(t *testing.T, d *database) {
		n := startNode(t, d, appending)
		n.put("a.csv", header+"A,1,1\n")
		n.mend(mendedFields, appending)
		n.awaitState(Idle)
		d.run("BEGIN", "UPDATE dxp_loads SET files = files") // which holds the reload up
		ctx, leave := context.WithCancel(t.Context())
		left := make(chan error)
		go func() {
			_, err := n.manager.Reload(ctx, ReloadRequest{Queue: "in"})
			left <- err
		}()
		n.await("the stored request", func() bool { return n.x.Stored(reloadValue) != nil })
		leave()
		wantEqual(t, <-left, context.Canceled)
		n.stop()
		d.run("ROLLBACK")
		d.wantRows("A,1,1")
		n.start()
		n.await("the reload's end", func() bool { return n.x.Stored(reloadValue) == nil })
		d.wantRows("A,1,10")
	})
}

func TestReloadLeavesTheRowsOfADamagedCopy(t *testing.T) {
	t.Parallel()
	n := startNode(t, openDatabase(t, "sqlite", newSQLite(t)), appending)
	n.send(&message.File{Name: "a.csv"}, header+"A,1,1\n")
	n.drain()
	packs, err := filepath.Glob(filepath.Join(n.dir, "archive", "*", "pack"))
	must(t, err)
	must(t, os.Truncate(packs[0], 3))
	wantContains(t, n.reload(ReloadRequest{}).Failures[0].Reason, "damaged")
	n.d.wantRows("A,1,1")
}
