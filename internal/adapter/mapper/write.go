package mapper

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
)

// Body says how to write a body. It has at most one of its formats.
type Body struct {
	JSON    string   `yaml:"json"` // an expression
	XML     string   `yaml:"xml"`  // a template
	Text    string   `yaml:"text"` // a template
	CSV     string   `yaml:"csv"`  // an expression for a list of rows
	Columns []string `yaml:"columns"`
}

// Writer writes bodies of one type.
type Writer struct {
	ContentType string
	write       func(Scope) ([]byte, error)
}

// Write returns the body for a scope.
func (w *Writer) Write(scope Scope) ([]byte, error) {
	body, err := w.write(scope)
	if len(body) > MaxSize {
		return nil, ErrTooLarge
	}
	return body, err
}

// Format returns the format that is set, if any.
func (b Body) Format() Format {
	switch {
	case b.JSON != "":
		return JSON
	case b.XML != "":
		return XML
	case b.CSV != "":
		return CSV
	case b.Text != "":
		return Text
	}
	return ""
}

// Compile returns a writer, or nil if no format is set.
func (b Body) Compile() (*Writer, error) {
	if longest := max(len(b.JSON), len(b.XML), len(b.CSV), len(b.Text)); len(b.JSON+b.XML+b.CSV+b.Text) > longest {
		return nil, errors.New("write only one of json, xml, csv and text")
	} else if (b.CSV == "") != (len(b.Columns) == 0) {
		return nil, errors.New("csv and columns go together: csv gives the rows, and columns their order")
	}
	switch b.Format() {
	case JSON:
		e, err := Compile(b.JSON)
		return &Writer{JSON.ContentType(), e.json}, err
	case XML:
		t, err := CompileXML(b.XML)
		return &Writer{XML.ContentType(), t.Render}, err
	case CSV:
		e, err := Compile(b.CSV)
		return &Writer{CSV.ContentType(), func(scope Scope) ([]byte, error) { return e.csv(scope, b.Columns) }}, err
	case Text:
		t, err := compileText(b.Text)
		return &Writer{Text.ContentType(), t.Render}, err
	}
	return nil, nil
}

// AsJSON writes a value with its keys in order.
func AsJSON(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// AsText writes a single value plainly, nil as nothing, and a list or a map as JSON.
func AsText(value any) (string, error) {
	switch v := value.(type) {
	case nil:
		return "", nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	case string, json.Number, Node:
		return fmt.Sprint(v), nil
	}
	written, err := AsJSON(value)
	var text string
	if err != nil || json.Unmarshal(written, &text) != nil { // a time and bytes are strings in JSON
		text = string(written)
	}
	return text, err
}

func (e *Expression) json(scope Scope) ([]byte, error) {
	value, err := e.Value(scope)
	if err != nil {
		return nil, err
	}
	return AsJSON(value)
}

// list takes nil for no items, and anything else that is not a list for one.
func (e *Expression) list(scope Scope) (items []any, err error) {
	value, err := e.Value(scope)
	if value == nil {
		return nil, err
	}
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		return []any{value}, nil
	}
	for _, item := range list.Seq2() {
		items = append(items, item.Interface())
	}
	return items, nil
}

func (e *Expression) csv(scope Scope, columns []string) ([]byte, error) {
	rows, err := e.list(scope)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	writer, record := csv.NewWriter(&text), make([]string, len(columns))
	_ = writer.Write(columns) // a buffer does not fail
	for _, row := range rows {
		fields, isRow := row.(map[string]any)
		if !isRow {
			return nil, e.program.Blame(errors.New("a row is written {column: value}"))
		}
		for i, name := range columns {
			if record[i], err = AsText(fields[name]); err != nil {
				return nil, err
			}
		}
		if _ = writer.Write(record); text.Len() > MaxSize {
			return nil, ErrTooLarge
		}
	}
	writer.Flush()
	return text.Bytes(), nil
}
