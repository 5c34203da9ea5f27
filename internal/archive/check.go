package archive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"

	"dxp/fault"
	"dxp/internal/boltfile"
	"dxp/internal/damage"
	"dxp/internal/vault"
)

// checker reads an archive that may be damaged.
type checker struct {
	*Store
	findings []damage.Finding
}

// Check reads and checks all of a stopped node's archive, and changes nothing. It gives add a part
// as Store.Backup does, for each entry that the index still has, and add must read it to its end.
func Check(ctx context.Context, dir string, v *vault.Vault, add func(part io.Reader) error) (_ []damage.Finding, err error) {
	c := &checker{Store: &Store{dir: dir, vault: v, shelves: map[int64]shelf{}}}
	path := filepath.Join(dir, indexName)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !hasShelves(dir):
		return nil, nil
	case errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0:
		err = fault.New(fault.Damaged, "it is missing or empty")
	case err == nil:
		c.index, err = boltfile.OpenAsItIs(path, bolt.Options{ReadOnly: true})
	}
	if err != nil {
		err = c.note(err, "all kept files are lost, although their bytes stay in the old folder")
		return c.findings, err
	}
	defer func() { _ = c.index.Close() }() // it was only read
	places, err := c.checkIndex()
	for _, number := range slices.Sorted(maps.Keys(places)) {
		if err == nil {
			err = c.checkBodies(ctx, places[number], add)
		}
	}
	return c.findings, err
}

// note makes a finding of the first damage to the index, and returns any other error.
func (c *checker) note(err error, effect string) error {
	if fault.CodeOf(err) != fault.Damaged {
		return err
	}
	if len(c.findings) == 0 {
		c.findings = append(c.findings, damage.Finding{Path: filepath.Join(c.dir, indexName), Problem: problemOf(err), Effect: effect})
	}
	return nil
}

// checkIndex returns the places of the sound entries, by shelf.
func (c *checker) checkIndex() (map[int64][][]byte, error) {
	const effect = "some kept files may be lost, although their bytes stay in the old folder"
	verdicts := []error{boltfile.CheckHeaders(filepath.Join(c.dir, indexName)), c.checkFormat(), c.readShelves(), c.checkFreePages()}
	for _, sh := range c.allShelves() {
		verdicts = append(verdicts, c.checkShelf(sh))
	}
	// By both ways to an entry, since a damaged page ends one.
	shelves := map[string]int64{}
	for _, bucket := range [][]byte{entryBucket, idBucket} {
		verdicts = append(verdicts, c.view(func(tx *bolt.Tx) (failure error) {
			return cmp.Or(tx.Bucket(bucket).ForEach(func(key, value []byte) error {
				place, sealed := key, value
				if bytes.Equal(bucket, idBucket) {
					place, sealed = value, tx.Bucket(entryBucket).Get(value)
				}
				if _, seen := shelves[string(place)]; !seen {
					if r, err := c.unsealRecord(sealed); err != nil {
						failure = err
					} else {
						shelves[string(place)] = r.shelf
					}
				}
				return nil
			}), failure)
		}))
	}
	for _, err := range verdicts {
		if err := c.note(err, effect); err != nil {
			return nil, err
		}
	}
	places := map[int64][][]byte{}
	for _, place := range slices.Sorted(maps.Keys(shelves)) {
		places[shelves[place]] = append(places[shelves[place]], []byte(place))
	}
	return places, nil
}

// checkFreePages reads what only a writer does, and so a start.
func (c *checker) checkFreePages() error {
	db, err := boltfile.OpenAsItIs(filepath.Join(c.dir, indexName), bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	if err != nil {
		return err
	}
	return db.Close()
}

func (c *checker) checkBodies(ctx context.Context, places [][]byte, add func(io.Reader) error) error {
	bodies := c.newBodies()
	defer bodies.close()
	for _, place := range places {
		var r *record
		err := c.view(func(tx *bolt.Tx) (err error) {
			r, err = c.unsealRecord(tx.Bucket(entryBucket).Get(place))
			return err
		})
		if err != nil {
			if err := c.note(err, "some kept files are lost"); err != nil {
				return err
			}
			continue
		}
		if err = bodies.addPart(r, add); errors.Is(err, errRemoved) {
			if _, notDue := os.Stat(c.shelfPath(r.shelf) + goneSuffix); notDue == nil {
				return nil // a crash has interrupted its removal
			}
			err = fault.New(fault.Damaged, "the shelf's folder is missing")
		}
		if fault.CodeOf(err) == fault.Damaged {
			c.lose(r, err)
		} else if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) lose(r *record, cause error) {
	if last := len(c.findings) - 1; last < 0 || c.findings[last].Path != c.bodyPath(r) {
		c.findings = append(c.findings, damage.Finding{Path: c.bodyPath(r), Problem: cause.Error()})
	}
	f := &c.findings[len(c.findings)-1]
	f.Lost = append(f.Lost, damage.Loss{Queue: r.Queue, ID: r.ID.String(), Name: r.Name})
}

// problemOf leaves out the advice, which is for a running node.
func problemOf(err error) string {
	problem, _, _ := strings.Cut(err.Error(), advice)
	return problem
}
