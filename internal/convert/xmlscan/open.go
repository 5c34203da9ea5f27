package xmlscan

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/encoding/htmlindex"

	"dxp/internal/convert/rows"
)

var declared = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']*)`)
})

// Open returns a scanner of a file. Its encoding is that of its byte order mark, or else the
// format's, or else the one that it declares, which is then noted in f.
func Open(f *rows.File) (*Scanner, error) {
	head, err := io.ReadAll(io.LimitReader(f.Reader, 256))
	if err != nil {
		return nil, err
	}
	// A declaration that can be read as ASCII is not in UTF-16, whatever it says.
	if m := declared().FindSubmatch(head); m != nil && f.Encoding == nil && !strings.HasPrefix(strings.ToLower(string(m[1])), "utf") {
		if f.Encoding, err = htmlindex.Get(string(m[1])); err != nil {
			return nil, rows.BadFile(1, "the XML declares the unknown encoding %q; set `encoding`", m[1])
		}
	}
	text := rows.File{Reader: io.MultiReader(bytes.NewReader(head), f.Reader), Encoding: f.Encoding}
	return New(text.Text()), nil
}
