package load

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

// The columns that a loaded table gains. They are the last two values of each row.
const (
	fileColumn = "dxp_file"
	lineColumn = "dxp_line"
)

// layout is a table as loading would create it.
type layout struct {
	name    string
	columns []convert.Column
	key     []string
	unique  []string
	index   string // columns of numbers, written as SQL
}

func columnsOf(t convert.Type, names ...string) []convert.Column {
	columns := make([]convert.Column, len(names))
	for i, name := range names {
		columns[i] = convert.Column{Name: name, Type: t}
	}
	return columns
}

// ensure creates a table or adds the columns that it lacks. It runs no statement when there is
// nothing to do, so it then needs no right to. The result has the layout's columns, in its order.
func (l layout) ensure(ctx context.Context, conn db.Conn) (*db.Table, error) {
	if err := conn.CheckName(l.name); err != nil {
		return nil, err
	}
	found, err := conn.Describe(ctx, l.name)
	if err != nil {
		return nil, err
	}
	changes, err := l.changes(conn, found)
	for i := 0; i < len(changes) && err == nil; i++ {
		_, err = conn.Exec(ctx, changes[i])
	}
	if err == nil && len(changes) > 0 {
		found, err = conn.Describe(ctx, l.name)
	}
	if err != nil {
		return nil, fmt.Errorf("prepare table %s: %w", l.name, err)
	}
	t := &db.Table{Name: l.name, Unique: found.Unique}
	for _, want := range l.columns {
		column := found.Columns[l.locate(found, want.Name)]
		column.Type = want.Type
		t.Columns = append(t.Columns, column)
	}
	return t, nil
}

func (l layout) changes(d db.Dialect, found *db.Table) (statements []string, err error) {
	table := d.Quote(l.name)
	var parts []string
	for _, column := range l.columns {
		if err := d.CheckName(column.Name); err != nil {
			return nil, err
		}
		definition := d.Quote(column.Name) + " " + d.Type(column.Type, l.keyWidth(column.Name))
		if found != nil && l.locate(found, column.Name) < 0 {
			statements = append(statements, "ALTER TABLE "+table+" ADD "+definition)
		}
		if slices.Contains(l.key, column.Name) {
			definition += " NOT NULL"
		}
		parts = append(parts, definition)
	}
	if found != nil {
		return statements, nil
	}
	if len(l.key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(mapped(l.key, d.Quote), ", ")+")")
	}
	if len(l.unique) > 0 {
		parts = append(parts, "UNIQUE ("+strings.Join(mapped(l.unique, d.Quote), ", ")+")")
	}
	definition := db.Definition{Table: table, Parts: parts}
	if l.index != "" {
		definition.Index, definition.Indexed = d.Quote(l.name+"_index"), l.index
	}
	return d.Create(definition), nil
}

func (l layout) keyWidth(column string) int {
	for _, key := range [][]string{l.key, l.unique} {
		if slices.Contains(key, column) {
			return len(key)
		}
	}
	return 0
}

// locate finds a column by its exact name, or else in another letter case if no other field has it.
func (l layout) locate(t *db.Table, name string) int {
	if i := slices.IndexFunc(t.Columns, func(c db.Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Columns, func(c db.Column) bool {
		return strings.EqualFold(c.Name, name) && l.position(c.Name) < 0
	})
}

func (l layout) position(name string) int {
	return slices.IndexFunc(l.columns, func(c convert.Column) bool { return c.Name == name })
}

func mapped[T, U any](items []T, change func(T) U) []U {
	result := make([]U, len(items))
	for i, item := range items {
		result[i] = change(item)
	}
	return result
}

func text(s string) convert.Value  { return convert.Value{Text: []byte(s)} }
func number(n int64) convert.Value { return convert.Value{Int: n} }
