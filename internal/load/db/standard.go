package db

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Standard writes the parts of a Dialect on which most databases agree.
type Standard struct{}

// Create implements Dialect.
func (Standard) Create(d Definition) []string {
	statements := []string{"CREATE TABLE " + d.Table + " (" + strings.Join(d.Parts, ", ") + ")"}
	if d.Index != "" {
		statements = append(statements, fmt.Sprintf("CREATE INDEX %s ON %s (%s)", d.Index, d.Table, d.Indexed))
	}
	return statements
}

// Update implements Dialect.
func (Standard) Update(table, from string, columns []string, where string) string {
	return fmt.Sprintf("UPDATE %s AS t SET %s FROM %s s WHERE %s", table, Assignments("", columns), from, where)
}

// Limit implements Dialect.
func (Standard) Limit(rows int) string { return fmt.Sprint("LIMIT ", rows) }

// Tail implements Dialect.
func (Standard) Tail(column, like string) string {
	return fmt.Sprintf("right(%s, %d)", column, utf8.RuneCountInString(like))
}

// Assignments sets each column, written with a prefix, to its namesake in s.
func Assignments(prefix string, columns []string) string {
	set := make([]string, len(columns))
	for i, column := range columns {
		set[i] = prefix + column + " = s." + column
	}
	return strings.Join(set, ", ")
}
