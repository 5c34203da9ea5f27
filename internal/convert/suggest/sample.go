package suggest

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/unpack"
)

const (
	headSize   = 4 << 20 // of a file, from which its shape is found
	maxMembers = 200     // of an archive, that are looked at
)

// standIn is an encoding that takes any bytes and leaves ASCII as it is.
const standIn = "windows-1252"

// sample is the start of the file, or of the member of an archive that has the most to say.
type sample struct {
	member           string
	members          []string // all of them
	raw              []byte   // as stored
	head             []byte   // in UTF-8, as far as the encoding is known
	cut              bool     // there is more
	binary, workbook bool
	undecoded        bool // it is not UTF-8, and nobody has said what it is
}

func (j *job) encoding() encoding.Encoding {
	named, _ := htmlindex.Get(j.Encoding) // Check has seen it, and none is nil
	return named
}

func (j *job) eachMember(visit func(*rows.File) (more bool, err error)) error {
	members := unpack.Open(&rows.File{Reader: j.content(), Name: j.origin.Name, Context: j.ctx}, unpack.Options{Workbooks: true})
	defer func() { _ = members.Close() }()
	for range maxMembers {
		file, err := members.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if more, err := visit(file); !more || err != nil {
			return cmp.Or(err, j.ctx.Err())
		}
	}
	return nil
}

func (j *job) takeSample() error {
	var all []string
	err := j.eachMember(func(file *rows.File) (bool, error) {
		raw, err := io.ReadAll(io.LimitReader(file, headSize))
		if err != nil {
			return false, err
		}
		s := j.examine(file.Name, raw)
		if all = append(all, file.Name); s.weight() > j.weight() {
			j.sample = s
		}
		return !s.cut || s.binary, nil
	})
	if err == nil && j.weight() == 0 {
		err = errNoRows
	}
	j.members = all
	return err
}

// weight ranks the members of an archive, in which notes come with the data.
func (s *sample) weight() int {
	switch {
	case len(bytes.TrimSpace(s.head)) == 0:
		return 0
	case s.binary:
		return 1
	}
	digits := 0
	for _, b := range s.head {
		if '0' <= b && b <= '9' {
			digits++
		}
	}
	return 2 + digits
}

func (j *job) examine(name string, raw []byte) sample {
	s := sample{member: name, raw: raw, cut: len(raw) == headSize, workbook: bytes.HasPrefix(raw, []byte("PK\x03\x04"))}
	s.head, _ = io.ReadAll((&rows.File{Reader: bytes.NewReader(raw), Encoding: j.encoding()}).Text()) // the cut may halve a character
	if s.workbook {
		return s
	}
	controls := 0
	for _, b := range s.head {
		if b < ' ' && b != '\t' && b != '\n' && b != '\r' {
			controls++
		}
	}
	// A bulletin has some, and so has a logger's file that ends in padding.
	padding := len(s.head) - len(bytes.TrimRight(s.head, "\x00\x1a"))
	s.binary = controls-padding > 4+len(s.head)/40 || padding == len(s.head)
	whole := s.head
	if s.cut {
		whole = whole[:max(0, bytes.LastIndexAny(whole, "\n\r,> "))]
	}
	s.undecoded = j.Encoding == "" && !utf8.Valid(whole)
	return s
}

func (s *sample) start() []byte { return bytes.TrimLeft(s.head[:min(len(s.head), 4096)], " \t\r\n") }

var (
	xmlStart  = lazy(`^<(?:[?!]|[\pL_][^<]*>)`)
	jsonStart = lazy(`^(?:\{\s*["}]|\[\s*[\[{]|.*\s+\{".*\}\s+\{")`)
	digitRun  = lazy(`\d+`)
	globSign  = lazy(`[\\*?\[\]{}]`)
)

func (s *sample) isXML() bool  { return xmlStart().Match(s.start()) }
func (s *sample) isJSON() bool { return jsonStart().Match(s.start()) }

// begin starts a draft with what all types of format have.
func (j *job) begin() *draft {
	d := &draft{name: j.Name}
	if j.Encoding != "" && !j.workbook {
		d.add(set("encoding", j.Encoding))
	}
	j.chooseMembers(d)
	return d
}

// chooseMembers takes the members whose names differ from the sample's only in their digits.
func (j *job) chooseMembers(d *draft) {
	pattern := digitRun().ReplaceAllString(globSign().ReplaceAllString(path.Base(j.member), `\$0`), "*")
	left := slices.DeleteFunc(slices.Clone(j.members), func(name string) bool {
		fits, _ := path.Match(strings.ToLower(pattern), strings.ToLower(path.Base(name)))
		return fits
	})
	if len(left) > 0 {
		d.add(set("members", pattern).doubting("the format is drafted from %q, and leaves out %s; to read more of the archive, list more patterns", j.member, quoteSome(left)))
	}
}

const encodingDoubt = "the file is not in UTF-8, and does not say what it is in. Run this again with --encoding, such as gb18030, shift_jis or windows-1252, which sets `encoding`. "

// useStandIn lets the ASCII in a file be read. The survey leaves out the columns that have anything else.
func (d *draft) useStandIn() {
	d.add(set("encoding", standIn).doubting("%s", encodingDoubt+"This one only stands in, and would garble other text, so names and columns that are not ASCII are left out"))
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}
