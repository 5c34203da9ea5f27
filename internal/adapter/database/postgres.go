package database

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"dxp/internal/adapter/mapper"
	"dxp/internal/load/postgres"
)

const closeWait = time.Second

// Values travel as text, so their form must not depend on the server's defaults.
const postgresSettings = `
	SET DateStyle = ISO; SET extra_float_digits = 3; SET bytea_output = hex;
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

// A snapshot lists only transactions that have written, but one can take its time from now(), or
// its id from a sequence, long before it writes. From its start, though, each holds a lock on its
// virtual id, which any account can see. It may then live on as a prepared transaction.
const (
	openTransactions = `
		SELECT 'transaction ' || l.virtualxid || ' of process ' || l.pid
		FROM pg_locks l JOIN pg_stat_activity a USING (pid)
		WHERE l.locktype = 'virtualxid' AND l.mode = 'ExclusiveLock' AND l.pid <> pg_backend_pid()
			AND a.datname = current_database() AND a.usesysid IS NOT NULL
		UNION ALL SELECT 'recovery, as a standby cannot see the transactions of its primary' WHERE pg_is_in_recovery()`
	preparedTransactions = `SELECT 'the prepared transaction ' || transaction FROM pg_prepared_xacts WHERE database = current_database()`
)

type postgresConn struct{ raw *pgconn.PgConn }

func openPostgres(ctx context.Context, url string) (Conn, error) {
	raw, err := postgres.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	c := postgresConn{raw.PgConn()}
	if err := c.raw.Exec(ctx, postgresSettings).Close(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c postgresConn) Writers() []Writers {
	return []Writers{listedBy(c, openTransactions), listedBy(c, preparedTransactions)}
}

func (c postgresConn) Reusable() bool { return !c.raw.IsClosed() && c.raw.TxStatus() == 'I' }

func (c postgresConn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	_ = c.raw.Close(ctx) // the server rolls back what is open
}

func (c postgresConn) Run(ctx context.Context, sql string, params []any, each func(Row) error) (int64, error) {
	values, err := postgresParams(params)
	if err != nil {
		return 0, &Error{Data, err}
	}
	if err := c.raw.Exec(ctx, "BEGIN").Close(); err != nil {
		return 0, &Error{Outage, err}
	}
	result := c.raw.ExecParams(ctx, sql, values, nil, nil, nil) // which takes only one statement
	var stopped error
	for stopped == nil && result.NextRow() {
		stopped = each(postgresRow(result))
	}
	tag, err := result.Close()
	if stopped != nil || err != nil {
		_ = c.raw.Exec(ctx, "ROLLBACK").Close() // or else the connection is not Reusable
		return 0, cmp.Or(stopped, postgresError(err, Conflict))
	}
	if tag.Select() {
		tag = pgconn.CommandTag{}
	}
	return tag.RowsAffected(), postgresError(c.raw.Exec(ctx, "COMMIT").Close(), Doubt)
}

func postgresParams(params []any) ([][]byte, error) {
	values := make([][]byte, len(params))
	for i, param := range params {
		if binary, ok := param.([]byte); ok {
			values[i] = hex.AppendEncode([]byte(`\x`), binary)
		} else if param != nil {
			text, err := mapper.AsText(param)
			if err != nil {
				return nil, err
			}
			values[i] = append([]byte{}, text...) // nil would be NULL
		}
	}
	return values, nil
}

func postgresRow(result *pgconn.ResultReader) (row Row) {
	for i, text := range result.Values() {
		field := result.FieldDescriptions()[i]
		row.Names, row.Values = append(row.Names, field.Name), append(row.Values, postgresValue(field.DataTypeOID, text))
		row.Size += perValue + len(field.Name) + len(text)
	}
	return row
}

func postgresValue(oid uint32, text []byte) any {
	if text == nil {
		return nil
	}
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID:
		return mapper.Number(string(text))
	case pgtype.BoolOID:
		return string(text) == "t"
	case pgtype.JSONOID, pgtype.JSONBOID:
		if value, err := mapper.JSON.Read(text); err == nil {
			return value
		}
	case pgtype.ByteaOID:
		if value, err := hex.DecodeString(strings.TrimPrefix(string(text), `\x`)); err == nil {
			return value
		}
	}
	return string(text)
}

// postgresError blames by the class of the SQLSTATE, or else as for a connection that broke.
func postgresError(err error, broken Blame) error {
	cause, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case !answered || cause.SeverityUnlocalized != "ERROR":
		return &Error{broken, err}
	case cause.Code == "57014": // cancelled, as by statement_timeout
		return &Error{Conflict, err}
	}
	switch cause.Code[:min(2, len(cause.Code))] {
	case "40": // a deadlock, or a failure to serialise
		return &Error{Conflict, err}
	case "08", "25", "3D", "3F", "42", "53", "55", "57", "58", "XX":
		return &Error{Outage, err}
	}
	return &Error{Data, err}
}
