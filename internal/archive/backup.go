package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"dxp/fault"
	"dxp/message"
)

// A restore writes this many bytes of small bodies and their records at once.
const restoreBatch = 8 << 20

// Backup gives add a part for each entry that was kept before the call and still is: its record's
// length(4), the record, and the body. Restorer takes them back. It leaves out, and tells damaged
// of, one for which add returns fault.Damaged.
func (s *Store) Backup(add func(part io.Reader) error, damaged func(error)) error {
	for _, sh := range s.allShelves() {
		if err := s.checkShelf(sh); err != nil {
			damaged(err)
		}
		err := s.eachPage(sh.Number, func(page []*record) error {
			rules, bodies := s.rules(), s.newBodies()
			defer bodies.close()
			for _, r := range page {
				if !rules.show(r) {
					continue
				}
				if err := bodies.addPart(r, add); fault.CodeOf(err) == fault.Damaged {
					damaged(err)
				} else if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errRemoved) {
			return err
		}
	}
	return nil
}

func (b *bodies) addPart(r *record, add func(io.Reader) error) error {
	body, err := b.open(r)
	if err != nil {
		return err
	}
	return errors.Join(add(partOf(r, body)), body.Close())
}

func partOf(r *record, body io.Reader) io.Reader {
	encoded := r.encode()
	return io.MultiReader(bytes.NewReader(append(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), encoded...)), body)
}

// Restorer fills an empty archive, shelf for shelf. With a nil Store it only checks the parts.
type Restorer struct {
	Store *Store

	origin  string // set if all parts are of that one shelf of a cluster's
	source  int64  // the number that the shelf had
	shelf   shelf
	items   []Item
	records []record
	bytes   int64
}

// Add takes the next part. If reading it fails, Add leaves it out and returns that error.
func (r *Restorer) Add(part io.Reader) error {
	kept, described, err := readRecord(part)
	if err != nil {
		return err
	}
	body := checked(io.LimitReader(part, kept.Size), &kept.Entry)
	if r.Store == nil {
		_, err := io.Copy(io.Discard, body)
		return err
	}
	if r.origin != "" {
		kept.shelf = 1
	}
	large := kept.Size > message.MaxInline
	if kept.shelf != r.source || large || r.bytes >= restoreBatch {
		if err := r.Flush(); err != nil {
			return err
		}
	}
	if kept.shelf != r.source {
		r.source, r.shelf = kept.shelf, r.Store.newShelf(kept.Queue, kept.retention, kept.since)
		r.shelf.Origin, r.shelf.Arriving = r.origin, r.origin != ""
	}
	item := Item{Message: &message.Message{}, Open: func() (io.ReadSeekCloser, error) { return streamed{body}, nil }}
	if large {
		item.Message.Blob = &message.Blob{}
	} else if item.Message.Body, err = io.ReadAll(body); err != nil {
		return err
	}
	r.items, r.records, r.bytes = append(r.items, item), append(r.records, *kept), r.bytes+kept.weight()+described
	if large {
		return r.Flush()
	}
	return nil
}

// Flush writes what Add has gathered.
func (r *Restorer) Flush() error {
	if len(r.items) == 0 {
		return nil
	}
	err := r.Store.put(r.shelf, r.items, r.records)
	if r.items, r.records, r.bytes = nil, nil, 0; err == nil {
		r.shelf = r.Store.shelf(r.shelf.Number)
	}
	return err
}

// readRecord also returns the record's own size.
func readRecord(part io.Reader) (*record, int64, error) {
	const maxRecord = 4 * message.MaxHeader
	var length uint32
	if err := binary.Read(part, binary.BigEndian, &length); err != nil {
		return nil, 0, err
	}
	encoded := make([]byte, min(length, maxRecord))
	if _, err := io.ReadFull(part, encoded); err != nil {
		return nil, 0, err
	}
	r, err := decodeRecord(encoded)
	if err != nil || r.Size < 0 {
		return nil, 0, fault.New(fault.Damaged, "the backup is damaged: the description of a kept file is unreadable")
	}
	return r, int64(len(encoded)), nil
}

// streamed is a body that is read once, from its start.
type streamed struct{ io.Reader }

func (streamed) Seek(int64, int) (int64, error) { return 0, errors.ErrUnsupported }
func (streamed) Close() error                   { return nil }
