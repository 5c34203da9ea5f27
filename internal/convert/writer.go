package convert

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

// Writer writes records as JSON Lines, CSV or the standard XML document.
type Writer struct {
	out     *bufio.Writer
	columns []Column
	syntax  notation
	begun   bool
}

// notation is one written form of records.
type notation interface {
	head(dst []byte, columns []Column) []byte
	record(dst []byte, columns []Column, values []Value) []byte
	tail() string
}

// NewWriter returns a writer of the form jsonl, csv or xml. It writes nothing yet.
func NewWriter(out io.Writer, form string, columns []Column) (*Writer, error) {
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10), columns: columns}
	switch form {
	case "jsonl":
		w.syntax = &jsonLines{}
	case "csv":
		w.syntax = csvTable{}
	case "xml":
		w.syntax = &xmlDocument{}
	default:
		return nil, fmt.Errorf("%q is not a form of output; use jsonl, csv or xml", form)
	}
	return w, nil
}

// Write writes some records through to the output.
func (w *Writer) Write(records []Record) error {
	// A bufio.Writer keeps its first error for Flush.
	if !w.begun {
		w.begun = true
		_, _ = w.out.Write(w.syntax.head(nil, w.columns))
	}
	for i := range records {
		_, _ = w.out.Write(w.syntax.record(w.out.AvailableBuffer(), w.columns, records[i].Values))
	}
	return w.out.Flush()
}

// Close ends the document. It does not close the output.
func (w *Writer) Close() error {
	_ = w.Write(nil)
	_, _ = w.out.WriteString(w.syntax.tail())
	return w.out.Flush()
}

type jsonLines struct{ keys [][]byte }

func (j *jsonLines) head(dst []byte, columns []Column) []byte {
	for i, column := range columns {
		before := []byte(",")
		if i == 0 {
			before = []byte("{")
		}
		j.keys = append(j.keys, append(appendJSON(before, []byte(column.Name)), ':'))
	}
	return dst
}

func (j *jsonLines) record(dst []byte, columns []Column, values []Value) []byte {
	for i := range values {
		dst = append(dst, j.keys[i]...)
		switch v, t := &values[i], columns[i].Type; {
		case v.Null:
			dst = append(dst, "null"...)
		case t == Text:
			dst = appendJSON(dst, v.Text)
		case t == Time || t == Date:
			dst = append(v.Append(append(dst, '"'), t), '"')
		default:
			dst = v.Append(dst, t)
		}
	}
	return append(dst, "}\n"...)
}

func (*jsonLines) tail() string { return "" }

func appendJSON(dst, text []byte) []byte {
	for _, c := range text {
		if c < ' ' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(string(text)) // a string always encodes
			return append(dst, quoted...)
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}

type csvTable struct{}

func (csvTable) head(dst []byte, columns []Column) []byte {
	for _, column := range columns {
		dst = append(appendCSV(dst, []byte(column.Name)), ',')
	}
	return append(dst[:len(dst)-1], '\n')
}

func (csvTable) record(dst []byte, columns []Column, values []Value) []byte {
	if len(values) == 1 && values[0].Null {
		return append(dst, "\"\"\n"...) // not an empty line, which readers drop
	}
	for i := range values {
		if v := &values[i]; columns[i].Type == Text && !v.Null {
			dst = appendCSV(dst, v.Text)
		} else {
			dst = v.Append(dst, columns[i].Type)
		}
		dst = append(dst, ',')
	}
	return append(dst[:len(dst)-1], '\n')
}

func (csvTable) tail() string { return "" }

// appendCSV writes text so that a spreadsheet will not run it as a formula, even one that splits
// at semicolons or tabs.
func appendCSV(dst, text []byte) []byte {
	if strings.IndexByte("=+-@\t\r", text[0]) >= 0 {
		text = append([]byte("'"), text...)
	}
	if !bytes.ContainsAny(text, ",;\t\"\r\n") {
		return append(dst, text...)
	}
	return append(append(append(dst, '"'), bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
}

type xmlDocument struct{ opens [][]byte }

func (x *xmlDocument) head(dst []byte, columns []Column) []byte {
	dst = append(dst, xml.Header+"<records xmlns=\"urn:dxp:records:1\">\n  <fields>\n"...)
	for _, column := range columns {
		name := appendXML(nil, []byte(column.Name))
		dst = fmt.Appendf(dst, "    <field name=\"%s\" type=\"%s\"/>\n", name, column.Type)
		x.opens = append(x.opens, fmt.Appendf(nil, "    <value name=\"%s\"", name))
	}
	return append(dst, "  </fields>\n"...)
}

func (x *xmlDocument) record(dst []byte, columns []Column, values []Value) []byte {
	dst = append(dst, "  <record>\n"...)
	for i := range values {
		v := &values[i]
		if v.Null {
			continue
		}
		switch dst = append(dst, x.opens[i]...); {
		case columns[i].Type != Text:
			dst = v.Append(append(dst, '>'), columns[i].Type)
		case bytes.ContainsFunc(v.Text, outsideXML):
			dst = base64.StdEncoding.AppendEncode(append(dst, ` encoding="base64">`...), v.Text)
		default:
			dst = appendXML(append(dst, '>'), v.Text)
		}
		dst = append(dst, "</value>\n"...)
	}
	return append(dst, "  </record>\n"...)
}

func (*xmlDocument) tail() string { return "</records>\n" }

// outsideXML reports whether XML 1.0 has no way to write a character.
func outsideXML(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xfffe || r == 0xffff
}

func appendXML(dst, text []byte) []byte {
	out := bytes.NewBuffer(dst)
	_ = xml.EscapeText(out, text) // a Buffer never fails
	return out.Bytes()
}
