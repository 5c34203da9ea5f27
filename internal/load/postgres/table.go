package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

// maxName is where PostgreSQL would silently cut a name short, in bytes.
const maxName = 63

// typeNames are spelt as format_type spells them.
var typeNames = map[convert.Type]string{
	convert.Text:    "text",
	convert.Int:     "bigint",
	convert.Float:   "double precision",
	convert.Decimal: "numeric",
	convert.Bool:    "boolean",
	convert.Date:    "date",
	convert.Time:    "timestamp with time zone",
}

type dialect struct{ db.Standard }

func (dialect) Quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func (dialect) CheckName(name string) error {
	if len(name) > maxName {
		return fmt.Errorf("the name %q is longer than PostgreSQL's limit of %d bytes: choose a shorter one", name, maxName)
	}
	return nil
}

func (dialect) Type(t convert.Type, _ int) string { return typeNames[t] }

func (dialect) In(column, parameter string) string { return column + " = ANY(" + parameter + ")" }

// Same compares stored images, since some types, such as json, have no equality.
func (dialect) Same(left, right []string) string {
	return "record_image_eq(ROW(" + strings.Join(left, ", ") + "), ROW(" + strings.Join(right, ", ") + "))"
}

func (c *conn) Describe(ctx context.Context, table string) (*db.Table, error) {
	t, name := &db.Table{Name: table}, []any{c.Quote(table)}
	var column db.Column
	err := c.Query(ctx, `
		SELECT attname, format_type(atttypid, NULL) FROM pg_attribute
		WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
		name, []any{&column.Name, &column.Stored}, func() { t.Columns = append(t.Columns, column) })
	if err != nil || t.Columns == nil {
		return nil, err
	}
	var key []string
	return t, c.Query(ctx, `
		SELECT ARRAY(SELECT attname::text FROM pg_attribute
			WHERE attrelid = indrelid AND attnum = ANY(indkey[0:indnkeyatts - 1]) ORDER BY attnum)
		FROM pg_index WHERE indrelid = to_regclass($1) AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
		ORDER BY indexrelid`,
		name, []any{&key}, func() { t.Unique = append(t.Unique, slices.Clone(key)) })
}

// maxDiscarded is how many deleted rows the scratch table may carry. Nothing vacuums it, so every
// scan passes over them; but TRUNCATE takes longer than a small file's whole merge.
const maxDiscarded = 2000

func (c *conn) Scratch(ctx context.Context, like *db.Table) (*db.Table, error) {
	if c.scratch == nil {
		c.scratch = like.Scratch(db.ScratchTable, typeNames[convert.Int])
	}
	empty := "DELETE FROM"
	if c.discarded > maxDiscarded {
		empty, c.discarded = "TRUNCATE", 0
	}
	return c.scratch, c.run(ctx, fmt.Sprintf(
		"CREATE TEMP TABLE IF NOT EXISTS %[1]s AS SELECT %s, 0::bigint AS %s FROM %s WITH NO DATA; %s %[1]s",
		db.ScratchTable, like.ColumnList(c), db.RowColumn, c.Quote(like.Name), empty))
}
