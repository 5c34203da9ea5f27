package test

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/http/cookiejar"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"dxp/bench/launch"
	"dxp/client"
	"dxp/message"
)

// soakFlow is a good client. Each step sends something and wants exactly that to come out at the
// other end, so a loss stops the flow, and a double fails its next step.
type soakFlow struct {
	name   string
	worker *worker
	mu     sync.Mutex
	steps  int
	times  map[soakPhase][]time.Duration
}

func (f *soakFlow) done() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.steps
}

// flow repeats a step at an interval, which a short run cuts.
func (s *soak) flow(name string, interval time.Duration, step func(ctx context.Context, n int) error) *soakFlow {
	f := &soakFlow{name: name, times: map[soakPhase][]time.Duration{}}
	f.worker = s.repeat(min(interval, *soakLength/8), func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		n, phase, start := f.done(), s.phase.Load(), time.Now()
		if err := step(ctx, n); err != nil {
			return fmt.Errorf("%s, step %d: %w", name, n, err)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.steps++
		if phase == s.phase.Load() {
			f.times[phase] = append(f.times[phase], time.Since(start))
		}
		return nil
	})
	s.flows = append(s.flows, f)
	return f
}

// packet is what a step sends. Now and then it is too large to travel inline.
func packet(n int) (name string, body []byte) {
	size := n * 7919 % 2000
	if n%100 == 2 {
		size += message.MaxInline
	}
	name = fmt.Sprintf("%d.dat", n)
	return name, append([]byte(name), filler[n%1000:][:size]...)
}

func samePacket(got []byte, n int) error {
	if name, body := packet(n); !bytes.Equal(got, body) {
		return fmt.Errorf("got %d bytes that start with %.20q, want the %d of %s", len(got), got, len(body), name)
	}
	return nil
}

func sendPacket(ctx context.Context, c courier, destination string, n int) error {
	name, body := packet(n)
	return c.send(ctx, destination, name, body)
}

func takePacket(ctx context.Context, c courier, source string, n int) error {
	got, ack, err := c.take(ctx, source)
	if err != nil {
		return err
	}
	return cmp.Or(samePacket(got, n), ack())
}

// relay sends through one courier and takes through another.
func relay(from, to courier, queue string) func(context.Context, int) error {
	return func(ctx context.Context, n int) error {
		if err := sendPacket(ctx, from, queue, n); err != nil {
			return err
		}
		return takePacket(ctx, to, queue, n)
	}
}

func (s *soak) goodApproach() approach { return s.approach(newLine(s.clients, noVice, nil), patience) }

func (s *soak) sdk(profile client.Profile) *sdkCourier {
	a := s.goodApproach()
	a.profile = profile
	c, err := connectSDK(s.clients, a)
	must(s.t, err)
	context.AfterFunc(s.clients, c.leave)
	return c.(*sdkCourier)
}

// startProtocols gives each protocol a connection that stays, and others that come and go.
func (s *soak) startProtocols() {
	for _, p := range soakProtocols {
		staying, err := p.connect(s.clients, s.goodApproach())
		must(s.t, err)
		context.AfterFunc(s.clients, staying.leave)
		s.flow(p.name, 500*time.Millisecond, relay(staying, staying, "queue/"+p.name))
		s.flow(p.name+", connecting", 2*time.Second, func(ctx context.Context, n int) error {
			c, err := p.connect(ctx, s.goodApproach())
			if err != nil {
				return err
			}
			defer c.leave()
			return relay(c, c, "queue/"+p.name+"-anew")(ctx, n)
		})
	}
}

func (s *soak) startMessaging() {
	asker, responder := s.sdk(s.app), s.sdk(s.app)
	listening := make(chan struct{})
	go func() {
		err := responder.Respond(s.clients, "echo", client.RespondOptions{Listening: sync.OnceFunc(func() { close(listening) })},
			func(_ context.Context, m *message.Message) (*message.Message, error) {
				return &message.Message{Body: m.Body}, nil
			})
		if s.clients.Err() == nil {
			s.t.Errorf("the responder has ended: %v", err)
		}
	}()
	<-listening
	s.flow("call", 250*time.Millisecond, func(ctx context.Context, n int) error {
		reply, err := asker.Call(ctx, "echo", &message.Message{Body: fmt.Append(nil, n)})
		return sameNumber(reply, err, n)
	})
	s.flow("asynchronous request", time.Second, func(ctx context.Context, n int) error {
		id, err := asker.Send(ctx, "type/echo", &message.Message{Body: fmt.Append(nil, n)})
		if err != nil {
			return err
		}
		reply, err := asker.AwaitReply(ctx, id)
		return sameNumber(reply, err, n)
	})

	reader := s.sdk(s.app)
	news, err := reader.Receive(s.clients, "topic/news", client.ReceiveOptions{})
	must(s.t, err)
	reader.receivers["topic/news"] = news
	s.flow("topic", 250*time.Millisecond, func(ctx context.Context, n int) error {
		if err := relay(asker, reader, "topic/news")(ctx, n); err != nil {
			return err
		}
		return takePacket(ctx, reader, "queue/all-news", n)
	})

	mover := s.sdk(s.app)
	orders, err := mover.Receive(s.clients, "orders", client.ReceiveOptions{})
	must(s.t, err)
	s.flow("transaction", 500*time.Millisecond, func(ctx context.Context, n int) error {
		undone, t := mover.Begin(), mover.Begin()
		_, body := packet(n)
		err := cmp.Or(undone.Send("invoices", &message.Message{}), sendPacket(ctx, mover, "orders", n))
		if undone.Rollback(); err != nil {
			return err
		}
		d, err := orders.Next(ctx)
		if err != nil {
			return err
		}
		t.Ack(d)
		_ = t.Send("invoices", &message.Message{Body: body}) // Commit reports a failure
		if _, err := t.Commit(ctx); err != nil {
			return err
		}
		return takePacket(ctx, mover, "invoices", n)
	})

	atGateway := client.Profile{URLs: s.gateway.Admin.URLs, Name: s.app.Name, Secret: s.app.Secret}
	s.flow("gateway, up", 500*time.Millisecond, relay(s.sdk(atGateway), s.sdk(s.app), "up"))
	s.flow("gateway, down", 500*time.Millisecond, relay(s.sdk(s.app), s.sdk(atGateway), "down"))
	// This fills the gateway's journal, so that it is checkpointed and purged several times in a long run.
	below, above := s.sdk(atGateway), s.sdk(s.app)
	s.flow("gateway, bulk", time.Second, func(ctx context.Context, n int) error {
		body := filler[n%1000:][:200<<10]
		if err := below.send(ctx, "bulk", "bulk.dat", body); err != nil {
			return err
		}
		got, ack, err := above.take(ctx, "bulk")
		if err == nil && !bytes.Equal(got, body) {
			err = errors.New("another body has come")
		}
		if err != nil {
			return err
		}
		return ack()
	})
}

func sameNumber(reply *message.Message, err error, n int) error {
	if err == nil && string(reply.Body) != fmt.Sprint(n) {
		err = fmt.Errorf("the reply is %q", reply.Body)
	}
	return err
}

// startPrograms runs the commands and the agent.
func (s *soak) startPrograms() {
	profile := s.write("app.json", string(s.app.JSON()))
	s.flow("commands", 5*time.Second, func(ctx context.Context, n int) error {
		if _, err := launch.Output(s.Command(ctx, "send", "commands", fmt.Sprint(n), "--profile", profile)); err != nil {
			return err
		}
		got, err := launch.Output(s.Command(ctx, "receive", "commands", "--count", "1", "--profile", profile))
		return sameNumber(&message.Message{Body: bytes.TrimSpace(got)}, err, n)
	})

	must(s.t, os.Mkdir(s.path("watched"), 0o700))
	s.agent = command{s.Command(s.t.Context(), "agent", "watched", "--to", "agent", "--delete", "--settle", "0", "--state", "state", "--profile", profile), s.t}.start()
	taker := s.sdk(s.app)
	s.flow("agent", 500*time.Millisecond, func(ctx context.Context, n int) error {
		name, body := packet(n)
		if err := writeWhole(s.path("watched/"+name), string(body)); err != nil {
			return err
		}
		return takePacket(ctx, taker, "agent", n)
	})
}

// startWorkers feeds a load and a publication, and returns a check of what they have left in the end.
func (s *soak) startWorkers() (verify func()) {
	const poll = 10 * time.Millisecond
	sender := s.sdk(s.app)
	db, err := sql.Open("sqlite3", "file:"+s.path("main.db")+"?_pragma=busy_timeout(60000)")
	must(s.t, err)
	s.t.Cleanup(func() { _ = db.Close() })
	load := s.flow("load", time.Second, func(ctx context.Context, n int) error {
		if err := sender.send(ctx, "rows", fmt.Sprint(n, ".csv"), fmt.Appendf(nil, "step\n%d\n", n)); err != nil {
			return err
		}
		return launch.Await(ctx, poll, func() (bool, error) {
			last := -1
			_ = db.QueryRowContext(ctx, "SELECT step FROM steps ORDER BY rowid DESC LIMIT 1").Scan(&last) // at first there is no table
			return last == n, nil
		})
	})
	s.flow("publication", time.Second, func(ctx context.Context, n int) error {
		if err := sendPacket(ctx, sender, "published", n); err != nil {
			return err
		}
		name, _ := packet(n)
		return launch.Await(ctx, poll, func() (bool, error) {
			got, err := os.ReadFile(s.path("out/" + name))
			if errors.Is(err, fs.ErrNotExist) {
				return false, nil
			}
			return true, cmp.Or(err, samePacket(got, n), os.Remove(s.path("out/"+name)))
		})
	})
	return func() {
		var rows int
		must(s.t, db.QueryRow("SELECT count(*) FROM steps").Scan(&rows))
		equal(s.t, rows, load.done())
		left, err := os.ReadDir(s.path("out"))
		must(s.t, err)
		equal(s.t, fmt.Sprint(left), "[]")
	}
}

// startPortal signs in, and reads the pages in turn.
func (s *soak) startPortal() {
	const password = "a long enough password"
	s.dxp("user", "password", "admin").input(password + "\n").ok()
	a := s.goodApproach()
	browser := restCourier{a, a.web()}
	browser.http.Jar, _ = cookiejar.New(nil) // it has no way to fail
	_, err := browser.call(s.clients, "POST", "/sign-in", []byte(url.Values{"name": {"admin"}, "password": {password}}.Encode()), "Content-Type", "application/x-www-form-urlencoded", "Sec-Fetch-Site", "same-origin")
	must(s.t, err)
	pages := strings.Fields("/ /queues /board /trace /alerts /failures /loads /publications /transfers /network /network/agents /logs /audit")
	s.flow("portal", time.Second, func(ctx context.Context, n int) error {
		page, err := browser.call(ctx, "GET", pages[n%len(pages)], nil)
		if err == nil && !bytes.Contains(page, []byte("/sign-out")) {
			err = fmt.Errorf("%s is not a page for one who has signed in", pages[n%len(pages)])
		}
		return err
	})
}
