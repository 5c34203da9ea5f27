package load

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"slices"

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
	if !p.format.StaysBound(p.Key) {
		return &documents{refusal: unreadable("this is a standard record document, and the load could not hold it to its sender: " +
			"set `sender` or `take: sender` on a field that is stored and, if there is a key, part of it")}
	}
	converter, err := convert.Compile(convert.Format{Type: "records"}.Extend(p.format))
	if err != nil {
		return &documents{refusal: unreadable("this is a standard record document, which the load's format cannot check: " + err.Error())}
	}
	return &documents{converter: converter}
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
