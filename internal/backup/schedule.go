package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/disk"
	"dxp/internal/schedule"
	"dxp/internal/supervise"
)

const (
	// A scheduled backup's file is named for its entry and, in UTC, for when it began.
	stampLayout = "20060102T150405.000Z"
	extension   = ".dxp-backup"
	// A failed backup is tried again after firstRetry, and then ever later.
	firstRetry = 5 * time.Second
	lastRetry  = 15 * time.Minute
	// spare is the room that a backup leaves on its disk, which may be the node's own.
	spare = 256 << 20
)

// Scheduler runs the backups of a node's configuration.
type Scheduler struct {
	jobs *supervise.Group[config.Backup, *job]
}

// Status describes a scheduled backup.
type Status struct {
	Name   string
	Path   string
	Copies int
	Last   time.Time // when the newest began
	Next   time.Time
	// Trouble is why the last attempt failed.
	Trouble string
}

// Schedule starts the node's scheduled backups, and follows changes to them.
func (s *Source) Schedule() *Scheduler {
	entries := func(doc *config.Document) map[string]config.Backup { return doc.Backups }
	return &Scheduler{supervise.Start(s.Exchange, entries, func(name string, settings config.Backup) (*job, func()) {
		j := &job{
			Backup: settings, name: name, source: s, prefix: url.QueryEscape(name) + "-", log: s.Log.With("backup", name),
			status: Status{Name: name, Path: settings.Path},
		}
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() { j.run(ctx) })
		return j, func() {
			cancel()
			running.Wait()
		}
	})}
}

// Stop ends the backups that are being written, and removes their drafts.
func (s *Scheduler) Stop() { s.jobs.Stop() }

// Status describes each scheduled backup, in order of name.
func (s *Scheduler) Status() (all []Status) {
	for _, j := range s.jobs.Workers() {
		j.note(func(status *Status) { all = append(all, *status) })
	}
	return all
}

type job struct {
	config.Backup
	name   string
	taking sync.Mutex // one at a time, as each removes the drafts that it finds
	source *Source
	prefix string
	log    *slog.Logger

	mu     sync.Mutex
	status Status
}

func (j *job) note(f func(*Status)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	f(&j.status)
}

// run takes the newest file for the last run, so one that was missed is made up once, and a
// folder with none gets one at once.
func (j *job) run(ctx context.Context) {
	plan, err := schedule.Parse(j.Schedule, j.Zone)
	if err != nil {
		j.fail(err)
		return
	}
	var last time.Time
	if taken, _, _ := j.list(); len(taken) > 0 { // an attempt reports a folder that cannot be read
		last = taken[len(taken)-1]
		j.note(func(s *Status) { s.Last, s.Copies = last, len(taken) })
		if now := time.Now(); last.After(now) { // the clock was wrong
			last = now
		}
	}
	for retry := firstRetry; ; {
		if !last.IsZero() {
			j.note(func(s *Status) { s.Next = plan.Next(last) })
			if _, err := plan.Wait(ctx, last, nil); err != nil {
				return
			}
		}
		err := j.take(ctx)
		if ctx.Err() != nil {
			return
		} else if err == nil {
			last, retry = time.Now(), firstRetry // a run that falls due during another is passed over
			continue
		}
		j.fail(err)
		select {
		case <-time.After(retry):
			retry = min(2*retry, lastRetry)
		case <-ctx.Done():
			return
		}
	}
}

func (j *job) fail(err error) {
	j.log.Error("the backup failed; the earlier ones stay", "error", err)
	j.note(func(s *Status) { s.Trouble = supervise.OneLine(err.Error()) })
}

func (j *job) path(taken time.Time) string {
	return filepath.Join(j.Path, j.prefix+taken.UTC().Format(stampLayout)+extension)
}

// list returns the times of this entry's backups, oldest first, and the paths of its drafts.
func (j *job) list() (taken []time.Time, drafts []string, err error) {
	entries, err := os.ReadDir(j.Path)
	for _, entry := range entries {
		for _, lead := range []string{j.prefix, "." + j.prefix} {
			name, ours := strings.CutPrefix(entry.Name(), lead)
			stamp, rest, isBackup := strings.Cut(name, extension)
			at, notStamp := time.Parse(stampLayout, stamp)
			if !ours || !isBackup || notStamp != nil {
				continue
			}
			if isDraft, _ := filepath.Match(draftPattern, rest); isDraft && lead != j.prefix {
				drafts = append(drafts, filepath.Join(j.Path, entry.Name()))
			} else if rest == "" && lead == j.prefix {
				taken = append(taken, at)
			}
		}
	}
	return taken, drafts, err
}

// take writes a backup, and only then removes the oldest.
func (j *job) take(ctx context.Context) error {
	j.taking.Lock()
	defer j.taking.Unlock()
	if err := j.source.Exchange.CheckOutside(j.Path); err != nil {
		return err
	}
	if err := disk.MakeDir(j.Path, 0o700); err != nil {
		return err
	}
	earlier, drafts, err := j.list()
	if err != nil {
		return err
	}
	for _, draft := range drafts {
		_ = os.Remove(draft) // a crash left it, and it does no harm
	}
	began := time.Now()
	if err := Save(j.path(began), func(out io.Writer) error { return j.source.Write(ctx, sparing{out, j.Path}) }); err != nil {
		return err
	}
	j.log.Info("a backup is written", "file", j.path(began))
	for len(earlier) >= j.Kept() {
		if err := os.Remove(j.path(earlier[0])); err != nil && !errors.Is(err, fs.ErrNotExist) {
			j.log.Warn("cannot remove an old backup", "error", err)
			break
		}
		earlier = earlier[1:]
	}
	j.note(func(s *Status) {
		s.Last, s.Copies, s.Trouble = began.UTC().Truncate(time.Millisecond), len(earlier)+1, ""
	})
	return nil
}

// sparing stops short of filling the disk that dir is on.
type sparing struct {
	io.Writer
	dir string
}

func (w sparing) Write(p []byte) (int, error) {
	free, total, err := disk.Space(w.dir)
	if err != nil {
		return 0, err
	}
	if free-int64(len(p)) < min(spare, total/4) {
		return 0, fault.New(fault.Full, "the disk of %s has only %d MiB free: free some, or keep fewer copies", w.dir, free>>20)
	}
	return w.Writer.Write(p)
}
