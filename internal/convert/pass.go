package convert

import (
	"bytes"
	"cmp"
	"errors"
	"io"
)

// maxOpening bounds what a state keeps of a piece in which no header was found.
const maxOpening = 16 << 10

// opening is the start of such a piece, as stored, so that a mended format can look again.
type opening struct {
	State []byte `json:"state,omitempty"` // before it
	Text  []byte `json:"text,omitempty"`
}

// PassOver returns the state after size bytes of a growing file whose rows are not wanted now,
// however bad they are. src holds those bytes, or none if they are lost: their lines then go uncounted.
func (c *Converter) PassOver(src io.Reader, origin Origin, size int64, saved []byte) ([]byte, error) {
	var seen tally
	src = io.TeeReader(src, &seen)
	r, err := c.OpenPiece(src, origin, saved)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	from := r.lines.position
	for err == nil {
		_, err = r.Next()
	}
	if errors.Is(err, io.EOF) && seen.size == size {
		return r.State(), nil
	}
	if _, bad := errors.AsType[*FileError](err); !bad && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, src); err != nil {
		return nil, err
	}
	if !c.headerless && r.state.Header == nil && r.state.Opening == nil {
		r.state.Opening = &opening{State: saved, Text: seen.head[:bytes.LastIndexAny(seen.head, "\r\n")+1]}
	}
	r.lines.position = position{Line: from.Line + cmp.Or(seen.feeds, seen.returns), Offset: from.Offset + size, Lead: r.lines.Lead}
	r.lines.ahead, r.state.Begun = nil, true // what follows is not the units below a header
	return r.State(), nil
}

// recoverHeader takes the header from the opening that was passed over, or else from this piece.
func (r *Reader) recoverHeader() (bool, error) {
	earlier, err := r.c.OpenPiece(bytes.NewReader(r.state.Opening.Text), r.origin, r.state.Opening.State)
	if err != nil {
		return false, err
	}
	defer earlier.Close()
	earlier.piece, r.piece = false, false // rows without a header are now an error, not a title
	found, cause := earlier.findHeader()
	if found && cause == nil {
		r.state, r.header = earlier.state, earlier.header
		r.state.Begun = true
		return true, nil
	}
	if found, err = r.findHeader(); found {
		r.state.Opening = nil
	} else if _, bad := errors.AsType[*FileError](err); bad {
		err = cmp.Or(cause, badFile(0, "the start of this file, with its header, is missing: "+
			"remove its agent's state to ship every file again, or send it with dxp put and have its writer start a new one"))
	}
	return found, err
}

// tally notes what passes through it.
type tally struct {
	head                 []byte
	size, feeds, returns int64
}

func (t *tally) Write(p []byte) (int, error) {
	t.head = append(t.head, p[:min(len(p), maxOpening-len(t.head))]...)
	t.size += int64(len(p))
	t.feeds += int64(bytes.Count(p, []byte{'\n'}))
	t.returns += int64(bytes.Count(p, []byte{'\r'}))
	return len(p), nil
}
