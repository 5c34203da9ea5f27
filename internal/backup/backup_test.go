package backup

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"dxp/fault"
	"dxp/internal/archive"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/vault"
	"dxp/message"
)

var key, otherKey = vault.New([vault.KeySize]byte{1}), vault.New([vault.KeySize]byte{2})

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, code fault.Code, words string) {
	t.Helper()
	if fault.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %s with %q", err, code, words)
	}
}

func apply(t testing.TB, s *Source, yaml string) {
	t.Helper()
	_, err := s.Exchange.System().Apply(t.Context(), config.Source{Path: filepath.Join(s.Exchange.Dir, "..", "dxp.yaml"), Text: []byte(yaml)}, exchange.ApplyOptions{})
	must(t, err)
}

// newSource has a message, and a file in the folder "homes".
func newSource(t testing.TB, v *vault.Vault, size int) *Source {
	log := slog.New(slog.DiscardHandler)
	x, err := exchange.Open(exchange.Options{Dir: filepath.Join(t.TempDir(), "data"), Log: log, Vault: v})
	must(t, err)
	kept, err := archive.OpenFor(x)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(kept.Close(), x.Close())) })
	s := &Source{Exchange: x, Kept: kept, Log: log, Folders: []Folder{{Path: "homes"}, {Path: "absent"}}}
	apply(t, s, "queues: {q: {}}")
	_, err = x.System().Send(t.Context(), "q", &message.Message{Body: []byte("hello")})
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(x.Dir, "homes", "empty"), 0o700))
	file, err := v.Create(filepath.Join(x.Dir, "homes", "noise"))
	must(t, err)
	_, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), int64(size))
	must(t, errors.Join(err, file.Close()))
	return s
}

func take(t testing.TB, s *Source) []byte {
	var out bytes.Buffer
	must(t, s.Write(t.Context(), &out))
	return out.Bytes()
}

func TestFilesComeBackUnderAnyKey(t *testing.T) {
	t.Parallel()
	s, modified := newSource(t, key, 100_000), time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	must(t, os.Chtimes(filepath.Join(s.Exchange.Dir, "homes", "noise"), modified, modified))
	must(t, os.WriteFile(filepath.Join(s.Exchange.Dir, "homes", "damaged"), []byte("not of the vault"), 0o600))
	taken := take(t, s)
	for _, to := range []Target{{t.TempDir(), nil}, {t.TempDir(), otherKey}} {
		summary, err := Restore(t.Context(), bytes.NewReader(taken), key, to)
		if err != nil || summary.Messages != 1 || summary.Files != 1 || !summary.Encrypted || summary.Node != s.Exchange.Incarnation().String() {
			t.Fatalf("%+v, %v", summary, err)
		}
		info, err := to.Vault.Stat(filepath.Join(to.Dir, "homes", "noise"))
		if err != nil || info.Size() != 100_000 || !info.ModTime().Equal(modified) {
			t.Fatalf("%v, %v", info, err)
		}
		_, err = os.Stat(filepath.Join(to.Dir, "homes", "empty"))
		must(t, err)
	}
	_, err := Verify(t.Context(), bytes.NewReader(taken), nil)
	refused(t, err, fault.Conflict, "is encrypted")
	_, err = Verify(t.Context(), bytes.NewReader(taken), otherKey)
	refused(t, err, fault.Conflict, "another key")
}

func TestEveryCutAndEveryChangedByteIsNoticed(t *testing.T) {
	t.Parallel()
	for _, v := range []*vault.Vault{nil, key} {
		sound := take(t, newSource(t, v, 10))
		for at := range sound {
			flipped := bytes.Clone(sound)
			flipped[at] ^= 0x10
			for _, bad := range [][]byte{flipped, sound[:at], append(slices.Clip(sound), sound[at])} {
				if at%8 != 0 && at > 100 && at < len(sound)-20 {
					continue // the inside of a frame is all alike
				}
				_, copyErr := Copy(io.Discard, bytes.NewReader(bad))
				if _, err := Verify(t.Context(), bytes.NewReader(bad), v); err == nil || copyErr == nil {
					t.Fatalf("at byte %d of %d: %v, %v", at, len(sound), err, copyErr)
				}
			}
		}
	}
}

func TestARefusedRestoreLeavesNothingThatStarts(t *testing.T) {
	t.Parallel()
	s := newSource(t, nil, 3*blockSize)
	sound, dir := take(t, s), t.TempDir()
	restore := func(in io.Reader) error {
		_, err := Restore(t.Context(), in, nil, Target{Dir: dir})
		return err
	}
	newer, flipped := bytes.Clone(sound), bytes.Clone(sound)
	binary.BigEndian.PutUint16(newer[len(magic):], formatVersion+1)
	flipped[2*blockSize+99]++
	refused(t, restore(bytes.NewReader(newer)), fault.Conflict, "run a newer dxp")
	refused(t, restore(strings.NewReader("queues: {}")), fault.Invalid, "not a backup")
	refused(t, restore(bytes.NewReader(flipped)), fault.Damaged, "checksum")
	refused(t, restore(bytes.NewReader(sound[:len(sound)-1])), fault.Damaged, "cut short")
	if names, err := contents(dir); err != nil || len(names) > 0 {
		t.Fatalf("%v are left: %v", names, err)
	}

	// What a kill would leave is there while the last byte is awaited.
	must(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	in, out := io.Pipe()
	done := make(chan error)
	go func() { done <- restore(in) }()
	_, err := out.Write(sound[:len(sound)-1])
	must(t, err)
	_, err = exchange.Open(exchange.Options{Dir: dir})
	refused(t, err, fault.Conflict, "did not finish")
	_, err = out.Write(sound[len(sound)-1:])
	must(t, errors.Join(err, out.Close(), <-done))
	refused(t, restore(bytes.NewReader(sound)), fault.Conflict, "not empty")
	x, err := exchange.Open(exchange.Options{Dir: dir, Log: s.Log})
	must(t, err)
	must(t, x.Close())
}

func TestAPartMayBeWithdrawnButMayNotLeaveTheFolder(t *testing.T) {
	t.Parallel()
	s, outer := newSource(t, nil, 0), t.TempDir()
	with := func(name string, content io.Reader) (Summary, error) {
		var out bytes.Buffer
		w := newWriter(&out, nil)
		_ = w.add(name, content)
		must(t, s.Exchange.Backup(t.Context(), func(name string, content io.Reader) error { return w.add(partExchange+name, content) }))
		must(t, w.finish())
		return Restore(t.Context(), &out, nil, Target{Dir: filepath.Join(outer, "data")})
	}
	for _, name := range []string{partFile + "../outside", partFolder + "/outside", "future"} {
		_, err := with(name, strings.NewReader("12345678"))
		refused(t, err, fault.Damaged, "the backup is damaged")
	}
	summary, err := with(partFile+"half", io.MultiReader(strings.NewReader("12345678 half"), iotest.ErrReader(errors.New("damaged"))))
	if _, statErr := os.Stat(filepath.Join(outer, "data", "half")); err != nil || summary.Files != 0 || summary.Messages != 1 || statErr == nil {
		t.Fatalf("%+v, %v", summary, err)
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for tick := time.Tick(5 * time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-ctx.Done():
			t.Fatalf("never saw that %s", what)
		}
	}
}

func TestCopiesWithinTheDataFolderAreRefusedAtApply(t *testing.T) {
	t.Parallel()
	x := newSource(t, nil, 0).Exchange
	for _, text := range []string{`backups: {b: {path: data/copies, schedule: "@daily"}}`, "queues: {old: {archive: data}}"} {
		_, err := x.System().Apply(t.Context(), config.Source{Path: filepath.Join(x.Dir, "..", "dxp.yaml"), Text: []byte(text)}, exchange.ApplyOptions{DryRun: true})
		if err == nil || !strings.Contains(err.Error(), "within the node's data folder") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestScheduledBackupsRotateAndMakeUpForAMissedOne(t *testing.T) {
	t.Parallel()
	s := newSource(t, key, 0)
	dir := filepath.Join(s.Exchange.Dir, "..", "copies")
	must(t, os.Mkdir(dir, 0o700))
	others := []string{"night-2-20200101T000000.000Z.dxp-backup", "night-20200102T000000.000Z.dxp-backup", "notes.txt"}
	for _, name := range append([]string{"night-20200101T000000.000Z.dxp-backup", ".night-20200103T000000.000Z.dxp-backup.77.part"}, others...) {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	apply(t, s, `backups:
  night: {path: copies, schedule: "@yearly", copies: 2}
  often: {path: often, schedule: "@every 1s", copies: 1}
  wrong: {path: link/copies, schedule: "@daily"}`)
	must(t, os.Symlink("data", filepath.Join(dir, "..", "link")))
	scheduler := s.Schedule()
	defer scheduler.Stop()
	var first time.Time
	await(t, "each has run", func() bool {
		status := scheduler.Status()
		if first.IsZero() {
			first = status[1].Last
		}
		return status[0].Next.After(time.Now()) && status[1].Last.After(first) && strings.Contains(status[2].Trouble, "within the node's data folder")
	})
	scheduler.Stop()

	names, err := contents(dir)
	must(t, err)
	if len(names) != 4 || !slices.Equal(slices.Delete(slices.Clone(names), 2, 3), others) {
		t.Fatalf("the folder has %v", names)
	}
	if often, _ := contents(filepath.Join(dir, "..", "often")); len(often) != 1 {
		t.Fatalf("the other folder has %v", often)
	}
	newest, err := os.ReadFile(filepath.Join(dir, names[2]))
	must(t, err)
	_, err = Verify(t.Context(), bytes.NewReader(newest), key)
	must(t, err)
}

// The fuzzer writes the parts, as it could not find its way past the frames' checksums.
func FuzzVerify(f *testing.F) {
	r, err := newReader(bytes.NewReader(take(f, newSource(f, nil, 10))), nil)
	must(f, errors.Join(err, r.nextBlock()))
	f.Add(r.block)
	f.Fuzz(func(t *testing.T, parts []byte) {
		var out bytes.Buffer
		w := newWriter(&out, nil)
		w.write(parts)
		w.flush()
		w.writeFrame(make([]byte, 4))
		_, _ = Verify(t.Context(), bytes.NewReader(out.Bytes()), nil)
		if _, err := Copy(io.Discard, &out); err != nil {
			t.Fatal(err)
		}
	})
}
