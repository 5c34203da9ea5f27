package sqlserver

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf16"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

const (
	maxName = 128 // UTF-16 units
	// exact compares text by its code units. Like every collation, it ignores trailing spaces.
	exact        = "Latin1_General_100_BIN2"
	scratchTable = "#" + db.ScratchTable
)

// typeNames are spelt as Describe spells them.
var typeNames = map[convert.Type]string{
	convert.Text:    "nvarchar(max)",
	convert.Int:     "bigint",
	convert.Float:   "float",
	convert.Decimal: "decimal(38,12)",
	convert.Bool:    "bit",
	convert.Date:    "date",
	convert.Time:    "datetime2(6)",
}

type dialect struct{ db.Standard }

// Quote makes an identifier of any name.
func Quote(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }

func (dialect) Quote(name string) string { return Quote(name) }

func units(text string) (n int) {
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}

func (dialect) CheckName(name string) error {
	if units(name) > maxName || strings.HasPrefix(name, "#") {
		return fmt.Errorf("SQL Server cannot store the name %q: choose one of at most %d characters that does not start with #", name, maxName)
	}
	return nil
}

func (dialect) Type(t convert.Type, keyWidth int) string {
	switch {
	case t != convert.Text:
		return typeNames[t]
	case keyWidth > 0:
		return "nvarchar(255) COLLATE " + exact
	}
	return typeNames[t] + " COLLATE " + exact
}

func (dialect) Update(table, from string, columns []string, where string) string {
	return fmt.Sprintf("UPDATE t SET %s FROM %s t, %s s WHERE %s", db.Assignments("", columns), table, from, where)
}

// Limit follows an ORDER BY.
func Limit(rows int) string { return fmt.Sprintf("OFFSET 0 ROWS FETCH NEXT %d ROWS ONLY", rows) }

func (dialect) Limit(rows int) string { return Limit(rows) }

func (dialect) Tail(column, like string) string {
	return fmt.Sprintf("RIGHT(%s, %d)", column, units(like))
}

// In gives text, which the server converts for a column of numbers.
func (dialect) In(column, parameter string) string {
	return column + " IN (SELECT CAST(value AS nvarchar(4000)) COLLATE " + exact + " FROM OPENJSON(" + parameter + "))"
}

// Same uses INTERSECT, to which two nulls are equal.
func (dialect) Same(left, right []string) string {
	bytesOf := func(columns []string) string {
		return "SELECT CAST(" + strings.Join(columns, " AS varbinary(max)), CAST(") + " AS varbinary(max))"
	}
	return "EXISTS (" + bytesOf(left) + " INTERSECT " + bytesOf(right) + ")"
}

func (c *conn) Describe(ctx context.Context, table string) (*db.Table, error) {
	t, name := &db.Table{Name: table}, []any{Quote(table)}
	var column db.Column
	var kind string
	var size, precision, scale, nullable, generated int64
	err := c.Query(ctx, `
		SELECT name, coalesce(TYPE_NAME(system_type_id), TYPE_NAME(user_type_id)), max_length, [precision], scale, coalesce(collation_name, ''),
			CAST(is_nullable AS int), CAST(is_identity | is_computed AS int)
		FROM sys.columns WHERE object_id = OBJECT_ID($1) ORDER BY column_id`,
		name, []any{&column.Name, &kind, &size, &precision, &scale, &column.Collation, &nullable, &generated}, func() {
			column.Stored, column.Rounds = declaration(kind, size, precision, scale)
			column.Scale, column.Required, column.Generated = exactScale(kind, scale), nullable == 0, generated == 1
			t.Columns = append(t.Columns, column)
		})
	if err != nil || t.Columns == nil {
		return nil, err
	}
	var position int64
	var part string
	return t, c.Query(ctx, `
		SELECT k.key_ordinal, COL_NAME(k.object_id, k.column_id)
		FROM sys.indexes i JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
		WHERE i.object_id = OBJECT_ID($1) AND i.is_unique = 1 AND i.has_filter = 0 AND i.is_disabled = 0 AND i.ignore_dup_key = 0 AND k.key_ordinal > 0
		ORDER BY i.index_id, k.key_ordinal`, name, []any{&position, &part}, func() {
		if position == 1 {
			t.Unique = append(t.Unique, nil)
		}
		t.Unique[len(t.Unique)-1] = append(t.Unique[len(t.Unique)-1], part)
	})
}

// declaration writes a type as CONVERT takes it, and says whether it rounds to its scale. size is in bytes.
func declaration(kind string, size, precision, scale int64) (_ string, rounds bool) {
	switch kind {
	case "nchar", "nvarchar", "char", "varchar", "binary", "varbinary":
		if size < 0 {
			return kind + "(max)", false
		} else if kind[0] == 'n' {
			size /= 2
		}
		return fmt.Sprintf("%s(%d)", kind, size), false
	case "decimal", "numeric":
		return fmt.Sprintf("%s(%d,%d)", kind, precision, scale), true
	case "datetime2", "datetimeoffset", "time":
		return fmt.Sprintf("%s(%d)", kind, scale), true
	case "money", "smallmoney", "date", "datetime", "smalldatetime":
		return kind, true
	}
	return kind, false
}

// exactScale returns how many digits after the point a type keeps. datetime claims three, but counts in 300ths of a second.
func exactScale(kind string, scale int64) int {
	if kind == "datetime" {
		return 2
	}
	return int(scale)
}

// Scratch looks for its table each time, since a rollback drops one that the transaction made.
func (c *conn) Scratch(ctx context.Context, like *db.Table) (*db.Table, error) {
	if c.scratch == nil {
		c.scratch = like.Scratch(scratchTable, typeNames[convert.Int])
	}
	// The outer join lets every column be null, and leaves IDENTITY behind.
	return c.scratch, c.emptyTemporary(ctx, scratchTable, fmt.Sprintf(
		"SELECT TOP (0) %s, CAST(NULL AS bigint) AS %s INTO %s FROM (SELECT 1 AS dxp_one) one LEFT JOIN %s t ON 1 = 0",
		like.ColumnList(c), db.RowColumn, scratchTable, Quote(like.Name)))
}

// emptyTemporary asks first, in a batch of its own, so that create is never compiled while its table exists.
func (c *conn) emptyTemporary(ctx context.Context, table, create string) error {
	var id int64
	if err := c.Query(ctx, "SELECT coalesce(OBJECT_ID('tempdb.."+table+"'), 0)", nil, []any{&id}, func() {}); err != nil {
		return err
	} else if id == 0 {
		return c.run(ctx, create)
	}
	return c.run(ctx, "TRUNCATE TABLE "+table)
}
