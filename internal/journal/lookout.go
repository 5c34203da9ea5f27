package journal

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"dxp/internal/jet"
)

// trustedFor is how long a block that was written or checked is taken to be sound.
const trustedFor = time.Hour

// lookout keeps the evidence of an old block just before the engine reads it, since a running engine
// too cuts a damaged block short. A nil one does nothing, as in a cluster.
type lookout struct {
	dir string // the journal's
	log *slog.Logger

	mu        sync.Mutex
	listed    time.Time
	unchecked []reach
}

// reach is a block, and the records for which the engine may load it: its own, and those of the one
// before, from which a read runs ahead. The neighbours give these, as its own start may be damaged.
type reach struct {
	path        string
	from, until uint64
}

// list takes the blocks that are due for a check. The last is never, as the engine may be writing to it.
func (l *lookout) list(due func(path string) bool) {
	l.listed, l.unchecked = time.Now(), nil
	blocks := blockFiles(l.dir)
	firsts := make([]uint64, len(blocks))
	for i, path := range blocks {
		firsts[i] = jet.FirstSeq(path)
	}
	var from uint64
	for i, path := range blocks[:max(0, len(blocks)-1)] {
		if due(path) {
			l.unchecked = append(l.unchecked, reach{path, from, cmp.Or(cmp.Or(firsts[i+1:]...), math.MaxUint64)})
		}
		from = cmp.Or(firsts[i], from)
	}
}

func isOld(block string) bool {
	info, err := os.Stat(block)
	return err == nil && time.Since(info.ModTime()) > trustedFor
}

// before is called before the engine is sent to record seq.
func (l *lookout) before(seq uint64) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.listed) > trustedFor {
		waiting := map[string]bool{}
		for _, r := range l.unchecked {
			waiting[r.path] = true
		}
		l.list(func(path string) bool { return waiting[path] || isOld(path) })
	}
	l.unchecked = slices.DeleteFunc(l.unchecked, func(r reach) bool {
		if seq < r.from || seq >= r.until {
			return false
		}
		if err := keepEvidence([]string{r.path}, filepath.Join(l.dir, evidenceName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			l.log.Error("cannot check a block of the journal", "error", err)
		}
		return true
	})
}
