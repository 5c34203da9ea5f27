package unpack

import (
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/zip"

	"dxp/internal/convert/rows"
)

// maxDirectory bounds the list of a zip's members, which is held in memory.
const maxDirectory = 16 << 20

// Zip is a zip file whose members are read by name, within the same limits as any other.
type Zip struct {
	whole   *io.SectionReader
	copy    rows.File
	meter   *meter
	listing int // bytes that may still be read for the directory; negative once it is read
	files   []*zip.File
	rest    []*zip.File
	current io.Closer
}

// OpenZip opens src as a zip, with errors as a Reader's.
func OpenZip(src io.Reader) (*Zip, error) {
	counter := &meter{}
	z, err := openZip(counter.source(src), counter)
	if err != nil {
		return nil, counter.blame(err)
	}
	return z, nil
}

func openZip(src io.Reader, counter *meter) (_ *Zip, err error) {
	z := &Zip{meter: counter, listing: maxDirectory}
	defer func() {
		if err != nil {
			z.Close()
		}
	}()
	if z.whole, _ = src.(*io.SectionReader); z.whole == nil {
		if err := z.spool(src); err != nil {
			return nil, err
		}
	}
	archive, err := zip.NewReader((*zipSource)(z), z.whole.Size())
	if errors.Is(err, zip.ErrFormat) {
		return nil, badFile("the zip has no directory at its end, so it is cut short or damaged; send it again")
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, err
	}
	if len(archive.File) > maxMembers {
		return nil, errTooMany()
	}
	const methodBzip2 = 12
	archive.RegisterDecompressor(methodBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	z.listing, z.files, z.rest = -1, archive.File, archive.File
	return z, nil
}

// spool copies a stream to a temporary file, since a zip is read from its end.
func (z *Zip) spool(src io.Reader) error {
	z.copy.Reader = src
	whole, err := z.copy.Seekable()
	if _, ours := errors.AsType[*fs.PathError](err); ours {
		return z.meter.note(err)
	}
	if err == nil {
		z.whole = io.NewSectionReader(&watchedAt{src: whole, meter: z.meter}, 0, whole.Size())
	}
	return err
}

type zipSource Zip

func (z *zipSource) ReadAt(p []byte, offset int64) (int, error) {
	if z.listing >= 0 {
		if len(p) > z.listing {
			return 0, badFile("the zip's list of members is longer than the limit of %d MiB; send it in parts", maxDirectory>>20)
		}
		z.listing -= len(p)
	}
	return z.whole.ReadAt(p, offset)
}

// Open returns the member with a name, in any letter case, or nil. It ends the reading of the one before.
func (z *Zip) Open(name string) io.Reader {
	if file := z.find(name); file != nil {
		return blamed{z.read(file), z.meter}
	}
	return nil
}

func (z *Zip) find(name string) *zip.File {
	for _, file := range z.files {
		if strings.EqualFold(memberName(file.Name), name) {
			return file
		}
	}
	return nil
}

func (z *Zip) isWorkbook() bool {
	return z.find("[Content_Types].xml") != nil || z.find("META-INF/manifest.xml") != nil && z.find("content.xml") != nil
}

func (z *Zip) read(file *zip.File) io.Reader {
	z.closeMember()
	const encrypted = 1
	if file.Flags&encrypted != 0 {
		return &unreadable{fmt.Sprintf("the member %q is encrypted; pack it without a password", memberName(file.Name))}
	}
	content, err := file.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return &unreadable{fmt.Sprintf("the member %q is packed by zip method %d, which cannot be read; use Deflate", memberName(file.Name), file.Method)}
	}
	if err != nil {
		return failed{z.meter.blame(err)}
	}
	z.current = content
	return metered{content, z.meter}
}

type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }

func (z *Zip) next() (member, error) {
	if len(z.rest) == 0 {
		return member{}, io.EOF
	}
	file := z.rest[0]
	z.rest = z.rest[1:]
	m := member{Name: memberName(file.Name), Modified: file.Modified, Archived: true, Packed: true}
	if file.Mode().IsRegular() && !strings.HasSuffix(file.Name, `\`) {
		m.Reader = z.read(file)
	}
	return m, nil
}

func (z *Zip) closeMember() {
	if z.current != nil {
		_ = z.current.Close()
		z.current = nil
	}
}

func (z *Zip) close() { z.Close() }

// Close removes the temporary copy, if there is one. It does not close the source.
func (z *Zip) Close() {
	z.closeMember()
	_ = z.copy.Close()
}
