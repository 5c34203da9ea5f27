// Package sqlserver loads into Microsoft SQL Server, by bulk copy.
package sqlserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"dxp/internal/load/db"
)

const connectWait = 15 * time.Second

// The settings of a session:
//   - A value that does not fit is an error, and an error ends only its own statement.
//   - Filtered indexes and indexed views, which insist on certain settings, can be written to.
//   - A wait for a lock ends in an error, which the load's status can show.
const settings = `
	SET ANSI_WARNINGS, ANSI_NULLS, ANSI_PADDING, ANSI_NULL_DFLT_ON, ARITHABORT, CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER ON;
	SET XACT_ABORT, NUMERIC_ROUNDABORT, IMPLICIT_TRANSACTIONS, NOCOUNT OFF;
	SET DATEFORMAT ymd; SET LOCK_TIMEOUT 2000; SET TRANSACTION ISOLATION LEVEL READ COMMITTED`

// Commit ends a transaction durably, even in a database that forces delayed durability.
const Commit = `
	COMMIT TRANSACTION;
	IF EXISTS (SELECT 1 FROM sys.databases WHERE name = DB_NAME() AND delayed_durability_desc = 'FORCED') EXEC sys.sp_flush_log`

// Rollback ends a transaction, unless an error has done so.
const Rollback = "IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION"

var syntax = db.NewSyntax(`\[(?:[^\]]|\]\])*\]`, `--[^\n]*`)

// conn sends a statement without arguments as a plain batch. Only there can it begin a transaction
// or make a temporary table that outlives it, since one with arguments runs as a procedure.
type conn struct {
	dialect
	link    *db.Link
	scratch *db.Table
}

// Connect connects to the database at a sqlserver:// URL. Its errors hold no password.
func Connect(ctx context.Context, url string) (*db.Link, error) {
	connector, err := mssql.NewConnector(url)
	if err != nil {
		return nil, errors.New("the database's URL is refused: check its parameters") // the error itself may quote it
	}
	ctx, cancel := context.WithTimeout(ctx, connectWait)
	defer cancel()
	return db.Dial(ctx, connector)
}

// Open is Connect for a load.
func Open(ctx context.Context, url string) (db.Conn, error) {
	link, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	c := &conn{link: link}
	if err := c.run(ctx, settings); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *conn) Close() error { return c.link.Close() }

func (c *conn) Transact(ctx context.Context, lock string, do func() error) error {
	granted := int64(-1)
	err := c.run(ctx, "BEGIN TRANSACTION")
	if err == nil {
		err = c.Query(ctx, fmt.Sprintf(`DECLARE @granted int;
			EXEC @granted = sys.sp_getapplock @Resource = N'dxp %.16x', @LockMode = 'Exclusive', @LockOwner = 'Transaction';
			SELECT @granted`, sha256.Sum256([]byte(lock))), nil, []any{&granted}, func() {})
	}
	if err == nil && granted < 0 {
		err = fmt.Errorf("another load holds the lock on the %s", lock)
	}
	if err == nil {
		err = do()
	}
	if err == nil {
		return c.run(ctx, Commit)
	}
	if failed := c.run(ctx, Rollback); failed != nil {
		_ = c.Close() // so that whatever comes next fails, and is not part of this transaction
	}
	return err
}

// Try needs to release nothing: a rollback goes to the last savepoint of its name.
func (c *conn) Try(ctx context.Context, do func() error) error {
	if err := c.run(ctx, "SAVE TRANSACTION attempt"); err != nil {
		return err
	}
	err := do()
	refusal, refused := errors.AsType[*db.Refusal](err)
	if !refused {
		return err
	}
	var state int64
	if failed := c.Query(ctx, "SELECT XACT_STATE()", nil, []any{&state}, func() {}); failed != nil {
		return failed
	}
	if refusal.Fatal = state != 1; refusal.Fatal { // as after any error in a trigger
		return err
	}
	return cmp.Or(c.run(ctx, "ROLLBACK TRANSACTION attempt"), err)
}

func (c *conn) Exec(ctx context.Context, statement string, args ...any) (changed int64, err error) {
	if statement, args, err = bind(statement, args); err != nil {
		return 0, err
	}
	// The driver's own count would include the rows that triggers changed.
	verb := strings.TrimSpace(statement)
	counted := strings.HasPrefix(verb, "UPDATE") || strings.HasPrefix(verb, "DELETE")
	if counted {
		statement, args = statement+"; SET @changed = ROWCOUNT_BIG()", append(args, sql.Named("changed", sql.Out{Dest: &changed}))
	}
	result, err := c.link.ExecContext(ctx, statement, args...)
	if err != nil || counted {
		return changed, classify(err)
	}
	return result.RowsAffected()
}

func (c *conn) Query(ctx context.Context, query string, args, dest []any, each func()) error {
	query, args, err := bind(query, args)
	if err != nil {
		return err
	}
	if err = c.link.Each(ctx, query, args, dest, each); err != nil {
		_ = c.Close() // the driver leaves the rest of a failed query's answer unread
	}
	return err
}

func (c *conn) run(ctx context.Context, batch string) error {
	_, err := c.link.ExecContext(ctx, batch)
	return classify(err)
}

// NameParameters turns $1, $2 and so on into the names that the driver gives its arguments.
func NameParameters(statement string, count int) (string, error) {
	return syntax.Replace(statement, count, func(i int) string { return "@p" + strconv.Itoa(i+1) })
}

// bind passes a list as JSON, since a statement has at most 2,100 parameters.
func bind(statement string, args []any) (string, []any, error) {
	args = slices.Clone(args)
	for i, arg := range args {
		switch arg.(type) {
		case []int64, []string:
			list, err := json.Marshal(arg)
			if err != nil {
				return "", nil, err
			}
			args[i] = string(list)
		}
	}
	statement, err := NameParameters(statement, len(args))
	return statement, args, err
}

// The server's error numbers that blame the data.
var (
	repeatedKey = []int32{2601, 2627}
	badData     = []int32{
		220, 232, 8115, // overflow
		235, 241, 242, 244, 245, 248, 293, 295, 296, 8114, 8169, // conversion
		511, 1946, 2628, 4815, 8152, // too long
		515, 547, 550, 4869, // NOT NULL, CHECK or a foreign key, a view's check
		3609, // a trigger rolled back
		8134, // division by zero
	}
)

// firstUserError is the lowest number that RAISERROR and THROW give.
const firstUserError = 50_000

// Blame returns the first of a batch's errors that the same values would always cause.
func Blame(err error) (mssql.Error, bool) {
	last, _ := errors.AsType[mssql.Error](err)
	for _, cause := range append(slices.Clip(last.All), last) {
		if cause.Number >= firstUserError || slices.Contains(repeatedKey, cause.Number) || slices.Contains(badData, cause.Number) {
			return cause, true
		}
	}
	return last, false
}

func classify(err error) error {
	if cause, blamed := Blame(err); blamed {
		return &db.Refusal{Reason: cause.Message, Conflict: slices.Contains(repeatedKey, cause.Number)}
	}
	return err
}
