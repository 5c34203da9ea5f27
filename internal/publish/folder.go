package publish

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"dxp/internal/config"
	"dxp/internal/publish/naming"
	"dxp/internal/remote"
)

const (
	// A group of files that are renamed together ends before it passes either of these, so that
	// small files do not wait for a large one behind them, and its plan fits in a stored value.
	groupBytes     = 16 << 20
	groupNameBytes = 64 << 10
	maxTroubled    = 10_000
)

var errTaken = hopeless{errors.New("the target has a file of this name, and if_exists is refuse")}

// filer is the courier to a folder, here or on a server.
//
// It writes a group of files under temporary names, stores its plan to rename them, renames them in
// order, and acknowledges them. After a kill or a broken connection, the plan tells which arrived.
type filer struct {
	*target
	address *url.URL
	mark    string // sets its temporary files apart from those of other targets in the folder
	folder  remote.Folder
	// troubled holds the names that have failed, with the latest message that has had each since.
	troubled map[string]uint64
}

// move is a part of a plan. The exported fields are stored.
type move struct {
	From, To string
	Size     int64
	Tags     []uint64

	parcel  *parcel
	replace bool
	err     error
}

func newFiler(t *target, address *url.URL) *filer {
	sum := sha256.Sum256([]byte(t.planName()))
	return &filer{target: t, address: address, mark: fmt.Sprintf("%x", sum[:4]), troubled: map[string]uint64{}}
}

func (t *target) planName() string { return "renames:" + t.name + ":" + t.place.Queue }

func (f *filer) temporary(dir, id string) string {
	return path.Join(dir, ".dxp-"+f.mark+"-"+id+".part")
}

func (f *filer) close() {
	if f.folder != nil {
		f.folder.Close()
		f.folder = nil
	}
}

func (f *filer) deliver(ctx context.Context, parcels []*parcel) error {
	if f.folder == nil {
		folder, err := remote.Open(ctx, f.address, f.settings.Trust)
		if err != nil {
			return err
		}
		f.folder = folder
		if err := f.recover(ctx, parcels); err != nil {
			return err
		}
	}
	var group []*parcel
	var size, names int64
	for _, p := range parcels {
		if p.settled {
			continue
		}
		if size, names = size+p.weight(), names+int64(len(p.name)); size > groupBytes || names > groupNameBytes {
			if err := f.deliverGroup(ctx, group); err != nil {
				return err
			}
			group, size, names = nil, p.weight(), int64(len(p.name))
		}
		group = append(group, p)
	}
	return f.deliverGroup(ctx, group)
}

// recover acknowledges what an unfinished plan has delivered, and takes that out of the parcels.
//
// That a temporary file is gone proves nothing, since its disk may be. But one that is found under
// its new name vouches for all before it, even if their reader has taken them already.
func (f *filer) recover(ctx context.Context, parcels []*parcel) error {
	stored := f.x.Stored(f.planName())
	if stored == nil {
		return nil
	}
	var plan []*move
	if err := json.Unmarshal(stored, &plan); err != nil {
		return err
	}
	arrived, vouched := map[uint64]bool{}, false
	var left []*move
	for _, m := range slices.Backward(plan) {
		if _, err := f.folder.Stat(m.From); err == nil {
			left = append(left, m)
			continue
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if !vouched {
			e, err := f.folder.Stat(m.To)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			vouched = err == nil && e.Size == m.Size
		}
		if vouched {
			if err := f.folder.Sync(path.Dir(m.To)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			f.consumer.Ack(m.Tags...)
			for _, tag := range m.Tags {
				arrived[tag] = true
			}
		}
	}
	f.progress.Done(len(arrived))
	for _, p := range parcels {
		for _, it := range p.items {
			if arrived[it.tag] {
				f.note(it)
			}
		}
		p.items = slices.DeleteFunc(p.items, func(it *item) bool { return arrived[it.tag] })
		p.settled = len(p.items) == 0
	}
	return f.endPlan(ctx, left)
}

// endPlan removes temporary files only once no plan could take their absence for success.
func (f *filer) endPlan(ctx context.Context, left []*move) error {
	if err := f.session.Store(ctx, f.planName(), nil); err != nil {
		return err
	}
	for _, m := range left {
		_ = f.folder.Remove(m.From) // the next attempt replaces one that stays
	}
	return nil
}

func (f *filer) deliverGroup(ctx context.Context, group []*parcel) error {
	if len(group) == 0 {
		return nil
	}
	moves := f.stage(ctx, group)
	if err := f.checkFailures(moves); err != nil {
		for _, m := range moves {
			_ = f.folder.Remove(m.From) // they may be what fills its disk
		}
		return err
	}
	plan := slices.DeleteFunc(slices.Clone(moves), func(m *move) bool { return m.err != nil })
	stored, err := json.Marshal(plan)
	if err = cmp.Or(err, f.session.Store(ctx, f.planName(), stored)); err != nil {
		return err
	}
	dirs := map[string]bool{}
	for _, m := range plan {
		if m.err = f.folder.Rename(m.From, m.To, m.replace); m.err == nil {
			dirs[path.Dir(m.To)] = true
		} else if _, err := f.folder.Stat(m.From); err != nil { // it may have happened all the same
			return m.err
		}
	}
	if err := f.checkFailures(plan); err != nil {
		return err
	}
	for dir := range dirs {
		if err := f.folder.Sync(dir); err != nil && !errors.Is(err, fs.ErrNotExist) { // its reader may have moved it
			return err
		}
	}
	for _, m := range moves {
		f.noteOutcome(m)
		f.settle(m.parcel, m.err)
	}
	return f.endPlan(ctx, slices.DeleteFunc(moves, func(m *move) bool { return m.err == nil }))
}

// stage chooses each parcel's name, and writes its temporary file.
func (f *filer) stage(ctx context.Context, group []*parcel) []*move {
	moves, dirs, named := make([]*move, len(group)), map[string]bool{}, map[string]bool{}
	var writers errgroup.Group
	folder, finish := remote.Together(f.folder, len(group))
	writers.SetLimit(folder.Parallel())
	for i, p := range group {
		dir := path.Dir(p.name)
		moves[i] = &move{From: f.temporary(dir, p.values.ID), To: p.name, Tags: p.tags(), parcel: p, err: remote.MakeDirs(f.folder, dir, dirs)}
	}
	for _, m := range moves {
		folded := strings.ToLower(m.To) // as Windows has it
		repeated, overtaken := named[folded], f.troubled[m.To] > m.Tags[0]
		named[folded] = true
		if m.err == nil {
			writers.Go(func() error {
				if m.err = f.choose(m, repeated, overtaken); m.err == nil {
					m.err = m.write(ctx, folder)
				}
				return nil
			})
		}
	}
	_ = writers.Wait()
	unsynced := finish()
	for _, m := range moves {
		m.err = cmp.Or(m.err, unsynced)
	}
	return moves
}

// choose applies if_exists. A name is repeated if an earlier file of the group has it, and a
// message is overtaken if a later one has had its name while it was backing off.
func (f *filer) choose(m *move, repeated, overtaken bool) error {
	if f.settings.IfExists == config.Replace && !overtaken {
		m.replace = true
		return nil
	}
	if !repeated && !overtaken {
		if _, err := f.folder.Stat(m.To); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
	}
	if f.settings.IfExists == config.Refuse {
		return errTaken
	}
	m.To = naming.Marked(m.To, m.parcel.key()) // whatever has this name is a copy of the same
	m.replace = true
	return nil
}

func (m *move) write(ctx context.Context, folder remote.Folder) error {
	return folder.Write(m.From, func(file io.Writer) error {
		counted := &meter{ctx: ctx, to: file, limit: math.MaxInt64}
		err := m.parcel.write(counted)
		m.Size = counted.count
		return err
	})
}

// checkFailures returns the first failure if the folder is to blame, which is when it takes no other file either.
func (f *filer) checkFailures(moves []*move) error {
	i := slices.IndexFunc(moves, func(m *move) bool { return m.err != nil && !errors.As(m.err, new(hopeless)) })
	if i < 0 {
		return nil
	}
	probe := f.temporary(".", "probe")
	err := f.folder.Write(probe, func(file io.Writer) error {
		_, err := file.Write(make([]byte, 4<<10))
		return err
	})
	if _ = f.folder.Remove(probe); err != nil {
		return moves[i].err
	}
	return nil
}

func (f *filer) noteOutcome(m *move) {
	latest, troubled := f.troubled[m.parcel.name]
	switch {
	case m.err == nil && troubled:
		f.troubled[m.parcel.name] = max(latest, m.Tags[0])
	case m.err != nil && !troubled && f.settings.IfExists == config.Replace:
		if len(f.troubled) >= maxTroubled {
			clear(f.troubled)
		}
		f.troubled[m.parcel.name] = 0
	}
}
