package cluster_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dxp/client"
	"dxp/internal/archive"
	"dxp/internal/backup"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/filetree"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/vault"
	"dxp/message"
)

const keeping = "queues: {q: {keep: 1h}}\napps: {app: {send: [q], receive: [q]}}"

// holdings are what a node keeps in files beside its journal.
type holdings struct {
	t    *testing.T
	home map[string]string
	kept map[message.ID]string
}

// secret starts every content, so that it can be searched for.
const secret = "a secret of the app's "

func content(size int) string {
	random := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(random)
	return secret + string(random)
}

func homeOf(n *node.Node) *filetree.View { return n.Files.View(n.Exchange.As("app")) }

// add appends to two files, and has a small and a large message kept.
func (h *holdings) add(n *node.Node) {
	t, ctx := h.t, h.t.Context()
	for name, sizes := range map[string][]int{"/home/large": {600_000}, "/home/log": {300_000, 10, 20, 10, 500, 10}} {
		for _, size := range sizes {
			w, err := homeOf(n).Create(ctx, name, filetree.WriteOptions{Create: true, Append: true})
			must(t, err)
			_, err = io.WriteString(w, content(size))
			must(t, err)
			must(t, w.Close())
			h.home[name] += content(size)
		}
	}
	c := nodetest.Dial(t, n.Admin)
	r, err := c.Receive(ctx, "q", client.ReceiveOptions{})
	must(t, err)
	for _, size := range []int{len(h.kept), 700_000} {
		id, err := c.Send(ctx, "q", &message.Message{Body: []byte(content(size))})
		must(t, err)
		d, err := r.Next(ctx)
		must(t, err)
		d.Ack()
		h.kept[id] = content(size)
	}
	must(t, r.Close(ctx))
	nodetest.Await(t, "the messages are kept", func() bool { return len(n.Exchange.AwaitingKeep()) == 0 })
}

func (h *holdings) check(n *node.Node) {
	t := h.t
	t.Helper()
	for name, want := range h.home {
		file, err := homeOf(n).Open(name)
		must(t, err)
		got, err := io.ReadAll(io.NewSectionReader(file, 0, file.Info().Size))
		must(t, err)
		if must(t, file.Close()); string(got) != want {
			t.Errorf("%s has changed: it has %d bytes of %d", name, len(got), len(want))
		}
	}
	for id, want := range h.kept {
		_, body, err := n.Backup.Kept.Open(id)
		must(t, err)
		got, err := io.ReadAll(body)
		must(t, err)
		if must(t, body.Close()); string(got) != want {
			t.Errorf("the kept copy of %s has changed", id)
		}
	}
}

func awaitFiles(t *testing.T, n *node.Node, kind string, done func(names map[string]bool) bool) {
	t.Helper()
	nodetest.Await(t, "the cluster has no more "+kind+" than it needs", func() bool {
		names, err := n.Exchange.ClusterFiles(kind).List(t.Context())
		return err == nil && done(names)
	})
}

func TestUploadsAndKeptFilesFollowTheNode(t *testing.T) {
	t.Parallel()
	key := vault.New([vault.KeySize]byte{1})
	h := &holdings{t, map[string]string{}, map[message.ID]string{}}
	single := nodetest.Start(t, keeping, func(o *node.Options) { o.Vault = key })
	h.add(single.Node)
	single.Stop()

	c := nodetest.StartCluster(t, "{}", func(i int, o *node.Options) {
		if o.Vault = key; i == 0 {
			o.Dir = single.Options.Dir
		}
	})
	// The first comes back to a folder that is out of date.
	for _, i := range []int{1, 0} {
		switchTo(t, c, c.Members[i])
		_, n := c.Active()
		h.add(n)
		h.check(n)
	}
	switchTo(t, c, c.Members[2])
	_, n := c.Active()
	var saved bytes.Buffer
	must(t, n.Backup.Write(t.Context(), &saved))
	h.check(n)
	must(t, filepath.WalkDir(c.Members[1].Options.Dir, func(path string, _ fs.DirEntry, _ error) error {
		if stored, _ := os.ReadFile(path); bytes.Contains(stored, []byte(secret)) { // the engine may have removed it
			return fmt.Errorf("%s is not encrypted", path)
		}
		return nil
	}))

	restored := filepath.Join(t.TempDir(), "data")
	_, err := backup.Restore(t.Context(), &saved, key, backup.Target{Dir: restored})
	must(t, err)
	h.check(nodetest.Start(t, "{}", func(o *node.Options) { o.Dir = restored }).Node)

	for name := range h.home {
		must(t, homeOf(n).Remove(t.Context(), name))
	}
	_, err = n.Exchange.System().Apply(t.Context(), config.Source{Path: single.Options.Apply.Path, Text: []byte(strings.Replace(keeping, "1h", "1s", 1))}, exchange.ApplyOptions{})
	must(t, err)
	for _, kind := range []string{filetree.Folder, archive.FolderName} {
		awaitFiles(t, n, kind, func(names map[string]bool) bool { return len(names) == 0 })
	}
}

func TestAClosedShelfsParcelsAreJoined(t *testing.T) {
	t.Parallel()
	c := nodetest.StartCluster(t, queues)
	_, n := c.Active()
	h := &holdings{t: t, kept: map[message.ID]string{}}
	const retention = 64 * time.Second // of which a shelf spans four
	for i := range 30 {
		m := &message.Message{ID: message.ID{Node: 1, Seq: uint64(i + 1)}, Accepted: time.Now(), Body: []byte(content(i))}
		must(t, n.Backup.Kept.Keep("q", retention, []archive.Item{{Message: m}}))
		h.kept[m.ID] = content(i)
	}
	awaitFiles(t, n, archive.FolderName, func(names map[string]bool) bool {
		must(t, n.Backup.Kept.AwaitWhole(t.Context()))
		must(t, n.Backup.Kept.Tidy(t.Context(), nil, n.Exchange.Room))
		return len(names) < len(h.kept)
	})
	switchTo(t, c, standbyOf(c))
	_, n = c.Active()
	h.check(n)
}
