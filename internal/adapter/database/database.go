// Package database runs single statements, whose columns are not known beforehand, on any kind of database.
package database

import (
	"context"
	"fmt"
	"strings"

	"dxp/internal/config"
	"dxp/internal/load/db"
	"dxp/internal/load/mysql"
	"dxp/internal/load/sqlserver"
)

// Conn is one connection. It is not safe for concurrent use.
type Conn interface {
	// Run runs one statement in a transaction of its own, and commits unless each fails.
	// Parameters are $1, $2 and so on. An error is an *Error, or that of each.
	Run(ctx context.Context, statement string, params []any, each func(Row) error) (changed int64, err error)
	// Writers returns the lists of the transactions which may yet commit a row with a low
	// cursor. Each is asked once those that the one before it listed have ended.
	Writers() []Writers
	// Reusable reports whether the connection is worth keeping for another statement.
	Reusable() bool
	Close()
}

// Writers names some transactions that are open now.
type Writers func(context.Context) ([]string, error)

func listedBy(c Conn, query string) Writers {
	return func(ctx context.Context) (open []string, err error) {
		_, err = c.Run(ctx, query, nil, func(row Row) error {
			open = append(open, fmt.Sprint(row.Values[0]))
			return nil
		})
		return open, err
	}
}

// Row is a row of a result. Its numbers keep their digits.
type Row struct {
	Names  []string
	Values []any
	Size   int // in bytes, roughly
}

// perValue is about what a value takes in memory or in JSON, besides its name and content.
const perValue = 8

// Map returns the values by column.
func (r Row) Map() map[string]any {
	fields := make(map[string]any, len(r.Names))
	for i, name := range r.Names {
		fields[name] = r.Values[i]
	}
	return fields
}

// Blame says what a failure is due to. Except for Doubt, the statement has changed nothing.
type Blame int

// The kinds of failure.
const (
	Outage   Blame = iota // the database is down, locked or full, or lacks a table or a permission
	Data                  // it will never take these values
	Conflict              // it may take them at another try
	Doubt                 // the commit was not answered
)

// Error is a statement's failure.
type Error struct {
	Blame Blame
	Cause error
}

func (e *Error) Error() string { return e.Cause.Error() }

// Open connects to a database of the configuration. It creates none.
func Open(ctx context.Context, url string) (Conn, error) {
	switch config.KindOfDatabase(url) {
	case config.SQLite:
		return openSQLite(strings.TrimPrefix(url, "sqlite:"))
	case config.MySQL:
		return openLink(ctx, url, mysql.Connect, mysqlProduct)
	case config.SQLServer:
		return openLink(ctx, url, sqlserver.Connect, sqlServerProduct)
	default:
		return openPostgres(ctx, url)
	}
}

// Dialect writes the pieces of a poll's queries that differ between databases.
type Dialect struct {
	// Quote makes an identifier of any name.
	Quote func(name string) string
	// Limit follows an ORDER BY.
	Limit func(rows int) string
}

// DialectOf returns the dialect of the database at a URL.
func DialectOf(url string) Dialect {
	switch config.KindOfDatabase(url) {
	case config.MySQL:
		return Dialect{mysql.Quote, db.Standard{}.Limit}
	case config.SQLServer:
		return Dialect{sqlserver.Quote, sqlserver.Limit}
	default:
		return Dialect{func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }, db.Standard{}.Limit}
	}
}
