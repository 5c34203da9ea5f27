// Package collect fetches files from folders on FTP, SFTP and SMB servers, by the agent's rules.
//
// A poll lists the folder (collector.go), and sends the new versions of files (whole.go) and the new
// lines of followed ones (follow.go). What has been sent is recorded in the same transaction as the
// messages (records.go), so no kill loses or repeats any. Files are cleared away only then (clear.go).
package collect

import (
	"context"
	"log/slog"
	"strings"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/remote"
	"dxp/internal/supervise"
)

// Manager runs the collections of a node's configuration.
type Manager struct {
	collections *supervise.Group[config.Collection, *collector]
}

// Start starts each collection, and follows changes to the configuration. It waits for no server.
func Start(x *exchange.Exchange, log *slog.Logger) *Manager {
	if err := forgetRemoved(x); err != nil {
		log.Warn("cannot forget the files of removed collections; the next start tries again", "error", err)
	}
	return &Manager{supervise.Start(x, func(doc *config.Document) map[string]config.Collection { return doc.Collections },
		func(name string, settings config.Collection) (*collector, func()) {
			c := newCollector(x, name, settings, log, func(ctx context.Context) (remote.Folder, error) {
				address, err := settings.Locate()
				if err != nil {
					return nil, err
				}
				return remote.Open(ctx, address, settings.Trust)
			})
			return c, supervise.Go(c.run)
		})}
}

// forgetRemoved waits for a start of the node, so that a collection which is removed by mistake
// can be put back without fetching everything again.
func forgetRemoved(x *exchange.Exchange) error {
	doc, _ := x.Config()
	var removed []string
	for key := range x.StoredUnder(storedPrefix) {
		name, _, _ := strings.Cut(key, ":")
		if _, stays := doc.Collections[name]; !stays {
			removed = append(removed, storedPrefix+key)
		}
	}
	return forget(context.Background(), x.System(), removed)
}

// Stop ends them all. Call it before the exchange is closed.
func (m *Manager) Stop() { m.collections.Stop() }

// Status describes the collections in order of name.
func (m *Manager) Status() (all []supervise.Transfer) {
	for _, c := range m.collections.Workers() {
		all = append(all, c.progress.Status())
	}
	return all
}
