package check_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dxp/internal/agent"
	"dxp/internal/backup"
	"dxp/internal/config"
	"dxp/internal/filetree"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/vault"
)

// A release that raises a format's version adds fixtures with this, in about a minute. It never replaces any:
//
//	go test ./internal/check -run Fixtures -make v2
var makeVersion = flag.String("make", "", "first make the fixtures of this build, in this new folder of testdata")

// Nothing in it ends before the year 2100.
const fixtureConfig = `
queues: {work: {}, later: {}, failing: {}, done: {keep: 36000d}, logs: {}, inbox: {}}
topics: {news: {}}
subscriptions: {all-news: {topic: news}}
apps: {station: {send: ["queue/*", topic/news], receive: [topic/news]}}
expectations: {hourly: {queue: work, from: [station], schedule: "* * * * *", within: 10m}}
`

// maker fills a node with one of everything, and notes how to find it again.
type maker struct {
	*rig
	manifest
	root string // holds data, and what else belongs to the fixture
	key  *vault.Vault
}

func makeFixtures(t *testing.T, dir string) {
	must(t, os.MkdirAll(filepath.Dir(dir), 0o777))
	must(t, os.Mkdir(dir, 0o777))
	for _, name := range []string{"plain", "encrypted"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := &maker{root: t.TempDir()}
			if name == "encrypted" {
				must(t, vault.Generate(filepath.Join(m.root, "data.key")))
			}
			m.make(t)
			var packed bytes.Buffer
			out := zip.NewWriter(&packed)
			must(t, errors.Join(out.AddFS(os.DirFS(m.root)), out.Close(), os.WriteFile(filepath.Join(dir, name+".zip"), packed.Bytes(), 0o666)))
		})
	}
}

func (m *maker) make(t *testing.T) {
	m.key = keyIn(t, m.root)
	first := nodetest.Start(t, fixtureConfig, func(o *node.Options) { o.Vault = m.key })
	m.rig = &rig{t: t, Node: first.Node}
	m.Station = first.Profile(t, "station").Secret
	m.CA = first.Exchange.Authority().Certificate()
	m.fill("early")
	m.addWhatIsStoredOnce()
	m.await("the trace, the board and the small files are sealed", func() bool {
		trace, _ := os.ReadDir(filepath.Join(first.Options.Dir, "trace"))
		files, _ := os.ReadDir(filepath.Join(first.Options.Dir, filetree.Folder))
		return len(trace) >= 2 && len(files) > 0
	})
	m.InBackup = len(m.Probes)
	file := filepath.Join(m.root, "backup")
	must(t, backup.Save(file, func(out io.Writer) error { return first.Backup.Write(t.Context(), out) }))
	first.Stop()

	// A restored folder has a checkpoint, packs and an earlier incarnation. What follows is records.
	data := filepath.Join(t.TempDir(), "data")
	restore(t, file, m.key, data)
	second := nodetest.Start(t, "", func(o *node.Options) {
		o.Dir, o.Apply, o.Vault, o.Compress, o.CompressAfter = data, nil, m.key, m.key != nil, 10*time.Millisecond
	})
	m.Node = second.Node
	m.fill("late")
	m.addPartial()
	m.addAgents(second)
	time.Sleep(time.Second) // for the trace, the mark and the compression
	m.Made = time.Now().UTC()
	if m.key != nil { // the plain one is as after a kill
		second.Stop()
	}
	must(t, os.CopyFS(filepath.Join(m.root, "data"), os.DirFS(data)))
	must(t, os.Remove(filepath.Join(m.root, "data/journal/ballast")))
	must(t, os.Remove(filepath.Join(m.root, "data", node.AdminProfile)))
	text, err := json.MarshalIndent(m.manifest, "", " ")
	must(t, errors.Join(err, os.WriteFile(filepath.Join(m.root, "manifest.json"), text, 0o600)))
}

func (m *maker) await(what string, done func() bool) { nodetest.Await(m.t, what, done) }

func (m *maker) call(as, method, path, body string, header ...string) (answer struct {
	ID       string
	Location string
	Messages []struct{ Receipt string }
}) {
	m.t.Helper()
	secret := map[string]string{"station": m.Station, config.Admin: m.Admin.Secret}[as]
	got, text, err := m.request(as, secret, method, path, body, header...)
	if must(m.t, err); len(text) > 0 {
		must(m.t, json.Unmarshal(text, &answer))
	}
	answer.Location = got.Get("Location")
	return answer
}

func (m *maker) expect(p probe) { m.Probes = append(m.Probes, p) }

func digest(body string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(body))) }

// send expects the message in the queues.
func (m *maker) send(to, body string, queues ...string) (id string) {
	id = m.call("station", "POST", "/v1/send/"+to, body).ID
	for _, queue := range queues {
		m.expect(probe{Of: id, Path: "/v1/messages/" + id + "/body?queue=" + queue, SHA256: digest(body)})
	}
	return id
}

func (m *maker) answer(queue, outcome string) {
	got := m.call(config.Admin, "POST", "/v1/receive/queue/"+queue+"?wait=30s", "")
	m.call(config.Admin, "POST", "/v1/"+outcome, fmt.Sprintf(`{"receipts": [%q], "reason": "it is unreadable"}`, got.Messages[0].Receipt))
}

func (m *maker) fill(round string) {
	large := round + strings.Repeat("54511,2027-01-02,-3.5\n", 14_000)
	low := m.send("queue/work?priority=1&key=low-"+round+`&properties={"n":7}`, "low "+round, "work")
	high := m.send("queue/work?priority=9&group=g&ttl=800000h&file=high.csv", "high "+round, "work")
	m.expect(probe{Of: low + " " + high, Path: "/v1/browse/queue/work", InOrder: []string{high, low, `"n":7`}})
	m.send("queue/later?delay=800000h", "delayed "+round, "later")
	m.send("topic/news", "news "+round, "all-news")
	if m.key == nil || round == "late" { // which compresses it
		m.send("queue/work?file=large.csv", large, "work")
	}
	dead := m.send("queue/failing", "dead "+round, "failing")
	m.answer("failing", "reject")
	m.expect(probe{Of: dead, Path: "/v1/dead?id=" + dead, InOrder: []string{"it is unreadable"}})
	for _, body := range []string{"kept " + round, large} {
		if body == large && m.key != nil && round == "late" {
			continue // it would stay uncompressed for an hour
		}
		id := m.send("queue/done?file=kept.csv", body)
		m.answer("done", "ack")
		m.expect(probe{Of: id, Path: "/v1/files/" + id, SHA256: digest(body)})
		m.await("it is kept", func() bool { return m.probe(m.Probes[len(m.Probes)-1]) == nil })
	}
	m.putAtHome("/home/"+round, "at home "+round)
	m.call(config.Admin, "POST", "/v1/users/"+round+"?role=operator", "")
	m.expect(probe{Path: "/v1/users", InOrder: []string{round, "operator"}})
	m.expect(probe{Of: "trace", Path: "/v1/trace?of=" + low, InOrder: []string{"accepted", "work"}})
}

func (m *maker) putAtHome(name, body string) {
	w, err := m.Files.View(m.Exchange.As("station")).Create(m.t.Context(), name, filetree.WriteOptions{Create: true})
	must(m.t, err)
	_, err = io.WriteString(w, body)
	must(m.t, errors.Join(err, w.Close()))
	m.expect(probe{Of: name, Path: name, SHA256: digest(body)})
}

func (m *maker) addWhatIsStoredOnce() {
	m.call("station", "POST", "/v1/receive/topic/news?subscription=durable", "")
	id := m.send("topic/news", "for both", "all-news")
	m.expect(probe{Of: id, Path: "/v1/status", InOrder: []string{"durable"}})
	m.expect(probe{Path: "/v1/config", InOrder: []string{"all-news"}})
	m.expect(probe{Path: "/v1/config/versions", InOrder: []string{"dxp.yaml"}})
	m.expect(probe{Of: "board", Path: "/v1/board?expectation=hourly", InOrder: []string{"station"}})
	m.expect(probe{Of: "audit", Path: "/v1/audit/verify", InOrder: []string{"hash"}})
	if m.key == nil { // as neither would compress
		m.putAtHome("/home/large", strings.Repeat("a large file at home\n", 14_000))
		for range 500 {
			var outcome error
			m.Exchange.System().Record(&outcome, "queue.pause", "work")
		}
		m.await("a part of the audit log is sealed", func() bool {
			parts, _ := os.ReadDir(filepath.Join(m.Exchange.Dir, "audit"))
			return len(parts) > 0
		})
	}
}

func (m *maker) addPartial() {
	m.Upload = m.call("station", "POST", "/v1/uploads/queue/inbox", "", "Tus-Resumable", "1.0.0", "Upload-Length", fmt.Sprint(len(uploadStart+uploadRest))).Location
	m.call("station", "PATCH", m.Upload, uploadStart, tusPatch(0)...)
}

func (m *maker) addAgents(n *nodetest.Node) {
	options := agentOptions(m.t, filepath.Join(m.root, "agent"), "")
	_, err := agent.Run(m.t.Context(), nodetest.Dial(m.t, m.stationProfile(m.Station)), options)
	must(m.t, err)
	// The node's own is for a folder that is no longer watched, as the path would not last.
	must(m.t, os.CopyFS(filepath.Join(n.Options.Dir, "folders", "earlier"), os.DirFS(options.State)))
}
