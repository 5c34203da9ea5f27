package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"dxp/fault"
	"dxp/internal/boltfile"
	"dxp/message"
)

const week = 7 * 24 * time.Hour

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openAt(t *testing.T, dir string, now time.Time) *Store {
	t.Helper()
	s, err := Open(dir)
	must(t, err)
	s.now = func() time.Time { return now }
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func id(seq uint64) message.ID { return message.ID{Node: 0xfedcba9876543210, Seq: seq} }

func small(seq uint64, sender, name, body string) Item {
	return Item{Message: &message.Message{
		ID: id(seq), Sender: sender, Accepted: epoch.Add(time.Duration(seq) * time.Second), Body: []byte(body),
		File: &message.File{Name: name, Size: int64(len(body)), SHA256: sha256.Sum256([]byte(body))},
	}}
}

func large(seq uint64, body string, open func() (io.ReadSeekCloser, error)) Item {
	blob := &message.Blob{Size: int64(len(body)), SHA256: sha256.Sum256([]byte(body))}
	return Item{Message: &message.Message{ID: id(seq), Accepted: epoch, Blob: blob}, Open: open}
}

func read(s *Store, seq uint64) (string, error) {
	_, body, err := s.Open(id(seq))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(body)
	return string(text), errors.Join(err, body.Close())
}

func wantBody(t *testing.T, s *Store, seq uint64, want string) {
	t.Helper()
	if got, err := read(s, seq); err != nil || got != want {
		t.Fatalf("file %d is %.40q, %v; want %.40q", seq, got, err, want)
	}
}

func packs(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*", packName))
	must(t, err)
	return paths
}

func TestAnEntrySurvivesARestartWhole(t *testing.T) {
	dir := t.TempDir()
	s := openAt(t, dir, epoch)
	item := small(1, "station", "a/\xff气温.csv", "1,2\n")
	m := item.Message
	m.File.Modified, m.File.Watched, m.File.Identity, m.File.Offset = epoch.Add(-123), true, "log-1", 77
	m.Kind, m.Properties = message.Text, map[string]any{"n": int8(3), "raw": []byte{0}, "f": float32(1.5), "s": "x"}
	must(t, s.Keep("surface", week, []Item{item, small(2, "station", "empty", "")}))
	must(t, s.Close())

	s = openAt(t, dir, epoch)
	got, err := s.List(Filter{ID: id(1)})
	want := []Entry{{id(1), "surface", "station", m.Accepted, epoch.Add(week), *m.File, message.Text, m.Properties}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
	wantBody(t, s, 1, "1,2\n")
	wantBody(t, s, 2, "")
}

func TestKeepingTwiceStoresOnce(t *testing.T) {
	s := openAt(t, t.TempDir(), epoch)
	must(t, s.Keep("q", week, []Item{small(1, "s", "a", "one")}))
	must(t, s.Keep("q", week, []Item{small(1, "s", "a", "one"), small(2, "s", "b", "two")}))
	if pack, err := os.ReadFile(packs(t, s.dir)[0]); err != nil || string(pack) != "onetwo" {
		t.Fatalf("the pack holds %q, %v", pack, err)
	}
}

func TestEachQueueKeepsAFileForItsOwnTime(t *testing.T) {
	s := openAt(t, t.TempDir(), epoch)
	blob := filepath.Join(t.TempDir(), "blob")
	must(t, os.WriteFile(blob, []byte("two"), 0o600))
	items := []Item{small(1, "s", "a", "one"), large(2, "two", func() (io.ReadSeekCloser, error) { return os.Open(blob) })}
	must(t, s.Keep("brief", time.Hour, items))
	must(t, s.Keep("brief too", time.Hour, items))
	must(t, s.Keep("lasting", week, items))
	wantEntries := func(filter Filter, want int) {
		t.Helper()
		if entries, err := s.List(filter); err != nil || len(entries) != want {
			t.Errorf("%+v gives %+v, %v; want %d entries", filter, entries, err, want)
		}
	}
	wantEntries(Filter{ID: id(1)}, 3)
	wantEntries(Filter{ID: id(1), Limit: 1}, 1)
	wantEntries(Filter{Queue: "lasting"}, 2)

	s.now = func() time.Time { return epoch.Add(2 * time.Hour) }
	must(t, s.Expire())
	wantEntries(Filter{}, 2)
	wantBody(t, s, 1, "one")
	wantBody(t, s, 2, "two")
}

func TestList(t *testing.T) {
	s := openAt(t, t.TempDir(), epoch)
	must(t, s.Keep("surface", week, []Item{small(1, "east", "x/a.csv", ""), small(2, "west", "a.csv", ""), small(4, "east", "b.csv", "")}))
	must(t, s.Keep("upper", week, []Item{small(3, "east", "c.csv", "")}))
	for name, c := range map[string]struct {
		filter Filter
		want   []uint64
	}{
		"all":          {Filter{}, []uint64{4, 3, 2, 1}},
		"id":           {Filter{ID: id(2)}, []uint64{2}},
		"unknown id":   {Filter{ID: id(9)}, nil},
		"base name":    {Filter{Name: "a.csv"}, []uint64{2, 1}},
		"whole name":   {Filter{Name: "x/a.csv"}, []uint64{1}},
		"queue":        {Filter{Queue: "upper"}, []uint64{3}},
		"sender":       {Filter{Sender: "east", Limit: 2}, []uint64{4, 3}},
		"time":         {Filter{Since: epoch.Add(2 * time.Second), Until: epoch.Add(4 * time.Second)}, []uint64{3, 2}},
		"until later":  {Filter{Until: epoch.Add(time.Hour)}, []uint64{4, 3, 2, 1}},
		"until sooner": {Filter{Until: epoch}, nil},
	} {
		entries, err := s.List(c.filter)
		var got []uint64
		for _, e := range entries {
			got = append(got, e.ID.Seq)
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, c.want)
		}
	}
}

type memoryBody struct{ *strings.Reader }

func (memoryBody) Close() error { return nil }

func TestLargeBodiesAreLinkedOrCopied(t *testing.T) {
	s := openAt(t, t.TempDir(), epoch)
	body := strings.Repeat("0123456789", 40_000)
	blob := filepath.Join(t.TempDir(), "blob")
	must(t, os.WriteFile(blob, []byte(body), 0o600))
	must(t, s.Keep("q", week, []Item{
		large(1, body, func() (io.ReadSeekCloser, error) { return os.Open(blob) }),
		large(2, body, func() (io.ReadSeekCloser, error) { return memoryBody{strings.NewReader(body)}, nil }),
	}))
	original, err := os.Stat(blob)
	must(t, err)
	if kept, err := os.Stat(filepath.Join(filepath.Dir(packs(t, s.dir)[0]), id(1).String())); err != nil || !os.SameFile(original, kept) {
		t.Errorf("the blob was not linked: %v", err)
	}
	must(t, os.Remove(blob))
	wantBody(t, s, 1, body)
	wantBody(t, s, 2, body)
}

func TestAnAttemptThatStopsBeforeTheIndexCanBeRepeated(t *testing.T) {
	s := openAt(t, t.TempDir(), epoch)
	failure := errors.New("no space left on device")
	items := []Item{small(1, "s", "a", "one"), large(2, "two", func() (io.ReadSeekCloser, error) {
		return memoryBody{strings.NewReader("two")}, failure
	})}
	if err := s.Keep("q", week, items); !errors.Is(err, failure) {
		t.Fatalf("got %v", err)
	}
	if _, err := read(s, 1); fault.CodeOf(err) != fault.NotFound {
		t.Fatalf("half a batch is visible: %v", err)
	}
	failure = nil
	must(t, s.Keep("q", week, items))
	wantBody(t, s, 1, "one")
	wantBody(t, s, 2, "two")
}

func TestDamageIsReported(t *testing.T) {
	s := openAt(t, t.TempDir(), epoch)
	must(t, s.Keep("q", week, []Item{small(1, "s", "a", "one"), small(2, "s", "b", "two"), small(3, "s", "c", "three")}))
	must(t, os.WriteFile(packs(t, s.dir)[0], []byte("oneTwothr"), 0o600))
	wantBody(t, s, 1, "one")
	for _, seq := range []uint64{2, 3} {
		if _, err := read(s, seq); fault.CodeOf(err) != fault.Damaged {
			t.Errorf("file %d: got %v", seq, err)
		}
	}
}

func TestExpiryFreesSpaceAndSparesTheRest(t *testing.T) {
	s := openAt(t, t.TempDir(), epoch)
	var many []Item
	for seq := range uint64(memberPage + 10) {
		many = append(many, small(10+seq, "s", "a", "brief"))
	}
	must(t, s.Keep("q", time.Hour, many))
	must(t, s.Keep("q", week, []Item{small(1, "s", "a", "lasting")}))

	s.now = func() time.Time { return epoch.Add(time.Hour - time.Second) }
	must(t, s.Expire())
	wantBody(t, s, 10, "brief")

	s.now = func() time.Time { return epoch.Add(65 * time.Minute) }
	if _, err := read(s, 10); fault.CodeOf(err) != fault.NotFound {
		t.Fatalf("an expired file opens: %v", err)
	}
	must(t, s.Keep("q", week, []Item{small(11, "s", "a", "again")}))
	must(t, s.Expire())
	wantBody(t, s, 1, "lasting")
	wantBody(t, s, 11, "again")
	for _, path := range packs(t, s.dir) {
		if pack, err := os.ReadFile(path); err != nil || bytes.Contains(pack, []byte("brief")) {
			t.Errorf("%s is still there: %v", path, err)
		}
	}
	must(t, s.index.View(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{entryBucket, idBucket, memberBucket} {
			if n := tx.Bucket(name).Stats().KeyN; n != 2 {
				t.Errorf("%s has %d keys, want 2", name, n)
			}
		}
		return nil
	}))
}

func TestAnotherFormatIsRefused(t *testing.T) {
	s := openAt(t, t.TempDir(), epoch)
	must(t, s.index.Update(func(tx *bolt.Tx) error { return boltfile.Put(tx.Bucket(metaBucket), formatSetting, []byte("99")) }))
	must(t, s.Close())
	if _, err := Open(s.dir); err == nil || !strings.Contains(err.Error(), "format version 99") {
		t.Fatalf("got %v", err)
	}
}

func FuzzDecodeRecord(f *testing.F) {
	seed := (&record{Entry: Entry{ID: id(1), Queue: "q"}}).encode()
	f.Add(seed[:len(seed)-crc32.Size])
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decodeRecord(binary.BigEndian.AppendUint32(slices.Clip(data), crc32.ChecksumIEEE(data)))
		if err != nil {
			return
		}
		again, err := decodeRecord(r.encode())
		if err != nil || again.ID != r.ID || again.File != r.File || again.Queue != r.Queue {
			t.Fatalf("%+v came back as %+v, %v", r, again, err)
		}
	})
}
