package filetree

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/message"
)

// maxPath bounds a path, in bytes.
const maxPath = 1024

// maxDepth bounds the folders that one message's name makes under /receive, as each takes memory.
const maxDepth = 16

// place is a path in the tree, in UTF-8, after aliases.
type place struct {
	path  string
	area  string // the folder at the root that it is in
	queue string // under /send and /receive
	name  string // the rest
}

func placeOf(name string) place {
	top, rest, _ := strings.Cut(name[1:], "/")
	at := place{path: name, area: "/" + top, name: rest}
	if at.area == config.SendFolder || at.area == config.ReceiveFolder {
		at.queue, at.name, _ = strings.Cut(rest, "/")
	}
	return at
}

// writable reports whether the place is one for an entry.
func (at place) writable() bool {
	return at.name != "" && (at.area == config.SendFolder || at.area == config.HomeFolder)
}

func (v *View) encoding() encoding.Encoding {
	if v.utf8.Load() {
		return nil
	}
	return v.names
}

// Encode turns text, such as an error's, into the client's encoding. A character that this lacks
// is written like &#27668;, which is understood in paths too.
func (v *View) Encode(text string) string {
	if names := v.encoding(); names != nil {
		text, _ = encoding.HTMLEscapeUnsupported(names.NewEncoder()).String(text) // it escapes whatever would fail
	}
	return text
}

// UTF8 reports whether the client's encoding is UTF-8.
func (v *View) UTF8() bool { return v.encoding() == nil }

// UseUTF8 is for a client that asks for UTF-8, whatever its account's encoding.
func (v *View) UseUTF8() { v.utf8.Store(true) }

var escapedCharacter = regexp.MustCompile(`&#[0-9]{3,7};`)

// decode undoes Encode. On an account in UTF-8, bytes that are not stay as they are.
func (v *View) decode(name string) (string, error) {
	names := v.encoding()
	if names == nil {
		return name, nil
	}
	text, err := names.NewDecoder().String(name)
	if err != nil || strings.ContainsRune(text, utf8.RuneError) {
		return "", fault.New(fault.Invalid, "the name %+q is not in %s, the account's encoding: change the client's, or files.encoding", name, names)
	}
	return escapedCharacter.ReplaceAllStringFunc(text, func(escape string) string {
		code, _ := strconv.Atoi(escape[2 : len(escape)-1]) // the pattern allows only digits
		if character := string(rune(code)); v.Encode(character) == escape {
			return character
		}
		return escape
	}), nil
}

// absolute returns a client's path in UTF-8, clean and from the root.
func (v *View) absolute(name string) (string, error) {
	if len(name) > 4*maxPath {
		return "", errLongPath
	}
	name, err := v.decode(name)
	if strings.HasPrefix(name, "/") {
		return path.Clean(name), err
	}
	return path.Join(v.start, name), err
}

var errLongPath = fault.New(fault.TooLarge, "a path is limited to %d bytes", maxPath)

// checkNew says why no entry can have a path.
func checkNew(at place) error {
	switch {
	case at.area == config.ReceiveFolder:
		return fault.New(fault.Forbidden, "files under /receive can only be read and deleted")
	case !at.writable():
		return fault.New(fault.Forbidden, "%q cannot be changed: files go into a folder under /send, or into /home", at.path)
	case len(at.path) > maxPath:
		return errLongPath
	case strings.ContainsFunc(at.path, unicode.IsControl):
		return fault.New(fault.Invalid, "the name %q holds a control character: choose another", at.path)
	}
	return nil
}

// nameOf returns what a message is called in its queue's folder. Nothing that a sender wrote can
// break a listing's lines, or lead a client on Windows out of its own folder.
func nameOf(m *message.Message) string {
	if m.File == nil {
		switch {
		case m.Structured():
			return m.ID.String() + ".json"
		case m.Kind == message.Text:
			return m.ID.String() + ".txt"
		}
		return m.ID.String() + ".bin"
	}
	var name strings.Builder
	for rest, depth := m.File.Name, 0; rest != ""; {
		character, size := utf8.DecodeRuneInString(rest)
		if character == '/' {
			depth++
		}
		if character == '/' && depth > maxDepth || character == utf8.RuneError || character == '\\' || unicode.IsControl(character) || strings.HasPrefix(rest, "&#") {
			for _, b := range []byte(rest[:size]) {
				fmt.Fprintf(&name, "%%%02X", b)
			}
		} else {
			name.WriteString(rest[:size])
		}
		rest = rest[size:]
	}
	return name.String()
}

// marked tells one message from the others of the same name.
func marked(name string, id message.ID) string {
	extension := path.Ext(name)
	return strings.TrimSuffix(name, extension) + "." + id.String() + extension
}

var mark = regexp.MustCompile(`\.([0-9a-f]{16}-[0-9]+)(\.[^./]*)?$`)

// markOf returns the id in a name that looks marked.
func markOf(name string) (id message.ID) {
	if found := mark.FindStringSubmatch(name); found != nil {
		id, _ = message.ParseID(found[1]) // one that is too long is no mark
	}
	return id
}
