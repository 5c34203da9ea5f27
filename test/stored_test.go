package test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"dxp/client"
	"dxp/message"
)

const marker = "top-secret"

const storing = `
queues: {in: {}, held: {}, done: {keep: 1h}}
databases: {main: "sqlite:rows.db"}
formats: {f: {fields: {word: {type: text}}}}
loads: {l: {queue: in, format: f, database: main, table: t, append: true}}
apps: {top-secret-app: {send: [held]}}
`

// tree returns the content of each file under dir, but for the ballast, which is large and random.
func tree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "ballast" {
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = string(content)
		return err
	}))
	return files
}

func filesWith(t *testing.T, dir, text string) (paths []string) {
	t.Helper()
	for path, content := range tree(t, dir) {
		if strings.Contains(path+content, text) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (h *hub) keptFiles() int { return len(decode[[]any](h.t, h.dxp("files", "list", "--json").ok())) }

// storeSecrets leaves the marker in small, large, loaded, delivered and dead-lettered content.
func (h *hub) storeSecrets() (large string) {
	large = "word\n" + marker + fmt.Sprintf("%x\n", noise(1, 300<<10))
	h.dxp("send", "held", marker+" small").ok()
	h.dxp("put", "held", h.write(marker+"-large.csv", large)).ok()
	h.dxp("put", "in", h.write(marker+".csv", "word\n"+marker+"\n"), h.write("rows.csv", "word\n"+strings.Repeat(marker+"\n", 30_000))).ok()
	h.dxp("put", "in", h.write("dead.csv", "other\n"+marker+"\n")).ok()
	h.dxp("put", "done", marker+"-large.csv").ok()
	h.dxp("get", "done", "out", "--count", "1").ok()
	h.await("all is loaded, dead or kept", func() bool {
		return h.queue("in").Dead == 1 && h.keptFiles() == 3
	})
	return large
}

func (h *hub) checkSecrets(large string) {
	h.t.Helper()
	equal(h.t, h.dxp("files", "get", marker+".csv").ok(), "word\n"+marker+"\n")
	equal(h.t, h.dxp("files", "get", marker+"-large.csv").ok(), large)
	contains(h.t, h.dxp("dead", "list").ok(), "dead.csv")
	contains(h.t, h.dxp("receive", "held", "--count", "1").ok(), marker+" small")
	h.dxp("get", "held", "again", "--count", "1").ok()
	equal(h.t, h.read("again/"+marker+"-large.csv"), large)
}

// restore replaces the hub's data folder with what a backup holds, and starts it on that.
func (h *hub) restore(file string, flags ...string) {
	h.t.Helper()
	h.Kill()
	must(h.t, os.RemoveAll(h.path("dxp-data")))
	contains(h.t, h.dxp(append([]string{"restore", file}, flags...)...).ok(), "is restored")
	h.restart()
}

func TestAnEncryptedNodeStoresNothingReadableAndNeedsItsKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.dxp("data-key", "data.key").ok()
	s.dxp("data-key", "other.key").ok()
	h := s.serve(storing, "--data-key", "data.key")
	large := h.storeSecrets()
	h.dxp("backup", "hub.dxp-backup").ok()
	h.Kill()
	equal(t, fmt.Sprint(filesWith(t, h.path("dxp-data"), marker)), "[]")
	equal(t, strings.Contains(h.read("hub.dxp-backup"), marker), false)

	before := tree(t, h.path("dxp-data"))
	serve := []string{"serve", "--listen", "127.0.0.1:0"}
	h.dxp(serve...).fails("is encrypted", "--data-key")
	h.dxp(append(serve, "--data-key", "other.key")...).fails("another key")
	h.dxp(append(serve, "--data-key", "dxp.yaml")...).fails("not a data key")
	h.dxp(append(serve, "--data-key", "dxp-data/data.key")...).fails("within the data folder")
	equal(t, maps.Equal(before, tree(t, h.path("dxp-data"))), true)
	h.restart()
	h.checkSecrets(large)

	h.dxp("restore", "hub.dxp-backup", "--verify").fails("is encrypted")
	h.flags = []string{"--data-key", "other.key"}
	h.restore("hub.dxp-backup", "--data-key", "data.key", "--new-data-key", "other.key")
	h.checkSecrets(large)
}

func TestAnExistingFolderIsEncryptedByRestoringItsBackup(t *testing.T) {
	t.Parallel()
	h := startHub(t, storing)
	large := h.storeSecrets()
	h.dxp("backup", "refused", "--profile", h.key(marker+"-app")).fails("may not administer")
	h.write("hub.dxp-backup", h.dxp("backup", "-").ok())
	h.dxp("backup", "hub.dxp-backup").fails("exists already")
	if left, _ := filepath.Glob(h.path("*refused*")); len(left) > 0 {
		t.Errorf("a refused backup left %v", left)
	}
	h.Kill()
	if found := filesWith(t, h.path("dxp-data"), marker); len(found) < 4 {
		t.Fatalf("without a key, the marker is only in %v", found)
	}
	h.dxp("data-key", "data.key").ok()
	h.dxp("serve", "--listen", "127.0.0.1:0", "--data-key", "data.key").fails("is not encrypted", "dxp restore")
	h.dxp("restore", "hub.dxp-backup").fails("not empty")
	contains(t, h.dxp("restore", "-", "--verify").input(h.read("hub.dxp-backup")).ok(), "3 messages, 3 kept files", "It is sound")

	h.flags = []string{"--data-key", "data.key"}
	h.restore("hub.dxp-backup", h.flags...)
	h.checkSecrets(large)
	h.Kill()
	equal(t, fmt.Sprint(filesWith(t, h.path("dxp-data"), marker)), "[]")
}

func TestABackupUnderLoadHasEveryMessageAcknowledgedBeforeIt(t *testing.T) {
	t.Parallel()
	h := startHub(t, "queues: {wanted: {}, busy: {}}", "--compress")
	c := h.client()
	ctx, stop := context.WithCancel(h.context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	// Every message of wanted stays, among enough garbage for the journal to be packed and purged.
	var mu sync.Mutex
	acknowledged := map[message.ID][]byte{}
	var garbage atomic.Int64
	for sender := range uint64(2) {
		running.Go(func() {
			for i := uint64(0); ctx.Err() == nil; i++ {
				body := noise(2*i+sender, 100)
				if i%50 == 0 {
					body = noise(2*i+sender, message.MaxInline+1)
				}
				if id, err := c.Send(ctx, "wanted", &message.Message{Body: body}); err == nil {
					mu.Lock()
					acknowledged[id] = body
					mu.Unlock()
				}
			}
		})
	}
	running.Go(func() {
		for ctx.Err() == nil {
			_, _ = c.SendAsync(ctx, "busy", &message.Message{Body: make([]byte, message.MaxInline)})
		}
	})
	busy, err := c.Receive(ctx, "busy", client.ReceiveOptions{})
	must(t, err)
	running.Go(func() {
		for d, err := busy.Next(ctx); err == nil; d, err = busy.Next(ctx) {
			garbage.Add(int64(len(d.Body)))
			d.Ack()
		}
	})
	h.await("the journal is being purged", func() bool { return garbage.Load() > h.status().JournalBytes+16<<20 })
	mu.Lock()
	want := maps.Clone(acknowledged)
	mu.Unlock()
	h.dxp("backup", "hub.dxp-backup").ok()
	stop()
	running.Wait()

	h.restore("hub.dxp-backup")
	c, ctx = h.client(), h.context()
	info, err := c.Info(ctx)
	must(t, err)
	wanted, err := c.Receive(ctx, "wanted", client.ReceiveOptions{})
	must(t, err)
	equal(t, len(want) > 0, true)
	for range h.queue("wanted").Messages {
		d, err := wanted.Next(ctx)
		must(t, err)
		if body, before := want[d.ID]; before && !bytes.Equal(body, d.Body) || d.ID.Node == info.Incarnation {
			t.Fatalf("message %s has changed", d.ID)
		}
		delete(want, d.ID)
	}
	equal(t, len(want), 0)
}

// The database goes on while the node is put back, so files come again: from the queue, and from the folder.
func TestARestoredNodeLoadsNoFileTwice(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	must(t, os.Mkdir(s.path("inbox"), 0o700))
	h := s.serve(storing + "folders: {inbox: {path: inbox, to: in, settle: 0s}}")
	db := openSQLite(t, h.path("rows.db"))
	h.dxp("queue", "pause", "in").ok()
	h.dxp("put", "in", h.write("put.csv", "word\nput\n")).ok()
	h.write("inbox/watched.csv", "word\nwatched\n")
	h.await("both wait", func() bool { return h.queue("in").Messages == 2 })
	h.dxp("backup", "hub.dxp-backup").ok()
	h.write("inbox/later.csv", "word\nlater\n")
	h.await("the folder is watched again", func() bool { return h.queue("in").Messages == 3 })
	h.dxp("queue", "resume", "in").ok()
	h.awaitEmptyQueues()

	h.restore("hub.dxp-backup")
	if states, _ := filepath.Glob(h.path("dxp-data/folders/*/state.db")); len(states) != 1 {
		t.Errorf("the folder's state is %v", states)
	}
	h.await("the folder's files are offered again", func() bool { return h.queue("in").Messages == 4 })
	h.dxp("queue", "resume", "in").ok()
	h.awaitEmptyQueues()
	equal(t, db.number("SELECT count(*) FROM t"), 3)
}

func TestDeliveredFilesAreArchivedAndBackupsAreScheduled(t *testing.T) {
	t.Parallel()
	h := startHub(t, `
queues: {out: {keep_size: 1B, archive: old}}
backups: {nightly: {path: copies, schedule: "0 2 * * *", zone: Asia/Shanghai}}`)
	h.dxp("put", "out", h.write("first.csv", "1"), h.write("second.csv", "2")).ok()
	h.dxp("get", "out", "got", "--count", "1").ok()
	find := func(pattern string) []string {
		paths, _ := filepath.Glob(h.path(pattern))
		return paths
	}
	h.await("the delivered file has moved to the folder", func() bool {
		return len(find("old/queue-out/*/list-*.jsonl")) == 1 && h.keptFiles() == 0
	})
	equal(t, len(find("old/queue-out/*/*-first.csv")), 1)
	equal(t, h.queue("out").Messages, 1)

	h.await("a first backup is there", func() bool { return len(find("copies/nightly-*")) == 1 })
	h.dxp("restore", "--verify", find("copies/nightly-*")[0]).ok()
	contains(t, h.dxp("status").ok(), "nightly", "T18:00:00Z")
}
