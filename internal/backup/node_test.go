package backup_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"dxp/internal/archive"
	"dxp/internal/backup"
	"dxp/internal/filetree"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/vault"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// interrupted does something once the backup is past its snapshot, by the size of what has come.
type interrupted struct {
	bytes.Buffer
	meanwhile func()
}

func (w *interrupted) Write(p []byte) (int, error) {
	if w.Len() > 1000 && w.meanwhile != nil {
		w.meanwhile()
		w.meanwhile = nil
	}
	return w.Buffer.Write(p)
}

func TestHomeFilesAreEncryptedAndComeBackAsTheyWere(t *testing.T) {
	t.Parallel()
	key := vault.New([vault.KeySize]byte{1})
	n := nodetest.Start(t, "queues: {in: {keep: 1h}}\napps: {alice: {send: [in], receive: [in]}}", func(o *node.Options) { o.Vault = key })
	view := n.Files.View(n.Exchange.As("alice"))
	files := map[string][]byte{"/home/top-secret.txt": []byte("top-secret")}
	for _, name := range []string{"/send/in/large", "/home/a", "/home/b"} {
		noise := make([]byte, 3<<20)
		_, _ = rand.NewChaCha8([32]byte{name[len(name)-1]}).Read(noise)
		files[name] = append(noise, "top-secret"...)
	}
	for name, content := range files {
		w, err := view.Create(t.Context(), name, filetree.WriteOptions{Create: true, Truncate: true})
		must(t, err)
		_, err = w.Write(content)
		must(t, errors.Join(err, w.Close()))
	}
	out := &interrupted{meanwhile: func() { must(t, view.Remove(t.Context(), "/home/a")) }}
	must(t, n.Backup.Write(t.Context(), out))
	if out.meanwhile != nil {
		t.Fatal("nothing was removed during the backup")
	}
	n.Stop()
	must(t, filepath.WalkDir(n.Options.Dir, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(append(content, path...), []byte("top-secret")) {
			t.Errorf("%s is readable", path)
		}
		return err
	}))

	n.Options.Dir, n.Options.Vault = t.TempDir(), nil
	_, err := backup.Restore(t.Context(), out, key, backup.Target{Dir: n.Options.Dir})
	must(t, err)
	n.Restart(t)
	defer n.Stop()
	view, files["/receive/in/large"] = n.Files.View(n.Exchange.As("alice")), files["/send/in/large"]
	delete(files, "/send/in/large")
	for name, want := range files {
		r, err := view.Open(name)
		must(t, err)
		got, err := io.ReadAll(io.NewSectionReader(r, 0, r.Info().Size))
		if must(t, errors.Join(err, r.Close())); !bytes.Equal(got, want) {
			t.Errorf("%s has changed", name)
		}
	}

	// Deleting a waiting file is a delivery like any other.
	must(t, view.Remove(t.Context(), "/receive/in/large"))
	waiting := n.Exchange.AwaitingKeep()
	if kept, err := n.Backup.Kept.List(archive.Filter{Name: "large"}); err != nil || len(waiting)+len(kept) == 0 {
		t.Errorf("it was not kept: %v", err)
	}
}
