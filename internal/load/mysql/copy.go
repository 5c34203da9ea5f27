package mysql

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-sql-driver/mysql"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

// insertBytes is the size at which a multi-row INSERT is sent.
const insertBytes = 256 << 10

// aborting holds the tables that have refused a row with an error and not a warning, as a trigger
// does. The driver then hangs up, and the transaction is lost; so from then on they get INSERT.
var aborting sync.Map

type place struct{ address, table string }

func (c *conn) Copy(ctx context.Context, t *db.Table, rows [][]convert.Value) error {
	if err := db.Fit(t, rows); err != nil || len(rows) == 0 {
		return err
	}
	if t == c.scratch {
		c.discarded += len(rows)
	}
	// LOAD DATA would take a number's digits for a BIT column's bytes.
	if _, aborts := aborting.Load(place{c.address, t.Name}); aborts || c.noInfile || slices.ContainsFunc(t.Columns, isBit) {
		return c.insert(ctx, t, rows)
	}
	err := c.loadData(ctx, t, rows)
	if cause, ok := errors.AsType[*mysql.MySQLError](err); ok && slices.Contains([]uint16{notAllowed, localDisabled, localDisabledMariaDB}, cause.Number) {
		c.noInfile = true
		return c.insert(ctx, t, rows)
	}
	return err
}

func isBit(column db.Column) bool { return column.Stored == "bit" }

func (c *conn) loadData(ctx context.Context, t *db.Table, rows [][]convert.Value) error {
	name := rand.Text() // readers are known to the whole process, and no other server may ask for this one
	mysql.RegisterReaderHandler(name, func() io.Reader { return &db.Stream{Columns: t.Columns, Rows: rows, AppendRow: appendLine} })
	defer mysql.DeregisterReaderHandler(name)
	stored, err := c.exec(ctx, fmt.Sprintf(
		"LOAD DATA LOCAL INFILE 'Reader::%s' INTO TABLE %s CHARACTER SET %s FIELDS TERMINATED BY X'09' ESCAPED BY X'5C' LINES TERMINATED BY X'0A' (%s)",
		name, Quote(t.Name), streamCharset(t), t.ColumnList(c)))
	if refusal, refused := errors.AsType[*db.Refusal](err); refused {
		aborting.Store(place{c.address, t.Name}, true)
		return fmt.Errorf("table %s ended LOAD DATA (%s), and gets its rows by INSERT from now on", t.Name, refusal.Reason)
	} else if err == nil {
		err = c.checkWarnings(ctx)
	}
	if err == nil && stored != int64(len(rows)) {
		err = &db.Refusal{Reason: "the server left the row out, and gave no reason"}
	}
	return err
}

// streamCharset spares the server from reading the stream character by character, if no column needs it converted.
func streamCharset(t *db.Table) string {
	for _, column := range t.Columns {
		if column.Stored == "json" || (column.Collation != "" && !strings.HasPrefix(column.Collation, "utf8mb4_")) {
			return "utf8mb4"
		}
	}
	return "binary"
}

// checkWarnings refuses a statement that left one. With LOCAL, a server skips a row that breaks a
// constraint, bends a value that does not fit, and only warns.
func (c *conn) checkWarnings(ctx context.Context) error {
	var count, number int64
	if err := c.Query(ctx, "SHOW COUNT(*) WARNINGS", nil, []any{&count}, func() {}); err != nil || count == 0 {
		return err
	}
	var level, message string
	var first *db.Refusal
	err := c.Query(ctx, "SHOW WARNINGS", nil, []any{&level, &number, &message}, func() {
		if number == unsafeForLog {
			count--
		} else if first == nil {
			first = refusal(uint16(number), message)
		}
	})
	switch {
	case err != nil || count == 0:
		return err
	case first == nil:
		return &db.Refusal{Reason: "the server warned of the row, and its max_error_count hides why"}
	}
	return first
}

func (c *conn) insert(ctx context.Context, t *db.Table, rows [][]convert.Value) error {
	sql := fmt.Appendf(nil, "INSERT INTO %s (%s) VALUES ", Quote(t.Name), t.ColumnList(c))
	for start := len(sql); len(rows) > 0; {
		for sql = sql[:start]; len(rows) > 0 && len(sql)-start < insertBytes; rows = rows[1:] {
			sql = append(appendTuple(sql, t.Columns, rows[0]), ',')
		}
		if int64(len(sql)) >= c.maxPacket { // the server would hang up
			return &db.Refusal{Reason: "the row is larger than the server's max_allowed_packet"}
		}
		if _, err := c.exec(ctx, string(sql[:len(sql)-1])); err != nil {
			return err
		}
		if err := c.checkWarnings(ctx); err != nil {
			return err
		}
	}
	return nil
}

func appendLine(out []byte, columns []db.Column, row []convert.Value) []byte {
	for i := range columns {
		switch v := &row[i]; {
		case v.Null:
			out = append(out, `\N`...)
		case columns[i].Type == convert.Text:
			out = db.AppendEscaped(out, v.Text)
		default:
			out = appendValue(out, &columns[i], v)
		}
		out = append(out, '\t')
	}
	out[len(out)-1] = '\n'
	return out
}

// appendTuple quotes numbers too, so that the server reads them just as it would from LOAD DATA.
func appendTuple(out []byte, columns []db.Column, row []convert.Value) []byte {
	out = append(out, '(')
	for i := range columns {
		switch v, column := &row[i], &columns[i]; {
		case v.Null:
			out = append(out, "NULL"...)
		case column.Type == convert.Text:
			out = appendString(out, v.Text)
		case isBit(*column) && (column.Type == convert.Bool || column.Type == convert.Int):
			out = appendValue(out, column, v)
		default:
			out = append(appendValue(append(out, '\''), column, v), '\'')
		}
		out = append(out, ',')
	}
	out[len(out)-1] = ')'
	return out
}

// appendValue appends a value that is not text, and so needs no escapes.
func appendValue(out []byte, column *db.Column, v *convert.Value) []byte {
	if column.Type == convert.Bool || column.Type == convert.Int {
		return strconv.AppendInt(out, v.Int, 10)
	}
	if out = v.Append(out, column.Type); column.Type == convert.Time && isTemporal(column) {
		out = out[:len(out)-len("Z")] // the session's zone is UTC
	}
	return out
}
