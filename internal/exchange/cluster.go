package exchange

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/blob"
	"dxp/internal/cluster"
	"dxp/internal/config"
	"dxp/internal/journal"
)

// ClusterName is the folder, in the data folder, of a cluster's member.
const ClusterName = "cluster"

const (
	blobsKind = "blobs"
	// strayInterval is how often the cluster is searched for blobs that a failure has left behind.
	strayInterval = time.Hour
	removalPause  = 250 * time.Millisecond
)

// ErrStartAgain has a standby open the exchange once more. So does a fault.Unavailable from an
// exchange that has been active.
var ErrStartAgain = journal.ErrStartAgain

// PrepareToJoin reports whether the data folder holds a single node's data, from which a cluster
// is to start. It fails if that node does what a cluster cannot, and else has it prepared.
func PrepareToJoin(options Options, prepare func(*Exchange) error) (seeds bool, err error) {
	if !options.Seeds() {
		return false, nil
	}
	if begun, err := options.has(ClusterName); begun || err != nil {
		return true, err
	}
	x, err := Open(options)
	if err != nil {
		return false, err
	}
	doc, _ := x.Config()
	if err = checkForCluster(doc); err == nil {
		err = prepare(x)
	}
	return true, errors.Join(err, x.Close())
}

// checkForCluster refuses what would be split between the members' machines.
func checkForCluster(doc *config.Document) error {
	for _, name := range slices.Sorted(maps.Keys(doc.Loads)) {
		database := doc.Loads[name].Database
		if address, _ := config.Expand(doc.Databases[database]); strings.HasPrefix(strings.ToLower(address), "sqlite:") {
			return fault.New(fault.Invalid, "the load %s writes to the SQLite file of the database %s, so in a cluster its rows would be split between "+
				"the members' machines: load into PostgreSQL, MySQL or SQL Server", name, database)
		}
	}
	return nil
}

// journalOptions also readies the data folder for the way in which the node runs.
func (x *Exchange) journalOptions() (journal.Options, error) {
	options := journal.Options{Log: x.Log, Vault: x.Vault, Compress: x.Compress, Member: x.Member}
	blobs := filepath.Join(x.Dir, blobsName)
	switch joined, err := x.has(ClusterName); {
	case err != nil:
		return options, err
	case x.Member == nil && joined:
		return options, fault.New(fault.Conflict, "the data in %s is that of a cluster's member: start it with --cluster, "+
			"or restore a backup into an empty folder to get a single node", x.Dir)
	case x.Member == nil:
		return options, nil
	}
	// Another member may finish an upload before this one's next turn, and it would then be stored twice.
	if err := os.RemoveAll(filepath.Join(x.Dir, "partials")); err != nil {
		return options, err
	}
	if x.Seeds() {
		options.Seed = func(ctx context.Context) error {
			return errors.Join(blob.Seed(ctx, blobs, x.Member.Files(blobsKind)), x.Member.Seed(ctx))
		}
		return options, nil
	}
	return options, os.RemoveAll(blobs) // copies, which a standby would keep long after their messages have gone
}

// Seeds reports whether the data folder holds a single node's journal.
func (o *Options) Seeds() bool { return journal.Exists(filepath.Join(o.Dir, journalName)) }

// ProveActive writes to the journal. If that succeeds, no other member had taken over before the
// call, so whatever of the cluster's files was unused then, as far as this one knows, may be deleted.
func (x *Exchange) ProveActive(ctx context.Context) error { return x.commit(ctx, func() {}) }

// tendReplica deletes the cluster's copies of the blobs that are no longer needed.
func (x *Exchange) tendReplica(ctx context.Context) {
	var searched time.Time
	for pause := removalPause; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		var err error
		if time.Since(searched) > strayInterval {
			if err = x.removeStrays(ctx); err == nil {
				searched = time.Now()
			}
		}
		if pause, err = removalPause, errors.Join(err, x.blobs.RemoveReplicas()); err != nil && ctx.Err() == nil {
			x.Log.Debug("cannot delete the cluster's copies of blobs; trying again", "error", err)
			pause = troublePause
		}
	}
}

func (x *Exchange) removeStrays(ctx context.Context) error {
	strays, err := x.blobs.Strays()
	if err != nil || len(strays) == 0 {
		return err
	}
	if err := x.ProveActive(ctx); err != nil {
		return err
	}
	x.lock()
	defer x.unlock()
	x.freed = append(x.freed, slices.DeleteFunc(strays, x.broker.Owns)...)
	return nil
}

// Turn returns a context that also ends when the exchange does. A member that is cut off must not
// wait for the cluster's files, as its clients stay with it until it has stopped.
func (x *Exchange) Turn() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		select {
		case <-x.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// Leased reports whether the node is sure to be the only one that takes work. A single one always is.
func (x *Exchange) Leased() bool { return x.journal.Leased() }

// HandOverTo names the member of the cluster that is to take over once the exchange is closed.
func (x *Exchange) HandOverTo(member string) { x.journal.HandOverTo(member) }

// ClusterFiles returns where a cluster keeps files of one kind for all its members, or nil on a single node.
func (x *Exchange) ClusterFiles(kind string) *cluster.Files {
	if x.Member == nil {
		return nil
	}
	return x.Member.Files(kind)
}

// StoredAuthority returns the node's CA with its key, for the cluster's other members.
func (x *Exchange) StoredAuthority() []byte { return x.setting(settingAuthority) }
