package load

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dxp/internal/config"
	"dxp/internal/convert"
	"dxp/message"
)

// asDocument does what dxp convert --to xml does.
func (n *node) asDocument(body, sender string) string {
	n.t.Helper()
	doc, _ := n.x.Config()
	converter, err := doc.Converter("plain")
	must(n.t, err)
	var out strings.Builder
	writer, err := convert.NewWriter(&out, "xml", converter.Columns())
	must(n.t, err)
	reader := converter.Open(strings.NewReader(body), convert.Origin{Sender: sender})
	defer reader.Close()
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			must(n.t, writer.Close())
			return out.String()
		}
		must(n.t, err)
		must(n.t, writer.Write(batch.Records))
	}
}

func (n *node) sendAs(app, body string) {
	n.t.Helper()
	_, err := n.x.Local(app, config.App{Send: []string{"in"}}).Send(n.t.Context(), "in", &message.Message{Kind: message.Text, Body: []byte(body)})
	must(n.t, err)
	n.drain()
}

func TestADocumentGivesTheRowsOfItsFile(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := newNode(t, d, nil)
		n.fields = `{"站号": {from: id}, at: {type: time, layout: "%d.%m.%Y %H", zone: Asia/Shanghai}, day: {type: date}, n: {type: int, missing: "-9"}, ` +
			`x: {type: float, scale: 0.1}, amount: {type: decimal}, ok: {type: bool}, note: {}}, decimal: ","`
		n.configure(`key: ["站号", at]`)
		n.start()
		const body = "id;at;day;n;x;amount;ok;note\n007;02.01.2026 03;1969-12-31;5;-123;12345678901234567890,123456789;true;\"<a> & \"\"b\"\"\t\n]]>\"\n008;02.01.2026 04;;-9;;;;\n"
		all := func() string {
			return d.read("readings ORDER BY 1", `"站号"`, "at", "day", "n", "x", "amount", "ok", "note")
		}
		n.wantCounts(n.put("a.xml", n.asDocument(body, "")), Counts{Inserted: 2})
		fromDocument := all()
		n.wantCounts(n.put("a.csv", body), Counts{Duplicates: 2})
		wantEqual(t, all(), fromDocument)
		wantEqual(t, n.reload(ReloadRequest{}).Counts, Counts{Inserted: 2, Duplicates: 2})
	})
}

func TestADocumentCannotSlipPastTheSender(t *testing.T) {
	t.Parallel()
	const rest = ", hour: {type: int}, temp: {type: int, max: 60}}"
	for fields, want := range map[string][2]string{
		"{station: {sender: 'station-(.*)'}":                                                       {"A,1,10", "may send only rows of"},
		"{station: {take: sender, pattern: 'station-(.*)'}":                                        {"A,1,10 B,1,20", ""},
		"{station: {take: message.sender, pattern: 'station-(.*)'}":                                {"A,1,10 B,1,20", ""},
		"{by: {take: message.sender}, id: {from: station}, station: {take: id}":                    {"A,1,20", ""},
		"{id: {from: station, sender: 'station-(.*)', hidden: true}, station: {take: id}":          {"A,1,10", "could not hold it to its sender"},
		"{id: {from: station, sender: 'station-(.*)'}, station: {take: id}":                        {"A,1,10", "may send only rows of"},
		"{id: {from: station, sender: 'station-(.*)'}, station: {expr: 'file.size > 0 ? id : id'}": {"A,1,10", "could not hold it to its sender"},
	} {
		n := newNode(t, openDatabase(t, "sqlite", newSQLite(t)), nil)
		n.fields = fields + rest
		n.configure(keyed)
		n.start()
		n.sendAs("station-A", header+"A,1,10\n")
		n.sendAs("station-B", n.asDocument(header+"A,1,20\n", "station-A"))
		n.d.wantRows(want[0])
		if want[1] != "" {
			wantContains(t, n.wantDead("")[0], want[1])
		}
	}
}

func TestADocumentCannotNameAnotherStationInACopyOfACheckedField(t *testing.T) {
	t.Parallel()
	n := newNode(t, openDatabase(t, "sqlite", newSQLite(t)), nil)
	n.fields = "{id: {from: station, sender: 'station-(.*)'}, via: {take: id, hidden: true}, station: {expr: via}, hour: {type: int}, temp: {type: int}}"
	n.configure(keyed)
	n.start()
	n.sendAs("station-A", header+"A,1,10\n")
	own := n.asDocument(header+"B,1,20\n", "station-B")
	wantContains(t, own, `"station">B<`)
	n.sendAs("station-B", strings.Replace(own, `"station">B<`, `"station">A<`, 1))
	n.d.wantRows("A,1,10 B,1,20")
}

func TestAFormatKnowsWhereItsFileCameFrom(t *testing.T) {
	t.Parallel()
	n := newNode(t, openDatabase(t, "sqlite", newSQLite(t)), nil)
	n.fields = "{station: {}, name: {take: file.name}, place: {take: file.location}, at: {take: file.modified, type: time}, shift: {take: properties.shift}}"
	n.configure(appending)
	n.start()
	id, err := n.x.System().Send(t.Context(), "in", &message.Message{
		File: &message.File{Name: "a.csv", Modified: time.Unix(86400, 0)}, Properties: map[string]any{"shift": int32(3)}, Body: []byte(header + "A,1,1\n"),
	})
	must(t, err)
	n.drain()
	wantEqual(t, n.d.read("readings", "name", "place", "at", "shift"), "a.csv,/v1/files/"+id.String()+",1970-01-02T00:00:00Z,3")
}

func TestAFormatRunsProgramsOnlyFromTheNodesFolder(t *testing.T) {
	t.Parallel()
	n := newNode(t, openDatabase(t, "sqlite", newSQLite(t)), nil)
	n.fields = readingFields + ", command: [decode]"
	n.formatType = "command"
	n.configure(keyed)
	n.start()
	n.send(nil, "anything")
	wantEqual(t, n.awaitState(Waiting).Error, "a file cannot be read now: this node allows no commands: start it with 'dxp serve --commands DIR'")
	n.stop()
	n.commands = t.TempDir()
	must(t, os.WriteFile(filepath.Join(n.commands, "decode"), []byte("#!/bin/sh\necho '{\"station\": \"A\", \"hour\": 1, \"temp\": 10}'\n"), 0o700))
	n.start()
	n.drain()
	n.d.wantRows("A,1,10")
}

func tarOf(t *testing.T, bodies ...string) string {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for i, body := range bodies {
		must(t, archive.WriteHeader(&tar.Header{Name: fmt.Sprintf("%d.csv", i+1), Size: int64(len(body))}))
		_, err := archive.Write([]byte(body))
		must(t, err)
	}
	must(t, archive.Close())
	return out.String()
}

func TestTheMembersOfAnArchive(t *testing.T) {
	members := []string{header + "A,1,1\nA,2,x\nA,3,3\n", header + "A,1,9\n", header + "B,1,1\nB,2,2\n"}
	t.Run("keyed", func(t *testing.T) {
		onSQLite(t, func(t *testing.T, d *database) {
			n := startNode(t, d, keyed)
			n.wantCounts(n.put("all.tar", tarOf(t, members...)), Counts{Inserted: 4, Rejected: 2})
			rejects := n.rejects(RejectFilter{})
			wantEqual(t, rejects[0].Reason, "2.csv: line 2 has the same key, with other values")
			wantEqual(t, strings.HasPrefix(rejects[1].Reason, "1.csv: temp"), true)
		})
	})
	t.Run("growing", func(t *testing.T) {
		onSQLite(t, func(t *testing.T, d *database) {
			n := startNode(t, d, appending)
			for _, padding := range []int{0, 0, 512, 1024} {
				n.watch("all.tar", tarOf(t, members...)+strings.Repeat("\x00", padding))
			}
			n.wantDead()
			d.wantRows("A,1,1 A,1,9 A,3,3 B,1,1 B,2,2")
			wantEqual(t, len(n.rejects(RejectFilter{})), 1)
		})
	})
}

func TestSeveralRowsFromOneLine(t *testing.T) {
	const fields = `{station: {}, hour: {take: group, type: int}, temp: {from: "t{group}", type: int}}, unpivot: [1, 2, 3]`
	const whole = "station,t1,t2,t3\nA,1,x,y\nB,4,5,66\nC,7,8,9\n"
	for _, settings := range []string{keyed, appending} {
		t.Run(settings, func(t *testing.T) {
			onSQLite(t, func(t *testing.T, d *database) {
				n := newNode(t, d, nil)
				n.mend(fields, settings)
				n.start()
				for _, cut := range []int{len("6\nC,7,8,9\n"), len("C,7,8,9\n"), 0} {
					n.watch("a.csv", whole[:len(whole)-cut])
				}
				d.wantRows("A,1,1 B,1,4 B,2,5 B,3,66 C,1,7 C,2,8 C,3,9")
				if settings == appending {
					wantEqual(t, d.read("dxp_rejects", "text"), "A,1,x,y")
					return
				}
				again := n.put("b.csv", "station,t1,t2,t3\nD,1,2,3\nD,4,5,6\n")
				n.wantCounts(again, Counts{Inserted: 3, Rejected: 3})
				var exported []string
				must(t, n.manager.ExportRejects(t.Context(), RejectFilter{File: again}, func(r Reject) error {
					exported = append(exported, r.Text)
					return nil
				}))
				wantEqual(t, fmt.Sprint(exported), "[D,4,5,6]")
			})
		})
	}
}
