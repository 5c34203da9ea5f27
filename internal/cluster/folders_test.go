package cluster_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"dxp/client"
	"dxp/internal/backup"
	"dxp/internal/node"
	"dxp/internal/nodetest"
)

func TestASharedFolderIsShippedOnce(t *testing.T) {
	t.Parallel()
	share, turn := t.TempDir(), 0
	log, err := os.Create(filepath.Join(share, "logger.dat"))
	must(t, err)
	defer func() { must(t, log.Close()) }()
	// grow adds a file and a line, and wants these, and nothing that has come before.
	grow := func(n *node.Node) {
		t.Helper()
		turn++
		file, line := fmt.Sprint("file ", turn), fmt.Sprintln("line", turn)
		_, err := log.WriteString(line)
		must(t, err)
		draft := filepath.Join(t.TempDir(), "draft")
		must(t, os.WriteFile(draft, []byte(file), 0o600))
		must(t, os.Rename(draft, filepath.Join(share, file)))
		tr := newTraffic(t, nodetest.Dial(t, n.Admin))
		r, err := tr.client.Receive(tr.ctx, "q", client.ReceiveOptions{})
		must(t, err)
		for want := map[string]bool{file: true, line: true}; len(want) > 0; {
			d, err := r.Next(tr.ctx)
			if must(t, err); !want[string(d.Body)] {
				t.Fatalf("turn %d has shipped %q", turn, d.Body)
			}
			delete(want, string(d.Body))
			d.Ack()
		}
		must(t, r.Close(tr.ctx))
	}
	single := nodetest.Start(t, fmt.Sprintf("%s\nfolders: {in: {path: %q, to: q, follow: ['*.dat'], settle: 20ms}}", queues, share))
	grow(single.Node)
	single.Stop()

	c := nodetest.StartCluster(t, "{}", func(i int, o *node.Options) {
		if i == 0 {
			o.Dir = single.Options.Dir
		}
	})
	var n *node.Node
	for _, i := range []int{1, 2, 0} {
		switchTo(t, c, c.Members[i])
		_, n = c.Active()
		grow(n)
	}

	var saved bytes.Buffer
	must(t, n.Backup.Write(t.Context(), &saved))
	restored := filepath.Join(t.TempDir(), "data")
	_, err = backup.Restore(t.Context(), &saved, nil, backup.Target{Dir: restored})
	must(t, err)
	alone := nodetest.Start(t, "{}", func(o *node.Options) { o.Dir = restored })
	nodetest.Await(t, "a restored node has taken the state out of its journal", func() bool { return len(alone.Exchange.StoredUnder("folders/")) == 0 })
}
