package convert

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"golang.org/x/text/encoding"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/unpack"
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
	top
}

// buffers is the memory that passes from one reader to the next.
type buffers struct {
	lines               lineReader
	work                workspace
	batch               Batch
	values              []Value
	cells, spare, parts [][]byte
	stored              []byte
	all                 []Value // of every field, hidden ones too, unless the mapping is plain
	failed              []bool  // which of those could not be read
}

var bufferPool = sync.Pool{New: func() any {
	return &buffers{lines: lineReader{buffer: make([]byte, 64<<10)}, values: make([]Value, batchValues)}
}}

// Reader yields the rows of one file or piece. It is not safe for concurrent use.
type Reader struct {
	*buffers
	c         *Converter
	origin    Origin
	piece     bool
	err       error
	free      []Value // what the batch has left of values
	row       row     // the one that is being read
	engine    engine
	ownValues map[*rule]string // what the sender may send in each field that is checked against it

	members rows.Members // nil for a piece, and for a file that is not looked into
	between bool         // the next member is due
	reading
}

// reading is what a reader knows of the one file or member that it is in.
type reading struct {
	state  state
	file   *rows.File
	member string      // its name, if it is inside an archive
	source rows.Reader // unless this package finds the rows itself
	seen   *tally      // of a piece that source reads

	started    bool
	header     header
	widthKnown bool
	stated     [1]int // the width that the preamble gives
	foreign    error  // why rows are refused since state.Foreign

	current  bool  // the fields that are the same for every row have been worked out
	fileErr  error // and this was wrong with one
	topCells map[*place][][]byte

	encoder          *encoding.Encoder // back to the bytes as stored
	sawUTF8          bool              // where another encoding is declared
	fitting, misfits int               // rows beyond ASCII that did and did not fit the encoding
	zoneless         error             // about the first time that had no zone
}

// Open returns a reader of a whole file, or of the files that are packed in it. It is cheap, and
// reads nothing yet.
func (c *Converter) Open(src io.Reader, from Origin) *Reader {
	r := c.open(src, from, state{}, false)
	if c.shape != listed {
		r.members, r.between = unpack.Open(r.file, c.unpacking), true
	}
	return r
}

// OpenPiece returns a reader of some whole lines of a growing file. saved is empty for the file's
// first piece, and otherwise the State of the piece before. Lines and offsets count from the
// start of the file. A piece that ends before the header has come is no error.
func (c *Converter) OpenPiece(src io.Reader, from Origin, saved []byte) (*Reader, error) {
	if !c.Follows() {
		return nil, badFile(0, "a file of type %s cannot be read in pieces: have the agent send it whole instead of following it", c.typeName)
	}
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
	b.work.timings = resized(b.work.timings, len(c.fields))
	b.all, b.failed = resized(b.all, len(c.fields)), resized(b.failed, len(c.fields))
	r := &Reader{buffers: b, c: c, origin: from, piece: piece}
	file := &rows.File{Reader: src, Name: from.Name, Modified: from.Modified, Encoding: c.encoding, Commands: from.Commands, Context: from.Context}
	r.enter(file, s)
	return r
}

// resized returns n zero items, in the memory of old if that will hold them.
func resized[T any](old []T, n int) []T {
	items := slices.Grow(old[:0], n)[:n]
	clear(items)
	return items
}

// Next returns the next batch, which is never empty, or io.EOF after the last. A *FileError means
// that the file cannot be read with this format, and may come after some batches, which the
// caller should then discard. Any other error is the source's.
func (r *Reader) Next() (*Batch, error) {
	for r.err == nil {
		if r.between {
			r.err = r.nextMember()
			continue
		}
		r.lines.release()
		r.work.made, r.free = r.work.made[:0], r.values
		r.batch = Batch{r.member, r.batch.Records[:0], r.batch.Rejects[:0]}
		switch err := r.fill(); {
		case err != io.EOF && err != nil: //nolint:errorlint // only fill's own EOF is the end
			r.err = r.inMember(err)
			return nil, r.err
		case err != nil && r.members != nil:
			r.between = true
		default:
			r.err = err
		}
		if r.zoneless != nil && !r.state.Loaded {
			r.err = r.inMember(r.zoneless) // the format is at fault, not the rows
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
	switch r.c.shape {
	case addressed:
		return r.fillAddressed()
	case listed:
		return r.fillCatalogue()
	}
	if !r.started {
		if r.started, err = r.start(); err != nil {
			return err
		}
		if !r.started {
			return io.EOF
		}
	}
	for first := true; r.started && (first || r.hasRoom()); first = false {
		ln, ok := r.lines.next()
		if !ok {
			return r.lines.err
		}
		if err := r.readRow(ln); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) hasRoom() bool {
	most := len(r.batch.Records) + len(r.batch.Rejects) + max(len(r.c.groups), len(r.header.others), 1)
	return most*len(r.c.columns) <= batchValues && len(r.lines.text)+len(r.work.made) < batchBytes
}

// start gets the reader to where rows begin. It reports false if the input ends first.
func (r *Reader) start() (bool, error) {
	if r.c.shape == grid {
		if err := r.openSource(); err != nil {
			return false, err
		}
		r.lines.grid = r.source
	}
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
	_ = r.leave() // all that was wanted has been read
	if r.members != nil {
		_ = r.members.Close()
	}
	r.lines.src, r.lines.grid, r.lines.ahead = nil, nil, nil
	if cap(r.lines.text)+cap(r.work.made) <= 4*batchBytes {
		bufferPool.Put(r.buffers)
	}
	r.buffers, r.err = nil, fs.ErrClosed
}
