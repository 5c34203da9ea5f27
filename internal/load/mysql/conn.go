package mysql

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"dxp/internal/load/db"
)

// The settings of a session:
//   - A value that does not fit is an error, or at least leaves a note.
//   - Only a quote ends a string, and names and || are as in standard SQL.
//   - A wait for a lock ends in an error, which the load's status can show.
var settings = []string{
	`SET sql_mode = 'STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION,NO_BACKSLASH_ESCAPES,ANSI_QUOTES,PIPES_AS_CONCAT',
		sql_notes = 1, innodb_lock_wait_timeout = 2, lock_wait_timeout = 2, unique_checks = 1, foreign_key_checks = 1`,
	"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
}

// isSynced is the server's to decide: a session cannot ask for a synced commit.
const isSynced = "@@innodb_flush_log_at_trx_commit IN (1, 3) AND (NOT @@log_bin OR @@sync_binlog = 1)"

var syntax = db.NewSyntax("`[^`]*`")

type conn struct {
	dialect
	options
	link      *db.Link
	address   string
	database  string
	maxPacket int64

	scratch   *db.Table
	discarded int // rows written to the scratch table since it was made
}

// Open connects for a load.
func Open(ctx context.Context, url string) (db.Conn, error) {
	link, chosen, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	c := &conn{link: link, options: chosen, address: url}
	var version string
	if err = c.run(ctx, settings...); err == nil {
		err = c.Query(ctx, "SELECT version(), database(), @@max_allowed_packet", nil, []any{&version, &c.database, &c.maxPacket}, func() {})
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	if c.collation = "utf8mb4_0900_bin"; strings.Contains(version, "MariaDB") {
		c.collation = "utf8mb4_nopad_bin"
	}
	return c, nil
}

func (c *conn) Close() error { return c.link.Close() }

// Transact takes a lock of the session's, which outlasts the commit that a change of schema causes.
func (c *conn) Transact(ctx context.Context, lock string, do func() error) error {
	name := fmt.Sprintf("'dxp %.16x'", sha256.Sum256([]byte(c.database+"\x00"+lock))) // names are short, and span the server
	var locked, synced int64
	err := c.Query(ctx, "SELECT coalesce(get_lock("+name+", 2), 0), "+isSynced, nil, []any{&locked, &synced}, func() {})
	switch {
	case err != nil:
		return err
	case locked == 0:
		return fmt.Errorf("another load holds the lock on the %s", lock)
	case synced == 0 && !c.unsynced:
		err = errors.New("the server does not sync its commits, so a power cut could lose loaded rows: set innodb_flush_log_at_trx_commit = 1, " +
			"and sync_binlog = 1 if it has a binary log; or accept that with ?unsynced=true in the URL")
	default:
		err = c.run(ctx, "START TRANSACTION")
	}
	if err == nil {
		err = do()
	}
	if err == nil {
		return c.run(ctx, "COMMIT AND NO CHAIN NO RELEASE", "DO release_lock("+name+")")
	}
	if failed := c.run(ctx, "ROLLBACK AND NO CHAIN NO RELEASE", "DO release_lock("+name+")"); failed != nil {
		_ = c.Close() // so that whatever comes next fails, and is not part of this transaction
	}
	return err
}

// Try leaves its savepoint for the next one to replace.
func (c *conn) Try(ctx context.Context, do func() error) error {
	if err := c.run(ctx, "SAVEPOINT attempt"); err != nil {
		return err
	}
	err := do()
	if _, refused := errors.AsType[*db.Refusal](err); refused {
		return cmp.Or(c.run(ctx, "ROLLBACK TO attempt"), err)
	}
	return err
}

func (c *conn) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	sql, err := fill(sql, args)
	if err != nil {
		return 0, err
	}
	return c.exec(ctx, sql)
}

func (c *conn) Query(ctx context.Context, sql string, args, dest []any, each func()) error {
	sql, err := fill(sql, args)
	if err != nil {
		return err
	}
	return c.link.Each(ctx, sql, nil, dest, each)
}

func (c *conn) exec(ctx context.Context, sql string) (int64, error) {
	result, err := c.link.ExecContext(ctx, sql)
	if err != nil {
		return 0, classify(err)
	}
	return result.RowsAffected()
}

func (c *conn) run(ctx context.Context, statements ...string) (err error) {
	for i := 0; i < len(statements) && err == nil; i++ {
		_, err = c.exec(ctx, statements[i])
	}
	return err
}

// fill writes arguments into their statement, since a parameter cannot be a list.
func fill(sql string, args []any) (string, error) {
	if len(args) == 0 {
		return sql, nil
	}
	return syntax.Replace(sql, len(args), func(i int) string { return string(appendArgument(nil, args[i])) })
}

func appendArgument(out []byte, arg any) []byte {
	switch arg := arg.(type) {
	case int64:
		return strconv.AppendInt(out, arg, 10)
	case []int64:
		return appendList(out, arg)
	case []string:
		return appendList(out, arg)
	default:
		return appendString(out, []byte(arg.(string)))
	}
}

func appendList[T any](out []byte, list []T) []byte {
	if len(list) == 0 {
		return append(out, "NULL"...)
	}
	for _, item := range list {
		out = append(appendArgument(out, item), ',')
	}
	return out[:len(out)-1]
}

// appendString relies on the session's NO_BACKSLASH_ESCAPES.
func appendString(out, text []byte) []byte {
	out = append(out, '\'')
	for _, b := range text {
		if out = append(out, b); b == '\'' {
			out = append(out, b)
		}
	}
	return append(out, '\'')
}
