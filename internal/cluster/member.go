// Package cluster makes three processes share one journal. Replication and elections are
// JetStream's. This package runs its server, keeps the member's copy sound, and tells the members
// of each other. Which of them is active is decided in the journal.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"dxp/fault"
	"dxp/internal/disk"
	"dxp/internal/jet"
	"dxp/internal/wait"
)

const (
	restartPause = 2 * time.Second
	// stuckAfter is how long the member's copy may stand still while the active member goes on.
	stuckAfter = 20 * time.Second
	// lowDisk is the free space below which a member would rather not be active, and counts as full.
	lowDisk = 128 << 20

	storeName    = "jetstream"
	setAsideName = "damaged"
)

// Member is this process's part in a cluster. It outlasts each spell as the active member.
type Member struct {
	options  Options
	name     string
	password string
	tls      *tls.Config
	lock     *flock.Flock
	stop     context.CancelFunc
	stopped  chan struct{}
	damage   chan error

	mu       sync.Mutex
	run      *run          // nil while the engine is not running
	running  chan struct{} // closed when there is one
	own      Presence
	others   map[string]Presence
	reported map[string]bool // damage that has been repaired before
	answer   Answerer
}

// run is one run of the engine.
type run struct {
	*jet.Server
	conn   *nats.Conn
	stores bool // false while a damaged member only listens
}

// Join starts the member. It does not wait for the others.
func Join(options Options) (_ *Member, err error) {
	if hostname, _ := os.Hostname(); options.Advertise == "" { // the others need only a name that differs from theirs
		options.Advertise = cmp.Or(hostname, "localhost")
	}
	m := &Member{
		options: options, name: options.name(), password: rand.Text(), lock: flock.New(filepath.Join(options.Dir, "lock")),
		stopped: make(chan struct{}), damage: make(chan error, 1), running: make(chan struct{}), others: map[string]Presence{}, reported: map[string]bool{},
	}
	m.own = Presence{Identity: Identity{Name: m.name, URL: options.URL, Witness: options.Witness}, Seeds: options.Seeds}
	if m.tls, err = tlsFromKey(options.Key); err != nil {
		return nil, err
	}
	if err := errors.Join(options.Check(), disk.MakeDir(options.Dir, 0o700)); err != nil {
		return nil, err
	}
	if locked, err := m.lock.TryLock(); err != nil || !locked {
		return nil, cmp.Or(err, fmt.Errorf("another dxp is using %s: stop it, or choose another folder with --data", options.Dir))
	}
	if err := checkPort(options.Address); err != nil {
		return nil, errors.Join(err, m.lock.Unlock())
	}
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	go m.keep(ctx)
	return m, nil
}

// Close stops the member. The journal must be closed first.
func (m *Member) Close() error {
	m.stop()
	<-m.stopped
	return m.lock.Unlock()
}

// Name returns the member's address, by which the others know it.
func (m *Member) Name() string { return m.name }

// Dir returns the member's folder.
func (m *Member) Dir() string { return m.options.Dir }

// Seed is that of the options.
func (m *Member) Seed(ctx context.Context) error { return m.options.Seed(ctx) }

// keep runs the engine, and gives it a fresh copy of the log whenever its own is damaged.
func (m *Member) keep(ctx context.Context) {
	defer close(m.stopped)
	var suspect bool // the last run got nowhere
	for ctx.Err() == nil {
		err := verify(filepath.Join(m.options.Dir, storeName))
		if err == nil {
			err = m.runEngine(ctx, true)
			stuck := errors.Is(err, errStuck) || errors.Is(err, errNoStart)
			if stuck && suspect && !m.presence().LowDisk {
				err = fault.New(fault.Damaged, "%v, even after a restart", err)
			}
			suspect = stuck
		}
		if fault.CodeOf(err) == fault.Damaged {
			m.options.Log.Error("this member's copy of the log is damaged; it fetches a new one as soon as another member is active", "error", err)
			m.setTrouble("damaged: " + err.Error())
			if err = m.runEngine(ctx, false); err == nil && ctx.Err() == nil {
				suspect, err = false, m.setAside()
			}
		}
		if err != nil && ctx.Err() == nil {
			m.options.Log.Warn("the cluster's engine has stopped on this member; starting it again", "error", err)
			m.setTrouble(err.Error())
			wait.Pause(ctx, restartPause)
		}
	}
}

var (
	errStuck   = errors.New("its copy of the log does not advance")
	errNoStart = errors.New("its engine does not start")
)

// setAside keeps the last damaged copy as evidence, if there is room for another beside it.
func (m *Member) setAside() error {
	store, aside := filepath.Join(m.options.Dir, storeName), filepath.Join(m.options.Dir, setAsideName)
	if err := errors.Join(os.RemoveAll(aside), os.Rename(store, aside), disk.SyncDir(m.options.Dir)); err != nil {
		return err
	}
	if free, _, err := disk.Space(m.options.Dir); err != nil || free < sizeOf(aside)+2*lowDisk {
		return os.RemoveAll(aside)
	}
	m.options.Log.Info("the damaged copy is set aside, and can be deleted", "folder", aside)
	return nil
}

// runEngine returns when the engine is to stop. One that stores nothing runs until the cluster
// is seen to work without this member, so that a damaged copy which is the last is never discarded.
func (m *Member) runEngine(ctx context.Context, stores bool) error {
	srv, err := jet.Start(m.options.Dir, m.options.Log, func(o *server.Options) {
		m.adjust(o)
		o.JetStream = stores
	})
	if err != nil {
		return fmt.Errorf("%w: %w", errNoStart, err)
	}
	r := &run{Server: srv, stores: stores}
	defer r.Stop()
	if r.conn, err = m.connectTo(r, userName); err != nil {
		return err
	}
	defer r.conn.Close()
	if err := m.listen(r.conn); err != nil {
		return err
	}
	if stores {
		m.setRun(r)
		defer m.setRun(nil)
	}
	return m.watch(ctx, r)
}

func (m *Member) connectTo(r *run, user string) (*nats.Conn, error) {
	return r.Connect(nats.UserInfo(user, m.password))
}

func (m *Member) setRun(r *run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.run = r; r != nil {
		close(m.running)
		m.own.Trouble = ""
	} else {
		m.running, m.own.Leads = make(chan struct{}), false
	}
}

func (m *Member) current() *run {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.run
}

func (m *Member) awaitRun(ctx context.Context) (*run, error) {
	for {
		m.mu.Lock()
		r, running := m.run, m.running
		m.mu.Unlock()
		if r != nil {
			return r, nil
		}
		select {
		case <-running:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Connect waits until the engine runs. The connection ends when that restarts.
func (m *Member) Connect(ctx context.Context) (*nats.Conn, error) {
	r, err := m.awaitRun(ctx)
	if err != nil {
		return nil, err
	}
	return m.connectTo(r, userName)
}

// watch announces the member, and looks after its engine.
func (m *Member) watch(ctx context.Context, r *run) error {
	tick := time.NewTicker(presenceInterval)
	defer tick.Stop()
	var last Log
	moved, filed := time.Now(), time.Now()
	for {
		m.observe(r)
		active, someone := m.OtherActive()
		now := m.Log()
		if now.Last != last.Last || !someone || active.Stored <= now.Last {
			moved = time.Now()
		}
		if now.Filed != last.Filed || !someone || active.Filed <= now.Filed {
			filed = time.Now()
		}
		last = now
		switch {
		case !r.stores && someone:
			return nil
		case r.stores && !r.JetStreamEnabled():
			return errors.New("it has given up its store")
		case r.stores && last.Missing > 0 && someone && m.ReportDamage("holes", fault.New(fault.Damaged, "it lacks %d records", last.Missing)):
		case r.stores && max(time.Since(moved), time.Since(filed)) > stuckAfter:
			return errStuck
		}
		select {
		case <-ctx.Done():
			m.leave(r)
			return nil
		case err := <-r.Trouble:
			return err
		case err := <-m.damage:
			if r.stores {
				m.leave(r)
				return err
			}
		case <-tick.C:
		}
	}
}

// leave spares the others an election, which takes seconds.
func (m *Member) leave(r *run) {
	m.setTrouble("stopping")
	m.observe(r)
	if r.stores && r.stepDown() {
		time.Sleep(handOverPause)
	}
}

// handOverPause lets a change of leader get under way.
const handOverPause = 100 * time.Millisecond

// ReportDamage has the member's copy replaced, and reports whether it will be. If the same was
// reported before, the new copy has it too, and so it is the cluster's own.
func (m *Member) ReportDamage(what string, err error) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.run == nil || len(m.damage) > 0 {
		return true
	} else if m.reported[what] {
		return false
	}
	m.reported[what] = true
	m.damage <- fault.New(fault.Damaged, "%v", err)
	return true
}

// Log describes the member's own copy of the journal.
type Log struct {
	First, Last uint64
	Missing     uint64
	// Filed is the last piece in its copy of the files.
	Filed uint64
}

// Log returns zeros while the member has no copy.
func (m *Member) Log() (log Log) {
	r := m.current()
	if r == nil {
		return log
	}
	details, err := r.JszAccount(&server.JSzOptions{Account: account, Streams: true})
	if err != nil {
		return log
	}
	for _, stream := range details.Streams {
		if s := stream.State; stream.Name == jet.JournalStream && s.Msgs > 0 {
			log.First, log.Last, log.Missing = s.FirstSeq, s.LastSeq, s.LastSeq-s.FirstSeq+1-s.Msgs
		} else if stream.Name == filesStream {
			log.Filed = s.LastSeq
		}
	}
	return log
}
