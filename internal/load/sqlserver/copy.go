package sqlserver

import (
	"bytes"
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

// Copy goes straight to a table whose columns have the types of their values. For any other column
// the driver would do the converting, and it wraps integers round and ignores code pages; so such
// rows go as text to a temporary table, from which the server converts them.
func (c *conn) Copy(ctx context.Context, t *db.Table, rows [][]convert.Value) error {
	if err := db.Fit(t, rows); err != nil || len(rows) == 0 {
		return err
	}
	if slices.ContainsFunc(t.Columns, needsText) {
		return c.copyAsText(ctx, t, rows)
	}
	if err := checkRanges(t, rows); err != nil {
		return err
	}
	names := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = column.Name
	}
	return c.bulk(ctx, t.Name, names, rows, func(i int, v *convert.Value) any { return native(t.Columns[i].Type, v) })
}

// needsText includes a generated column, whose value bulk copy would drop where INSERT complains.
func needsText(column db.Column) bool {
	if column.Type == convert.Text {
		return column.Generated || !strings.HasPrefix(column.Stored, "nvarchar(")
	}
	return column.Generated || column.Type == convert.Decimal || column.Stored != typeNames[column.Type]
}

// checkRanges comes first because the driver sends text of any length, which breaks the stream,
// and moves a time into the years 1 to 9999.
func checkRanges(t *db.Table, rows [][]convert.Value) error {
	for i, column := range t.Columns {
		isTime := column.Type == convert.Time || column.Type == convert.Date
		limit, unlimited := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(column.Stored, "nvarchar("), ")"))
		for _, row := range rows {
			v := &row[i]
			if isTime && (v.Time().Year() < 1 || v.Time().Year() > 9999) || unlimited == nil && len(v.Text) > limit && units(string(v.Text)) > limit {
				return misfit(column)
			}
		}
	}
	return nil
}

func misfit(column db.Column) error {
	return &db.Refusal{Reason: fmt.Sprintf("%s: the value does not fit its column, of type %s", column.Name, column.Stored)}
}

func native(t convert.Type, v *convert.Value) any {
	switch t {
	case convert.Int:
		return v.Int
	case convert.Float:
		return v.Float
	case convert.Bool:
		return v.Bool()
	case convert.Date, convert.Time:
		return v.Time()
	default:
		return string(v.Text)
	}
}

// bulk asks for all that a bulk copy would otherwise skip.
func (c *conn) bulk(ctx context.Context, table string, columns []string, rows [][]convert.Value, value func(column int, v *convert.Value) any) error {
	return classify(c.link.Raw(func(raw any) error {
		copier := raw.(*mssql.Conn).CreateBulkContext(ctx, Quote(table), columns)
		copier.Options = mssql.BulkOptions{CheckConstraints: true, FireTriggers: true, KeepNulls: true, RowsPerBatch: len(rows)}
		values := make([]any, len(columns))
		for _, row := range rows {
			for i := range values {
				if values[i] = nil; !row[i].Null {
					values[i] = value(i, &row[i])
				}
			}
			if err := copier.AddRow(values); err != nil {
				// The stream may be half written, and ErrBadConn has the connection closed.
				return fmt.Errorf("bulk copy to %s failed (%s): %w", table, err.Error(), driver.ErrBadConn)
			}
		}
		_, err := copier.Done()
		return err
	}))
}

func (c *conn) copyAsText(ctx context.Context, t *db.Table, rows [][]convert.Value) error {
	stage := "#dxp_text_" + strconv.Itoa(len(t.Columns))
	var names, definitions, checks, conversions []string
	for i, column := range t.Columns {
		name := "c" + strconv.Itoa(i)
		converted, misfits := conversion(name, column)
		names, definitions = append(names, name), append(definitions, name+" nvarchar(max) COLLATE "+exact+" NULL")
		conversions, checks = append(conversions, converted), append(checks, fmt.Sprintf("WHEN %s THEN %d", misfits, i))
	}
	err := c.emptyTemporary(ctx, stage, "CREATE TABLE "+stage+" ("+strings.Join(definitions, ", ")+")")
	if err == nil {
		err = c.bulk(ctx, stage, names, rows, func(i int, v *convert.Value) any { return asText(&t.Columns[i], v) })
	}
	// A conversion that fails in the INSERT would end the whole transaction.
	bad := int64(-1)
	if err == nil {
		err = c.Query(ctx, fmt.Sprintf("SELECT TOP (1) bad FROM (SELECT CASE %s END AS bad FROM %s) checked WHERE bad IS NOT NULL",
			strings.Join(checks, " "), stage), nil, []any{&bad}, func() {})
	}
	if err != nil {
		return err
	} else if bad >= 0 {
		return misfit(t.Columns[bad])
	}
	return c.run(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", Quote(t.Name), t.ColumnList(c), strings.Join(conversions, ", "), stage))
}

// conversion returns a staged column as the type of its target, and a test for values that this changes.
func conversion(staged string, column db.Column) (converted, misfits string) {
	if column.Stored == "bit" { // to which any other number is 1
		return "TRY_CONVERT(bit, " + staged + ")", "lower(" + staged + ") NOT IN ('0', '1', 'false', 'true')"
	} else if column.Collation == "" {
		converted = fmt.Sprintf("TRY_CONVERT(%s, %s)", column.Stored, staged)
		return converted, staged + " IS NOT NULL AND " + converted + " IS NULL"
	}
	// Text is cut short, or loses the characters that its code page lacks, without an error.
	stored := strings.NewReplacer("ntext", "nvarchar(max)", "text", "varchar(max)").Replace(column.Stored)
	converted = fmt.Sprintf("CONVERT(%s, %s COLLATE %s)", stored, staged, column.Collation)
	return converted, fmt.Sprintf("CONVERT(nvarchar(max), %s) COLLATE %s <> %s", converted, exact, staged)
}

func asText(column *db.Column, v *convert.Value) string {
	if column.Type == convert.Float && (column.Stored == "float" || column.Stored == "real") {
		return string(v.Append(nil, column.Type))
	}
	text := db.AppendPlain(nil, v, column.Type)
	if column.Type == convert.Time && column.Collation == "" {
		text = bytes.TrimSuffix(text, []byte("Z")) // without an offset, a time is in UTC
	}
	return string(text)
}
