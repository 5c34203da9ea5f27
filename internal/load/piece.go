package load

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"dxp/message"
)

// maxHoleStates is how many bytes of states a file's holes may take before neighbours are joined.
const maxHoleStates = 64 << 10

// hole is a run of a followed file's bytes whose rows are not loaded: a dead letter holds them, or
// they never came. Later pieces load all the same, and any piece that brings these bytes fills it.
type hole struct {
	From  int64  `json:"from"`
	To    int64  `json:"to"`
	State []byte `json:"state,omitempty"` // the converter's, at From
}

// early is a piece that came ahead of the start of its file.
type early struct {
	Message message.ID `json:"message"`
	Offset  int64      `json:"offset"`
}

// readPiece loads the parts of a followed file's piece that have not been loaded. Of a piece with
// a verdict, it only notes the header and the lines, for those after it.
func (fd *feed) readPiece(ctx context.Context, f *file, body io.ReadSeeker) error {
	before := cmp.Or(f.source.reached, f.source.latest(), &progress{})
	// What lies before this piece came as a whole file, so only its header is wanted.
	if start, given := f.Properties[message.FileStartProperty].([]byte); given && before.Size == 0 {
		state, err := fd.converter.PassOver(bytes.NewReader(start), fd.origin(ctx, f), f.about.Offset, nil)
		if err != nil {
			return err
		}
		before = &progress{Size: f.about.Offset, State: state}
	}
	after := *before
	after.Node = f.ID.Node
	// An agent finds out that a node is new to it from the answer to a piece, and then starts over.
	// A gap before any later piece is there to stay.
	if f.about.Offset > before.Size && before.Node != f.ID.Node {
		after.Early = early{f.ID, f.about.Offset}
		f.progress, f.unreadable = &after, fmt.Sprintf("this piece starts at byte %d of its file, which has come only up to byte %d: "+
			"it is retried by itself as more of the file comes", f.about.Offset, before.Size)
		return nil
	}
	// What lies beyond all that has come is a hole like the others.
	holes, err := fd.fill(ctx, f, body, append(slices.Clip(before.Holes), hole{before.Size, math.MaxInt64, before.State}))
	if err != nil {
		return err
	}
	last := len(holes) - 1
	after.Size, after.State, after.Holes = holes[last].From, holes[last].State, holes[:last]
	if after.Size > before.Size {
		after.Holes = joinLast(after.Holes)
	}
	if after.Early.Message == f.ID {
		after.Early = early{}
	} else if after.Size >= after.Early.Offset {
		f.unblocks, after.Early = after.Early.Message, early{}
	}
	f.progress = &after
	return nil
}

// fill reads the parts of a piece that lie in holes, and returns the holes that are left.
func (fd *feed) fill(ctx context.Context, f *file, body io.ReadSeeker, holes []hole) (left []hole, err error) {
	start, end := f.about.Offset, f.about.Offset+f.about.Size
	read := hole{From: -1} // where reading last stopped, with the state there
	for _, h := range holes {
		if h.From == read.From {
			h.State = read.State // which may know a header or lines that were missing
		}
		from, to := max(start, h.From), min(end, h.To)
		if from >= to {
			left = append(left, h)
			continue
		}
		if from > h.From {
			left = append(left, hole{h.From, from, h.State})
			f.warning = fmt.Sprintf("bytes %d to %d of a followed file are missing: the rows after them load, with line numbers that do not count them", h.From, from)
			if h.State, err = fd.converter.PassOver(strings.NewReader(""), fd.origin(ctx, f), from-h.From, h.State); err != nil {
				return nil, err
			}
		}
		if _, err := body.Seek(from-start, io.SeekStart); err != nil {
			return nil, err
		}
		if f.verdict == "" {
			h.State, err = fd.readPart(ctx, f, body, hole{from, to, h.State})
		} else {
			left = append(left, hole{from, to, h.State})
			h.State, err = fd.converter.PassOver(io.LimitReader(body, to-from), fd.origin(ctx, f), to-from, h.State)
		}
		if err != nil {
			return nil, err
		}
		if read = (hole{to, h.To, h.State}); to < h.To {
			left = append(left, read)
		}
	}
	return left, nil
}

// readPart reads a part of a piece, at whose start body stands, and returns the state after it.
func (fd *feed) readPart(ctx context.Context, f *file, body io.Reader, part hole) ([]byte, error) {
	reader, err := fd.converter.OpenPiece(io.LimitReader(body, part.To-part.From), fd.origin(ctx, f), part.State)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	if err := fd.drain(ctx, f, reader, nil); err != nil {
		return nil, err
	}
	if reader.AwaitsHeader() {
		f.warning = "a followed file has shown no header yet, so its lines are held back: if it has one, check the load's format"
	} else { // lines that are held back belong to the piece that lets them go
		f.parts = append(f.parts, part)
	}
	return reader.State(), nil
}

// joinLast keeps a long run of dead pieces from growing its file's record. Retried in order, they
// lose nothing by it.
func joinLast(holes []hole) []hole {
	size, last := 0, len(holes)-1
	for _, h := range holes {
		size += len(h.State)
	}
	if size <= maxHoleStates || last < 1 || holes[last-1].To != holes[last].From {
		return holes
	}
	holes[last-1].To = holes[last].To
	return holes[:last]
}
