// Package publish delivers the messages of queues and topics to folders, servers, mailboxes and webhooks.
//
// A publication forwards what is in its source into one queue for each target, at once or when its
// schedule is due (publication.go). Each target works off its own queue (target.go) as parcels
// (parcel.go), which a courier takes the rest of the way (folder.go, mail.go, webhook.go).
package publish

import (
	"context"
	"log/slog"
	"strings"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/supervise"
	"dxp/internal/wait"
)

// Manager runs the publications of a node's configuration, and fills the folders that have a queue.
type Manager struct {
	x            *exchange.Exchange
	publications *supervise.Group[config.Publication, *publication]
	outboxes     *supervise.Group[config.Folder, *target]
}

// Start starts them, and follows changes to the configuration. It waits for no target.
func Start(x *exchange.Exchange, log *slog.Logger) *Manager {
	return &Manager{
		x: x,
		publications: supervise.Start(x, func(doc *config.Document) map[string]config.Publication { return doc.Publications },
			func(name string, settings config.Publication) (*publication, func()) {
				p := newPublication(x, name, settings, log)
				tasks := []func(context.Context){p.run}
				for _, t := range p.targets {
					tasks = append(tasks, t.run)
				}
				return p, supervise.Go(tasks...)
			}),
		outboxes: supervise.Start(x, outboxes, func(name string, folder config.Folder) (*target, func()) {
			t := newOutbox(x, name, folder, log)
			return t, supervise.Go(t.run)
		}),
	}
}

func outboxes(doc *config.Document) map[string]config.Folder {
	filled := map[string]config.Folder{}
	for name, folder := range doc.Folders {
		if folder.From != "" {
			filled[name] = folder
		}
	}
	return filled
}

// newOutbox returns a target that reads the folder's queue itself, as any consumer would. The folder
// may be an app's only way in, so its files wait for it without end.
func newOutbox(x *exchange.Exchange, name string, folder config.Folder, log *slog.Logger) *target {
	place := config.Target{URL: config.FileURL(folder.Path), Queue: strings.TrimPrefix(folder.From, "queue/")}
	t := newTarget(x, "folder", name, config.Publication{Naming: folder.Naming, GiveUp: new(config.Duration)}, place, log)
	if folder.App != "" {
		t.session = x.As(folder.App)
	}
	return t
}

// Stop ends them all. Call it before the exchange is closed.
func (m *Manager) Stop() {
	m.publications.Stop()
	m.outboxes.Stop()
}

// Status describes each target of each publication, and then the folders.
func (m *Manager) Status() (all []supervise.Transfer) {
	for _, p := range m.publications.Workers() {
		all = append(all, p.status()...)
	}
	for _, t := range m.outboxes.Workers() {
		all = append(all, t.progress.Status())
	}
	return all
}

// Run hands a publication's targets the messages that wait for its schedule, and says how many.
// A target that is backing off tries again at once.
func (m *Manager) Run(ctx context.Context, session *exchange.Session, name string) (count int, err error) {
	defer session.Record(&err, "publication.run", name, "messages", &count)
	if err := session.Require(exchange.Operate); err != nil {
		return 0, err
	}
	for {
		doc, _ := m.x.Config()
		if _, declared := doc.Publications[name]; !declared {
			return 0, fault.New(fault.NotFound, "this node runs no publication %.300q: 'dxp status' shows those that it does", name)
		}
		for _, p := range m.publications.Workers() {
			if p.name == name && p.isCurrent(doc) {
				return p.runNow(ctx)
			}
		}
		if !wait.Pause(ctx, startPause) { // it has only just been applied
			return 0, ctx.Err()
		}
	}
}
