package check_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dxp/fault"
	"dxp/internal/check"
	"dxp/internal/damage"
	"dxp/internal/nodetest"
)

// For a long run: go test ./internal/check -run SeededDamage -rounds 100 -seed 2
var (
	seed   = flag.Uint64("seed", 1, "of the damage")
	rounds = flag.Int("rounds", 1, "how often each file of each fixture is damaged")
)

// contents returns the files below dir, by their paths from it.
func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(content)
		return err
	}))
	return files
}

// spoil damages a file where it holds something, and says how.
func spoil(t *testing.T, path string, random *rand.Rand) (how string) {
	content, err := os.ReadFile(path)
	must(t, err)
	at := random.IntN(len(content))
	for tries := 0; content[at] == 0 && tries < 1000; tries++ {
		at = random.IntN(len(content))
	}
	switch kind := random.IntN(10); {
	case kind < 5:
		content[at] ^= 1 << random.IntN(8)
		how = fmt.Sprint("a bit flipped in byte ", at)
	case kind < 7:
		content, how = content[:at], fmt.Sprint("cut at byte ", at)
	case kind < 9:
		clear(content[at&^511 : min(len(content), at&^511+512)])
		how = fmt.Sprint("zeros in the sector of byte ", at)
	default:
		must(t, os.Remove(path))
		return "removed"
	}
	must(t, os.WriteFile(path, content, 0o600))
	return how
}

// tellsOf reports whether a check has said that what a probe asks for may be lost.
func tellsOf(report check.Report, p probe) bool {
	return slices.ContainsFunc(report.Damage, func(f damage.Finding) bool {
		for _, loss := range f.Lost {
			if loss.ID != "" && strings.Contains(p.Of, loss.ID) || p.Of != "" && loss.Name == "station"+p.Of {
				return true
			}
		}
		return strings.Contains(f.Effect, "is undone") || p.Of != "" && strings.Contains(f.Effect, p.Of) ||
			strings.HasPrefix(p.Path, "/v1/files") && strings.Contains(f.Effect, "kept files")
	})
}

func TestSeededDamageIsNamedAndTheRestIsSalvaged(t *testing.T) {
	for _, path := range fixtures(t) {
		files := contents(t, unpack(t, path).data)
		for i, name := range slices.Sorted(maps.Keys(files)) {
			for round := 0; round < *rounds && files[name] != ""; round++ {
				t.Run(fmt.Sprint(filepath.Base(path), "/", name, "/", round), func(t *testing.T) {
					t.Parallel()
					f := unpack(t, path)
					t.Log(spoil(t, filepath.Join(f.data, name), rand.New(rand.NewPCG(*seed, uint64(i<<32|round)))))
					f.survive(t)
				})
			}
		}
	}
}

// survive does what an operator would: start the node, and then check and salvage its folder.
func (f *fixture) survive(t *testing.T) {
	damaged := contents(t, f.data)
	report, err := check.Run(t.Context(), f.data, f.key, "")
	must(t, err)
	t.Logf("%+v", report)
	if !maps.Equal(damaged, contents(t, f.data)) {
		t.Error("the check has changed the folder")
	}
	if r, err := f.start(t, f.data); err == nil {
		f.wantNoSilentLoss(t, r, report)
	} else if !strings.Contains(err.Error(), "dxp check") || len(report.Damage) == 0 {
		t.Errorf("the start says %q, and the check has found %d things", err, len(report.Damage))
	}
	if len(report.Damage) == 0 {
		return
	}

	salvaged := filepath.Join(f.root, "salvaged")
	later, err := check.Run(t.Context(), f.data, f.key, salvaged)
	if must(t, err); later.Messages < report.Messages || later.Kept < report.Kept {
		t.Errorf("the start has destroyed something: now the check says %+v", later)
	}
	if after, err := check.Run(t.Context(), salvaged, f.key, ""); err != nil || len(after.Damage) > 0 || after.Messages != later.Messages || after.Kept != later.Kept {
		t.Errorf("of the salvaged folder, the check says %+v, %v", after, err)
	}
	r, err := f.start(t, salvaged)
	must(t, err)
	defer r.stop()
	for _, p := range f.Probes {
		if err := r.probe(p); errors.Is(err, errWrongBytes) || err != nil && !tellsOf(report, p) {
			t.Errorf("after the salvage, %v", err)
		}
	}
}

func (f *fixture) wantNoSilentLoss(t *testing.T, r *rig, report check.Report) {
	if _, err := f.finishUpload(r); errors.Is(err, errWrongBytes) { // else its sender starts again
		t.Error(err)
	}
	var unexplained []error
	for _, p := range f.Probes {
		switch err := r.probe(p); {
		case err == nil:
		case errors.Is(err, errWrongBytes) || !tellsOf(report, p):
			t.Errorf("on the damaged folder, %v", err)
		case fault.CodeOf(err) != fault.Damaged && !strings.Contains(err.Error(), `"damaged"`) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, io.EOF):
			unexplained = append(unexplained, err)
		}
	}
	if len(unexplained) > 0 {
		nodetest.Await(t, fmt.Sprint("the log explains ", unexplained), func() bool {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.logged.Len() > 0
		})
	}
	r.stop()
}

func TestAnEncryptedFolderThatHasLostItsProofOfTheKeyIsSalvaged(t *testing.T) {
	t.Parallel()
	f := unpack(t, "testdata/v1/encrypted.zip")
	must(t, os.Remove(filepath.Join(f.data, "encrypted")))
	f.survive(t)
}

// spoilText flips a bit in the one file below dir that holds a text.
func spoilText(t *testing.T, dir, text string) {
	for name, content := range contents(t, dir) {
		if before, after, found := bytes.Cut([]byte(content), []byte(text)); found {
			must(t, os.WriteFile(filepath.Join(dir, name), slices.Concat(before, []byte{text[0] ^ 1}, []byte(text[1:]), after), 0o600))
			return
		}
	}
	t.Fatalf("no file holds %q", text)
}

func TestADamagedRecordCostsOnlyItsMessageWhichMayBeSentAgain(t *testing.T) {
	t.Parallel()
	f := unpack(t, "testdata/v1/plain.zip")
	spoilText(t, filepath.Join(f.data, "journal"), "low late")
	f.survive(t)
	report, err := check.Run(t.Context(), f.data, nil, "")
	must(t, err)
	i := slices.IndexFunc(f.Probes, func(p probe) bool { return p.SHA256 == digest("low late") })
	if lost := report.Damage[0].Lost; len(lost) != 1 || lost[0] != (damage.Loss{Queue: "work", ID: f.Probes[i].Of, Unsure: true}) {
		t.Fatalf("the check says %+v", report)
	}
	r, err := f.start(t, filepath.Join(f.root, "salvaged"))
	must(t, err)
	defer r.stop()
	for _, p := range f.Probes {
		if err := r.probe(p); (err != nil) != strings.Contains(p.Of, f.Probes[i].Of) {
			t.Errorf("%s: %v", p.Path, err)
		}
	}
	_, again, err := r.request("station", f.Station, "POST", "/v1/send/queue/work?key=low-late", "")
	if old, _, _ := strings.Cut(f.Probes[i].Of, "-"); err != nil || bytes.Contains(again, []byte("true")) || bytes.Contains(again, []byte(old)) {
		t.Errorf("sending it again gives %s, %v", again, err)
	}
}
