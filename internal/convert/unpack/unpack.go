// Package unpack yields the files inside gzip, bzip2, zstd, zip and tar, however they are nested.
// It goes by content and not by name, so a file that is not packed is its own only member.
package unpack

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"dxp/internal/convert/rows"
)

const (
	maxMembers = 100_000
	maxNesting = 5
)

// Options say what is taken from a file.
type Options struct {
	// Members are patterns such as *.csv or data/**/*.txt, in any letter case. One without a slash
	// is tried on the last part of a member's name. With none, every member is taken.
	Members []string
	// Workbooks has an xlsx file, which is a zip, yielded whole. Otherwise one is an error.
	Workbooks bool
}

// Check reports a pattern that is not valid.
func (o Options) Check() error {
	for _, pattern := range o.Members {
		if !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf("%q is not a pattern of names such as *.csv", pattern)
		}
	}
	return nil
}

// member is an entry of a container. A folder or a link has no Reader.
type member struct {
	io.Reader
	Name     string // its path in the innermost archive, or else the file's name
	Modified time.Time
	// Archived says that it came from a zip or a tar, and Packed that it came from any container.
	Archived, Packed bool
}

// Reader yields the members of a file. Damage and passed limits are reported as *rows.FileError,
// by Next and by a member's Read; any other error is the source's or the temporary folder's.
type Reader struct {
	outer   *rows.File
	yielded *rows.File
	options Options
	meter   meter
	open    []container // outermost first
	current io.Reader
	entries int
	taken   bool
	passed  []string // the first names that no pattern took
}

// container is a run of files. Its next returns io.EOF after the last.
type container interface {
	next() (member, error)
	close()
}

var _ rows.Members = (*Reader)(nil)

// Open starts on a file. A zip is copied to a temporary file, unless the source can seek and read at an offset.
func Open(f *rows.File, options Options) *Reader {
	r := &Reader{outer: f, options: options}
	r.open = []container{&single{file: member{Reader: r.meter.source(f.Reader), Name: f.Name, Modified: f.Modified}}}
	return r
}

// Next returns the next member, or io.EOF. Only then have all checksums been verified.
// A member's name has lost an ending such as .gz.
func (r *Reader) Next() (*rows.File, error) {
	if err := r.closeYielded(); err != nil {
		return nil, err
	}
	m, err := r.next()
	if err != nil {
		return nil, err
	}
	r.yielded = &rows.File{Reader: m.Reader, Name: m.Name, Modified: m.Modified,
		Encoding: r.outer.Encoding, Commands: r.outer.Commands, Context: r.outer.Context}
	return r.yielded, nil
}

func (r *Reader) closeYielded() error {
	if r.yielded == nil {
		return nil
	}
	return r.yielded.Close()
}

func (r *Reader) next() (member, error) {
	if r.current != nil {
		if _, err := io.Copy(io.Discard, r.current); err != nil {
			return member{}, err
		}
		r.current = nil
	}
	for len(r.open) > 0 {
		inner := r.open[len(r.open)-1]
		m, err := inner.next()
		if errors.Is(err, io.EOF) && r.meter.err == nil {
			inner.close()
			r.open = r.open[:len(r.open)-1]
			continue
		}
		found := false
		if err == nil {
			found, err = r.examine(&m)
		}
		if err != nil {
			return member{}, r.meter.blame(err)
		}
		if found {
			r.taken = true
			return m, nil
		}
	}
	if !r.taken && len(r.passed) > 0 {
		return member{}, badFile("no file in the archive fits `members`; it holds %q", r.passed)
	}
	return member{}, io.EOF
}

// Close lets go of decoders and temporary files. It does not close the source.
func (r *Reader) Close() error {
	for _, c := range slices.Backward(r.open) {
		c.close()
	}
	r.open, r.current = nil, nil
	return r.closeYielded()
}

// examine reports whether m is to be yielded, and opens it if it is a container.
func (r *Reader) examine(m *member) (bool, error) {
	if r.entries++; r.entries > maxMembers {
		return false, errTooMany()
	}
	if m.Reader == nil || m.Archived && isJunk(m.Name) {
		return false, nil
	}
	whole, _ := m.Reader.(*io.SectionReader)
	buffered := bufio.NewReader(m.Reader)
	m.Reader = buffered
	head, err := buffered.Peek(headSize)
	if _, refused := errors.AsType[*unreadable](err); refused && !r.wanted(m) {
		return false, nil
	}
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken source, not the end
		return false, err
	}
	kind := identify(head)
	if kind.open == nil {
		if !r.wanted(m) {
			return false, nil
		}
		if kind.name != "" {
			return false, badFile("%s is packed with %s, which cannot be read; use gzip, bzip2, zstd, zip or tar", describe(m), kind.name)
		}
		if m.Packed {
			m.Reader = blamed{buffered, &r.meter}
			r.current = m.Reader
		} else if whole != nil {
			m.Reader = io.NewSectionReader(whole, 0, whole.Size())
		}
		return true, nil
	}
	if len(r.open) > maxNesting {
		return false, badFile("the file is packed more than the limit of %d times over", maxNesting)
	}
	if whole != nil && kind.name == "zip" {
		m.Reader = whole
	}
	c, err := kind.open(*m, &r.meter)
	if err != nil {
		return false, err
	}
	r.open = append(r.open, c)
	if z, ok := c.(*Zip); ok && z.isWorkbook() {
		return r.takeWorkbook(m, z)
	}
	return false, nil
}

func (r *Reader) takeWorkbook(m *member, z *Zip) (bool, error) {
	z.rest = nil
	if !r.wanted(m) {
		return false, nil
	}
	if !r.options.Workbooks {
		return false, badFile("%s is a workbook or another office document; read a workbook with `type: xlsx`", describe(m))
	}
	m.Reader = io.NewSectionReader(z.whole, 0, z.whole.Size())
	return true, nil
}

func (r *Reader) wanted(m *member) bool {
	if !m.Archived || len(r.options.Members) == 0 {
		return true
	}
	for _, pattern := range r.options.Members {
		pattern, name := strings.ToLower(pattern), strings.ToLower(m.Name)
		if !strings.Contains(pattern, "/") {
			name = path.Base(name)
		}
		if doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(withoutEnding(pattern), name) {
			return true
		}
	}
	if len(r.passed) < 5 {
		r.passed = append(r.passed, m.Name)
	}
	return false
}

// isJunk knows what file managers and office programs leave beside people's files.
func isJunk(name string) bool {
	base := strings.ToLower(path.Base(name))
	return strings.Contains("/"+name, "/__MACOSX/") || strings.HasPrefix(base, "._") || strings.HasPrefix(base, "~$") ||
		base == ".ds_store" || base == "thumbs.db" || base == "desktop.ini"
}

func describe(m *member) string {
	if m.Archived {
		return fmt.Sprintf("the member %q", m.Name)
	}
	return "the file"
}

func errTooMany() error {
	return badFile("the archive has more than the limit of %d members; send it in parts", maxMembers)
}

func badFile(format string, args ...any) error {
	return rows.BadFile(0, format, args...)
}
