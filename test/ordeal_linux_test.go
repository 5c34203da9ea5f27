//go:build peers

package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"dxp/bench/launch"
	"dxp/client"
	"dxp/fault"
	"dxp/message"
	dxpv1 "dxp/proto/dxp/v1"
)

const (
	ordealConfig = `
queues: {history: {}, relay: {max_deliveries: 0, backoff: 10ms, max_backoff: 10ms}, rows: {}}
formats: {rows: {type: csv, fields: {name: {}}}}
databases: {main: %q}
loads: {rows: {queue: rows, table: loaded, format: rows, database: main, append: true}}
`
	largeSize   = message.MaxInline + 50_000
	rowsPerFile = 3
)

// ordeal is light traffic of every kind on a cluster, and its history.
type ordeal struct {
	*machines
	history
	db      *database // nil if there are no loads
	roaming *client.Client

	stop    context.CancelFunc
	life    context.Context
	workers sync.WaitGroup
	large   chan struct{} // asks for one more large file
}

func startOrdeal(s *site, db *database) *ordeal {
	o := &ordeal{machines: newMachines(s), db: db, large: make(chan struct{}, 1)}
	config, _, _ := strings.Cut(ordealConfig, "formats")
	if db != nil {
		address, err := url.Parse(db.url)
		must(s.t, err)
		address.Host = o.relay(address.Host)
		config = fmt.Sprintf(ordealConfig, address)
	}
	everywhere := o.admin(o.start(config))
	o.origin, o.roaming = time.Now(), dial(s.t, everywhere, client.WithDialer(dialDirectly))
	o.life, o.stop = context.WithCancel(s.t.Context())
	s.t.Cleanup(o.finish)
	for _, m := range o.Members {
		o.pin(m, false)
		o.pin(m, true)
	}
	o.repeat("roaming", 50*time.Millisecond, func(name string) {
		_ = o.record(attempt{names: []string{name}}, o.send(o.roaming, "history"))
	})
	o.repeat("transaction", 150*time.Millisecond, o.transact)
	o.repeat("large", 0, o.putLarge)
	o.repeat("relayed", 200*time.Millisecond, func(name string) {
		_ = o.record(attempt{names: []string{name}, unordered: true}, o.send(o.roaming, "relay"))
	})
	o.workers.Go(o.passOn)
	if db != nil {
		o.repeat("file", 300*time.Millisecond, o.putRows)
	}
	return o
}

func dialDirectly(ctx context.Context, address string) (net.Conn, error) {
	return (&net.Dialer{}).DialContext(ctx, "tcp", address)
}

// repeat gives each step a new name.
func (o *ordeal) repeat(kind string, pause time.Duration, step func(name string)) {
	o.workers.Go(func() {
		for n := 1; o.life.Err() == nil; n++ {
			step(fmt.Sprint(kind, "-", n))
			time.Sleep(pause)
		}
	})
}

func (o *ordeal) finish() {
	o.stop()
	o.workers.Wait()
}

func (o *ordeal) send(c *client.Client, queue string) func(*attempt) error {
	return func(a *attempt) error {
		_, err := c.Send(o.life, queue, &message.Message{Body: []byte(a.names[0]), NonPersistent: a.fleeting})
		return err
	}
}

// pin starts a sender that knows one member only.
func (o *ordeal) pin(m *launch.Member, fleeting bool) {
	profile := o.admin(m)
	profile.URLs = []string{profile.URLs[0], profile.URLs[0]} // with more than one, a client dials more often
	var connections atomic.Int64
	c := dial(o.t, profile, client.WithDialer(func(ctx context.Context, address string) (net.Conn, error) {
		connections.Add(1)
		return dialDirectly(ctx, address)
	}))
	o.t.Cleanup(o.finish)
	o.repeat(fmt.Sprint(m.Name, "-", fleeting), 40*time.Millisecond, func(name string) {
		_ = o.record(attempt{names: []string{name}, fleeting: fleeting}, func(a *attempt) error {
			connection := connections.Load()
			err := o.send(c, "history")(a)
			if connections.Load() == connection {
				a.spell = spell{m.Name, connection}
			}
			return err
		})
	})
}

func isRoaming(a attempt) bool { return strings.HasPrefix(a.names[0], "roaming") }

func isPersistent(a attempt) bool { return !a.fleeting }

// awaitService waits for the acknowledgement of a send of some kind that begins from now on.
func (o *ordeal) awaitService(counts func(attempt) bool) {
	o.t.Helper()
	o.mu.Lock()
	since, earlier := time.Since(o.origin), len(o.attempts)
	o.mu.Unlock()
	if err := launch.Await(o.context(), 10*time.Millisecond, func() (bool, error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		return slices.ContainsFunc(o.attempts[earlier:], func(a attempt) bool { return a.began > since && a.err == nil && counts(a) }), nil
	}); err != nil {
		for _, m := range o.Members {
			status, err := m.Status(o.t.Context())
			o.t.Logf("%s sees %+v (%v)", m.Name, status, err)
		}
		o.t.Fatalf("senders are not served again: %v", err)
	}
}

func (o *ordeal) transact(name string) {
	_ = o.record(attempt{names: []string{name + "a", name + "b", name + "c"}}, func(a *attempt) error {
		tx := o.roaming.Begin()
		for _, name := range a.names {
			_ = tx.Send("history", &message.Message{Body: []byte(name)}) // Commit fails too
		}
		_, err := tx.Commit(o.life)
		return err
	})
}

// passOn moves messages from one queue to the other, each in a transaction, until the test ends.
func (o *ordeal) passOn() {
	receiver, err := o.roaming.Receive(o.life, "relay", client.ReceiveOptions{Prefetch: 4})
	for err == nil {
		var d *client.Delivery
		if d, err = receiver.Next(o.life); err == nil {
			tx := o.roaming.Begin()
			tx.Ack(d)
			_ = tx.Send("history", &message.Message{Body: d.Body})
			_, _ = tx.Commit(context.WithoutCancel(o.life)) // if that fails, it comes again
		}
	}
	if o.life.Err() == nil {
		o.t.Errorf("the relay has ended: %v", err)
	} else if receiver != nil {
		_ = receiver.Close(o.t.Context()) // what it held is then read from its queue
	}
}

func largeBody(name string) []byte {
	return noise(uint64(crc32.ChecksumIEEE([]byte(name))), largeSize)
}

func (o *ordeal) put(queue string, a attempt, body []byte) {
	_ = o.record(a, func(a *attempt) error {
		_, err := o.roaming.Put(o.life, queue, &message.Message{File: &message.File{Name: a.names[0]}}, bytes.NewReader(body), int64(len(body)))
		return err
	})
}

func (o *ordeal) putLarge(name string) {
	select {
	case <-o.large:
		o.put("history", attempt{names: []string{name}}, largeBody(name))
	case <-o.life.Done():
	}
}

func (o *ordeal) putRows(name string) {
	a := attempt{unordered: true}
	for row := range rowsPerFile {
		a.names = append(a.names, fmt.Sprint(name, "-", row))
	}
	o.put("rows", a, []byte("name\n"+strings.Join(a.names, "\n")+"\n"))
}

// verdict ends the traffic, reads all that is stored, and returns what is wrong.
func (o *ordeal) verdict() []string {
	o.finish()
	must(o.t, o.roaming.Close())
	reader := dial(o.t, o.admin(o.whole()), client.WithDialer(dialDirectly))
	stored := append(o.browse(reader, "history"), o.browse(reader, "relay")...)
	if o.db != nil {
		must(o.t, launch.Await(o.context(), 100*time.Millisecond, func() (bool, error) { return o.unloaded(reader) == 0, nil }))
		rows := o.loaded()
		stored = append(stored, rows...)
		equal(o.t, o.kept(reader)*rowsPerFile, len(rows))
	}
	kinds := map[string]int{}
	for _, a := range o.attempts {
		kind, _, _ := strings.Cut(a.names[0], "-")
		if a.err == nil {
			kinds[kind]++
		} else if code := fault.CodeOf(a.err); code != fault.Full && code != fault.Unavailable && !errors.Is(a.err, context.Canceled) {
			o.t.Errorf("%s has failed: %v", a.names[0], a.err)
		}
	}
	o.t.Logf("acknowledged: %v; stored: %d", kinds, len(stored))
	return o.judge(stored)
}

// browse returns the names of a queue's messages, and checks the bodies of the large ones.
func (o *ordeal) browse(c *client.Client, queue string) (names []string) {
	ctx := o.context()
	browser, err := c.Receive(ctx, queue, client.ReceiveOptions{Browse: true})
	must(o.t, err)
	for {
		d, err := browser.Next(ctx)
		if errors.Is(err, io.EOF) {
			return names
		}
		must(o.t, err)
		name := string(d.Body)
		if d.File != nil {
			var body bytes.Buffer
			must(o.t, c.Download(ctx, queue, d.ID, &body))
			if name = d.File.Name; !bytes.Equal(body.Bytes(), largeBody(name)) {
				o.t.Errorf("%s has changed", name)
			}
		}
		names = append(names, name)
	}
}

func (o *ordeal) unloaded(c *client.Client) (files int64) {
	status, err := dxpv1.NewAdminClient(c.Conn()).Status(o.t.Context(), &dxpv1.StatusRequest{})
	must(o.t, err)
	for _, q := range status.GetQueues() {
		if q.GetName() == "rows" {
			files += q.GetReady() + q.GetHeld() + q.GetWaiting()
		}
	}
	return files
}

// kept counts the loaded files that can still be had.
func (o *ordeal) kept(c *client.Client) (files int) {
	list, err := dxpv1.NewAdminClient(c.Conn()).ListFiles(o.context(), &dxpv1.FileFilter{})
	for ; err == nil; files++ {
		if _, err = list.Recv(); errors.Is(err, io.EOF) {
			return files
		}
	}
	o.t.Fatal(err)
	return 0
}

func (o *ordeal) loaded() []string {
	var names string
	o.db.scan("SELECT string_agg(name, ' ') FROM loaded", &names)
	return strings.Fields(names)
}
