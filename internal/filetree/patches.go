package filetree

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"

	"dxp/fault"
	"dxp/message"
)

const (
	maxPatches = 100_000
	// window is how much of a file is put together at a time.
	window = 1 << 20
)

var errGap = fault.New(fault.Invalid, "a part of the file was never written, so it is incomplete: resume it")

// patches are the writes from the first that came out of order. Stored files only grow, so these
// wait in a log until the file is needed whole.
type patches struct {
	log   *draft
	list  []patch // in the order of writing
	first int64   // the lowest offset
}

type patch struct{ offset, length, inLog int64 }

func (p patch) end() int64 { return p.offset + p.length }

func newPatches(s *store) *patches {
	return &patches{log: &draft{store: s, small: message.MaxInline}, first: math.MaxInt64}
}

func (ps *patches) add(data []byte, offset int64) error {
	if len(ps.list) == maxPatches {
		return fault.New(fault.TooLarge, "an upload may write out of order %d times: have the client write in order", maxPatches)
	}
	p := patch{offset, int64(len(data)), ps.log.size}
	if _, err := ps.log.Write(data); err != nil {
		return err
	}
	if last := len(ps.list) - 1; last >= 0 && ps.list[last].end() == offset {
		ps.list[last].length += p.length
	} else {
		ps.list = append(ps.list, p)
	}
	ps.first = min(ps.first, offset)
	return nil
}

// reach returns how far a file of some size goes with the patches, and whether any lies beyond.
func (ps *patches) reach(size int64) (end int64, gap bool) {
	for _, p := range slices.SortedFunc(slices.Values(ps.list), func(a, b patch) int { return cmp.Compare(a.offset, b.offset) }) {
		if p.offset > size {
			return size, true
		}
		size = max(size, p.end())
	}
	return size, false
}

// apply returns the patched file, which is base itself if nothing of that is overwritten. With
// errGap it goes only as far as the first gap. After any other error there is none.
func (ps *patches) apply(base *draft) (*draft, error) {
	end, gap := ps.reach(base.size)
	byWindow := map[int64][]patch{}
	for _, p := range ps.list {
		for n := p.offset / window; n*window < min(p.end(), end); n++ {
			byWindow[n] = append(byWindow[n], p)
		}
	}
	out := base
	if ps.first < base.size {
		out = &draft{store: base.store, small: base.small}
	}
	buffer := make([]byte, min(window, end))
	for out.size < end {
		from := out.size
		part := buffer[:min(end, (from/window+1)*window)-from]
		err := ps.fill(part, from, base, byWindow[from/window])
		if err == nil {
			_, err = out.Write(part)
		}
		if err != nil {
			if out != base {
				out.close()
			}
			return nil, err
		}
	}
	if gap {
		return out, errGap
	}
	return out, nil
}

// fill reads one part of the patched file. Later patches cover earlier ones.
func (ps *patches) fill(part []byte, from int64, base *draft, list []patch) error {
	if _, err := base.ReadAt(part, from); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for _, p := range list {
		if start, stop := max(p.offset, from), min(p.end(), from+int64(len(part))); start < stop {
			if _, err := ps.log.ReadAt(part[start-from:stop-from], p.inLog+start-p.offset); err != nil {
				return err
			}
		}
	}
	return nil
}
