package exchange

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"github.com/gofrs/flock"

	"dxp/fault"
	"dxp/internal/audit"
	"dxp/internal/broker"
	"dxp/internal/journal"
)

// VerifyAuditIn is Session.VerifyAudit for the data folder of a single node that is stopped. It
// replays the journal, and does none of the node's work.
func VerifyAuditIn(ctx context.Context, options Options, known ...audit.Head) (head audit.Head, err error) {
	dir := filepath.Join(options.Dir, journalName)
	if joined, _ := options.has(ClusterName); joined || !journal.Exists(dir) {
		return head, fault.New(fault.NotFound, "%s is not the data folder of a single node: for a cluster, restore a backup and verify that", options.Dir)
	}
	if err := options.checkFolder(); err != nil {
		return head, err
	}
	lock := flock.New(filepath.Join(options.Dir, "lock"))
	if locked, err := lock.TryLock(); !locked {
		return head, errors.Join(err, fault.New(fault.Conflict, "a node is using %s: leave out --data to ask it", options.Dir))
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	state := replayed{broker.New()}
	j, err := journal.Open(ctx, dir, state, journal.Options{Log: slog.New(slog.DiscardHandler), Vault: options.Vault})
	if err != nil {
		return head, err
	}
	if err := j.Close(); err != nil {
		return head, err
	}
	log, err := audit.Open(state, auditFiles{&Exchange{Options: options}})
	if err != nil {
		return head, err
	}
	return log.Verify(ctx, known...)
}

// replayed is a broker that only follows the journal.
type replayed struct{ *broker.Broker }

func (r replayed) Apply(seq uint64, ops []byte, _ []journal.Part) error {
	return r.Broker.Apply(seq, ops, 0, len(ops), nil)
}

func (r replayed) Stored(name string) []byte { return r.Setting(settingValue + name) }

func (replayed) Put(map[string][]byte) error { return journal.ErrClosed }
