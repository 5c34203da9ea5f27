package convert

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

func (c *Converter) compileEncoding(f Format) *SettingError {
	if f.Encoding == "" {
		return nil
	}
	enc, err := htmlindex.Get(string(f.Encoding))
	if err != nil || enc == encoding.Replacement {
		return badSetting("encoding", "%q is not a supported WHATWG label such as utf-8, windows-1252, gb18030 or shift_jis", f.Encoding)
	}
	if c.encoding = enc; enc == unicode.UTF8 {
		c.encoding = encoding.Nop // every row is checked anyway, and a reject shows its true bytes
	}
	return nil
}

func isASCII(text []byte) bool {
	var all uint64
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	for _, c := range text {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}

// undecoded reports whether text holds bytes that its decoder could not read.
func undecoded(text []byte) bool {
	return !utf8.Valid(text) || bytes.Contains(text, []byte("\ufffd"))
}

// misfit reports whether decoded text was not written in the file's declared encoding.
func (r *Reader) misfit(text []byte) bool { return r.wasUTF8(text) || undecoded(text) }

// wasUTF8 reports whether text is garbled because its bytes are UTF-8, which most older encodings
// decode without complaint.
func (r *Reader) wasUTF8(text []byte) bool {
	if r.file.Encoding == nil || r.file.Encoding == encoding.Nop || isASCII(text) {
		return false
	}
	if r.encoder == nil {
		r.encoder = r.file.Encoding.NewEncoder()
	}
	r.stored = slices.Grow(r.stored[:0], 2*len(text))
	n, _, err := r.encoder.Transform(r.stored[:cap(r.stored)], text, true)
	stored := r.stored[:n]
	if err != nil || !utf8.Valid(stored) || strings.HasPrefix(r.encodingName(), "utf-16") {
		return false
	}
	// Two bytes are often UTF-8 by chance: in GBK, 眉山 is. In a single-byte encoding they count
	// if they make a Latin letter, one of its own characters, or part of a word.
	single, isSingle := r.file.Encoding.(*charmap.Charmap)
	var previous rune
	for _, c := range string(stored) {
		telling := c >= 0x800
		if c >= utf8.RuneSelf && isSingle && !telling {
			_, own := single.EncodeRune(c)
			telling = own || c < 0x250 || previous >= utf8.RuneSelf
		}
		if previous = c; telling {
			r.sawUTF8 = true
			return true
		}
	}
	return false
}

// rejectMisfit sets aside a row whose bytes do not fit the encoding. If such rows are otherwise
// sound, and commoner than those that fit, the encoding is wrong: then those fit only by chance
// and are garbled, so the file is refused.
func (r *Reader) rejectMisfit(ln line, sound bool) error {
	if sound {
		if r.misfits++; r.misfits > max(r.fitting, 1) {
			return badFile(ln.Number, "%v", r.errEncoding())
		}
	}
	r.reject(ln, r.errEncoding())
	return nil
}

func (r *Reader) errEncoding() error {
	if r.sawUTF8 {
		return fmt.Errorf("the bytes are not %s text but UTF-8; set `encoding: utf-8`", r.encodingName())
	}
	return fmt.Errorf("the bytes are not %s text; set `encoding` to the one that the file was written in", r.encodingName())
}

func (r *Reader) encodingName() string {
	name, _ := htmlindex.Name(r.file.Encoding)
	return cmp.Or(name, "utf-8")
}

// Storable returns text that any database takes: NUL, and each byte that is not UTF-8, becomes \xNN.
func Storable(text string) string {
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		return text
	}
	out := make([]byte, 0, len(text))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == 0 || r == utf8.RuneError && size == 1 {
			out = fmt.Appendf(out, `\x%02x`, text[0])
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return string(out)
}
