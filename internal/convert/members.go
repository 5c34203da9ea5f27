package convert

import (
	"cmp"
	"errors"
	"strings"

	"golang.org/x/text/encoding"

	"dxp/internal/convert/rows"
)

// enter starts on a file, a piece or a member.
func (r *Reader) enter(file *rows.File, s state) {
	file.Accepted = r.origin.Accepted
	r.lines.open(file.Reader, cmp.Or(r.c.encoding, encoding.Nop), s.At)
	r.lines.ahead, s.Preamble = s.Preamble, nil
	r.reading = reading{state: s, file: file}
}

// leave frees what reading the file or member took.
func (r *Reader) leave() (err error) {
	if r.source != nil {
		err, r.source = r.source.Close(), nil
	}
	return errors.Join(err, r.file.Close())
}

// nextMember goes on to the next file inside the container, and returns io.EOF if there is none.
func (r *Reader) nextMember() error {
	if err := r.leave(); err != nil {
		return r.inMember(err)
	}
	m, err := r.members.Next()
	if err != nil {
		return err
	}
	r.between = false
	if r.enter(m, state{}); !strings.HasPrefix(r.origin.Name, m.Name) { // a.csv.gz holds just a.csv
		r.member = Storable(m.Name)
	}
	return nil
}

// inMember has an error about a file name the member that it is about.
func (r *Reader) inMember(err error) error {
	if bad, ok := errors.AsType[*FileError](err); ok && r.member != "" {
		return badFile(0, "%s: %v", r.member, bad)
	}
	return err
}
