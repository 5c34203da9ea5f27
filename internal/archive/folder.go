package archive

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"dxp/fault"
	"dxp/internal/saver"
	"dxp/message"
)

// maxSafeName leaves room, within a file system's 255 bytes, for an id before the name and one after.
const maxSafeName = 160

// safeName makes one element of a path, valid on any system, of whatever a sender has written.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-", r) {
			return r
		}
		return '_'
	}, name)
	if len(name) > maxSafeName {
		name = strings.ToValidUTF8(name[len(name)-maxSafeName:], "") // the end has the extension
	}
	return strings.TrimRight(name, ".")
}

// copyName is where an entry goes in an archive folder. The id makes it the entry's own.
func copyName(e *Entry) string {
	name := e.ID.String()
	if e.Name != "" {
		name += "-" + safeName(path.Base(e.Name))
	}
	return path.Join("queue-"+safeName(e.Queue), e.Accepted.UTC().Format(time.DateOnly), name)
}

// listed is a line of the list that goes with the copies, and says what their names cannot.
type listed struct {
	Path       string     `json:"path"`
	ID         message.ID `json:"id"`
	Queue      string     `json:"queue"`
	Sender     string     `json:"sender"`
	Accepted   time.Time  `json:"accepted"`
	Name       string     `json:"name,omitempty"`
	Offset     int64      `json:"offset,omitempty"`
	Size       int64      `json:"size"`
	SHA256     string     `json:"sha256"`
	Properties any        `json:"properties,omitempty"`
}

// copyOut copies a shelf durably into a folder, and may be repeated. A damaged body is reported,
// but does not keep the rest from having arrived.
func (s *Store) copyOut(ctx context.Context, sh shelf, dir string) (arrived bool, err error) {
	if _, err := os.Stat(s.shelfPath(sh.Number)); errors.Is(err, fs.ErrNotExist) {
		return true, nil // its removal was cut short
	}
	folder, err := saver.Open(dir, false)
	if err != nil {
		return false, err
	}
	defer folder.Close()
	var damage error
	err = s.eachPage(sh.Number, func(page []*record) error {
		bodies := s.newBodies()
		defer bodies.close()
		items := make([]saver.Item, len(page))
		for i, r := range page {
			items[i] = copyOf(r.ID, message.File{Name: copyName(&r.Entry), Modified: r.Modified, Size: r.Size, SHA256: r.SHA256},
				func(to io.Writer) error { return bodies.copy(ctx, to, r) })
		}
		var list bytes.Buffer
		for rest := page; len(rest) > 0; {
			names, err := folder.Save(items[len(page)-len(rest):])
			for i, name := range names {
				e := &rest[i].Entry
				_ = json.NewEncoder(&list).Encode(listed{ // ForJSON leaves nothing that fails
					name, e.ID, e.Queue, e.Sender, e.Accepted, e.Name, e.Offset, e.Size, hex.EncodeToString(e.SHA256[:]), message.ForJSON(e.Properties),
				})
			}
			if rest = rest[len(names):]; fault.CodeOf(err) == fault.Damaged {
				damage, rest = err, rest[1:]
			} else if err != nil {
				return err
			}
		}
		first := slices.MinFunc(page, func(a, b *record) int { return a.Accepted.Compare(b.Accepted) })
		name := path.Join(path.Dir(copyName(&first.Entry)), "list-"+first.ID.String()+".jsonl")
		// Its id is none of a message's, as a name that is taken gives way to the id.
		sum := sha256.Sum256(list.Bytes())
		_, err := folder.Save([]saver.Item{copyOf(message.ID{Seq: first.ID.Seq}, message.File{Name: name, Size: int64(list.Len()), SHA256: sum},
			func(to io.Writer) error {
				_, err := list.WriteTo(to)
				return err
			})})
		return err
	})
	if err != nil {
		return false, err
	}
	return true, damage
}

func copyOf(id message.ID, file message.File, write func(io.Writer) error) saver.Item {
	return saver.Item{Message: &message.Message{ID: id, File: &file}, Repeat: true, WriteBody: write}
}
