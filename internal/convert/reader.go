package convert

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
)

// A batch ends at whichever of these comes first.
const (
	batchValues = 8192
	batchBytes  = 256 << 10
)

// stateVersion changes when a stored state would be misread.
const stateVersion = 1

// state is all that one piece of a file hands to the next.
type state struct {
	Version   int      `json:"version"`
	At        position `json:"at"`
	Preamble  []line   `json:"preamble,omitempty"` // every line so far, until the header comes
	Opening   *opening `json:"opening,omitempty"`  // what was passed over before any header came
	Header    []byte   `json:"header,omitempty"`   // as text, so that a changed format can match it afresh
	HeaderEnd int64    `json:"header_end,omitempty"`
	Separator byte     `json:"separator,omitempty"`
	Titles    []title  `json:"titles,omitempty"`
	Skipped   int      `json:"skipped,omitempty"` // lines below the header
	Begun     bool     `json:"begun,omitempty"`   // a record has come since the header
	Loaded    bool     `json:"loaded,omitempty"`  // a record has come at all
	Foreign   *line    `json:"foreign,omitempty"` // a later header that did not serve
	Width     int      `json:"width,omitempty"`   // the usual number of cells,
	Votes     int      `json:"votes,omitempty"`   // and how many rows showed it
}

// buffers is the memory that passes from one reader to the next.
type buffers struct {
	lines        lineReader
	work         workspace
	batch        Batch
	values       []Value
	cells, spare [][]byte
}

var bufferPool = sync.Pool{New: func() any {
	return &buffers{lines: lineReader{buffer: make([]byte, 64<<10)}, values: make([]Value, batchValues)}
}}

// Reader yields the rows of one file or piece. It is not safe for concurrent use.
type Reader struct {
	*buffers
	c      *Converter
	origin Origin
	piece  bool
	state  state
	err    error

	started    bool
	header     header
	widthKnown bool
	foreign    error // why rows are refused since state.Foreign

	fitting, misfits int   // rows beyond ASCII that did and did not fit the encoding
	zoneless         error // about the first time that had no zone
}

// Open returns a reader of a whole file. It is cheap, and reads nothing yet.
func (c *Converter) Open(src io.Reader, from Origin) *Reader {
	return c.open(src, from, state{}, false)
}

// OpenPiece returns a reader of some whole lines of a growing file. saved is empty for the file's
// first piece, and otherwise the State of the piece before. Lines and offsets count from the
// start of the file. A piece that ends before the header has come is no error.
func (c *Converter) OpenPiece(src io.Reader, from Origin, saved []byte) (*Reader, error) {
	var s state
	if len(saved) > 0 {
		if err := json.Unmarshal(saved, &s); err != nil || s.Version != stateVersion {
			return nil, badFile(0, "the saved place in this file is damaged, or is from a newer version; send the whole file again")
		}
	}
	return c.open(src, from, s, true), nil
}

func (c *Converter) open(src io.Reader, from Origin, s state, piece bool) *Reader {
	b, _ := bufferPool.Get().(*buffers)
	b.lines.open(src, c.encoding, s.At)
	b.lines.ahead, s.Preamble = s.Preamble, nil
	b.work.spans = slices.Grow(b.work.spans[:0], len(c.fields))[:len(c.fields)]
	clear(b.work.spans)
	return &Reader{buffers: b, c: c, origin: from, piece: piece, state: s}
}

// Next returns the next batch, which is never empty, or io.EOF after the last. A *FileError means
// that the file cannot be read with this format, and may come after some batches, which the
// caller should then discard. Any other error is the source's.
func (r *Reader) Next() (*Batch, error) {
	for r.err == nil {
		r.lines.release()
		r.work.made = r.work.made[:0]
		r.batch = Batch{r.batch.Records[:0], r.batch.Rejects[:0]}
		r.err = r.fill()
		if r.err != nil && r.err != io.EOF { //nolint:errorlint // only fill's own EOF is the end
			break
		}
		if r.zoneless != nil && !r.state.Loaded {
			r.err = r.zoneless // the format is at fault, not the rows
			break
		}
		if len(r.batch.Records)+len(r.batch.Rejects) > 0 {
			return &r.batch, nil
		}
	}
	return nil, r.err
}

// fill reads rows into the batch, and returns io.EOF if they were the last.
func (r *Reader) fill() (err error) {
	if !r.started {
		if r.started, err = r.start(); err != nil {
			return err
		}
		if !r.started {
			return io.EOF
		}
	}
	for range batchValues / len(r.c.fields) {
		ln, ok := r.lines.next()
		if !ok {
			return r.lines.err
		}
		if err := r.readRow(ln); err != nil {
			return err
		}
		if len(r.lines.text)+len(r.work.made) >= batchBytes {
			break
		}
	}
	return nil
}

// start gets the reader to where rows begin. It reports false if the input ends first.
func (r *Reader) start() (bool, error) {
	switch {
	case r.c.headerless && r.state.Separator != 0 && slices.Contains(r.c.separators, r.state.Separator):
		r.header = header{naming: r.c.locate(nil), separator: r.state.Separator}
		return true, nil
	case r.c.headerless:
		return r.startHeaderless()
	case r.state.Header == nil && r.state.Opening != nil:
		return r.recoverHeader()
	case r.state.Header == nil:
		return r.findHeader()
	}
	if ln := r.state.Foreign; ln != nil {
		if h, err := r.asHeader(ln.Text, r.c.separators); err == nil && r.changeHeader(*ln, h) {
			return true, nil
		}
	}
	separators := r.c.separators
	if r.c.names == 0 && slices.Contains(separators, r.state.Separator) {
		separators = []byte{r.state.Separator}
	}
	var err error
	if r.header, err = r.asHeader(r.state.Header, separators); err == nil {
		err = r.header.fault(r.c)
	}
	if err != nil {
		return false, badFile(r.state.HeaderEnd, "the header, %q, %v; check `from`", excerpt(r.state.Header), err)
	}
	if r.header.separator != r.state.Separator {
		r.state.Separator, r.state.Width, r.state.Votes = r.header.separator, 0, 0
	}
	return true, nil
}

// AwaitsHeader reports whether the lines so far are held back, because no header has come yet.
// Call it after Next gave io.EOF.
func (r *Reader) AwaitsHeader() bool { return !r.started && len(r.lines.ahead) > 0 }

// State returns what OpenPiece needs to go on. Call it after Next gave io.EOF, and before Close.
func (r *Reader) State() []byte {
	s := r.state
	s.Version, s.At, s.Preamble = stateVersion, r.lines.position, r.lines.ahead
	saved, err := json.Marshal(s)
	if err != nil {
		panic(fmt.Sprint("convert: a state of plain values did not encode: ", err))
	}
	return saved
}

// Close gives the reader's buffers back for reuse. It does not close the source.
func (r *Reader) Close() {
	if r.buffers == nil {
		return
	}
	r.lines.src, r.lines.ahead = nil, nil
	if cap(r.lines.text)+cap(r.work.made) <= 4*batchBytes {
		bufferPool.Put(r.buffers)
	}
	r.buffers, r.err = nil, fs.ErrClosed
}
