package load

import (
	"sync"

	"dxp/internal/convert"
)

// A chunk is handed to the database once it holds this many values, or this many bytes of text.
const (
	chunkValues = 40_000
	chunkText   = 1 << 20
)

// chunk is a run of converted rows, from one file or many, in order.
type chunk struct {
	retraction *retraction // comes before the rows
	rows       []row
	rejects    []reject

	// The memory that the rows point into.
	values     []convert.Value
	text       []byte
	rejectText int
}

type row struct {
	file   *file
	member string // of an archive
	text   []byte
	values []convert.Value // the format's columns, then the file's stamp and the line
}

func (r *row) line() int64 { return r.values[len(r.values)-1].Int }

func (r *row) rejected(reason string) reject {
	return reject{file: r.file, member: r.member, line: r.line(), text: string(r.text), reason: reason}
}

type reject struct {
	file         *file
	member       string
	line         int64
	text, reason string
}

// retraction takes back the row that an earlier version of a file ended in the middle of.
type retraction struct {
	by          *file
	stamp, line int64
}

// chunks lets a busy load reuse its memory, and an idle one give it up.
// It starts with room to spare, since rows would keep alive every array that it outgrew.
var chunks = sync.Pool{New: func() any {
	return &chunk{values: make([]convert.Value, 0, chunkValues*3/2), text: make([]byte, 0, chunkText*3/2)}
}}

func (c *chunk) full() bool {
	return len(c.values)+len(c.rejects)*len(rejectsLayout.columns) >= chunkValues || len(c.text)+c.rejectText >= chunkText
}

// add copies a record, which is valid only until its reader goes on.
func (c *chunk) add(f *file, member string, record *convert.Record) {
	start := len(c.values)
	c.values = append(append(c.values, record.Values...), number(f.stamp), number(record.Line))
	values := c.values[start:len(c.values):len(c.values)]
	for i := range record.Values {
		if values[i].Text != nil {
			values[i].Text = c.hold(values[i].Text)
		}
	}
	c.rows = append(c.rows, row{file: f, member: member, text: c.hold(record.Text), values: values})
}

func (c *chunk) hold(text []byte) []byte {
	c.text = append(c.text, text...)
	return c.text[len(c.text)-len(text):]
}

func (c *chunk) addReject(r reject) {
	c.rejects = append(c.rejects, r)
	c.rejectText += len(r.text) + len(r.reason)
}

func (c *chunk) release() {
	clear(c.rows) // they point to files, and so to bodies
	*c = chunk{rows: c.rows[:0], values: c.values[:0], text: c.text[:0]}
	chunks.Put(c)
}
