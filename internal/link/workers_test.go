package link_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/ncruces/go-sqlite3/driver" // for database/sql

	"dxp/internal/config"
	"dxp/internal/nettest"
	"dxp/internal/nodetest"
	"dxp/message"
)

const easternWork = `
queues: {readings: {home: east}, reports: {home: east}, outgoing: {home: east}}
databases: {local: "sqlite:DIR/local.db"}
formats:
  base: {type: csv, fields: {station: {}, temp: {type: float}}}
  middle: {extends: base, decimal: ","}
  hourly: {extends: middle, missing: ["-"]}
  unused: {extends: base}
loads:
  readings: {queue: readings, format: hourly, database: local, table: readings, append: true}
  reports: {queue: reports, format: catalogue, database: local, table: reports, append: true}
publications:
  outgoing: {from: queue/outgoing, to: ["PUBLISHED"]}
folders:
  inbox: {path: "DIR/inbox", to: central, home: east, settle: 0s}
`

func TestWorkersRunAtTheirHomeAndOnlyThere(t *testing.T) {
	s, dir := startHub(t), t.TempDir()
	s.must(os.Mkdir(filepath.Join(dir, "inbox"), 0o700))
	s.must(os.Mkdir(filepath.Join(dir, "published"), 0o700))
	s.must(os.WriteFile(filepath.Join(dir, "inbox", "found"), []byte("found"), 0o600))
	s.must(s.apply(strings.NewReplacer("DIR", filepath.ToSlash(dir), "PUBLISHED", config.FileURL(filepath.Join(dir, "published"))).Replace(easternWork)))
	s.west = s.hub.StartGateway(t, "west", s.hub, nettest.Link{})
	erp := s.as("erp", s.hub)
	for queue, body := range map[string]string{
		"readings": "station;temp\n001;1,5\n",
		"reports":  "any file",
		"outgoing": "published",
	} {
		s.send(erp, queue, &message.Message{File: &message.File{Name: queue}, Body: []byte(body)})
	}
	for _, n := range []*nodetest.Node{s.hub, s.west.Node} {
		if doc, _ := n.Exchange.Config(); len(doc.Loads)+len(doc.Publications)+len(doc.Folders) > 0 {
			t.Errorf("%s runs the work of east", n.Exchange.Name())
		}
	}
	if found, _ := filepath.Glob(filepath.Join(dir, "*.db")); len(found) > 0 || s.waiting(s.hub, "central") > 0 {
		t.Errorf("work was done before east had started")
	}

	s.east = s.hub.StartGateway(t, "east", s.hub, nettest.Link{})
	if m := s.next(s.receive(erp, "central")); string(m.Body) != "found" || m.Node != "east" {
		t.Errorf("the folder's file came as %q from %q", m.Body, m.Node)
	}
	nodetest.Await(t, "the file is published", func() bool {
		content, _ := os.ReadFile(filepath.Join(dir, "published", "outgoing"))
		return string(content) == "published"
	})
	nodetest.Await(t, "both files are loaded", func() bool {
		return s.hub.Exchange.Backlog("east").Messages+s.waiting(s.east.Node, "readings")+s.waiting(s.east.Node, "reports") == 0
	})
	s.deadLetters(s.east.Node, 0)
	db := value(sql.Open("sqlite3", filepath.Join(dir, "local.db")))
	defer func() { _ = db.Close() }()
	var temp float64
	var reports int
	s.must(db.QueryRow("SELECT temp, (SELECT count(*) FROM reports) FROM readings").Scan(&temp, &reports))
	if doc, _ := s.east.Exchange.Config(); temp != 1.5 || reports == 0 || len(doc.Formats) != 3 {
		t.Errorf("loaded %v and %d reports, with %d formats", temp, reports, len(doc.Formats))
	}
}

func TestTheSDKSeesWhereAMessageCameFromAndWhenItExpires(t *testing.T) {
	s := startHub(t)
	erp := s.as("erp", s.hub)
	s.send(erp, "eastern", &message.Message{TTL: time.Hour})
	s.east = s.hub.StartGateway(t, "east", s.hub, nettest.Link{})
	m := s.next(s.receive(s.as("shop", s.east), "eastern"))
	if m.Node != config.Hub || m.TTL >= time.Hour || !m.Arrived.After(m.Accepted) || m.Expires().Before(m.Accepted.Add(time.Hour-time.Millisecond)) {
		t.Errorf("it came from %q, was accepted at %v, arrived at %v and expires at %v", m.Node, m.Accepted, m.Arrived, m.Expires())
	}
}
