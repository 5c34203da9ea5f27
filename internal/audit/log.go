package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"dxp/fault"
)

// PartSize is how many entries a sealed part holds.
const PartSize = 500

const (
	keyState = "audit"
	keyEntry = "audit/" // and its number
)

// Values are durable named values: the journal.
type Values interface {
	Stored(name string) []byte
	// Put changes all of the values or none. An empty one is removed.
	Put(values map[string][]byte) error
}

// Files keep the sealed parts.
type Files interface {
	Write(ctx context.Context, name string, content []byte) error
	Read(ctx context.Context, name string) ([]byte, error)
}

// Log keeps its head and its latest entries among Values, and the older ones in Files.
type Log struct {
	values Values
	files  Files

	mu    sync.Mutex
	state state
}

type state struct {
	Head
	Parts uint64 `json:"parts"` // that are sealed
}

func (s state) marshal() []byte {
	text, _ := json.Marshal(s) // numbers and a string always marshal
	return text
}

// Open continues a log, or starts one.
func Open(values Values, files Files) (*Log, error) {
	l := &Log{values: values, files: files}
	if stored := values.Stored(keyState); stored != nil {
		if err := json.Unmarshal(stored, &l.state); err != nil {
			return nil, fmt.Errorf("read the head of the audit log: %w", err)
		}
	}
	return l, nil
}

func entryKey(seq uint64) string { return keyEntry + strconv.FormatUint(seq, 10) }

func partName(part uint64) string { return fmt.Sprintf("%012d.jsonl", part*PartSize+1) }

// Append returns once the entry is durable. It fills in Seq, Prev and Hash.
func (l *Log) Append(e Entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	e = e.after(l.state.Head)
	return l.advance(state{Head{e.Seq, e.Hash}, l.state.Parts}, map[string][]byte{entryKey(e.Seq): e.Line()})
}

func (l *Log) advance(to state, values map[string][]byte) error {
	values[keyState] = to.marshal()
	err := l.values.Put(values)
	if err == nil {
		l.state = to
	}
	return err
}

// latest returns the state, and the lines of a part unless that is sealed.
func (l *Log) latest(part uint64) (s state, lines []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for seq := part*PartSize + 1; part >= l.state.Parts && seq <= min(l.state.Seq, (part+1)*PartSize); seq++ {
		lines = append(lines, l.values.Stored(entryKey(seq))...)
	}
	return l.state, lines
}

func (l *Log) current() state {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// Head names the last entry.
func (l *Log) Head() Head { return l.current().Head }

// Seal moves the entries that fill a part to a file. It is for one goroutine.
func (l *Log) Seal(ctx context.Context) error {
	for s := l.current(); s.Seq >= (s.Parts+1)*PartSize; s = l.current() {
		_, lines := l.latest(s.Parts)
		if err := l.files.Write(ctx, partName(s.Parts), lines); err != nil {
			return err
		}
		moved := map[string][]byte{}
		for i := range uint64(PartSize) {
			moved[entryKey(s.Parts*PartSize+1+i)] = nil
		}
		l.mu.Lock()
		err := l.advance(state{l.state.Head, s.Parts + 1}, moved)
		if l.mu.Unlock(); err != nil {
			return err
		}
	}
	return nil
}

// Sealed returns the names of the files that the log has.
func (l *Log) Sealed() (names []string) {
	for part := range l.current().Parts {
		names = append(names, partName(part))
	}
	return names
}

func (l *Log) read(ctx context.Context, part uint64) ([]byte, error) {
	s, lines := l.latest(part)
	if part >= s.Parts {
		return lines, ctx.Err()
	}
	lines, err := l.files.Read(ctx, partName(part))
	if errors.Is(err, fs.ErrNotExist) || fault.CodeOf(err) == fault.NotFound {
		return nil, broken("the file %s, with entries %d to %d, is missing", partName(part), part*PartSize+1, (part+1)*PartSize)
	}
	return lines, errors.Join(err, ctx.Err())
}

// Export gives write the lines as they are stored, oldest first and some at a time. They reach at
// least the head that it returns.
func (l *Log) Export(ctx context.Context, write func(lines []byte) error) (Head, error) {
	head := l.Head()
	for part := uint64(0); part*PartSize < head.Seq; part++ {
		lines, err := l.read(ctx, part)
		if err == nil {
			err = write(lines)
		}
		if err != nil {
			return head, err
		}
	}
	return head, nil
}

// Verify checks the whole chain against the stored head, and against any that were noted elsewhere.
func (l *Log) Verify(ctx context.Context, known ...Head) (Head, error) {
	chain := Chain{Known: append(slices.Clone(known), l.Head())}
	_, err := l.Export(ctx, func(lines []byte) error { return chain.Read(bytes.NewReader(lines)) })
	if err != nil {
		return Head{}, err
	}
	return chain.End()
}

// Filter chooses entries. A zero field allows any.
type Filter struct {
	Who     string
	Action  string // or its start, as queue for queue.purge
	Outcome string
	Text    string // in the target, the detail, the reason or the address, in either case
	Since   time.Time
	Before  uint64 // only entries with a lower number
	Limit   int
}

func (f Filter) allows(e Entry) bool {
	return (f.Who == "" || e.Who == f.Who) && (f.Outcome == "" || e.Outcome == f.Outcome) && (f.Before == 0 || e.Seq < f.Before) &&
		strings.HasPrefix(e.Action, f.Action) &&
		(f.Text == "" || strings.Contains(strings.ToLower(e.Target+"\n"+e.Detail+"\n"+e.Reason+"\n"+e.From), strings.ToLower(f.Text)))
}

// Search visits entries, newest first, until visit fails.
func (l *Log) Search(ctx context.Context, filter Filter, visit func(Entry) error) error {
	last, count := l.Head().Seq, 0
	if filter.Before > 0 {
		last = min(last, filter.Before-1)
	}
	for part := (last + PartSize - 1) / PartSize; part > 0; part-- {
		lines, err := l.read(ctx, part-1)
		if err != nil {
			return err
		}
		for _, line := range slices.Backward(slices.Collect(bytes.Lines(lines))) {
			var e Entry
			if json.Unmarshal(line, &e) != nil {
				return broken("a line of the file %s cannot be read", partName(part-1))
			} else if e.Time.Before(filter.Since) {
				return nil
			} else if !filter.allows(e) {
				continue
			}
			if err := visit(e); err != nil {
				return err
			}
			if count++; count == filter.Limit {
				return nil
			}
		}
	}
	return nil
}
