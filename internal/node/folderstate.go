package node

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"dxp/internal/agent"
	"dxp/internal/exchange"
)

// storeBatch is how many records of a whole state go into one transaction.
const storeBatch = 1000

// folderState is the state of a watched folder's agent as a cluster keeps it, in the journal. The
// value under its own name says that the records below it are complete.
type folderState struct {
	x    *exchange.Exchange
	name string
}

func folderStateOf(x *exchange.Exchange, dir string) folderState {
	return folderState{x, folderStates + "/" + filepath.Base(dir)}
}

func (s folderState) records() agent.Records { return s.x.StoredUnder(s.name + "/") }

func (s folderState) complete() bool { return s.x.Stored(s.name) != nil }

func (s folderState) markComplete() error {
	return s.x.System().Store(context.Background(), s.name, []byte{1})
}

// store changes records all at once.
func (s folderState) store(changed agent.Records) error {
	tx := s.x.System().Begin()
	for name, data := range changed {
		tx.Store(s.name+"/"+name, data)
	}
	return tx.Finish(context.Background())
}

// replace leaves the state incomplete.
func (s folderState) replace(all agent.Records) error {
	changes := s.records()
	if len(changes)+len(all) == 0 && !s.complete() {
		return nil
	}
	for name := range changes {
		changes[name] = nil
	}
	maps.Copy(changes, all)
	err := s.x.System().Store(context.Background(), s.name, nil)
	for names := range slices.Chunk(slices.Collect(maps.Keys(changes)), storeBatch) {
		batch := agent.Records{}
		for _, name := range names {
			batch[name] = changes[name]
		}
		if err == nil {
			err = s.store(batch)
		}
	}
	return err
}

// adoptFolderState readies an agent to go on where that of another member has stopped. A single node
// that was restored from a cluster takes the state out of the journal.
func adoptFolderState(x *exchange.Exchange, options *agent.Options) error {
	s := folderStateOf(x, options.State)
	if x.Member != nil && !s.complete() {
		if err := s.markComplete(); err != nil {
			return err
		}
	}
	if s.complete() {
		if err := agent.ImportState(*options, s.records()); err != nil {
			return err
		}
	}
	if x.Member == nil {
		return s.replace(nil)
	}
	options.Mirror = s.store
	return nil
}

// shareFolderStates puts a single node's states into its journal, from which a cluster is to start.
func shareFolderStates(x *exchange.Exchange) error {
	entries, err := os.ReadDir(filepath.Join(x.Dir, folderStates))
	for i := 0; err == nil && i < len(entries); i++ {
		err = shareFolderState(x, filepath.Join(x.Dir, folderStates, entries[i].Name()))
	}
	return unlessMissing(err)
}

func shareFolderState(x *exchange.Exchange, dir string) error {
	s := folderStateOf(x, dir)
	if s.complete() {
		return nil
	}
	all, err := agent.ExportState(dir)
	if err != nil {
		return unlessMissing(err)
	}
	if err := s.replace(all); err != nil {
		return err
	}
	return s.markComplete()
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
