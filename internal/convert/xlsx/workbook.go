// Package xlsx reads one sheet of a workbook as a grid. It streams the sheet's XML, and holds only
// the shared strings and the styles in memory.
package xlsx

import (
	"errors"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/unpack"
	"dxp/internal/convert/xmlscan"
)

const (
	maxShared  = 64 << 20 // bytes of shared strings, with 4 for each
	maxEntries = 100_000  // sheets, links between parts, or styles
)

// Sheet reads the sheet that a format names, or else the first that is not hidden.
var Sheet = rows.Kind{Grid: true, Zipped: true, Settings: []string{"sheet"}, Compile: func(spec rows.Spec) (rows.Open, error) {
	return func(f *rows.File) (rows.Reader, error) { return open(f, spec.Sheet) }, nil
}}

// workbook is what the cells of every sheet refer to.
type workbook struct {
	zip        *unpack.Zip
	in1904     bool
	styles     []style
	shared     []byte
	sharedEnds []int32
}

type link struct{ id, kind, target string }

func open(f *rows.File, name string) (rows.Reader, error) {
	whole, err := f.Seekable()
	if err != nil {
		return nil, err
	}
	mark := make([]byte, 4)
	switch n, err := whole.ReadAt(mark, 0); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case n == 0:
		return &sheet{}, nil
	case string(mark) == "\xd0\xcf\x11\xe0":
		return nil, rows.BadFile(0, "this is an old .xls workbook or one with a password; save it as .xlsx, without a password")
	case string(mark[:2]) != "PK":
		return nil, errNoWorkbook()
	}
	s := &sheet{}
	if s.zip, err = unpack.OpenZip(whole); err != nil {
		return nil, err
	}
	if s.in, err = s.load(name); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func errNoWorkbook() error {
	return rows.BadFile(0, "this is not an xlsx workbook; save it as one, or change the format's `type`")
}

// load reads what a sheet needs, and returns a scanner of it.
func (w *workbook) load(name string) (*xmlscan.Scanner, error) {
	links, err := w.links("")
	if err != nil {
		return nil, err
	}
	book := target(links, "officeDocument")
	if !strings.HasSuffix(strings.ToLower(book), ".xml") {
		return nil, errNoWorkbook()
	}
	id, err := w.chooseSheet(book, name)
	if err != nil {
		return nil, err
	}
	if links, err = w.links(book); err != nil {
		return nil, err
	}
	if err := w.loadStyles(target(links, "styles")); err != nil {
		return nil, err
	}
	if err := w.loadShared(target(links, "sharedStrings")); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(links, func(l link) bool { return l.id == id }); i >= 0 && links[i].kind == "worksheet" {
		if in, err := w.part(links[i].target); in != nil || err != nil {
			return in, err
		}
	}
	return nil, rows.BadFile(0, "the sheet is a chart or has lost its cells; set `sheet` to another")
}

// part returns a scanner of a file in the zip, or nil.
func (w *workbook) part(name string) (*xmlscan.Scanner, error) {
	if content := w.zip.Open(name); content != nil && name != "" {
		return xmlscan.Open(&rows.File{Reader: content})
	}
	return nil, nil
}

// eachElement calls visit at the start of every element of a part, if there is such a part.
func (w *workbook) eachElement(name string, visit func(*xmlscan.Scanner) error) error {
	in, err := w.part(name)
	for in != nil && err == nil {
		var kind xmlscan.Kind
		if kind, err = in.Next(); kind == xmlscan.Start {
			err = visit(in)
		}
	}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken source, not the end
		return nil
	}
	return inPart(err)
}

// inPart drops the line from an error, as the XML's lines mean nothing to whoever has the workbook.
func inPart(err error) error {
	if bad, ok := errors.AsType[*rows.FileError](err); ok && bad.Line != 0 {
		return rows.BadFile(0, "the workbook is damaged: %s", bad.Message)
	}
	return err
}

// eachEntry is eachElement for a part that is only a list, and so is small.
func (w *workbook) eachEntry(name string, visit func(*xmlscan.Scanner)) error {
	const maxSize = 32 << 20
	return w.eachElement(name, func(in *xmlscan.Scanner) error {
		if in.Offset() > maxSize {
			return rows.BadFile(0, "the workbook's %s is longer than the limit of %d MiB", name, maxSize>>20)
		}
		visit(in)
		return nil
	})
}

// links returns the parts that a part refers to.
func (w *workbook) links(from string) (links []link, err error) {
	folder, name := path.Split(from)
	err = w.eachEntry(folder+"_rels/"+name+".rels", func(in *xmlscan.Scanner) {
		if target := string(in.Attr("Target")); in.Is("Relationship") && len(links) < maxEntries {
			if !path.IsAbs(target) {
				target = "/" + folder + target
			}
			links = append(links, link{string(in.Attr("Id")), path.Base(string(in.Attr("Type"))), path.Clean(target)[1:]})
		}
	})
	return links, err
}

func target(links []link, kind string) string {
	if i := slices.IndexFunc(links, func(l link) bool { return l.kind == kind }); i >= 0 {
		return links[i].target
	}
	return ""
}

// chooseSheet returns the id of a sheet's link. A name comes before a number, as sheets are often named for years.
func (w *workbook) chooseSheet(book, wanted string) (string, error) {
	var names, ids []string
	chosen := -1
	err := w.eachEntry(book, func(in *xmlscan.Scanner) {
		if in.Is("workbookPr") && in.Depth() == 2 {
			w.in1904, _ = strconv.ParseBool(string(in.Attr("date1904")))
		}
		if !in.Is("sheet") || len(names) == maxEntries {
			return
		}
		name, hidden := string(in.Attr("name")), strings.HasSuffix(string(in.Attr("state")), "idden")
		if chosen < 0 && (wanted == "" && !hidden || strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(wanted))) {
			chosen = len(names)
		}
		names, ids = append(names, name), append(ids, string(in.Attr("id")))
	})
	if n, _ := strconv.Atoi(wanted); chosen < 0 && n >= 1 && n <= len(names) {
		chosen = n - 1
	}
	switch {
	case err != nil:
		return "", err
	case len(names) == 0:
		return "", errNoWorkbook()
	case chosen < 0:
		return "", rows.BadFile(0, "the workbook has no sheet %q; set `sheet` to one of %q", wanted, names[:min(len(names), 20)])
	}
	return ids[chosen], nil
}

func (w *workbook) loadShared(name string) error {
	return w.eachElement(name, func(in *xmlscan.Scanner) (err error) {
		if !in.Is("si") {
			return nil
		}
		w.shared, err = appendString(w.shared, in)
		if w.sharedEnds = append(w.sharedEnds, int32(len(w.shared))); len(w.shared)+4*len(w.sharedEnds) > maxShared {
			return rows.BadFile(0, "the workbook's distinct texts pass the limit of %d MiB; save the sheet as CSV", maxShared>>20)
		}
		return err
	})
}
