package archive

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/wait"
)

// FolderName is the archive's folder within a data folder.
const FolderName = "kept"

const (
	// keepPause lets acknowledged messages gather, so that they share their syncs.
	keepPause    = 200 * time.Millisecond
	tidyPause    = time.Second
	catchUpPause = 3 * time.Second
	// restPause takes the place of both while no queue has a retention, or after a failure.
	restPause = 30 * time.Second
	// orphanAge is how long files stay that only a size has bounded, once that setting is removed.
	orphanAge = 7 * 24 * time.Hour
)

// OpenFor opens a node's archive, with its key and its queues' retentions.
func OpenFor(x *exchange.Exchange) (*Store, error) {
	var mu sync.Mutex
	var seen *config.Document
	var retentions map[string]config.Retention
	s, err := Open(filepath.Join(x.Dir, FolderName), WithVault(x.Vault), WithRetentions(func() map[string]config.Retention {
		mu.Lock()
		defer mu.Unlock()
		if doc, _ := x.Config(); doc != seen {
			seen, retentions = doc, doc.Retentions()
		}
		return retentions
	}))
	if files := x.ClusterFiles(FolderName); err == nil && files != nil {
		life, end := x.Turn()
		s.replicate(life, end, files, x.ProveActive)
	}
	return s, err
}

// Run keeps what the node's queues have delivered, and tidies, until ctx ends. The two are apart,
// so that an archive folder that hangs holds up no keeping.
func (s *Store) Run(ctx context.Context, x *exchange.Exchange, log *slog.Logger) {
	repeat := func(pause time.Duration, failure string, chore func() error) {
		for ctx.Err() == nil {
			_, changed := x.Config()
			rest := pause
			if err := chore(); err != nil && ctx.Err() == nil {
				log.Warn(failure, "error", err)
				rest = restPause
			} else if len(s.retentions()) == 0 {
				rest = restPause
			}
			wait.PauseOr(ctx, rest, changed)
		}
	}
	if s.replica != nil {
		defer context.AfterFunc(ctx, s.replica.end)()
	}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			err := s.catchUp(func(err error) { log.Error("some kept files are damaged in the cluster", "error", err) })
			if err == nil {
				break
			} else if ctx.Err() == nil {
				log.Warn("cannot fetch the files that other members have kept; trying again", "error", err)
			}
			if !wait.Pause(ctx, catchUpPause) {
				return
			}
		}
		for _, sh := range s.allShelves() {
			if ctx.Err() != nil {
				break
			} else if err := s.checkShelf(sh); err != nil {
				log.Error("some kept files are lost", "error", err)
			}
		}
		repeat(tidyPause, "cannot tidy the kept files; trying again", func() error { return s.Tidy(ctx, x.CheckOutside, x.Room) })
	})
	repeat(keepPause, "cannot keep delivered messages yet; trying again", func() error { return s.keepDelivered(ctx, x) })
	running.Wait()
}

// keepDelivered takes the queues in turn, until none has a backlog.
func (s *Store) keepDelivered(ctx context.Context, x *exchange.Exchange) (failure error) {
	for busy := true; busy && failure == nil; {
		busy = false
		for _, queue := range x.AwaitingKeep() {
			more, err := x.KeepDelivered(ctx, queue, func(messages []exchange.Delivered) error {
				retention, keeps := s.retentions()[queue]
				if !keeps {
					return nil // no longer
				}
				if retention.Age == config.Forever {
					retention.Age = orphanAge
				}
				items := make([]Item, len(messages))
				for i := range messages {
					items[i] = Item{Message: &messages[i].Message, Open: messages[i].Open}
				}
				return s.Keep(queue, retention.Age, items)
			})
			if busy = busy || more; err != nil {
				failure = err
			}
		}
	}
	return failure
}
