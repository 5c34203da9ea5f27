package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

// Link is one session through database/sql, which never swaps it for another.
type Link struct {
	*sql.Conn
	pool *sql.DB
}

// Dial opens a Link.
func Dial(ctx context.Context, connector driver.Connector) (*Link, error) {
	pool := sql.OpenDB(connector)
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return &Link{conn, pool}, nil
}

// Close ends the session. The server rolls back what is open.
func (l *Link) Close() error {
	_ = l.Conn.Close() // it fails only if the session has broken
	return l.pool.Close()
}

// Each scans each row of a query into dest, and then calls each.
func (l *Link) Each(ctx context.Context, query string, args, dest []any, each func()) error {
	rows, err := l.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(dest...); err == nil {
			each()
		}
	}
	return errors.Join(err, rows.Err(), rows.Close())
}
