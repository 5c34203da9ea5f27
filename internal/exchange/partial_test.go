package exchange

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/vault"
	"dxp/message"
)

const partialConfig = "queues: {q: {}, tight: {max_messages: 1, full_wait: 1ms}}\napps: {a: {send: [q]}, b: {send: [q]}}"

func randomBody(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return body
}

func fileBatch(destination string) *Batch {
	return &Batch{Destination: destination, Messages: []message.Message{{File: &message.File{Name: "f.bin"}}}}
}

func (f *fixture) beginPartial(key string, batch *Batch, size int) *Partial {
	f.t.Helper()
	p, result, err := f.BeginPartial(f.ctx, key, batch, int64(size), nil)
	f.must(errors.Join(err, result.Err))
	f.t.Cleanup(p.Close)
	return p
}

func (f *fixture) fillPartial(p *Partial, data []byte) {
	f.t.Helper()
	_, err := p.Write(data)
	f.must(err)
}

func (f *fixture) finishPartial(p *Partial, batch *Batch) Result {
	f.t.Helper()
	result, err := p.Finish(f.ctx, batch)
	f.must(err)
	return result
}

func (f *fixture) holdsOnly(id message.ID, body []byte) {
	f.t.Helper()
	stored, err := f.OpenBody("q", id)
	f.must(err)
	got, err := io.ReadAll(stored)
	f.must(errors.Join(err, stored.Close()))
	f.equal(sha256.Sum256(got), sha256.Sum256(body))
	f.equal(f.x.queueStatus()[0].Ready, 1)
}

func (f *fixture) partialFiles() []string {
	names, err := filepath.Glob(filepath.Join(f.options.Dir, "partials", "*"))
	f.must(err)
	return names
}

func TestAPartialOutlastsRestartsAndIsFinishedOnce(t *testing.T) {
	for name, key := range map[string]*vault.Vault{"plain": nil, "encrypted": vault.New([vault.KeySize]byte{1})} {
		t.Run(name, func(t *testing.T) {
			f := start(t, partialConfig)
			f.options.Dir, f.options.Vault = t.TempDir(), key
			f.restart()
			f.must(f.apply(partialConfig, ApplyOptions{}))
			body, part := randomBody(5<<20), 4<<20+123
			p := f.beginPartial("k", fileBatch("q"), len(body))
			f.fillPartial(p, body[:part])
			f.refused(f.finishPartial(p, fileBatch("q")).Err, fault.Invalid)
			p.Close()
			for _, name := range f.partialFiles() {
				raw, err := os.ReadFile(name)
				f.must(err)
				f.equal(bytes.Contains(raw, body[:64]) || bytes.Contains(raw, []byte("f.bin")), key == nil)
			}

			f.restart()
			p = f.beginPartial("k", fileBatch("q"), len(body))
			sum, err := p.Sum()
			f.must(err)
			f.equal([]any{p.Status().Offset, sum}, []any{part, sha256.Sum256(body[:part])})
			f.fillPartial(p, body[part:])
			_, err = p.Write([]byte{0})
			f.refused(err, fault.Invalid)
			first := f.finishPartial(p, fileBatch("q"))
			f.must(first.Err)
			f.equal(len(f.partialFiles()), 1)

			f.restart()
			p, err = f.OpenPartial(f.ctx, "k")
			f.must(err)
			f.equal(f.finishPartial(p, fileBatch("q")), Result{ID: first.ID, Repeat: true})
			f.holdsOnly(first.ID, body)
		})
	}
}

func TestAPartialGoesOnFromItsLastWholeMark(t *testing.T) {
	f := start(t, partialConfig)
	body := randomBody(1 << 20)
	p := f.beginPartial("k", fileBatch("q"), len(body))
	f.fillPartial(p, body[:1000])
	p.Close()
	for _, name := range f.partialFiles() { // as a power cut may leave them
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
		f.must(err)
		_, err = file.WriteString(`{"offset":20`)
		f.must(errors.Join(err, file.Close()))
	}
	f.must(os.WriteFile(filepath.Join(f.options.Dir, "partials", "orphan.body"), body, 0o600))
	f.restart()
	f.equal(len(f.partialFiles()), 2)
	for _, end := range []int{2000, len(body)} {
		p = f.beginPartial("k", fileBatch("q"), len(body))
		f.fillPartial(p, body[p.Status().Offset:end])
		p.Close()
	}
	f.holdsOnly(f.finishPartial(f.beginPartial("k", fileBatch("q"), len(body)), fileBatch("q")).ID, body)
}

// The node may stop between storing the message and tidying its upload away.
func TestAFinishThatWasCutShortIsARepeat(t *testing.T) {
	for name, sender := range map[string]Sender{"own number": {}, "caller's number": {ID: "s"}} {
		t.Run(name, func(t *testing.T) {
			f := start(t, partialConfig)
			batch := func(resend bool) *Batch {
				b := fileBatch("q")
				b.Sender, b.First, b.Resend = sender, 1, resend
				return b
			}
			body, dir, copied := randomBody(1<<20), filepath.Join(f.options.Dir, "partials"), t.TempDir()
			p := f.beginPartial("k", batch(false), len(body))
			f.fillPartial(p, body)
			f.must(errors.Join(p.Sync(), os.CopyFS(copied, os.DirFS(dir))))
			first := f.finishPartial(p, batch(false))
			f.must(errors.Join(os.RemoveAll(dir), os.Rename(copied, dir)))
			f.restart()

			p, again, err := f.BeginPartial(f.ctx, "k", batch(true), int64(len(body)), nil)
			if f.must(err); p != nil {
				again = f.finishPartial(p, batch(true))
			}
			f.equal(again, Result{ID: first.ID, Repeat: true})
			f.holdsOnly(first.ID, body)
			unfinished, err := f.Partials()
			f.equal([]any{len(unfinished), err}, []any{0, nil})
		})
	}
}

func TestTheLastToOpenAPartialHasItAndOtherAppsDoNot(t *testing.T) {
	f := start(t, partialConfig)
	f.Session = f.x.As("a")
	old := f.beginPartial("k", fileBatch("q"), 10)
	f.fillPartial(old, []byte("12345"))
	next := f.beginPartial("k", fileBatch("q"), 10)
	_, err := old.Write([]byte("x"))
	f.equal(err, ErrPartialTaken)
	old.Close()
	f.equal([]any{next.Status().Offset, next.Status().Active}, "[5 true]")

	_, err = f.x.As("b").OpenPartial(f.ctx, "k")
	f.refused(err, fault.NotFound)
	for session, want := range map[*Session]int{f.x.As("a"): 1, f.x.As("b"): 0, f.x.System(): 1} {
		list, err := session.Partials()
		f.equal([]any{len(list), err}, []any{want, nil})
	}
	_, result, _ := f.BeginPartial(f.ctx, "other", fileBatch("tight"), 10, nil)
	f.refused(result.Err, fault.Forbidden)
	_, result, _ = f.BeginPartial(f.ctx, "other", fileBatch("q"), 1<<60, nil)
	f.refused(result.Err, fault.Full)

	f.must(next.Restart())
	f.fillPartial(next, []byte("abcdefghij"))
	id := f.finishPartial(next, fileBatch("q")).ID
	f.Session = f.x.System()
	f.holdsOnly(id, []byte("abcdefghij"))
}

func TestARefusedPartialStaysUnlessItIsWrong(t *testing.T) {
	f := start(t, partialConfig)
	f.submit(&Batch{Destination: "tight", Messages: texts("in the way")})
	body := randomBody(1 << 20)
	p := f.beginPartial("k", fileBatch("tight"), len(body))
	f.fillPartial(p, body)
	f.refused(f.finishPartial(p, fileBatch("tight")).Err, fault.Full)
	text, wrong := fileBatch("q"), fileBatch("q")
	text.Messages[0].Kind, wrong.Messages[0].File.SHA256 = message.Text, message.Digest{1}
	f.equal(f.finishPartial(p, text).Err, message.ErrNotText)
	f.equal(p.Status().Offset, len(body))
	f.refused(f.finishPartial(p, wrong).Err, fault.Damaged)
	blobs, err := os.ReadDir(filepath.Join(f.options.Dir, "blobs"))
	f.equal([]any{len(f.partialFiles()), len(blobs), err}, []any{0, 0, nil})
}

func TestAbandonedPartialsExpire(t *testing.T) {
	f := start(t, partialConfig)
	f.beginPartial("abandoned", fileBatch("q"), 10).Close()
	used := f.beginPartial("used", fileBatch("q"), 10)
	f.advance(PartialLife - time.Hour)
	f.fillPartial(used, []byte("more"))
	used.Close()
	f.advance(2 * time.Hour)
	f.eventually("the abandoned upload has gone", func() bool { return len(f.partialFiles()) == 2 })
	list, err := f.Partials()
	f.equal([]any{len(list), list[0].Key, err}, []any{1, "used", nil})
}

func TestTheLongestIdlePartialMakesWayAtTheLimit(t *testing.T) {
	f := start(t, partialConfig)
	idle := f.beginPartial("idle", fileBatch("q"), 10)
	for i := range maxPartials - 1 { // as if they were open, without their files
		e := f.x.partials.entry(f.name, fmt.Sprint(i))
		f.x.partials.mu.Lock()
		e.label, e.holder, e.last.Time = &partialLabel{}, &Partial{}, f.x.Now()
		f.x.partials.mu.Unlock()
	}
	_, result, _ := f.BeginPartial(f.ctx, "new", fileBatch("q"), 10, nil)
	f.refused(result.Err, fault.Full)
	idle.Close()
	f.beginPartial("new", fileBatch("q"), 10)
	_, err := f.OpenPartial(f.ctx, "idle")
	f.refused(err, fault.NotFound)
}

func TestAStoredFileIsSentWithoutACopy(t *testing.T) {
	f := start(t, partialConfig)
	body, path := randomBody(1<<20), filepath.Join(f.options.Dir, "stored")
	f.must(os.WriteFile(path, body, 0o600))
	batch := fileBatch("q")
	batch.Messages[0].File.SHA256 = sha256.Sum256(body)
	result, err := f.SendStored(f.ctx, batch, path, message.Digest{})
	f.must(errors.Join(err, result.Err))
	original, err := os.Stat(path)
	f.must(err)
	linked, err := os.Stat(filepath.Join(f.options.Dir, "blobs", fmt.Sprintf("%016x", batch.Messages[0].Blob.Number)))
	f.must(errors.Join(err, os.Remove(path)))
	f.equal(os.SameFile(original, linked), true)
	f.holdsOnly(result.ID, body)
}
