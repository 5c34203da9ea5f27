package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"dxp/fault"
	"dxp/internal/cluster"
	"dxp/internal/disk"
)

const (
	seededKey = "dxp.seeded"
	// seedWindow is how many of a single node's records are on their way into a cluster at a time.
	seedWindow = 16
)

// Exists reports whether dir holds a single node's journal.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "mark"))
	return !errors.Is(err, fs.ErrNotExist) || len(blockFiles(dir)) > 0
}

// join finds the cluster's journal, or founds it. If this member holds a single node's, it moves
// that into the cluster.
func (s *standby) join(ctx context.Context, single string) (err error) {
	var seed *engine
	if Exists(single) {
		if seed, err = s.openSeed(single); err != nil {
			return err
		}
		defer seed.stop()
	}
	for said := time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		if err = s.engine.findStream(attempt); err == nil && s.engine.stream == nil && s.mark == nil {
			err = s.found(ctx, seed)
		}
		if cancel(); err == nil && s.engine.stream != nil {
			break
		} else if fault.CodeOf(err) == fault.Invalid || s.engine.conn.IsClosed() {
			return err
		}
		if time.Since(said) > 10*time.Second {
			said = time.Now()
			s.Log.Warn("waiting for the cluster: it starts once all three members reach each other, and later needs two; check --peers, and that all have the same key", "reached", len(s.Member.Others()))
		}
		if err := sleep(ctx, retryPause); err != nil {
			return err
		}
	}
	identity := s.engine.identity()
	if s.mark != nil && s.mark.Identity != identity || seed != nil && seed.identity() != identity {
		return fault.New(fault.Conflict, "the data folder holds another node's data than the cluster does: give this member an empty one with --data")
	}
	s.seeded, _ = strconv.ParseUint(s.engine.stream.CachedInfo().Config.Metadata[seededKey], 10, 64) // 0 if it started empty
	if seed != nil && seed.stream.CachedInfo().State.LastSeq != s.seeded {
		return fault.New(fault.Conflict, "the cluster was started from an earlier state of this node: empty the other two members' folders, and remove %s", s.dir)
	} else if seed != nil {
		if err := s.sow(ctx, seed, single); err != nil {
			return err
		}
	}
	if s.mark == nil {
		s.mark, err = createMark(filepath.Join(s.dir, "mark"), identity)
	}
	return err
}

func (s *standby) openSeed(dir string) (*engine, error) {
	mark, err := openMark(filepath.Join(dir, "mark"))
	if err != nil || mark == nil {
		return nil, cmp.Or(err, damaged("%s has no mark", dir))
	}
	defer func() { _ = mark.file.Close() }() // it was not written to
	seed, err := startEngine(dir, s.Log)
	if err != nil {
		return nil, err
	}
	if seed.stream == nil || seed.stream.CachedInfo().State.LastSeq < mark.Seq {
		seed.stop()
		return nil, damaged("it does not reach record %d, which was acknowledged", mark.Seq)
	}
	return seed, nil
}

// found creates the journal if it is this member's turn.
func (s *standby) found(ctx context.Context, seed *engine) error {
	if may, err := s.Member.MayFound(); err != nil {
		return fault.New(fault.Invalid, "%v", err)
	} else if !may {
		return nil
	}
	config := streamConfig(rand.Uint64())
	if seed != nil {
		state := seed.stream.CachedInfo().State
		config = streamConfig(seed.identity())
		config.FirstSeq, config.Metadata[seededKey] = state.FirstSeq, strconv.FormatUint(state.LastSeq, 10)
	}
	config.Replicas = cluster.Size
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err := cluster.CreateFiles(ctx, s.engine.js)
	if err == nil {
		s.engine.stream, err = s.engine.js.CreateStream(ctx, config)
	}
	s.named = err == nil
	return err
}

// sow copies a single node's files and records into the cluster, and then removes its journal. No
// member takes over before the last record is there, and an interrupted copy goes on where it was.
func (s *standby) sow(ctx context.Context, seed *engine, dir string) error {
	s.Log.Info("moving this node's data into the cluster")
	first := seed.stream.CachedInfo().State.FirstSeq
	filesSown := false
	for {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		info, err := s.engine.stream.Info(attempt)
		if cancel(); err == nil && info.State.LastSeq >= s.seeded {
			break
		}
		if err == nil && !filesSown {
			err = s.Seed(ctx)
			filesSown = err == nil
		}
		if err == nil {
			err = s.copyRecords(seed, max(first, info.State.LastSeq+1))
		}
		if fault.CodeOf(err) == fault.Damaged || s.engine.conn.IsClosed() {
			return fmt.Errorf("move the node's data into the cluster: %w", err)
		} else if err != nil {
			s.Log.Debug("copying into the cluster has stalled; going on", "error", err)
			if err := sleep(ctx, retryPause); err != nil {
				return err
			}
		}
	}
	seed.stop()
	sown := dir + ".sown" // a name that does not count as a journal
	return errors.Join(os.RemoveAll(sown), os.Rename(dir, sown), disk.SyncDir(filepath.Dir(dir)), os.RemoveAll(sown))
}

func (s *standby) copyRecords(seed *engine, next uint64) error {
	e := s.engine
	if err := e.forgetAnswers(); err != nil {
		return err
	}
	confirmed := next - 1
	confirm := func() error {
		select {
		case ack := <-e.acks:
			confirmed++
			return checkAck(ack, confirmed)
		case <-time.After(5 * time.Second):
			return errStalled
		}
	}
	for next <= s.seeded {
		records, err := seed.fetch(next, 4*readAhead)
		for i := 0; err == nil && i < len(records); i, next = i+1, next+1 {
			if err = e.append(&records[i]); err == nil && next-confirmed == seedWindow {
				err = confirm()
			}
		}
		if err != nil {
			return err
		}
	}
	for confirmed < s.seeded {
		if err := confirm(); err != nil {
			return err
		}
	}
	return nil
}
