// Package db says what loading needs from a SQL database. The rules of loading are written once,
// in portable SQL, on top of it; a database supplies its bulk path and its dialect.
package db

import (
	"context"
	"slices"
	"strings"

	"dxp/internal/convert"
)

// Conn is one connection. It is not safe for concurrent use.
//
// An error is a *Refusal when the data is at fault. After any other, close the connection and
// try again later: the database may be down, locked or full, or may lack a permission.
type Conn interface {
	Dialect

	// Transact commits what do did, durably, unless do fails.
	// Transactions with the same lock run one at a time, across all connections.
	// A change of schema may commit by itself, with all that came before it.
	Transact(ctx context.Context, lock string, do func() error) error
	// Try undoes what do did if it fails. After a *Refusal that is not Fatal, the transaction goes on.
	Try(ctx context.Context, do func() error) error

	// Exec runs a statement and returns how many rows it changed. Its parameters are $1, $2 and
	// so on, each used once and in order. An argument is an int64, a string, or a slice for In.
	Exec(ctx context.Context, sql string, args ...any) (int64, error)
	// Query scans each row into dest, which holds *int64 and *string, and then calls each.
	// No column may be null.
	Query(ctx context.Context, sql string, args, dest []any, each func()) error
	// Copy inserts rows by the database's fastest path. A row has a value for each of t's columns.
	// After an error, some rows may be there until Try or Transact undoes them.
	Copy(ctx context.Context, t *Table, rows [][]convert.Value) error

	// Describe returns a table's columns, without their Type, and its keys; or nil if it is absent.
	Describe(ctx context.Context, table string) (*Table, error)
	// Scratch returns an empty table that only this connection sees. It has the columns of like,
	// which store values just as they do there but have no constraints, and then RowColumn.
	// A connection serves one like. Call it in a transaction, outside Try.
	Scratch(ctx context.Context, like *Table) (*Table, error)

	Close() error
}

// Dialect writes the pieces of SQL that differ between databases.
type Dialect interface {
	// Quote makes an identifier of any name.
	Quote(name string) string
	// CheckName says why the database cannot store a name as it is.
	CheckName(name string) error
	// Type returns a column type that holds values of t exactly. keyWidth is the number of columns
	// in the key that this one is part of, or 0.
	Type(t convert.Type, keyWidth int) string
	// Create returns the statements that make a table.
	Create(d Definition) []string
	// Update sets columns in a table, called t, to their namesakes in from, called s.
	Update(table, from string, columns []string, where string) string
	// Limit follows an ORDER BY.
	Limit(rows int) string
	// Tail returns the end of a column's text, as long as like is.
	Tail(column, like string) string
	// In tests a column against a parameter that is a []string or an []int64.
	In(column, parameter string) string
	// Same tests whether two lists of columns hold the very same values, nulls included.
	Same(left, right []string) string
}

// Definition is a new table, with every name quoted.
type Definition struct {
	Table          string
	Parts          []string // columns and constraints
	Index, Indexed string   // the name and the columns of an index, if it has one
}

// Names in a scratch table.
const (
	ScratchTable = "dxp_scratch"
	RowColumn    = "dxp_row" // an integer for the caller's use
)

// Table is a table, or some of its columns.
type Table struct {
	Name    string
	Columns []Column
	// Unique lists sets of columns in which Copy is sure to refuse a repeat.
	Unique [][]string
}

// Column is a column of a table.
type Column struct {
	Name   string
	Type   convert.Type // of the values that are written to it
	Stored string       // the database's name for its type

	// Only a database whose Copy needs these describes them.
	Required  bool // it takes no null
	Generated bool // the database chooses its values
	Rounds    bool // it keeps only Scale digits after the point
	Scale     int
	Collation string
}

// Scratch describes the scratch table for t. integer is the database's name for RowColumn's type.
func (t *Table) Scratch(name, integer string) *Table {
	scratch := &Table{Name: name}
	for _, column := range append(slices.Clip(t.Columns), Column{Name: RowColumn, Type: convert.Int, Stored: integer}) {
		column.Required, column.Generated = false, false
		scratch.Columns = append(scratch.Columns, column)
	}
	return scratch
}

// ColumnList returns the quoted names of t's columns, with commas between.
func (t *Table) ColumnList(d Dialect) string {
	names := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = d.Quote(column.Name)
	}
	return strings.Join(names, ", ")
}

// Refusal says that the database will not take some data, however often it is offered.
type Refusal struct {
	Reason string
	// Conflict is set when a unique key was repeated.
	Conflict bool
	// Fatal is set when the refusal has ended the whole transaction.
	Fatal bool
}

func (r *Refusal) Error() string { return r.Reason }
