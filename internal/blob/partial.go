package blob

import (
	"cmp"
	"crypto/sha256"
	"encoding"
	"encoding/json"
	"errors"
	"hash"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"dxp/fault"
	"dxp/internal/disk"
	"dxp/internal/vault"
	"dxp/message"
)

// A partial body is two files: the bytes, and a log whose first line says what they are and whose
// later lines say how many of them are on disk. Bytes past the last line count for nothing.
const (
	bodySuffix = ".body"
	logSuffix  = ".log"

	// A mark is made at each multiple of this size, and at the first write after this long.
	markStep     = 4 * disk.BlockSize
	markInterval = 2 * time.Second
)

// Mark is a line of a partial body's log.
type Mark struct {
	Offset int64     `json:"offset"`
	Time   time.Time `json:"time"`
	// Hash is the state of SHA-256 at Offset, so that a body is read back only once, after a start.
	Hash []byte `json:"hash,omitempty"`
	// ID is set once the body has become a message.
	ID message.ID `json:"id,omitzero"`
}

// Partials is a folder of bodies that are still arriving.
type Partials struct {
	vault *vault.Vault
	dir   string
	now   func() time.Time
	// unread has the names of the bodies that were found at the start, and have not been read back since.
	unread sync.Map
}

// OpenPartials opens the folder, and calls found with the label and the last mark of each partial
// body. It removes what a crash left half made or half removed.
func (s *Store) OpenPartials(dir string, now func() time.Time, found func(name string, label []byte, last Mark) error) (*Partials, error) {
	if err := disk.MakeDir(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	ps := &Partials{vault: s.vault, dir: dir, now: now}
	seen := map[string]bool{}
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name()))
		if seen[name] {
			continue
		}
		seen[name] = true
		label, last, _, err := ps.readLog(name)
		if err == nil && last.ID.IsZero() {
			_, err = os.Stat(ps.path(name, bodySuffix))
		} else if err == nil {
			err = remove(ps.path(name, bodySuffix))
		}
		if fault.CodeOf(err) == fault.Conflict {
			return nil, err
		} else if err == nil {
			ps.unread.Store(name, true)
			err = found(name, label, last)
		}
		// Nothing here was ever acknowledged as a message, and its sender still has it.
		if err != nil {
			if err := ps.Remove(name); err != nil {
				return nil, err
			}
		}
	}
	return ps, nil
}

func (ps *Partials) path(name, suffix string) string { return filepath.Join(ps.dir, name+suffix) }

// Remove deletes a partial body that is not open.
func (ps *Partials) Remove(name string) error {
	ps.unread.Delete(name)
	return errors.Join(remove(ps.path(name, logSuffix)), remove(ps.path(name, bodySuffix)))
}

// Partial is an open partial body, for one goroutine at a time.
type Partial struct {
	from      *Partials
	name      string
	body, log vault.File
	out       appender
	hash      hash.Hash
	offset    int64
	asked     Mark // the last one given to the syncer
	onTrial   bool
	syncer    sync.WaitGroup
	marked    func(Mark)

	mu      sync.Mutex
	next    *Mark // what the syncer is to write
	syncing bool
	err     error
}

// Create begins an empty body, in place of any with that name. The label is one line of text.
// Marked is called, from any goroutine, with each later mark once that is on disk, and with
// a zero one if the disk has failed.
func (ps *Partials) Create(name string, label []byte, marked func(Mark)) (*Partial, error) {
	// The old body is never emptied in place, as a blob may be another name for it.
	if err := ps.Remove(name); err != nil {
		return nil, err
	}
	p, err := ps.open(name, 0, 0, marked)
	if err != nil {
		return nil, errors.Join(err, ps.Remove(name))
	}
	p.asked = Mark{Time: ps.now()}
	if _, err = p.log.Write(labelLine(label)); err == nil {
		err = errors.Join(p.writeMark(p.asked), disk.SyncDir(ps.dir))
	}
	if err != nil {
		return nil, errors.Join(err, p.Close(), ps.Remove(name))
	}
	return p, nil
}

// Resume opens a body at its last mark.
func (ps *Partials) Resume(name string, marked func(Mark)) (*Partial, error) {
	_, last, whole, err := ps.readLog(name)
	if _, unread := ps.unread.LoadAndDelete(name); unread && err == nil {
		err = ps.verify(name, last)
	}
	if err != nil {
		return nil, err
	}
	p, err := ps.open(name, last.Offset, whole, marked)
	if err != nil {
		return nil, err
	}
	if p.asked, p.offset = last, last.Offset; last.Offset > 0 {
		if err := p.hash.(encoding.BinaryUnmarshaler).UnmarshalBinary(last.Hash); err != nil {
			return nil, errors.Join(err, p.Close())
		}
	}
	return p, nil
}

func (ps *Partials) open(name string, bodySize, logSize int64, marked func(Mark)) (*Partial, error) {
	body, err := ps.vault.Append(ps.path(name, bodySuffix), bodySize)
	if err != nil {
		return nil, err
	}
	out, err := appendTo(body)
	if err != nil {
		return nil, errors.Join(err, body.Close())
	}
	log, err := ps.vault.Append(ps.path(name, logSuffix), logSize)
	if err != nil {
		return nil, errors.Join(err, body.Close())
	}
	return &Partial{from: ps, name: name, body: body, log: log, out: out, hash: sha256.New(), marked: marked}, nil
}

// Path returns where the bytes are.
func (p *Partial) Path() string { return p.from.path(p.name, bodySuffix) }

// Offset returns how many bytes have been written.
func (p *Partial) Offset() int64 { return p.offset }

// Sum returns the SHA-256 of the bytes that have been written.
func (p *Partial) Sum() message.Digest { return message.Digest(p.hash.Sum(nil)) }

// Write appends, and has the disk catch up in the background. After a failure, all calls fail.
func (p *Partial) Write(data []byte) (int, error) {
	if err := p.Err(); err != nil {
		return 0, err
	}
	for rest := data; len(rest) > 0; {
		part := rest[:min(len(rest), int(markStep-p.offset%markStep))]
		if _, err := p.out.Write(part); err != nil {
			return 0, p.fail(err)
		}
		p.hash.Write(part)
		rest, p.offset = rest[len(part):], p.offset+int64(len(part))
		if p.offset%markStep == 0 || p.from.now().Sub(p.asked.Time) >= markInterval {
			p.ask()
		}
	}
	return len(data), nil
}

// Err returns the first failure, which may have been in the background.
func (p *Partial) Err() error { return p.fail(nil) }

// fail remembers the first error, and returns it.
func (p *Partial) fail(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = cmp.Or(p.err, err)
	return p.err
}

// SetTrial keeps what is written from being marked for as long as it is on, so that it is lost if
// the body is closed meanwhile.
func (p *Partial) SetTrial(on bool) { p.onTrial = on }

// OnTrial reports whether a trial is on.
func (p *Partial) OnTrial() bool { return p.onTrial }

func (p *Partial) ask() {
	if p.onTrial {
		return
	}
	state, _ := p.hash.(encoding.BinaryMarshaler).MarshalBinary() // it never fails
	mark := Mark{Offset: p.offset, Time: p.from.now(), Hash: state}
	p.asked = mark
	p.out.Flush()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next = &mark; !p.syncing {
		p.syncing = true
		p.syncer.Go(p.syncMarks)
	}
}

func (p *Partial) syncMarks() {
	for {
		p.mu.Lock()
		mark := p.next
		p.next, p.syncing = nil, mark != nil && p.err == nil
		more := p.syncing
		p.mu.Unlock()
		if !more {
			return
		}
		err := cmp.Or(p.out.Wait(), p.body.Sync())
		if err == nil {
			err = p.writeMark(*mark)
		}
		if p.fail(err) != nil {
			mark = &Mark{}
		}
		p.marked(*mark)
	}
}

func (p *Partial) writeMark(mark Mark) error {
	line, err := json.Marshal(mark)
	if err == nil {
		_, err = p.log.Write(logLine(line))
	}
	if err != nil {
		return err
	}
	return p.log.Sync()
}

// Sync returns once all that was written is on disk and marked.
func (p *Partial) Sync() error {
	if p.asked.Offset != p.offset {
		p.ask()
	}
	p.syncer.Wait()
	return p.Err()
}

// Close keeps what was written, as far as it can.
func (p *Partial) Close() error {
	return errors.Join(p.Sync(), p.out.Close(), p.body.Close(), p.log.Close())
}

// Retire closes a synced body that has become a message, and keeps only its log, with the id.
func (p *Partial) Retire(id message.ID) error {
	mark := Mark{Offset: p.offset, Time: p.from.now(), ID: id}
	if err := errors.Join(p.writeMark(mark), p.Close()); err != nil {
		return err
	}
	p.marked(mark)
	return remove(p.Path())
}
