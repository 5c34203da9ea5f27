package load

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"dxp/internal/archive"
	"dxp/internal/convert"
	"dxp/internal/exchange"
	"dxp/internal/wait"
	"dxp/message"
)

// A load may run ahead of a slower one on its queue until this many files are unsettled, or this
// many bytes of their bodies are in memory.
const (
	unsettledFiles = 2 * batchFiles
	unsettledBytes = 2 * batchBytes
)

// dispatcher reads one queue, hands each file to the loads that take it, and settles it once all
// of them have answered. Until then a restart delivers it again, and each load's ledger says
// whether that load has it.
type dispatcher struct {
	*Manager
	queue   string
	loaders []*loader
	ctx     context.Context
	running sync.WaitGroup

	keeping sync.Mutex // two loads that keep one file at once would store it twice
}

// delivery is what the loads that share a file have made of it so far.
type delivery struct {
	keep     time.Duration // the longest that one of them asks for
	awaited  int
	failures []string
	unblocks []message.ID
}

// reading is a dispatcher's use of one consumer.
type reading struct {
	*dispatcher
	consumer  *exchange.Consumer
	connected chan struct{} // signals that some load has reached its database
	freed     chan struct{}

	mu   sync.Mutex
	held int // bytes
}

func (m *Manager) startQueue(queue string, plans []plan) (*dispatcher, func()) {
	ctx, cancel := context.WithCancel(context.Background())
	d := &dispatcher{Manager: m, queue: queue, ctx: ctx}
	for _, p := range plans {
		d.loaders = append(d.loaders, newLoader(m, p))
	}
	d.running.Go(func() {
		_ = persist(ctx, d.noteTrouble, func() error { return d.consume(ctx) }) // it ends only with ctx
		for _, l := range d.loaders {
			l.retire()
		}
	})
	return d, func() {
		cancel()
		d.running.Wait()
	}
}

func (d *dispatcher) noteTrouble(err error) {
	for _, l := range d.loaders {
		l.noteTrouble(forQueue, err)
	}
}

func (d *dispatcher) consume(ctx context.Context) error {
	consumer, err := d.exchange.System().Consume(message.Destination{Kind: message.Queue, Name: d.queue}.String())
	if err != nil {
		return err
	}
	defer consumer.Close()
	d.noteTrouble(nil)
	r := &reading{dispatcher: d, consumer: consumer, connected: make(chan struct{}, 1), freed: make(chan struct{}, 1)}
	group, ctx := errgroup.WithContext(ctx)
	var inboxes []*inbox
	for _, l := range d.loaders {
		in := &inbox{filled: make(chan struct{}, 1)}
		inboxes = append(inboxes, in)
		group.Go(func() error { return l.run(ctx, r, in) })
	}
	group.Go(func() error { return r.dispatch(ctx, inboxes) })
	return group.Wait()
}

func (r *reading) dispatch(ctx context.Context, inboxes []*inbox) error {
	if err := wait.For(ctx, r.connected); err != nil {
		return err
	}
	r.consumer.Grant(unsettledFiles)
	for {
		files, err := take(ctx, r.consumer)
		if err != nil {
			return err
		}
		shares, size := make([][]*file, len(r.loaders)), 0
		for _, f := range files {
			if err := r.share(ctx, f, shares); err != nil {
				return err
			} else if f.delivery.awaited > 0 {
				size += len(f.Body)
			}
		}
		r.hold(size)
		for i, share := range shares {
			inboxes[i].add(share)
		}
		for r.hold(0) >= unsettledBytes {
			if err := wait.For(ctx, r.freed); err != nil {
				return err
			}
		}
	}
}

func (r *reading) hold(more int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held += more
	return r.held
}

// share adds a copy of a file to the share of each load that takes it.
func (r *reading) share(ctx context.Context, f *file, shares [][]*file) error {
	if err := f.screen(ctx); err != nil {
		return err
	}
	f.delivery = new(delivery)
	for i, l := range r.loaders {
		if l.Takes(f.about.Name) {
			own := *f
			shares[i] = append(shares[i], &own)
			f.delivery.awaited++
			f.delivery.keep = max(f.delivery.keep, l.Retention())
		}
	}
	if f.delivery.awaited == 0 {
		reason := r.whyNotTaken(f.about.Name)
		r.log.Warn("a file is a dead letter: see dxp dead list", "id", f.ID, "name", f.about.Name, "reason", reason)
		r.consumer.Reject(reason, f.tag)
		r.consumer.Grant(1)
	}
	return nil
}

func (d *dispatcher) whyNotTaken(name string) string {
	wants := strings.Join(mapped(d.loaders, func(l *loader) string { return l.name + " takes " + strings.Join(l.Files, ", ") }), "; ")
	if name == "" {
		return fmt.Sprintf("no load of queue %s takes a message without a file name (%s): send it as a file, or add a load without files", d.queue, wants)
	}
	return fmt.Sprintf("no load of queue %s takes the name %s (%s): add it to a load's files, and retry it", d.queue, convert.Storable(name), wants)
}

// keep puts loaded files into the archive.
func (d *dispatcher) keep(files []*file) error {
	items := map[time.Duration][]archive.Item{}
	for _, f := range files {
		if keep := f.delivery.keep; keep > 0 && f.failure == "" {
			items[keep] = append(items[keep], archive.Item{Message: f.Message, Open: f.open})
		}
	}
	d.keeping.Lock()
	defer d.keeping.Unlock()
	for keep, items := range items {
		if err := d.kept.Keep(d.queue, keep, items); err != nil {
			return err
		}
	}
	return nil
}

// answer notes what one load made of files, and settles those that no other load is still at.
func (r *reading) answer(ctx context.Context, load string, files []*file) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var loaded []uint64
	settled := 0
	for _, f := range files {
		d := f.delivery
		if f.failure != "" {
			d.failures = append(d.failures, "load "+load+": "+f.failure)
		}
		if !f.unblocks.IsZero() {
			d.unblocks = append(d.unblocks, f.unblocks)
		}
		if d.awaited--; d.awaited > 0 {
			continue
		}
		settled, r.held = settled+1, r.held-len(f.Body)
		if slices.Sort(d.failures); len(d.failures) > 0 {
			r.consumer.Reject(strings.Join(d.failures, "; "), f.tag)
		} else {
			loaded = append(loaded, f.tag)
		}
		if len(d.unblocks) > 0 && r.consumer.Flush(ctx) == nil {
			// It fails if an operator came first. Otherwise it only leaves the dead letter to one.
			_, _ = r.exchange.System().RetryDead(exchange.DeadFilter{Queue: r.queue, IDs: slices.Compact(d.unblocks)})
		}
	}
	r.consumer.Ack(loaded...)
	r.consumer.Grant(settled)
	wait.Raise(r.freed)
}

// take waits for one delivery, and then takes only what is there already.
func take(ctx context.Context, consumer *exchange.Consumer) (files []*file, err error) {
	var size int64
	deliveries, err := consumer.Next(ctx)
	for ; err == nil && len(deliveries) > 0; deliveries, err = consumer.Poll() {
		for _, d := range deliveries {
			files = append(files, newFile(&d.Message, d.Tag, func() (io.ReadSeekCloser, error) { return consumer.Open(&d) }))
			size += d.Message.Size()
		}
		if len(files) >= batchFiles || size >= batchBytes {
			break
		}
	}
	slices.SortStableFunc(files, byAge)
	return files, err
}

func byAge(a, b *file) int { return cmp.Compare(a.Accepted.UnixMicro(), b.Accepted.UnixMicro()) }

// inbox holds the files that wait for one load.
type inbox struct {
	filled chan struct{}
	mu     sync.Mutex
	files  []*file
}

func (in *inbox) add(files []*file) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.files = append(in.files, files...)
	wait.Raise(in.filled)
}

// next returns the files for one transaction, if any are waiting.
func (in *inbox) next() []*file {
	in.mu.Lock()
	defer in.mu.Unlock()
	n := batchLength(in.files, func(f *file) int64 { return f.about.Size })
	files := slices.Clone(in.files[:n])
	in.files = slices.Delete(in.files, 0, n)
	slices.SortStableFunc(files, byAge)
	return files
}

// batchLength says how many of some files share the next transaction.
func batchLength[T any](files []T, size func(T) int64) (n int) {
	for total := int64(0); n < min(len(files), batchFiles) && total < batchBytes; n++ {
		total += size(files[n])
	}
	return n
}
