package publish

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/publish/naming"
	"dxp/internal/remote"
	"dxp/message"
)

// yearly is a schedule that is not due while a test runs.
func yearly() string { return fmt.Sprintf(`schedule: "0 0 1 %d *"`, (time.Now().Month()+5)%12+1) }

func TestADeadTargetBlocksNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, `from: topic/t, selector: "wanted", to: ["file:blocked/out#dead", "file:out"], backoff: 1h`)
	r.must(os.WriteFile(r.at("blocked"), nil, 0o600))
	r.start()
	large := strings.Repeat("large", message.MaxInline)
	want := map[string]string{"a.csv": "A", "sub/large": large, "medium": large[:maxKept+1]}
	for name, body := range want {
		m := file(name, body)
		m.Properties = map[string]any{"wanted": true}
		r.send("topic/t", m)
	}
	r.send("topic/t", &message.Message{Body: []byte("unwanted")})
	want[r.send("topic/t", &message.Message{Kind: message.Map, Map: map[string]any{"a": true}, Properties: map[string]any{"wanted": true}})] = `{"a":true}`
	r.awaitFiles("out", want)
	r.awaitWaiting(0, "not a directory")
	r.awaitBacklog(map[string]int{"p@dead": 4})

	err := r.apply(`publications: {p: {from: topic/t, to: ["file:out", "file:mended"]}}`)
	r.contains(fmt.Sprint(err), "end it with #dead")
	r.must(r.apply(`publications: {p: {from: topic/t, to: ["file:out", "file:mended#dead"]}}`))
	r.awaitFiles("mended", want)
	r.awaitBacklog(nil)
	r.equal(r.files("out"), want)
}

func TestASelectorLeavesTheRestOfAQueue(t *testing.T) {
	t.Parallel()
	r := newRig(t, `from: queue/q, selector: "n > 1", to: ["file:out"], name: "{sender}/{property:n}.txt"`)
	for n := range 4 {
		r.send("q", &message.Message{Body: []byte("body"), Properties: map[string]any{"n": n}, NonPersistent: n == 3})
	}
	r.start().awaitFiles("out", map[string]string{"admin/2.txt": "body", "admin/3.txt": "body"})
	r.awaitBacklog(map[string]int{"q": 2})
}

func TestAQueueKeepsWhatItHasPublished(t *testing.T) {
	t.Parallel()
	r := newRig(t, `from: q, to: ["file:out"]`)
	r.must(r.apply("subscriptions: {s: {topic: t, keep: 1h}}\n" + `publications: {p: {from: s, to: ["file:out"]}}`))
	large := strings.Repeat("large", message.MaxInline)
	r.start().send("topic/t", file("a", large))
	r.awaitFiles("out", map[string]string{"a": large})
	var kept []byte
	_, err := r.x.KeepDelivered(t.Context(), "s", func(messages []exchange.Delivered) error {
		body, err := messages[0].Open()
		r.must(err)
		kept, _ = io.ReadAll(body)
		return body.Close()
	})
	r.must(err)
	r.equal(string(kept), large)
}

func TestWhenTheNameExists(t *testing.T) {
	t.Parallel()
	for _, choice := range []string{config.KeepBoth, config.Replace, config.Refuse} {
		r := newRig(t, `from: q, to: ["file:out"], if_exists: `+choice)
		r.send("q", file("a.csv", "A"))
		second := r.send("q", file("a.csv", "B"))
		r.start().awaitBacklog(nil)
		third := r.send("q", file("a.csv", "A"))
		r.awaitBacklog(nil)
		want := map[string]string{"a.csv": "A"}
		switch choice {
		case config.KeepBoth:
			want["a."+second+".csv"], want["a."+third+".csv"] = "B", "A"
		case config.Replace:
			r.send("q", file("a.csv", "C"))
			want["a.csv"] = "C"
		case config.Refuse:
			r.contains(r.awaitDead(2)[0], "has a file of this name")
		}
		r.awaitFiles("out", want)
	}
}

func TestNoNameLeavesTheTarget(t *testing.T) {
	t.Parallel()
	r := newRig(t, `from: q, to: ["file:top/out"], if_exists: replace, max_deliveries: 2, backoff: 1ms`)
	r.must(os.MkdirAll(r.at("top/out"), 0o700))
	r.must(os.Symlink("..", r.at("top/out/up")))
	r.must(os.Symlink("../outside", r.at("top/out/link")))
	r.start()
	for _, name := range []string{"up/a", `..\a`, "C:/a", "nul", "a\r\nb", "link"} {
		r.send("q", file(name, "x"))
	}
	piece := file("log.csv", "x")
	piece.File.Identity, piece.File.Offset = "followed", 42
	r.send("q", piece)
	r.contains(r.awaitDead(1)[0], `gave up after 2 failed deliveries; the last time, up/a: "up" is a file or a link`)
	r.awaitFiles("top", map[string]string{
		"out/%2E.%5Ca": "x", "out/C%3A/a": "x", "out/%6Eul": "x", "out/a%0D%0Ab": "x", "out/link": "x", "out/log.000000000042.csv": "x",
	})
	r.contains(fmt.Sprint(r.apply(`publications: {other: {from: topic/t, to: ["file:."]}, p: {from: q, to: ["file:top/out"]}}`)), "overlaps the node's data folder")
}

func TestGivingUpOnATargetAndRetrying(t *testing.T) {
	t.Parallel()
	r := newRig(t, `from: q, to: ["file:blocked/out"], backoff: 1ms, give_up: 20ms`)
	r.must(os.WriteFile(r.at("blocked"), nil, 0o600))
	r.start().send("q", file("a", "A"))
	r.contains(r.awaitDead(1)[0], "gave up after 20ms")
	r.must(os.Remove(r.at("blocked")))
	_, err := r.x.System().RetryDead(exchange.DeadFilter{})
	r.must(err)
	r.awaitFiles("blocked/out", map[string]string{"a": "A"})
}

func TestAScheduleHoldsMessagesUntilItIsDue(t *testing.T) {
	t.Parallel()
	r := newRig(t, `from: topic/t, to: ["file:out"], `+yearly()).start()
	r.send("topic/t", file("a", "A"))
	r.awaitBacklog(map[string]int{"p@topic": 1})
	count, err := r.manager.Run(t.Context(), r.x.System(), "p")
	r.equal(fmt.Sprint(count, err), "1 <nil>")
	r.awaitFiles("out", map[string]string{"a": "A"})

	_, err = r.manager.Run(t.Context(), r.x.System(), "q")
	r.equal(fault.CodeOf(err), fault.NotFound)
	_, err = r.manager.Run(t.Context(), r.x.As("app"), "p")
	r.equal(fault.CodeOf(err), fault.Forbidden)

	r.must(r.apply(`publications: {p: {from: topic/t, to: ["file:out"], schedule: "@every 100ms"}}`))
	r.send("topic/t", file("b", "B"))
	r.awaitFiles("out", map[string]string{"a": "A", "b": "B"})
}

func unzip(r *rig, bundle string) map[string]string {
	archive, err := zip.NewReader(strings.NewReader(bundle), int64(len(bundle)))
	r.must(err)
	files := map[string]string{}
	for _, f := range archive.File {
		entry, err := f.Open()
		r.must(err)
		content, err := io.ReadAll(entry)
		r.must(err)
		files[f.Name] = string(content)
	}
	return files
}

func TestMissedRunsAreMadeUpOnceAsOneBundle(t *testing.T) {
	t.Parallel()
	r := newRig(t, `from: q, to: ["file:out"], zone: Asia/Shanghai, bundle: "{publication}-{time:%d-%H%M%z}.zip", `+yearly())
	r.must(r.x.System().Store(t.Context(), "publication:p", []byte("2001-01-01T00:00:00Z")))
	want, batch := map[string]string{}, &exchange.Batch{Destination: "q"}
	for n := range forwardAtOnce + 1 {
		want[fmt.Sprint(n)] = ""
		batch.Messages = append(batch.Messages, *file(fmt.Sprint(n), ""))
	}
	_, err := r.x.System().Submit(t.Context(), batch)
	r.must(err)
	want["large"] = strings.Repeat("large", message.MaxInline)
	r.send("q", file("large", want["large"]))
	want["0."+r.send("q", file("0", "again"))] = "again"

	r.start().awaitBacklog(nil)
	r.equal(len(r.files("out")), 1)
	r.equal(unzip(r, r.files("out")["p-01-0000+0800.zip"]), want)
	r.stop()
	r.send("q", file("later", ""))
	count, err := r.start().manager.Run(t.Context(), r.x.System(), "p")
	r.equal(fmt.Sprint(count, err), "1 <nil>")
}

func TestAnOutboxHasItsAppsRights(t *testing.T) {
	t.Parallel()
	r := newRig(t, `from: topic/t, to: ["file:unused"]`).start()
	r.must(r.apply("apps: {erp: {receive: [q]}}\nfolders: {out: {path: out, from: queue/q, app: erp}}"))
	r.send("q", file("a", "A"))
	r.awaitFiles("out", map[string]string{"a": "A"})
	r.contains(fmt.Sprint(r.apply("apps: {erp: {}}\nfolders: {out: {path: out, from: queue/q, app: erp}}")), "lacks queue/q")
}

func TestADamagedBodyIsNotPublished(t *testing.T) {
	t.Parallel()
	r := newRig(t, `from: q, to: ["file:out"]`)
	r.send("q", file("a", strings.Repeat("large", message.MaxInline)))
	for name, content := range r.files("data/blobs") {
		r.must(os.WriteFile(r.at(filepath.Join("data/blobs", name)), []byte(strings.Replace(content, "large", "small", 1)), 0o600))
	}
	r.contains(r.start().awaitDead(1)[0], "a: blob") // the name shows that the first try made it one
	r.awaitFiles("out", nil)
}

// failing is a folder whose connection breaks after some steps. The last one may happen unanswered.
type failing struct {
	remote.Folder
	steps  *int
	refuse func(name string) bool
}

func (f failing) step(do func() error) error {
	*f.steps -= 2
	if *f.steps >= 0 {
		return do()
	} else if *f.steps == -1 {
		_ = do()
	}
	return io.ErrClosedPipe
}

func (f failing) Parallel() int { return 1 }

func (f failing) Stat(name string) (remote.Entry, error) {
	if *f.steps < 0 {
		return remote.Entry{}, io.ErrClosedPipe
	}
	return f.Folder.Stat(name)
}

func (f failing) Write(name string, fill func(io.Writer) error) error {
	return f.step(func() error { return f.Folder.Write(name, fill) })
}

func (f failing) Rename(from, to string, replace bool) error {
	if f.refuse != nil && f.refuse(to) {
		return os.ErrPermission
	}
	return f.step(func() error { return f.Folder.Rename(from, to, replace) })
}

func (f failing) Remove(name string) error {
	return f.step(func() error { return f.Folder.Remove(name) })
}

func (f failing) Sync(dir string) error { return f.step(func() error { return f.Folder.Sync(dir) }) }

// serveThrough runs the publication's target on q, through a folder that fails.
func (r *rig) serveThrough(ctx context.Context, through failing) error {
	doc, _ := r.x.Config()
	settings := doc.Publications["p"]
	t := newTarget(r.x, "publication", "p", settings, config.Target{URL: settings.To[0], Queue: "q"}, r.x.Log)
	address, err := settings.Locate(t.place)
	r.must(err)
	f := newFiler(t, address)
	if t.courier = f; through.steps != nil {
		through.Folder, err = remote.Open(ctx, address, config.Trust{})
		r.must(err)
		f.folder = through
	}
	return t.serve(ctx)
}

func (r *rig) finishThrough(through failing, done func()) {
	ctx, cancel := context.WithCancel(r.Context())
	served := make(chan error)
	go func() { served <- r.serveThrough(ctx, through) }()
	defer func() { cancel(); <-served }()
	done()
}

func TestABreakAtAnyStepNeitherLosesNorRepeats(t *testing.T) {
	t.Parallel()
	for settings, calls := range map[string]int{"": 7, ", bundle: all.zip": 3} {
		r := newRig(t, `from: topic/t, to: ["file:out"]`+settings)
		for steps := range 2 * calls {
			r.must(os.RemoveAll(r.at("out")))
			r.send("q", file("a", "A"))
			want := map[string]string{"a": "A", naming.Marked("a", r.send("q", file("a", "B"))): "B", naming.Marked("a", r.send("q", file("a", "A"))): "A"}
			r.contains(r.serveThrough(t.Context(), failing{steps: &steps}).Error(), "closed pipe")
			r.finishThrough(failing{}, func() { r.awaitBacklog(nil) })
			got := r.files("out")
			if settings != "" {
				r.equal(len(got), 1)
				got = unzip(r, got["all.zip"])
			}
			r.equal(got, want)
		}
	}
}

func TestWhatIsNotFoundAfterABreakIsWrittenAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, `from: topic/t, to: ["file:out"]`)
	r.send("q", file("a", "A"))
	r.contains(r.serveThrough(t.Context(), failing{steps: new(2)}).Error(), "closed pipe")
	r.must(os.RemoveAll(r.at("out"))) // with the temporary file
	r.finishThrough(failing{}, func() { r.awaitFiles("out", map[string]string{"a": "A"}) })
}

func TestARetryReplacesNoLaterVersion(t *testing.T) {
	t.Parallel()
	r := newRig(t, `from: topic/t, to: ["file:out"], if_exists: replace`)
	first, locked := r.send("q", file("a", "old")), true
	r.send("q", file("a", "new"))
	r.finishThrough(failing{steps: new(1000), refuse: func(string) bool {
		defer func() { locked = false }()
		return locked
	}}, func() { r.awaitFiles("out", map[string]string{"a": "new", "a." + first: "old"}) })
}
