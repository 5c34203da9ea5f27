package naming

import (
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	// maxElement leaves room for a mark within the 255 bytes that file systems allow.
	maxElement   = 200
	maxExtension = 20
)

// device matches the names that Windows takes for devices, in any folder and with any extension.
var device = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)`)
})

// Safe returns a relative path that means only itself, on Unix and on Windows, and in a command or
// a header. What would mean more is written as %XX.
func Safe(name string) string {
	var elements []string
	for element := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '/' }) {
		elements = append(elements, shorten(escape(element)))
	}
	return strings.Join(elements, "/")
}

func escape(element string) string {
	var safe strings.Builder
	for at := 0; at < len(element); {
		r, size := utf8.DecodeRuneInString(element[at:])
		// A leading dot also covers .., the temporary names, and the likes of .ssh and .htaccess.
		atEdge := (r == '.' || r == ' ') && (at == 0 || at == len(element)-1)
		special := r == utf8.RuneError || unicode.IsControl(r) || strings.ContainsRune(`\:*?"<>|`, r)
		if atEdge || special || at == 0 && device().MatchString(element) {
			for _, b := range []byte(element[at : at+size]) {
				fmt.Fprintf(&safe, "%%%02X", b)
			}
		} else {
			safe.WriteRune(r)
		}
		at += size
	}
	return safe.String()
}

// shorten keeps long names distinct by a hash.
func shorten(element string) string {
	if len(element) <= maxElement {
		return element
	}
	sum := sha256.Sum256([]byte(element))
	end := fmt.Sprintf("-%x%s", sum[:6], extension(element))
	return strings.ToValidUTF8(element[:maxElement-len(end)], "") + end
}

func extension(name string) string {
	if ext := path.Ext(name); len(ext) <= maxExtension {
		return ext
	}
	return ""
}

// Marked returns a name with a mark before its extension.
func Marked(name, mark string) string {
	ext := extension(name)
	return strings.TrimSuffix(name, ext) + "." + mark + ext
}
