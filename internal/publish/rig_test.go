package publish

import (
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/message"
)

// rig is an exchange with a queue q and a topic t, in a folder that also holds its targets.
type rig struct {
	*testing.T
	x       *exchange.Exchange
	dir     string
	manager *Manager
}

// newRig has the publication p with the given settings, and has not started it.
func newRig(t *testing.T, settings string) *rig {
	r := &rig{T: t, dir: t.TempDir()}
	x, err := exchange.Open(exchange.Options{Dir: r.at("data"), Log: slog.New(slog.DiscardHandler)})
	r.must(err)
	r.x = x
	t.Cleanup(func() { r.stop(); _ = x.Close() })
	r.must(r.apply("publications: {p: {" + settings + "}}"))
	return r
}

func (r *rig) apply(text string) error {
	source := config.Source{Path: r.at("dxp.yaml"), Text: []byte("queues: {q: {}}\ntopics: {t: {}}\n" + text)}
	_, err := r.x.System().Apply(r.Context(), source, exchange.ApplyOptions{Prune: true})
	return err
}

func (r *rig) start() *rig {
	r.manager = Start(r.x, r.x.Log)
	return r
}

func (r *rig) stop() {
	if r.manager != nil {
		r.manager.Stop()
		r.manager = nil
	}
}

func (r *rig) at(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("got %.600q, want %.600q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (r *rig) contains(text, part string) {
	r.Helper()
	if !strings.Contains(text, part) {
		r.Errorf("%q is missing from %q", part, text)
	}
}

func file(name, body string) *message.Message {
	return &message.Message{Body: []byte(body), File: &message.File{Name: name}}
}

func (r *rig) send(to string, m *message.Message) string {
	r.Helper()
	id, err := r.x.System().Send(r.Context(), to, m)
	r.must(err)
	return id.String()
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited in vain until %s: %+v", what, r.manager.Status())
		}
	}
}

// awaitBacklog waits until just these queues hold messages, and none is in hand or on its way out.
func (r *rig) awaitBacklog(want map[string]int) {
	r.Helper()
	r.await(fmt.Sprint("the backlog is ", want), func() bool {
		status, err := r.x.System().Status()
		r.must(err)
		got := map[string]int{}
		for _, q := range status.Queues {
			if count := q.Ready + q.Held + q.Waiting; count > 0 || q.Bytes > 0 && q.Dead == 0 {
				got[q.Name] = count
			}
		}
		return maps.Equal(got, want)
	})
}

func (r *rig) awaitWaiting(target int, cause string) {
	r.Helper()
	r.await("it waits for "+cause, func() bool {
		status := r.manager.Status()[target]
		return status.State == "waiting" && strings.Contains(status.Error, cause)
	})
}

// awaitDead returns the reasons of the dead letters, once there are so many.
func (r *rig) awaitDead(count int) (reasons []string) {
	r.Helper()
	r.await(fmt.Sprint(count, " are dead"), func() bool {
		letters, err := r.x.System().DeadLetters(r.Context(), exchange.DeadFilter{})
		r.must(err)
		reasons = nil
		for _, letter := range letters {
			reasons = append(reasons, letter.Reason)
		}
		return len(reasons) == count
	})
	return reasons
}

func (r *rig) files(dir string) map[string]string {
	found := map[string]string{}
	_ = fs.WalkDir(os.DirFS(r.at(dir)), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			content, _ := os.ReadFile(r.at(dir + "/" + name))
			found[name] = string(content)
		}
		return nil
	})
	return found
}

func (r *rig) awaitFiles(dir string, want map[string]string) {
	r.Helper()
	r.await(fmt.Sprintf("%s holds %.40q", dir, want), func() bool { return maps.Equal(r.files(dir), want) })
}
