package mysql

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

const (
	maxName = 64 // characters
	// An index entry holds 3,072 bytes, and a character may take four.
	maxIndexed = 768
	maxKeyText = 255
)

var typeNames = map[convert.Type]string{
	convert.Int:     "bigint",
	convert.Float:   "double",
	convert.Decimal: "decimal(65,30)",
	convert.Bool:    "boolean",
	convert.Date:    "date",
	convert.Time:    "datetime(6)",
}

type dialect struct {
	db.Standard
	collation string // under which letter case, accents and trailing spaces all count
}

// Quote makes an identifier of any name, in any SQL mode.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (dialect) Quote(name string) string { return Quote(name) }

func (dialect) CheckName(name string) error {
	if utf8.RuneCountInString(name) > maxName || strings.HasSuffix(name, " ") || strings.ContainsFunc(name, func(r rune) bool { return r > 0xffff }) {
		return fmt.Errorf("MySQL cannot store the name %q: choose one of at most %d characters, none beyond U+FFFF, that does not end in a space", name, maxName)
	}
	return nil
}

func (d dialect) Type(t convert.Type, keyWidth int) string {
	if t != convert.Text {
		return typeNames[t]
	}
	name := "longtext"
	if keyWidth > 0 {
		name = fmt.Sprintf("varchar(%d)", min(maxKeyText, maxIndexed/keyWidth))
	}
	return name + " CHARACTER SET utf8mb4 COLLATE " + d.collation
}

// Create takes one statement, since each would commit by itself.
func (dialect) Create(d db.Definition) []string {
	parts := strings.Join(d.Parts, ", ")
	if d.Index != "" {
		parts += ", INDEX " + d.Index + " (" + d.Indexed + ")"
	}
	return []string{"CREATE TABLE " + d.Table + " (" + parts + ") ENGINE = InnoDB ROW_FORMAT = DYNAMIC"}
}

func (dialect) Update(table, from string, columns []string, where string) string {
	return fmt.Sprintf("UPDATE %s s STRAIGHT_JOIN %s t SET %s WHERE %s", from, table, db.Assignments("t.", columns), where)
}

func (dialect) In(column, parameter string) string { return column + " IN (" + parameter + ")" }

// Same compares bytes, which a collation would blur, and values, which a float's text would.
func (dialect) Same(left, right []string) string {
	tests := make([]string, len(left))
	for i := range left {
		tests[i] = fmt.Sprintf("%[1]s <=> %[2]s AND CAST(%[1]s AS BINARY) <=> CAST(%[2]s AS BINARY)", left[i], right[i])
	}
	return "(" + strings.Join(tests, " AND ") + ")"
}

const ofTable = " WHERE table_schema = database() AND table_name = $1"

func (c *conn) Describe(ctx context.Context, table string) (*db.Table, error) {
	t, name := &db.Table{Name: table}, []any{table}
	var column db.Column
	var required, scale int64
	err := c.Query(ctx, `
		SELECT column_name, data_type, coalesce(collation_name, ''), is_nullable = 'NO', coalesce(numeric_scale, datetime_precision, IF(data_type = 'date', 0, -1))
		FROM information_schema.columns`+ofTable+" ORDER BY ordinal_position",
		name, []any{&column.Name, &column.Stored, &column.Collation, &required, &scale}, func() {
			column.Required, column.Rounds, column.Scale = required == 1, scale >= 0, int(scale)
			t.Columns = append(t.Columns, column)
		})
	if err != nil || t.Columns == nil {
		return nil, err
	}
	var engine string
	err = c.Query(ctx, "SELECT engine FROM information_schema.tables"+ofTable+
		" AND engine IN (SELECT engine FROM information_schema.engines WHERE transactions = 'NO' OR savepoints = 'NO')", name, []any{&engine}, func() {})
	if err != nil {
		return nil, err
	} else if engine != "" {
		return nil, fmt.Errorf("table %s has the engine %s, which cannot undo a failed file: run ALTER TABLE %s ENGINE = InnoDB", table, engine, Quote(table))
	}
	var position int64
	var part string
	return t, c.Query(ctx, "SELECT seq_in_index, coalesce(column_name, '') FROM information_schema.statistics"+ofTable+
		" AND non_unique = 0 ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index", name, []any{&position, &part}, func() {
		if position == 1 {
			t.Unique = append(t.Unique, nil)
		}
		t.Unique[len(t.Unique)-1] = append(t.Unique[len(t.Unique)-1], part)
	})
}

// maxDiscarded is how many deleted rows the scratch table may carry, which every scan passes over
// until the transaction ends. It is then made anew, since TRUNCATE would commit.
const maxDiscarded = 2000

func (c *conn) Scratch(ctx context.Context, like *db.Table) (*db.Table, error) {
	if c.scratch != nil && c.discarded <= maxDiscarded {
		return c.scratch, c.run(ctx, "DELETE FROM "+db.ScratchTable)
	}
	c.scratch, c.discarded = nil, 0
	// The outer join lets every column be null.
	err := c.run(ctx, "DROP TEMPORARY TABLE IF EXISTS "+db.ScratchTable, fmt.Sprintf(
		"CREATE TEMPORARY TABLE %s (%s bigint) ENGINE = InnoDB SELECT %s FROM (SELECT 1 AS dxp_one) one LEFT JOIN %s t ON false LIMIT 0",
		db.ScratchTable, db.RowColumn, like.ColumnList(c), Quote(like.Name)))
	if err == nil {
		c.scratch = like.Scratch(db.ScratchTable, typeNames[convert.Int])
	}
	return c.scratch, err
}

func isTemporal(column *db.Column) bool {
	return column.Stored == "datetime" || column.Stored == "timestamp" || column.Stored == "date"
}
