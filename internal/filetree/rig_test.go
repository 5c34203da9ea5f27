package filetree

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/vault"
	"dxp/message"
)

const configuration = `
queues: {in: {}, other: {}, secret: {}, tiny: {max_messages: 1, full_wait: 1ms}}
topics: {news: {}}
subscriptions: {paper: {topic: news}}
apps:
  alice:
    send: [in, other, tiny, topic/news, "queue/made*"]
    create: ["queue/made*"]
    receive: [in, paper]
    files: {%s}
  bob: {send: [in], receive: [in]}
`

var (
	replace  = WriteOptions{Create: true, Truncate: true}
	appendTo = WriteOptions{Create: true, Append: true}
)

// rig is a tree on a real exchange, with a clock that a test can put forward. Its View is alice's.
type rig struct {
	*View
	t     *testing.T
	ctx   context.Context
	dir   string
	vault *vault.Vault
	ahead atomic.Int64
	x     *exchange.Exchange
	tree  *Tree
}

func newRig(t *testing.T, files string) *rig { return newRigWith(t, files, nil) }

func newRigWith(t *testing.T, files string, v *vault.Vault) *rig {
	t.Parallel()
	r := &rig{t: t, ctx: t.Context(), dir: t.TempDir(), vault: v}
	r.open()
	t.Cleanup(r.stop)
	r.apply(fmt.Sprintf(configuration, files))
	r.View = r.login("alice")
	return r
}

// plainAndEncrypted runs a test without a key and with one.
func plainAndEncrypted(t *testing.T, test func(*rig)) {
	t.Parallel()
	v := vault.New([vault.KeySize]byte{1})
	t.Run("plain", func(t *testing.T) { test(newRig(t, "")) })
	t.Run("encrypted", func(t *testing.T) { test(newRigWith(t, "", v)) })
}

func (r *rig) open() {
	var err error
	log := slog.New(slog.NewTextHandler(r.t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	now := func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	r.x, err = exchange.Open(exchange.Options{Dir: r.dir, Log: log, Now: now, Vault: r.vault})
	must(r.t, err)
	r.tree, err = Open(r.x, log)
	must(r.t, err)
	r.View = r.login("alice")
}

func (r *rig) stop() {
	r.tree.Close()
	must(r.t, r.x.Close())
}

// restart tells no open Writer, so to the tree it is as a crash.
func (r *rig) restart() {
	r.stop()
	r.open()
}

func (r *rig) apply(text string) {
	r.t.Helper()
	_, err := r.x.System().Apply(r.ctx, config.Source{Path: "/dxp.yaml", Text: []byte(text)}, exchange.ApplyOptions{})
	must(r.t, err)
}

func (r *rig) login(app string) *View { return r.tree.View(r.x.As(app)) }

// pass puts the clock forward, and has the chores done.
func (r *rig) pass(d time.Duration) {
	r.ahead.Add(int64(d))
	r.account.tend()
}

func (r *rig) begin(name string, options WriteOptions, content string) *Writer {
	r.t.Helper()
	w, err := r.Create(r.ctx, name, options)
	must(r.t, err)
	_, err = io.Copy(w, struct{ io.Reader }{strings.NewReader(content)})
	must(r.t, err)
	return w
}

func (r *rig) write(name string, options WriteOptions, content string) {
	r.t.Helper()
	must(r.t, r.begin(name, options, content).Close())
}

func (r *rig) put(name, content string) {
	r.t.Helper()
	r.write(name, replace, content)
}

func (r *rig) get(name string) string {
	r.t.Helper()
	return get(r.t, r.View, name)
}

func get(t *testing.T, v *View, name string) string {
	t.Helper()
	file, err := v.Open(name)
	must(t, err)
	content, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<40))
	must(t, err)
	must(t, file.Close())
	return string(content)
}

func (r *rig) size(name string) int64 {
	r.t.Helper()
	info, err := r.Stat(name)
	must(r.t, err)
	return info.Size
}

func (r *rig) list(name string) string {
	r.t.Helper()
	infos, err := r.List(name)
	must(r.t, err)
	var names []string
	for _, info := range infos {
		if info.Mode.IsDir() {
			info.Name += "/"
		}
		names = append(names, info.Name)
	}
	return strings.Join(names, " ")
}

// take empties a queue, and returns its messages with their bodies in Body.
func (r *rig) take(queue string) (taken []message.Message) {
	r.t.Helper()
	c, err := r.x.System().Consume(queue)
	must(r.t, err)
	defer c.Close()
	left := c.Backlog()
	for c.Grant(left); len(taken) < left; {
		deliveries, err := c.Next(r.ctx)
		must(r.t, err)
		for _, d := range deliveries {
			body, err := c.Open(&d)
			must(r.t, err)
			m := d.Message
			m.Body, err = io.ReadAll(body)
			must(r.t, err)
			must(r.t, body.Close())
			if d.Count != 1 || m.File != nil && m.File.SHA256 != sha256.Sum256(m.Body) {
				r.t.Errorf("%s is a repeat, or differs from its SHA-256", m.ID)
			}
			taken = append(taken, m)
			c.Ack(d.Tag)
		}
	}
	must(r.t, c.Flush(r.ctx))
	return taken
}

// wantSent takes all from queue in. A whole file is NAME=BODY, and a piece NAME@OFFSET=BODY.
func (r *rig) wantSent(want ...string) []message.Message {
	r.t.Helper()
	taken := r.take("in")
	var got []string
	for _, m := range taken {
		name := m.File.Name
		if m.File.Identity != "" {
			name += fmt.Sprint("@", m.File.Offset)
		}
		got = append(got, name+"="+string(m.Body))
	}
	equal(r.t, strings.Join(got, " | "), strings.Join(want, " | "))
	return taken
}

func (r *rig) send(name, body string) message.ID {
	r.t.Helper()
	id, err := r.x.System().Send(r.ctx, "in", &message.Message{Body: []byte(body), File: &message.File{Name: name}})
	must(r.t, err)
	return id
}

// stored returns how many files hold content.
func (r *rig) stored() int {
	files, err := os.ReadDir(filepath.Join(r.dir, Folder))
	must(r.t, err)
	return len(files)
}

func noise(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.300q, want %.300q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func refused(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	if fault.CodeOf(err) != code || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %s: %v; want %s with %q", fault.CodeOf(err), err, code, text)
	}
}

func errorOf[T any](_ T, err error) error { return err }
