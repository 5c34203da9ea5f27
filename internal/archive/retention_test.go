package archive

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/shrink"
	"dxp/internal/vault"
	"dxp/message"
)

func (s *Store) retain(queue string, retention config.Retention) {
	s.retentions = func() map[string]config.Retention { return map[string]config.Retention{queue: retention} }
}

func (s *Store) at(since time.Duration) { s.now = func() time.Time { return epoch.Add(since) } }

func tidy(t *testing.T, s *Store) error {
	return s.Tidy(t.Context(), func(string) error { return nil }, func(int64) error { return nil })
}

func kept(t *testing.T, s *Store, queue string) (seqs []uint64) {
	t.Helper()
	entries, err := s.List(Filter{Queue: queue})
	must(t, err)
	for _, e := range slices.Backward(entries) {
		seqs = append(seqs, e.ID.Seq)
	}
	return seqs
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, err := os.ReadFile(filepath.Join(dir, name))
			files[name] = string(content)
			return err
		}
		return err
	}))
	return files
}

func inMemory(seq uint64, body string) Item {
	return large(seq, body, func() (io.ReadSeekCloser, error) { return memoryBody{strings.NewReader(body)}, nil })
}

func TestASizeLimitRemovesTheOldestOfItsQueueOnly(t *testing.T) {
	const limit = 100_000
	s := openAt(t, t.TempDir(), epoch)
	s.retain("q", config.Retention{Age: config.Forever, Size: limit})
	var items []Item
	for seq := range uint64(150) {
		items = append(items, small(seq+1, "s", "a", strings.Repeat("x", 1000)))
	}
	must(t, s.Keep("other", week, items))
	must(t, s.Keep("q", week, items))
	must(t, s.Expire())
	status, left := s.Status(), kept(t, s, "q")
	if size := status[1].Bytes; size > limit || size < limit-limit/shelfShare || left[len(left)-1] != 150 || int(left[0])+len(left) != 151 {
		t.Fatalf("%+v: %v", status, left)
	}
	if others := kept(t, s, "other"); len(others) != 150 {
		t.Fatalf("the other queue has %d", len(others))
	}
}

func TestAChangedAgeAppliesToWhatIsKeptAlready(t *testing.T) {
	s := openAt(t, t.TempDir(), epoch)
	must(t, s.Keep("q", time.Hour, []Item{small(1, "s", "a", "one")}))
	s.retain("q", config.Retention{Age: week})
	s.at(2 * time.Hour)
	must(t, tidy(t, s))
	if e, _ := s.List(Filter{}); len(e) != 1 || !e[0].Expires.Equal(epoch.Add(week)) {
		t.Fatalf("got %+v", e)
	}
	s.retain("q", config.Retention{Age: time.Minute})
	must(t, tidy(t, s))
	if files := filesIn(t, s.dir); len(files) != 1 {
		t.Fatalf("%d files are left", len(files))
	}
}

func TestNothingIsDeletedBeforeItIsInTheArchiveFolder(t *testing.T) {
	s, outer := openAt(t, t.TempDir(), epoch), t.TempDir()
	folder := filepath.Join(outer, "share", "archive")
	s.retain("..", config.Retention{Age: time.Hour, Folder: folder})
	names := []string{"plain.csv", "../../../escape", `..\CON:*?`, "a\x00\xff\n气温.csv", strings.Repeat("长", 300) + ".csv", ".."}
	items := []Item{inMemory(9, strings.Repeat("large ", 100_000))}
	for i, name := range names {
		items = append(items, small(uint64(i+1), "station", name, "body of "+name))
	}
	items = append(items, Item{Message: &message.Message{ID: id(8), Accepted: epoch, Kind: message.Map, Map: map[string]any{"a": 1}}})
	must(t, s.Keep("..", week, items))
	must(t, os.WriteFile(filepath.Dir(folder), nil, 0o600)) // in the folder's way

	s.at(2 * time.Hour)
	must(t, s.Expire())
	if err := tidy(t, s); err == nil || s.Status()[0].Trouble == nil || len(kept(t, s, "")) != len(items) {
		t.Fatalf("with no folder: %v, and %v are kept", err, kept(t, s, ""))
	}
	wantBody(t, s, 8, `{"a":1}`)

	must(t, os.Remove(filepath.Dir(folder)))
	_, err := s.copyOut(t.Context(), s.allShelves()[0], folder) // as before a crash
	must(t, errors.Join(err, tidy(t, s)))
	if left := kept(t, s, ""); len(left) > 0 || len(filesIn(t, s.dir)) != 1 {
		t.Fatalf("%v are still kept", left)
	}
	copies := filesIn(t, folder)
	if len(copies) != len(items)+1 || len(filesIn(t, outer)) != len(copies) {
		t.Fatalf("there are %d copies", len(copies))
	}
	if got := copies["queue-/2026-03-01/"+id(1).String()+"-plain.csv"]; got != "body of plain.csv" {
		t.Errorf("the copy holds %q", got)
	}
	lists, _ := filepath.Glob(filepath.Join(folder, "*", "*", "list-*.jsonl"))
	list, err := os.ReadFile(lists[0])
	must(t, err)
	for i, text := range slices.Collect(bytes.Lines(list)) {
		var line listed
		must(t, json.Unmarshal(text, &line))
		if int64(len(copies[line.Path])) != line.Size || i < len(names) && copies[line.Path] != "body of "+names[i] || strings.ContainsAny(line.Path, "\\:*?\n") {
			t.Errorf("line %d is %s", i, text)
		}
	}
}

func TestADamagedFileHoldsUpNeitherArchivingNorABackup(t *testing.T) {
	s, folder := openAt(t, t.TempDir(), epoch), t.TempDir()
	s.retain("q", config.Retention{Folder: folder})
	must(t, s.Keep("q", week, []Item{small(1, "s", "a", "one"), small(2, "s", "b", "two"), small(3, "s", "c", "three")}))
	must(t, os.WriteFile(packs(t, s.dir)[0], []byte("oneTwothree"), 0o600))
	var damaged int
	must(t, s.Backup((&Restorer{}).Add, func(error) { damaged++ }))
	if err := tidy(t, s); fault.CodeOf(err) != fault.Damaged || len(filesIn(t, folder)) != 3 || len(kept(t, s, "")) != 0 || damaged != 1 {
		t.Fatalf("%v, with %d copies and %d left out", err, len(filesIn(t, folder)), damaged)
	}
}

func TestShelvesAreCompressedOnceTheirTimeIsOverAndCanBeEncrypted(t *testing.T) {
	plain := openAt(t, t.TempDir(), epoch)
	text, blob := strings.Repeat("a secret line\n", 30_000), filepath.Join(t.TempDir(), "blob")
	must(t, os.WriteFile(blob, []byte(text), 0o600))
	must(t, plain.Keep("secret-queue", week, []Item{
		small(1, "secret-sender", "secret-name", text[:100_000]), large(2, text, func() (io.ReadSeekCloser, error) { return os.Open(blob) }),
		small(3, "s", "", "a secret"),
	}))
	s, err := Open(t.TempDir(), WithVault(vault.New([vault.KeySize]byte{1})))
	must(t, err)
	defer func() { must(t, s.Close()) }()
	s.at(0)
	restorer := Restorer{Store: s}
	must(t, errors.Join(plain.Backup(restorer.Add, func(err error) { t.Error(err) }), restorer.Flush()))

	must(t, tidy(t, plain))
	if len(packs(t, plain.dir)) != 1 {
		t.Fatal("a shelf that is being filled was compressed")
	}
	for _, store := range []*Store{plain, s} {
		store.at(2 * time.Hour)
		must(t, tidy(t, store))
		for name, content := range filesIn(t, store.dir) {
			if name != indexName && (!strings.HasSuffix(name, shrink.Suffix) || len(content) > 10_000) || store == s && strings.Contains(content, "secret") {
				t.Errorf("%s has %d bytes", name, len(content))
			}
		}
		wantBody(t, store, 1, text[:100_000])
		wantBody(t, store, 2, text)
		wantBody(t, store, 3, "a secret")
		if e, _ := store.List(Filter{Name: "secret-name"}); len(e) != 1 || !e[0].Expires.Equal(epoch.Add(week)) {
			t.Errorf("got %+v", e)
		}
	}
}
