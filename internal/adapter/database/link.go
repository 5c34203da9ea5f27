package database

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"

	"dxp/internal/adapter/mapper"
	"dxp/internal/load/db"
)

// product is how a database that is reached through database/sql differs from another.
type product struct {
	settings, begin, commit, rollback, changed string
	// bind writes a statement's parameters as the driver takes them.
	bind func(statement string, params []any) (string, []any, error)
	// value turns what the driver gave for a type into what a mapping takes.
	value func(typeName string, scanned any) any
	// blame reports false for an error that is not the server's answer.
	blame   func(error) (Blame, bool)
	writers func(Conn) Writers
	// failsMidway says that the driver leaves the rest of a failed query's answer unread.
	failsMidway bool
}

type linkConn struct {
	product
	link   *db.Link
	broken bool
}

func openLink(ctx context.Context, url string, connect func(context.Context, string) (*db.Link, error), p product) (Conn, error) {
	link, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	c := &linkConn{product: p, link: link}
	if err := c.exec(ctx, p.settings); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *linkConn) Writers() []Writers { return []Writers{c.writers(c)} }

func (c *linkConn) Reusable() bool { return !c.broken }

func (c *linkConn) Close() { _ = c.link.Close() }

func (c *linkConn) exec(ctx context.Context, statement string) error {
	_, err := c.link.ExecContext(ctx, statement)
	c.broken = c.broken || err != nil
	return err
}

// changesRows finds a statement whose count is of changed rows, not of selected ones.
var changesRows = regexp.MustCompile(`(?is)^(\s|--[^\n]*|/\*.*?\*/)*(insert|update|delete|replace|merge)\b`)

func (c *linkConn) Run(ctx context.Context, statement string, params []any, each func(Row) error) (changed int64, err error) {
	args := make([]any, len(params))
	for i, param := range params {
		if args[i], err = argument(param); err != nil {
			return 0, &Error{Data, err}
		}
	}
	if statement, args, err = c.bind(statement, args); err == nil {
		err = c.exec(ctx, c.begin)
	}
	if err != nil {
		return 0, &Error{Outage, err}
	}
	var stopped error
	var returned int64
	err = c.query(ctx, statement, args, func(row Row) bool {
		returned++
		stopped = each(row)
		return stopped == nil
	})
	if err == nil && stopped == nil && changesRows.MatchString(statement) {
		if err = c.link.QueryRowContext(ctx, c.changed).Scan(&changed); changed < 0 {
			changed = returned // MariaDB does not count for RETURNING
		}
	}
	if err != nil && c.failsMidway {
		c.broken = true
		c.Close() // which rolls back
	}
	if err != nil || stopped != nil {
		_ = c.exec(ctx, c.rollback) // or else the connection is not Reusable
		return 0, cmp.Or(stopped, c.failure(err, Conflict))
	}
	return changed, c.failure(c.exec(ctx, c.commit), Doubt)
}

func (c *linkConn) failure(err error, broken Blame) error {
	if err == nil {
		return nil
	} else if blame, answered := c.blame(err); answered {
		return &Error{blame, err}
	}
	return &Error{broken, err}
}

// query reads every result of a statement, since an error may follow the first.
func (c *linkConn) query(ctx context.Context, statement string, args []any, each func(Row) bool) error {
	rows, err := c.link.QueryContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	for more := true; more && err == nil; more = more && rows.NextResultSet() {
		more, err = c.read(rows, each)
	}
	return errors.Join(err, rows.Err(), rows.Close())
}

func (c *linkConn) read(rows *sql.Rows, each func(Row) bool) (more bool, err error) {
	columns, err := rows.ColumnTypes()
	if err != nil {
		return false, err
	}
	names, scanned, dest := make([]string, len(columns)), make([]any, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		names[i], dest[i] = column.Name(), &scanned[i]
	}
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return false, err
		}
		row := Row{Names: names, Values: make([]any, len(names))}
		for i, value := range scanned {
			switch v := value.(type) {
			case []byte:
				row.Size += len(v)
			case string:
				row.Size += len(v)
			}
			row.Values[i] = c.value(columns[i].DatabaseTypeName(), value)
			row.Size += perValue + len(names[i])
		}
		if !each(row) {
			return false, nil
		}
	}
	return true, nil
}

// argument sends a number with a fraction as text, which keeps its digits.
func argument(param any) (any, error) {
	switch param.(type) {
	case nil, bool, []byte:
		return param, nil
	case int, int8, int16, int32, int64, float32, float64, json.Number:
		text, _ := mapper.AsText(param) // what fails is reported below
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return whole, nil
		}
	}
	return mapper.AsText(param)
}

// plainValue handles the values that every driver gives alike.
func plainValue(scanned any) any {
	switch v := scanned.(type) {
	case uint64:
		return mapper.Number(strconv.FormatUint(v, 10))
	case float32:
		return mapper.Number(strconv.FormatFloat(float64(v), 'f', -1, 32))
	case float64:
		return mapper.Number(strconv.FormatFloat(v, 'f', -1, 64))
	}
	return scanned
}
