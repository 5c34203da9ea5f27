package load

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"dxp/internal/convert"
)

const (
	documentNamespace = "urn:dxp:records:1"
	// documentHead is how far into a file the root of a standard record document must start.
	documentHead = 4096
)

// documents is how a load reads the standard record document, whatever its own format.
type documents struct {
	converter *convert.Converter
	refusal   error // why it cannot
}

// documentsFor returns nil for a load whose format has its own way with such a document.
func documentsFor(p plan) *documents {
	if p.format.Type == "records" || p.format.Type == "catalogue" || slices.Contains(slices.Collect(maps.Values(p.format.Namespaces)), documentNamespace) {
		return nil
	}
	standard := convert.Format{Type: "records"}.Extend(p.format)
	if !staysBound(p.format, standard, p.Key) {
		return &documents{refusal: unreadable("this is a standard record document, and the load could not hold it to its sender: " +
			"set `sender` or `take: sender` on a field that is stored and, if there is a key, part of it")}
	}
	converter, err := convert.Compile(standard)
	if err != nil {
		return &documents{refusal: unreadable("this is a standard record document, which the load's format cannot check: " + err.Error())}
	}
	return &documents{converter: converter}
}

// staysBound reports whether a document is held to its sender as a file is. A document brings its
// values ready made, so a binding that reaches them only through some other field would be lost.
func staysBound(format, standard convert.Format, key []string) bool {
	own, kept := boundFields(format), boundFields(standard)
	keyIsBound := len(key) == 0 || slices.ContainsFunc(key, func(name string) bool { return slices.Contains(kept, name) })
	keyWasBound := slices.ContainsFunc(format.Fields, func(f convert.Field) bool { // perhaps, by way of another field
		return slices.Contains(key, f.Name) && (len(f.Take) > 0 || f.Expr != "")
	})
	filtered := strings.Contains(string(format.Where), "sender")
	return !filtered && slices.Equal(own, kept) && (len(own) == 0 || keyIsBound || !keyWasBound)
}

func boundFields(format convert.Format) (names []string) {
	for _, f := range format.Fields {
		if f.Sender != "" || slices.Contains(f.Take, "sender") || strings.Contains(string(f.Expr), "sender") {
			names = append(names, f.Name)
		}
	}
	slices.Sort(names)
	return names
}

// converterFor looks at the start of a file, and leaves body at its start.
func (fd *feed) converterFor(body io.ReadSeeker) (*convert.Converter, error) {
	if fd.documents == nil {
		return fd.converter, nil
	}
	n, err := io.ReadFull(body, fd.head[:])
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	if _, err := body.Seek(0, io.SeekStart); err != nil || !isDocument(fd.head[:n]) {
		return fd.converter, err
	}
	return fd.documents.converter, fd.documents.refusal
}

func isDocument(head []byte) bool {
	head = bytes.TrimLeft(head, "\ufeff \t\r\n")
	if !bytes.HasPrefix(head, []byte("<")) {
		return false
	}
	decoder := xml.NewDecoder(bytes.NewReader(head))
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil } // the root is ASCII
	for {
		token, err := decoder.Token()
		if root, found := token.(xml.StartElement); found || err != nil {
			return root.Name == xml.Name{Space: documentNamespace, Local: "records"}
		}
	}
}
