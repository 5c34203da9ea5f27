package collect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/remote"
	"dxp/message"
)

// rig polls a folder on this machine, one poll at a time.
type rig struct {
	*testing.T
	x      *exchange.Exchange
	dir    string
	pickup config.Pickup
	c      *collector
	clock  time.Time // of the last write
	reads  atomic.Int32
	// before, if it is set, runs ahead of each call that reads or changes a file, and may fail it.
	before func(call string) error
}

func newRig(t *testing.T, pickup config.Pickup) *rig {
	t.Parallel()
	x, err := exchange.Open(exchange.Options{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	r := &rig{T: t, x: x, dir: t.TempDir(), pickup: pickup, clock: time.Unix(1e9, 1)}
	r.must(err)
	t.Cleanup(func() { r.c.disconnect(); _ = x.Close() })
	_, err = x.System().Apply(t.Context(), config.Source{Path: "/dxp.yaml", Text: []byte("queues: {q: {}}")}, exchange.ApplyOptions{})
	r.must(err)
	r.restart()
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// restart leaves the collector with only what it has stored.
func (r *rig) restart() {
	if r.c != nil {
		r.c.disconnect()
	}
	r.c = newCollector(r.x, "c", config.Collection{To: "q", Pickup: r.pickup}, r.x.Log, func(ctx context.Context) (remote.Folder, error) {
		folder, err := remote.Open(ctx, &url.URL{Scheme: "file", Path: r.dir}, config.Trust{})
		return spy{folder, r}, err
	})
}

type spy struct {
	remote.Folder
	rig *rig
}

func (s spy) do(call string, do func() error) error {
	if s.rig.before != nil {
		if err := s.rig.before(call); err != nil {
			return err
		}
	}
	return do()
}

func (s spy) Parallel() int { return 1 }

func (s spy) Read(name string, offset, length int64, use func(io.Reader) error) error {
	s.rig.reads.Add(1)
	return s.do("read", func() error { return s.Folder.Read(name, offset, length, use) })
}

func (s spy) Rename(from, to string, replace bool) error {
	return s.do("rename", func() error { return s.Folder.Rename(from, to, replace) })
}

func (s spy) Remove(name string) error {
	return s.do("remove", func() error { return s.Folder.Remove(name) })
}

func (r *rig) at(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, content string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.at(name)), 0o700))
	r.must(os.WriteFile(r.at(name), []byte(content), 0o600))
	r.clock = r.clock.Add(time.Second)
	r.must(os.Chtimes(r.at(name), r.clock, r.clock))
}

func (r *rig) extend(name, more string) {
	r.Helper()
	content, _ := os.ReadFile(r.at(name))
	r.write(name, string(content)+more)
}

// settle polls before and after the settle time, without waiting for it.
func (r *rig) settle() {
	r.Helper()
	r.must(r.c.poll(r.Context()))
	for _, f := range r.c.files {
		f.since = f.since.Add(-time.Hour)
	}
	r.must(r.c.poll(r.Context()))
}

// take returns the queue's messages as NAME=BODY, or NAME@OFFSET=BODY for pieces.
func (r *rig) take() (got []string) {
	r.Helper()
	c, err := r.x.System().Consume("q")
	r.must(err)
	defer c.Close()
	c.Grant(exchange.MaxCredit)
	for count := c.Backlog(); len(got) < count; {
		deliveries, err := c.Next(r.Context())
		r.must(err)
		for _, d := range deliveries {
			body, err := c.Open(&d)
			r.must(err)
			content, err := io.ReadAll(body)
			r.must(errors.Join(err, body.Close()))
			name := d.Message.File.Name
			if d.Message.File.Identity != "" {
				name += fmt.Sprint("@", d.Message.File.Offset)
			}
			got = append(got, name+"="+string(content))
			c.Ack(d.Tag)
		}
	}
	return got
}

func (r *rig) collects(want ...string) {
	r.Helper()
	r.settle()
	r.must(r.c.trouble)
	if got := r.take(); !slices.Equal(got, want) {
		r.Fatalf("got %.100q, want %.100q", got, want)
	}
}

func (r *rig) holds(want ...string) {
	r.Helper()
	var got []string
	r.must(fs.WalkDir(os.DirFS(r.dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			got = append(got, name)
		}
		return err
	}))
	if !slices.Equal(got, want) {
		r.Fatalf("the folder holds %q, want %q", got, want)
	}
}

func TestWhichFilesAndWhen(t *testing.T) {
	r := newRig(t, config.Pickup{Include: []string{"*.csv"}, Exclude: []string{"old"}, Settle: new(config.Duration(time.Minute))})
	for _, name := range []string{"a.csv", "a.txt", "b.csv.part", ".c.csv", "old/d.csv", "sub/e\xfe.csv", "sub/e\xff.csv"} {
		r.write(name, "1")
	}
	r.must(os.Symlink("a.txt", r.at("link.csv")))
	for range 3 {
		r.must(r.c.poll(t.Context()))
		r.extend("a.csv", "2")
	}
	r.collects("a.csv=1222", "sub/e\xfe.csv=1", "sub/e\xff.csv=1")
	r.restart()
	r.collects()
	if reads := r.reads.Load(); reads != 3 {
		t.Errorf("%d reads for 3 files", reads)
	}
}

func TestContentDecidesWhatIsNew(t *testing.T) {
	for name, size := range map[string]int{"small": 1, "large": message.MaxInline + 1} {
		t.Run(name, func(t *testing.T) {
			r, a, b := newRig(t, config.Pickup{}), strings.Repeat("A", size), strings.Repeat("B", size)
			for _, content := range []string{a, b, a} {
				r.write("f", content)
				r.collects("f=" + content)
			}
			r.write("f", a) // only its time has changed
			r.collects()

			away := filepath.Join(t.TempDir(), "f") // as on a disk that is unmounted
			r.must(os.Rename(r.at("f"), away))
			r.collects()
			r.must(os.Rename(away, r.at("f")))
			r.collects()
			r.write("f", a)
			r.collects()

			r.must(os.Remove(r.at("f")))
			r.collects()
			r.write("f", a)
			r.collects("f=" + a)
		})
	}
}

func TestAFileThatChangesWhileItIsRead(t *testing.T) {
	for name, size := range map[string]int{"small": 1, "large": message.MaxInline + 1} {
		t.Run(name, func(t *testing.T) {
			r, content := newRig(t, config.Pickup{}), strings.Repeat("A", size)
			r.write("f", content)
			r.before = func(string) error {
				r.before = nil
				r.extend("f", "more")
				return nil
			}
			r.collects()
			r.collects("f=" + content + "more")
		})
	}
}

func TestClearingAwaySurvivesABreakAtEveryStep(t *testing.T) {
	for name, c := range map[string]struct {
		pickup config.Pickup
		left   []string
	}{
		"delete": {pickup: config.Pickup{Delete: true}},
		"move":   {config.Pickup{MoveTo: "done"}, []string{"done/a", "done/sub/b"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.pickup)
			for steps := range 7 {
				r.must(os.RemoveAll(r.at("done")))
				r.write("a", "A")
				r.write("sub/b", "B")
				r.before = func(string) error {
					if steps--; steps < 0 {
						return io.ErrClosedPipe
					}
					return nil
				}
				r.settle()
				r.before = nil
				r.restart()
				r.collects("a=A", "sub/b=B")
				r.holds(c.left...)
			}
		})
	}
}

func TestOnlyWhatWasSentIsClearedAway(t *testing.T) {
	r := newRig(t, config.Pickup{MoveTo: "done"})
	r.write("a.csv", "1")
	r.before = func(call string) error {
		if call == "rename" {
			r.before = nil
			r.write("a.csv", "2")
		}
		return nil
	}
	r.collects("a.csv=1")
	r.collects("a.csv=2")
	for range 3 {
		r.write("a.csv", "2")
		r.collects("a.csv=2")
	}
	r.holds("done/a.1.csv", "done/a.2.csv", "done/a.3.csv", "done/a.csv")
}

func TestAFileThatCannotBeDeletedIsFetchedOnce(t *testing.T) {
	r := newRig(t, config.Pickup{Delete: true})
	r.write("a", "A")
	r.before = func(call string) error { return map[string]error{"rename": fs.ErrPermission}[call] }
	r.settle()
	r.settle()
	if got := r.take(); len(got) != 1 || r.reads.Load() != 1 || !errors.Is(r.c.trouble, fs.ErrPermission) {
		t.Errorf("got %q by %d reads, and %v", got, r.reads.Load(), r.c.trouble)
	}
}

func TestFollowing(t *testing.T) {
	r := newRig(t, config.Pickup{Follow: []string{"*.log"}, Delete: true})
	r.write("a.log", "h\n1\n2")
	r.collects("a.log@0=h\n1\n")
	r.reads.Store(0)
	r.restart()
	if r.collects(); r.reads.Load() != 0 {
		t.Error("an unchanged file was read again")
	}
	r.extend("a.log", "3.5\n")
	r.collects("a.log@4=23.5\n")

	// It grows, is renamed and has a successor, all between two polls.
	r.extend("a.log", "4\n5")
	r.must(os.Rename(r.at("a.log"), r.at("a.log.1")))
	r.write("a.log", "h\n6\n")
	r.collects("a.log@9=4\n", "a.log@11=5", "a.log@0=h\n6\n")

	// It is copied, and truncated only after one more line.
	r.must(os.Rename(r.at("a.log.1"), r.at("a.log.2")))
	r.write("a.log.1", "h\n6\n")
	r.extend("a.log", "7\n")
	r.collects("a.log@4=7\n")
	r.write("a.log", "h\n8\n9\n10\n")
	r.collects("a.log@0=h\n8\n9\n10\n")
	r.collects()

	// It is uploaded again from its start.
	r.write("a.log", "h\n8\n")
	r.collects()
	r.write("a.log", "h\n8\n9\n10\n11\n")
	r.collects("a.log@9=11\n")
	r.holds("a.log", "a.log.1", "a.log.2")
}

func TestALongFileIsFollowedInPieces(t *testing.T) {
	r := newRig(t, config.Pickup{Follow: []string{"*.log"}})
	content := strings.Repeat("a line of some length\n", 300_000) + strings.Repeat("long", message.MaxInline) + "\n"
	r.write("a.log", content)
	r.write("b.log", "\xff\xfea\x00\n\x00")
	r.settle()
	var joined strings.Builder
	for _, piece := range r.take() {
		lines, inOrder := strings.CutPrefix(piece, fmt.Sprint("a.log@", joined.Len(), "="))
		if !inOrder || !strings.HasSuffix(lines, "\n") {
			t.Fatalf("after %d bytes came %.40q", joined.Len(), piece)
		}
		joined.WriteString(lines)
	}
	if joined.String() != content || !strings.Contains(fmt.Sprint(r.c.trouble), "UTF-16") {
		t.Errorf("got %d bytes of %d, and %v", joined.Len(), len(content), r.c.trouble)
	}
}

func TestARemovedCollectionIsForgotten(t *testing.T) {
	r := newRig(t, config.Pickup{})
	r.write("a", "A")
	r.collects("a=A")
	r.must(forgetRemoved(r.x))
	r.restart()
	r.collects("a=A")
}

// miscounting lists one file as a server does whose sizes overflow.
type miscounting struct{ remote.Folder }

func (m miscounting) List(dir string) ([]remote.Entry, error) {
	entries, err := m.Folder.List(dir)
	return append(entries, remote.Entry{Name: "huge.csv", Kind: remote.File, Size: -1, Modified: time.Unix(1e9, 1)}), err
}

func TestAnImpossibleSizeHoldsUpNoOtherFile(t *testing.T) {
	r := newRig(t, config.Pickup{})
	r.write("a.csv", "1")
	folder, err := r.c.open(t.Context())
	r.must(err)
	r.c.folder = miscounting{folder}
	r.settle()
	if got := r.take(); !slices.Equal(got, []string{"a.csv=1"}) || !strings.Contains(fmt.Sprint(r.c.trouble), "impossible size") {
		t.Errorf("got %q, with the trouble %v", got, r.c.trouble)
	}
}
