package database

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"dxp/internal/adapter/mapper"
)

// lockWait is how long a statement waits for another program before that is reported.
const lockWait = 2 * time.Second

type sqliteConn struct{ raw *sqlite3.Conn }

func openSQLite(path string) (Conn, error) {
	raw, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	if err = raw.BusyTimeout(lockWait); err == nil {
		err = raw.Exec("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), raw.Close())
	}
	return sqliteConn{raw}, nil
}

// Writers are none: SQLite has one at a time, so rows commit in the order of their writing.
func (sqliteConn) Writers() []Writers { return nil }

// Reusable is false, as writes to a file that has been replaced meanwhile would be lost.
func (sqliteConn) Reusable() bool { return false }

func (c sqliteConn) Close() {
	c.raw.SetInterrupt(context.Background())
	_ = c.raw.Close() // nothing is left to write
}

func (c sqliteConn) Run(ctx context.Context, sql string, params []any, each func(Row) error) (int64, error) {
	c.raw.SetInterrupt(ctx)
	if err := c.raw.Exec("BEGIN"); err != nil {
		return 0, sqliteError(err)
	}
	err := c.step(sql, params, each)
	changed := c.raw.Changes()
	c.raw.SetInterrupt(context.Background())
	if err == nil {
		err = c.commit()
	}
	if !c.raw.GetAutocommit() {
		_ = c.raw.Exec("ROLLBACK") // or else Close does
	}
	return changed, err
}

func (c sqliteConn) commit() error {
	err := c.raw.Exec("COMMIT")
	if errors.Is(err, sqlite3.IOERR) {
		return &Error{Doubt, err}
	}
	return sqliteError(err)
}

func (c sqliteConn) step(sql string, params []any, each func(Row) error) error {
	statement, tail, err := c.raw.Prepare(sql)
	if err != nil {
		return &Error{Outage, err}
	}
	defer func() { _ = statement.Close() }() // it only repeats the last error
	if statement == nil || strings.Trim(tail, "; \t\r\n") != "" {
		return &Error{Outage, errors.New("write exactly one statement")}
	}
	if err := bind(statement, params); err != nil {
		return err
	}
	names := make([]string, statement.ColumnCount())
	for i := range names {
		names[i] = statement.ColumnName(i)
	}
	for statement.Step() {
		row := Row{Names: names, Values: make([]any, len(names))}
		for i, name := range names {
			row.Values[i] = column(statement, i)
			row.Size += perValue + len(name) + len(statement.ColumnRawBlob(i))
		}
		if err := each(row); err != nil {
			return err
		}
	}
	return sqliteError(statement.Err())
}

func bind(statement *sqlite3.Stmt, params []any) error {
	if statement.BindCount() != len(params) {
		return &Error{Outage, fmt.Errorf("the statement has %d parameters, and params has %d", statement.BindCount(), len(params))}
	}
	for i, param := range params {
		at := statement.BindIndex("$" + strconv.Itoa(i+1))
		if at == 0 {
			return &Error{Outage, fmt.Errorf("the statement lacks $%d: write its parameters as $1, $2 and so on", i+1)}
		}
		if err := bindOne(statement, at, param); err != nil {
			return &Error{Data, err}
		}
	}
	return nil
}

func bindOne(statement *sqlite3.Stmt, at int, param any) error {
	switch v := param.(type) {
	case nil:
		return statement.BindNull(at)
	case bool:
		return statement.BindBool(at, v)
	case int, int8, int16, int32, int64, float32, float64, json.Number:
		text, _ := mapper.AsText(v) // what fails is not a number, and is left as text
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return statement.BindInt64(at, whole)
		}
		// One whose digits a float would change is text, which the column converts if it wants to.
		if fraction, err := strconv.ParseFloat(text, 64); err == nil && strconv.FormatFloat(fraction, 'f', -1, 64) == text {
			return statement.BindFloat(at, fraction)
		}
	case []byte:
		return statement.BindBlob(at, v)
	}
	text, err := mapper.AsText(param)
	if err != nil {
		return err
	}
	return statement.BindText(at, text)
}

func column(statement *sqlite3.Stmt, i int) any {
	switch statement.ColumnType(i) {
	case sqlite3.INTEGER:
		return statement.ColumnInt64(i)
	case sqlite3.FLOAT:
		return mapper.Number(strconv.FormatFloat(statement.ColumnFloat(i), 'f', -1, 64))
	case sqlite3.TEXT:
		return statement.ColumnText(i)
	case sqlite3.BLOB:
		return statement.ColumnBlob(i, []byte{})
	}
	return nil
}

func sqliteError(err error) error {
	for _, code := range []sqlite3.ErrorCode{sqlite3.CONSTRAINT, sqlite3.MISMATCH, sqlite3.TOOBIG, sqlite3.ERROR} {
		if errors.Is(err, code) {
			return &Error{Data, err}
		}
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, sqlite3.INTERRUPT):
		return &Error{Conflict, err}
	}
	return &Error{Outage, err}
}
