package node

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"dxp/internal/archive"
	"dxp/internal/backup"
	"dxp/internal/exchange"
	"dxp/internal/filetree"
	"dxp/internal/monitor"
	"dxp/internal/supervise"
)

// prepareForCluster readies a single node's journal to become a cluster's.
func prepareForCluster(x *exchange.Exchange) error {
	return errors.Join(filetree.PrepareForCluster(context.Background(), x), shareFolderStates(x))
}

// seed gives the cluster what a single node has kept beside its journal.
func (m *Member) seed(ctx context.Context) error {
	if err := filetree.Seed(ctx, m.options.Options); err != nil {
		return err
	}
	if err := monitor.Seed(ctx, m.options.Options); err != nil {
		return err
	}
	return archive.Seed(ctx, m.options.Options)
}

// dropCopies deletes what the next turn cannot use, so that the takeover need not.
func (m *Member) dropCopies() error {
	if m.options.Seeds() {
		return nil
	}
	return os.RemoveAll(filepath.Join(m.options.Dir, filetree.Folder))
}

// startStorage starts retention and the scheduled backups.
func (n *Node) startStorage(kept *archive.Store, folders *watcher) error {
	n.Backup = &backup.Source{Exchange: n.Exchange, Kept: kept, Log: n.log, Folders: []backup.Folder{
		{Path: folderStates, Plain: true, Pause: folders.pause},
		{Path: filetree.Folder, Hold: n.Files.Hold, Fetch: n.Files.Fetch},
		n.traceFolder(),
	}}
	if err := n.Backup.RemoveDrafts(); err != nil {
		return err
	}
	n.onStop(supervise.Go(func(ctx context.Context) { kept.Run(ctx, n.Exchange, n.log) }))
	n.Backups = n.Backup.Schedule()
	n.onStop(n.Backups.Stop)
	return nil
}
