package archive

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/cluster"
	"dxp/internal/exchange"
)

// In a cluster, what goes onto a shelf first goes to the cluster, as a parcel of parts like those
// of a backup. Only the member that began a shelf fills it, and only during that turn. So a member
// that takes over lacks whole shelves, which it knows by their origins.
const (
	// A parcel is ORIGIN/part/NAME or, for all of a shelf, ORIGIN/whole/NAME.
	partParcels, wholeParcels = "part", "whole"
	// A closed shelf's parcels are joined if there are more than fewParcels, and they are small on average.
	fewParcels, smallParcel = 8, 256 << 10
	// catchUpPatience is how long a reader waits for the shelves that this member lacks.
	catchUpPatience = 10 * time.Second
)

type replica struct {
	*cluster.Files
	life        context.Context
	end         context.CancelFunc
	turn        string // starts the origins of the shelves that this run begins
	proveActive func(context.Context) error
	whole       chan struct{} // closed once the folder has every shelf
}

func (s *Store) replicate(life context.Context, end func(), to *cluster.Files, proveActive func(context.Context) error) {
	s.replica = &replica{Files: to.Sealed(s.vault), life: life, end: end, turn: rand.Text(), proveActive: proveActive, whole: make(chan struct{})}
}

func (r *replica) originOf(number int64) string { return fmt.Sprint(r.turn, "-", number) }

// began reports whether a shelf is of this turn.
func (r *replica) began(origin string) bool { return strings.HasPrefix(origin, r.turn) }

// send stores a parcel with all that write gives, and returns its name.
func (r *replica) send(origin, group string, write func(add func(io.Reader) error) error) (string, error) {
	name := path.Join(origin, group, rand.Text())
	out, in := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		_ = in.CloseWithError(write(func(part io.Reader) error { // it never fails
			_, err := io.Copy(in, part)
			return err
		}))
	}()
	err := r.Put(r.life, name, out)
	_ = out.Close()
	if <-written; err != nil {
		_ = r.Remove(r.life, name) // or else it goes with its shelf
	}
	return name, err
}

// share is put for what is new to the cluster too.
func (s *Store) share(sh shelf, items []Item, records []record) error {
	r := s.replica
	if r == nil {
		return s.put(sh, items, records)
	}
	sh.Origin, sh.Parcels = r.originOf(sh.Number), sh.Parcels+1
	name, err := r.send(sh.Origin, partParcels, func(add func(io.Reader) error) (err error) {
		for i := 0; err == nil && i < len(items); i++ {
			body := io.NopCloser(bytes.NewReader(items[i].Message.Body))
			if items[i].Message.Blob != nil {
				large, err := items[i].Open()
				if err != nil {
					return err
				}
				body = exchange.Unchecked(large)
			}
			err = errors.Join(add(partOf(&records[i], body)), body.Close())
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("give kept files to the cluster: %w", err)
	}
	if err = s.put(sh, items, records); err != nil {
		_ = r.Remove(r.life, name) // or else it goes with its shelf
	}
	return err
}

// parcels returns, by origin, the parcels that together are each shelf in a folder of the cluster's.
func (r *replica) parcels(folder string) (map[string][]string, error) {
	listed, err := r.ListFolder(r.life, folder)
	byOrigin, joined := map[string][]string{}, map[string][]string{}
	for name, complete := range listed {
		origin, rest, _ := strings.Cut(name, "/")
		names := byOrigin[origin]
		if complete && path.Dir(rest) == wholeParcels {
			joined[origin] = []string{name}
		} else if complete {
			names = append(names, name)
		}
		byOrigin[origin] = names
	}
	maps.Copy(byOrigin, joined)
	return byOrigin, err
}

// catchUp fetches the shelves that other members have begun, and drops those that they have removed.
func (s *Store) catchUp(damaged func(error)) error {
	r := s.replica
	if s.isWhole() {
		return nil
	}
	lacking, err := r.parcels("")
	if err == nil {
		err = r.proveActive(r.life)
	}
	for _, sh := range s.allShelves() {
		removed := sh.Origin != "" && !r.began(sh.Origin) && len(lacking[sh.Origin]) == 0
		if (sh.Arriving || removed) && err == nil {
			err = s.remove(sh.Number)
		} else {
			delete(lacking, sh.Origin)
		}
	}
	for _, origin := range slices.Sorted(maps.Keys(lacking)) {
		if err == nil && !r.began(origin) {
			err = s.fetchShelf(origin, lacking[origin], damaged)
		}
	}
	if err == nil {
		close(r.whole)
	}
	return err
}

func (s *Store) fetchShelf(origin string, parcels []string, damaged func(error)) error {
	r, into := s.replica, &Restorer{Store: s, origin: origin}
	if len(parcels) == 0 { // its first was cut short
		return r.RemoveFolder(r.life, origin)
	}
	for _, name := range parcels {
		parcel, err := r.Open(r.life, name)
		if err == nil {
			err = into.addAll(bufio.NewReader(parcel))
		}
		if fault.CodeOf(err) == fault.Damaged {
			damaged(err)
		} else if err != nil {
			return err
		}
	}
	if err := into.Flush(); err != nil || into.shelf.Bytes == 0 {
		return err
	}
	into.shelf.Arriving, into.shelf.Parcels = false, len(parcels)
	return s.saveShelf(into.shelf, nil)
}

func (r *Restorer) addAll(parts *bufio.Reader) error {
	for {
		if _, err := parts.Peek(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := r.Add(parts); err != nil {
			return err
		}
	}
}

func (s *Store) isWhole() bool {
	if s.replica == nil {
		return true
	}
	select {
	case <-s.replica.whole:
		return true
	default:
		return false
	}
}

// AwaitWhole waits until a member that has taken over has fetched what the others kept.
func (s *Store) AwaitWhole(ctx context.Context) error {
	if s.replica == nil {
		return nil
	}
	select {
	case <-s.replica.whole:
	case <-s.replica.life.Done():
	case <-ctx.Done():
	}
	if !s.isWhole() {
		return fault.New(fault.Unavailable, "this member has just taken over, and is still fetching the kept files: try again soon")
	}
	return nil
}

// discard removes a shelf for good.
func (s *Store) discard(sh shelf) error {
	if r := s.replica; r != nil && sh.Origin != "" {
		if err := r.proveActive(r.life); err != nil {
			return err
		}
		if err := r.RemoveFolder(r.life, sh.Origin); err != nil {
			return err
		}
	}
	return s.remove(sh.Number)
}

// join makes one parcel of a closed shelf's many, since each takes memory on every member.
func (r *replica) join(sh shelf) error {
	if r == nil || sh.Parcels <= fewParcels || sh.Bytes/int64(sh.Parcels) > smallParcel {
		return nil
	}
	byOrigin, err := r.parcels(sh.Origin)
	if names := byOrigin[sh.Origin]; err != nil || len(names) == 0 {
		return err
	} else if path.Base(path.Dir(names[0])) == partParcels {
		_, err = r.send(sh.Origin, wholeParcels, func(add func(io.Reader) error) (err error) {
			for i := 0; err == nil && i < len(names); i++ {
				var parcel io.Reader
				if parcel, err = r.Open(r.life, names[i]); err == nil {
					err = add(parcel)
				}
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	return r.RemoveFolder(r.life, path.Join(sh.Origin, partParcels))
}

// Seed gives a cluster the kept files in a single node's data folder.
func Seed(ctx context.Context, options exchange.Options) (err error) {
	s, err := Open(filepath.Join(options.Dir, FolderName), WithVault(options.Vault))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	s.replicate(ctx, func() {}, options.Member.Files(FolderName), nil)
	there, err := s.replica.parcels("")
	for _, sh := range s.allShelves() {
		if err != nil || len(there[sh.Origin]) > 0 {
			continue
		}
		sh.Origin, sh.Parcels = s.replica.originOf(sh.Number), 1
		if err = s.saveShelf(sh, nil); err == nil {
			_, err = s.replica.send(sh.Origin, wholeParcels, func(add func(io.Reader) error) error { return s.seedShelf(sh, add, options) })
		}
	}
	return err
}

// seedShelf reads each body once beforehand, as a parcel cannot take back the start of a damaged one.
func (s *Store) seedShelf(sh shelf, add func(io.Reader) error, options exchange.Options) error {
	return s.eachPage(sh.Number, func(page []*record) error {
		bodies := s.newBodies()
		defer bodies.close()
		for _, r := range page {
			err := bodies.copy(s.replica.life, io.Discard, r)
			if fault.CodeOf(err) == fault.Damaged || errors.Is(err, errRemoved) || errors.Is(err, fs.ErrNotExist) {
				options.Log.Error("a damaged kept file is left out of the cluster", "error", err)
				continue
			} else if err == nil {
				err = bodies.addPart(r, add)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
