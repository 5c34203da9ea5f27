// Package postgres loads into PostgreSQL, by COPY.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"dxp/internal/load/db"
)

const (
	connectWait = 10 * time.Second
	closeWait   = time.Second
)

// The settings of a session:
//   - A commit is durable even where the server's default says otherwise.
//   - A wait for a lock ends in an error, which the load's status can show.
//   - Joins are between a few thousand rows and a large table, and should use its index.
const settings = `
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
	SELECT set_config('lock_timeout', '2s', false) WHERE current_setting('lock_timeout') = '0';
	SET random_page_cost = 0.5;
	SET jit = off`

type conn struct {
	dialect
	raw   *pgx.Conn
	saved bool // the transaction has a savepoint

	scratch   *db.Table
	discarded int // rows written to the scratch table since its file was emptied
}

// Connect connects to the database at a postgres:// URL. Its errors hold no password.
func Connect(ctx context.Context, url string) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The error itself quotes the URL.
		return nil, fmt.Errorf("the database's URL is refused: %w", cmp.Or(errors.Unwrap(err), errors.New("check its parameters")))
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectWait)
	// A plan that was kept from when a table was small would scan all of it for ever.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "dxp")
	config.RuntimeParams["client_encoding"] = "UTF8"
	return pgx.ConnectConfig(ctx, config)
}

// Open is Connect for a load.
func Open(ctx context.Context, url string) (db.Conn, error) {
	raw, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	c := &conn{raw: raw}
	if err := c.run(ctx, settings); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *conn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	return c.raw.Close(ctx)
}

func (c *conn) Transact(ctx context.Context, lock string, do func() error) error {
	c.saved = false
	number := fnv.New64a()
	_, _ = number.Write([]byte("dxp " + lock))
	// A deferred constraint would refuse the whole commit rather than one row.
	err := c.run(ctx, fmt.Sprintf(
		"BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE; SELECT pg_advisory_xact_lock(%d)", number.Sum64()>>1))
	if err == nil {
		err = do()
	}
	if err == nil {
		return c.run(ctx, "COMMIT")
	}
	if failed := c.run(ctx, "ROLLBACK"); failed != nil && !c.raw.IsClosed() {
		return failed
	}
	return err
}

// Try leaves its savepoint for the next one to release, which saves a trip to the server.
func (c *conn) Try(ctx context.Context, do func() error) error {
	save := "SAVEPOINT attempt"
	if c.saved {
		save = "RELEASE attempt; " + save
	}
	if err := c.run(ctx, save); err != nil {
		return err
	}
	c.saved = true
	err := do()
	if _, refused := errors.AsType[*db.Refusal](err); refused {
		return cmp.Or(c.run(ctx, "ROLLBACK TO attempt"), err)
	}
	return err
}

func (c *conn) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	tag, err := c.raw.Exec(ctx, sql, args...)
	return tag.RowsAffected(), classify(err)
}

func (c *conn) Query(ctx context.Context, sql string, args, dest []any, each func()) error {
	rows, err := c.raw.Query(ctx, sql, args...)
	if err != nil {
		return err
	}
	_, err = pgx.ForEachRow(rows, dest, func() error {
		each()
		return nil
	})
	return err
}

func (c *conn) run(ctx context.Context, sql string) error {
	return classify(c.raw.PgConn().Exec(ctx, sql).Close())
}

// The SQLSTATE codes and classes that blame the data.
const (
	dataException    = "22"
	constraintBreach = "23"
	uniqueViolation  = "23505"
	viewCheckBreach  = "44"
	valueTooLarge    = "54000" // for a row or an index entry
	raisedByTrigger  = "P0001"
	sequenceIsSpent  = "2200H" // in the class of data exceptions, but no fault of a row
)

func classify(err error) error {
	cause, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || cause.Code == sequenceIsSpent {
		return err
	}
	for _, prefix := range []string{dataException, constraintBreach, viewCheckBreach, valueTooLarge, raisedByTrigger} {
		if strings.HasPrefix(cause.Code, prefix) {
			return &db.Refusal{Reason: reason(cause), Conflict: cause.Code == uniqueViolation}
		}
	}
	return err
}

// reason adds the column, which for a bad value only COPY's context names.
func reason(cause *pgconn.PgError) string {
	if _, where, found := strings.Cut(cause.Where, ", column "); found {
		column, _, _ := strings.Cut(where, ": ")
		return column + ": " + cause.Message
	}
	return cause.Message
}
