package unpack

import (
	"archive/tar"
	"compress/bzip2"
	"errors"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/simplifiedchinese"
)

const (
	headSize  = 265 // to the end of tar's mark
	maxWindow = 128 << 20
)

// kind is a way of packing. One that is known but cannot be read has no open.
type kind struct {
	name string
	open func(member, *meter) (container, error)
}

func identify(head []byte) kind {
	at := func(offset int, mark string) bool {
		return len(head) >= offset+len(mark) && string(head[offset:offset+len(mark)]) == mark
	}
	switch {
	case at(0, "\x1f\x8b"):
		return kind{"gzip", openGzip}
	case at(0, "BZh") && (at(4, "1AY&SY") || at(4, "\x17rE8P\x90")):
		return kind{"bzip2", openBzip2}
	case at(0, "\x28\xb5\x2f\xfd"), at(1, "*M\x18") && head[0]&0xf0 == 0x50:
		return kind{"zstd", openZstd}
	case at(0, "PK\x03\x04"), at(0, "PK\x05\x06"):
		return kind{"zip", func(m member, counter *meter) (container, error) { return openZip(m.Reader, counter) }}
	case at(257, "ustar\x00"), at(257, "ustar  \x00"):
		return kind{"tar", openTar}
	case at(0, "\xfd7zXZ\x00"):
		return kind{name: "xz"}
	case at(0, "7z\xbc\xaf\x27\x1c"):
		return kind{name: "7z"}
	case at(0, "Rar!\x1a\x07"):
		return kind{name: "RAR"}
	case at(0, "\x1f\x9d"):
		return kind{name: "Unix compress"}
	}
	return kind{}
}

// single is a container of one file.
type single struct {
	file    member
	done    bool
	release func()
}

func (s *single) next() (member, error) {
	if s.done {
		return member{}, io.EOF
	}
	s.done = true
	return s.file, nil
}

func (s *single) close() {
	if s.release != nil {
		s.release()
	}
}

func decoded(m member, decoder io.Reader, counter *meter) *single {
	return &single{file: member{Reader: metered{decoder, counter}, Name: withoutEnding(m.Name), Modified: m.Modified, Archived: m.Archived, Packed: true}}
}

func withoutEnding(name string) string {
	switch ending := path.Ext(name); strings.ToLower(ending) {
	case ".gz", ".bz2", ".zst", ".zstd":
		return strings.TrimSuffix(name, ending)
	}
	return name
}

func openGzip(m member, counter *meter) (container, error) {
	decoder, err := gzip.NewReader(m.Reader)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return decoded(m, decoder, counter), err
}

func openBzip2(m member, counter *meter) (container, error) {
	return decoded(m, bzip2.NewReader(m.Reader), counter), nil
}

func openZstd(m member, counter *meter) (container, error) {
	decoder, err := zstd.NewReader(m.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderMaxMemory(maxWindow))
	if err != nil {
		return nil, err
	}
	s := decoded(m, decoder, counter)
	s.release = decoder.Close
	return s, nil
}

type tarball struct {
	src     io.Reader
	read    int64
	archive *tar.Reader
}

func openTar(m member, _ *meter) (container, error) {
	t := &tarball{src: m.Reader}
	t.archive = tar.NewReader(t)
	return t, nil
}

func (t *tarball) Read(p []byte) (int, error) {
	n, err := t.src.Read(p)
	t.read += int64(n)
	return n, err
}

func (t *tarball) next() (member, error) {
	const block = 512
	if _, err := io.Copy(io.Discard, t.archive); err != nil {
		return member{}, err
	}
	before := t.read
	header, err := t.archive.Next()
	if errors.Is(err, io.EOF) {
		// Package tar takes a file that was cut between two members for a whole one.
		if t.read-before < block {
			return member{}, io.ErrUnexpectedEOF
		}
		if _, err := io.Copy(io.Discard, t.src); err != nil { // to reach the checksum of what holds it
			return member{}, err
		}
	}
	if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
		return member{}, err
	}
	m := member{Name: memberName(header.Name), Modified: header.ModTime, Archived: true, Packed: true}
	switch {
	case header.Typeflag == tar.TypeGNUSparse || header.PAXRecords["GNU.sparse.major"]+header.PAXRecords["GNU.sparse.numblocks"] != "":
		return member{}, badFile("the member %q is a sparse file, which cannot be read; pack it without --sparse", m.Name)
	case header.Typeflag == tar.TypeReg:
		m.Reader = t.archive
	}
	return m, nil
}

func (t *tarball) close() {}

// memberName takes a name that is not UTF-8 for GBK, in which Chinese Windows writes it.
func memberName(name string) string {
	if !utf8.ValidString(name) {
		name, _ = simplifiedchinese.GB18030.NewDecoder().String(name) // it marks what it cannot read
	}
	return strings.TrimPrefix(path.Clean("/"+strings.ReplaceAll(name, `\`, "/")), "/")
}
