package load

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/wait"
	"dxp/message"
)

const (
	// reloadValue names the stored request of a reload that has not ended.
	reloadValue = "reload"
	// maxFailures is how many failed files a report names.
	maxFailures = 100
	// followPause is the time between looks at whether the loads have taken up a new configuration.
	followPause = 5 * time.Millisecond
)

// ReloadRequest chooses kept files, by a queue or a load and then by any other field that is set.
type ReloadRequest struct {
	Queue  string     `json:"queue,omitempty"`
	Load   string     `json:"load,omitempty"`
	Sender string     `json:"sender,omitempty"`
	Name   string     `json:"name,omitempty"` // whole, or the part after the last slash
	File   message.ID `json:"file,omitzero"`
	// Since and Until bound the accepted time. Since is included, and Until is not.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// DryRun does all the work, and undoes each transaction.
	DryRun bool `json:"-"`
}

// ReloadReport says what a reload did in one load.
type ReloadReport struct {
	Load, Table string
	// Files ran again. A file that grew counts once.
	Files int64
	// Removed rows and RejectedBefore are what the earlier runs of those files had left.
	Removed, RejectedBefore int64
	Counts
	// Failed files are as they were. Failures names the first hundred.
	Failed   int64
	Failures []ReloadFailure
}

// ReloadFailure is a file that could not be loaded again.
type ReloadFailure struct {
	File         message.ID
	Name, Reason string
}

// Reload runs kept files through the loads as they are configured now, in place of their earlier
// runs. One reload runs at a time. Once begun, it goes on to its end, whatever happens to ctx or
// to the node, unless it is a dry run: to stop half way could leave a row with neither of two files.
func (m *Manager) Reload(ctx context.Context, request ReloadRequest) ([]ReloadReport, error) {
	request.Queue = strings.TrimPrefix(request.Queue, "queue/")
	if request.Queue == "" && request.Load == "" {
		return nil, fault.New(fault.Invalid, "say which files to reload: name a queue or a load")
	} else if !request.Until.IsZero() && !request.Since.Before(request.Until) {
		return nil, fault.New(fault.Invalid, "since must be earlier than until")
	}
	if request.DryRun {
		return m.runReload(ctx, request)
	}
	if err := wait.For(ctx, m.reloadTurn); err != nil {
		return nil, err
	}
	if err := m.beginReload(ctx, request); err != nil {
		wait.Raise(m.reloadTurn)
		return nil, err
	}
	var reports []ReloadReport
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		reports, err = m.finishReload(request)
	}()
	if stopped := wait.For(ctx, done); stopped != nil {
		return nil, stopped
	}
	return reports, err
}

// beginReload refuses a reload that could not start now, and stores one that can.
func (m *Manager) beginReload(ctx context.Context, request ReloadRequest) error {
	_, loaders, err := m.loadersFor(ctx, request)
	if err != nil {
		return err
	}
	for _, l := range loaders {
		if err := l.commit(ctx, nil); err != nil {
			return l.unavailable(err)
		}
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return m.storeReload(encoded)
}

func (l *loader) unavailable(err error) error {
	return fault.New(fault.Unavailable, "load %s cannot run now: %v", l.name, err)
}

func (m *Manager) storeReload(encoded []byte) error {
	return m.exchange.System().Store(m.ctx, reloadValue, encoded)
}

// resumeReload starts over a reload that the node's last run did not end. It passes the turn on.
func (m *Manager) resumeReload() {
	var request ReloadRequest
	if json.Unmarshal(m.exchange.Stored(reloadValue), &request) != nil {
		wait.Raise(m.reloadTurn)
		return
	}
	m.log.Info("a reload that was cut short starts again", "queue", request.Queue, "load", request.Load)
	_, _ = m.finishReload(request) // it logs the outcome
}

// finishReload passes the turn on.
func (m *Manager) finishReload(request ReloadRequest) ([]ReloadReport, error) {
	defer wait.Raise(m.reloadTurn)
	reports, err := m.runReload(m.ctx, request)
	if m.ctx.Err() != nil {
		return nil, fault.New(fault.Unavailable, "the node is stopping: the reload goes on when it starts again")
	} else if err != nil {
		m.log.Warn("a reload has failed", "error", err)
	}
	for _, r := range reports {
		m.log.Info("a reload has ended", "load", r.Load, "files", r.Files, "failed", r.Failed, "removed", r.Removed, "rows", r.Inserted+r.Replaced, "rejected", r.Rejected)
	}
	return reports, cmp.Or(err, m.storeReload(nil))
}

// runReload starts over whenever the queue's loads change, so that every file meets the same format.
func (m *Manager) runReload(ctx context.Context, request ReloadRequest) ([]ReloadReport, error) {
	for {
		d, loaders, err := m.loadersFor(ctx, request)
		if err != nil {
			return nil, err
		}
		reports, err := d.reload(ctx, loaders, request)
		if err == nil || ctx.Err() != nil || d.ctx.Err() == nil {
			return reports, err
		}
	}
}

// loadersFor waits until the loads run as they are configured, since a reload often comes right after a change.
func (m *Manager) loadersFor(ctx context.Context, request ReloadRequest) (*dispatcher, []*loader, error) {
	for {
		doc, _ := m.exchange.Config()
		load, declared := doc.Loads[request.Load]
		queue := cmp.Or(request.Queue, load.Queue)
		wanted := plans(doc)[queue]
		switch {
		case request.Load != "" && !declared:
			return nil, nil, errNoLoad(request.Load)
		case request.Load != "" && load.Queue != queue:
			return nil, nil, fault.New(fault.Invalid, "the load %s reads queue %s, not %s: leave the queue out", request.Load, load.Queue, queue)
		case len(wanted) == 0:
			return nil, nil, fault.New(fault.NotFound, "no load reads queue %q: dxp status lists the loads", queue)
		}
		for _, d := range m.queues.Workers() {
			if d.ctx.Err() == nil && reflect.DeepEqual(mapped(d.loaders, func(l *loader) plan { return l.plan }), wanted) {
				return d, slices.DeleteFunc(slices.Clone(d.loaders), func(l *loader) bool { return request.Load != "" && l.name != request.Load }), nil
			}
		}
		select {
		case <-time.After(followPause):
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-m.ctx.Done():
			return nil, nil, fault.New(fault.Unavailable, "the node is stopping")
		}
	}
}
