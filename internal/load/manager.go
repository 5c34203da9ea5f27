// Package load turns the files in a queue into rows of a SQL table, exactly once.
//
// Many files share a transaction, which also writes their rejects and a unique ledger row for each.
// They are acknowledged afterwards, so a redelivery finds its ledger row and adds nothing.
package load

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"dxp/internal/archive"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/supervise"
	"dxp/internal/wait"
)

const expiryInterval = time.Minute

// Manager runs the loads of a node's configuration.
type Manager struct {
	exchange *exchange.Exchange
	kept     *archive.Store
	commands string
	log      *slog.Logger
	queues   *supervise.Group[[]plan, *dispatcher]

	ctx        context.Context
	cancel     context.CancelFunc
	reloadTurn chan struct{} // holds a token while no reload runs
	expiring   sync.WaitGroup
	stopping   sync.Once
}

// Start runs each configured load, follows changes to the configuration, and expires kept files.
// commands is the folder whose programs a format may run, or "". It waits for no database.
func Start(x *exchange.Exchange, kept *archive.Store, commands string, log *slog.Logger) *Manager {
	m := &Manager{exchange: x, kept: kept, commands: commands, log: log, reloadTurn: make(chan struct{}, 1)}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.queues = supervise.Start(x, plans, m.startQueue)
	m.expiring.Go(func() { m.expire(m.ctx) })
	go m.resumeReload()
	return m
}

// plans returns the loads of each queue, in order of name.
func plans(doc *config.Document) map[string][]plan {
	all := map[string][]plan{}
	for _, name := range slices.Sorted(maps.Keys(doc.Loads)) {
		p := planFor(doc, name)
		all[p.Queue] = append(all[p.Queue], p)
	}
	return all
}

// Stop ends every load. Files that are not yet committed and kept go back to their queues.
// Call it before the exchange and the archive are closed.
func (m *Manager) Stop() {
	m.stopping.Do(func() {
		m.cancel()
		m.queues.Stop()
		<-m.reloadTurn
		m.expiring.Wait()
	})
}

// Status describes each load, in order of name.
func (m *Manager) Status() []Status { return mapped(m.loaders(), (*loader).status) }

func (m *Manager) loaders() (all []*loader) {
	for _, d := range m.queues.Workers() {
		all = append(all, d.loaders...)
	}
	slices.SortFunc(all, func(a, b *loader) int { return cmp.Compare(a.name, b.name) })
	return all
}

func (m *Manager) expire(ctx context.Context) {
	for {
		if err := m.kept.Expire(); err != nil {
			m.log.Warn("expired files could not be removed", "error", err)
		}
		if !wait.Pause(ctx, expiryInterval) {
			return
		}
	}
}
