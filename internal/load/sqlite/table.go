package sqlite

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/ncruces/go-sqlite3"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

type dialect struct{ db.Standard }

func (dialect) Quote(name string) string { return sqlite3.QuoteIdentifier(name) }

func (dialect) CheckName(string) error { return nil }

// Type gives a decimal TEXT, since SQLite would round any numeric column to a float.
func (dialect) Type(t convert.Type, _ int) string {
	switch t {
	case convert.Int, convert.Bool:
		return "INTEGER"
	case convert.Float:
		return "REAL"
	default:
		return "TEXT"
	}
}

func (dialect) Tail(column, like string) string {
	return fmt.Sprintf("substr(%s, -%d)", column, utf8.RuneCountInString(like))
}

func (dialect) In(column, parameter string) string {
	return column + " IN (SELECT value FROM json_each(" + parameter + "))"
}

func (dialect) Same(left, right []string) string {
	tests := make([]string, len(left))
	for i := range left {
		tests[i] = left[i] + " COLLATE BINARY"
	}
	return "(" + strings.Join(tests, ", ") + ") IS (" + strings.Join(right, ", ") + ")"
}

var conflictClause = regexp.MustCompile(`(?i)\bON\s+CONFLICT\b`)

func (c *conn) Describe(ctx context.Context, table string) (*db.Table, error) {
	t := &db.Table{Name: table}
	var column db.Column
	var primary []string
	var inPrimary int64
	err := c.Query(ctx, "SELECT name, type, pk FROM pragma_table_info($1)", []any{table}, []any{&column.Name, &column.Stored, &inPrimary}, func() {
		t.Columns = append(t.Columns, column)
		if inPrimary > 0 {
			primary = append(primary, column.Name)
		}
	})
	if err != nil || t.Columns == nil {
		return nil, err
	}
	// A table may resolve conflicts by itself, and then refuses no repeat.
	var definition string
	err = c.Query(ctx, "SELECT sql FROM sqlite_schema WHERE name = $1 COLLATE NOCASE AND type = 'table'", []any{table}, []any{&definition}, func() {})
	if err != nil || conflictClause.MatchString(definition) {
		return t, err
	}
	if primary != nil {
		t.Unique = append(t.Unique, primary)
	}
	var index, previous, name string
	return t, c.Query(ctx, `
		SELECT list.name, coalesce(info.name, '') FROM pragma_index_list($1) list, pragma_index_info(list.name) info
		WHERE list."unique" AND NOT list.partial AND list.origin <> 'pk' ORDER BY list.name, info.seqno`,
		[]any{table}, []any{&index, &name}, func() {
			if index != previous {
				t.Unique, previous = append(t.Unique, nil), index
			}
			t.Unique[len(t.Unique)-1] = append(t.Unique[len(t.Unique)-1], name)
		})
}

func (c *conn) Scratch(ctx context.Context, like *db.Table) (*db.Table, error) {
	if c.scratch == nil {
		c.scratch = like.Scratch(db.ScratchTable, "INTEGER")
	}
	return c.scratch, c.run(ctx, fmt.Sprintf(
		"CREATE TEMP TABLE IF NOT EXISTS %[1]s AS SELECT %s, 0 AS %s FROM %s WHERE false; DELETE FROM %[1]s",
		db.ScratchTable, like.ColumnList(c), db.RowColumn, c.Quote(like.Name)))
}

// valuesPerInsert is enough to spread the cost of starting a statement.
const valuesPerInsert = 500

type insertShape struct {
	table *db.Table
	rows  int
	verb  string
}

// chooseVerb says how to insert in this transaction. A plain INSERT saves every page that it
// changes so as to undo itself, which Try and Transact do anyway. OR FAIL spares that, but would
// also override the conflict rules in the user's own triggers and constraints.
func (c *conn) chooseVerb(ctx context.Context) error {
	c.verb = "INSERT OR FAIL"
	return c.Query(ctx, "SELECT 1 FROM sqlite_schema WHERE type = 'trigger' OR sql LIKE '%CONFLICT%'", nil, nil, func() { c.verb = "INSERT" })
}

func (c *conn) Copy(ctx context.Context, t *db.Table, rows [][]convert.Value) error {
	c.raw.SetInterrupt(ctx)
	for n := max(valuesPerInsert/len(t.Columns), 1); len(rows) > 0; rows = rows[n:] {
		if len(rows) < n {
			n = 1
		}
		statement, err := c.insert(ctx, insertShape{t, n, c.verb})
		for i := 0; i < n && err == nil; i++ {
			err = c.bindRow(statement, i*len(t.Columns)+1, t.Columns, rows[i])
		}
		if err == nil {
			err = statement.Exec()
		}
		if err != nil {
			return classify(err)
		}
	}
	return nil
}

func (c *conn) insert(ctx context.Context, shape insertShape) (statement *sqlite3.Stmt, err error) {
	if statement = c.inserts[shape]; statement == nil {
		t := shape.table
		row := "(" + strings.Repeat("?,", len(t.Columns)-1) + "?)"
		sql := fmt.Sprintf("%s INTO %s (%s) VALUES %s", shape.verb, c.Quote(t.Name), t.ColumnList(c), strings.Repeat(row+",", shape.rows-1)+row)
		statement, err = c.bound(ctx, sql, nil)
		c.inserts[shape] = statement
	}
	return statement, err
}

func (c *conn) bindRow(statement *sqlite3.Stmt, first int, columns []db.Column, row []convert.Value) (err error) {
	for i := range columns {
		switch v, t := &row[i], columns[i].Type; {
		case v.Null:
			err = statement.BindNull(first + i)
		case t == convert.Int || t == convert.Bool:
			err = statement.BindInt64(first+i, v.Int)
		case t == convert.Float:
			err = statement.BindFloat(first+i, v.Float)
		default:
			c.text = v.Append(c.text[:0], t)
			err = statement.BindText(first+i, string(c.text))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
