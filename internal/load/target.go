package load

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

// target writes rows to a load's table.
type target struct {
	conn  db.Conn
	table *db.Table
	key   []int // positions in a row

	// guarded says that the table itself refuses a repeated key, so rows can be inserted unseen.
	guarded bool
	// overlapping says that the last rows met keys that were there, as the next ones probably will.
	overlapping bool

	matchSQL, updateSQL string
	values              [][]convert.Value // reused, so that a large file leaves no garbage
}

func openTarget(ctx context.Context, conn db.Conn, name string, columns []convert.Column, key []string) (*target, error) {
	l := layout{name: name, columns: slices.Concat(columns, columnsOf(convert.Int, fileColumn, lineColumn)), key: key}
	table, err := l.ensure(ctx, conn)
	if err != nil {
		return nil, err
	}
	t := &target{conn: conn, table: table, key: mapped(key, l.position)}
	stored := mapped(t.key, func(position int) string { return table.Columns[position].Name })
	t.guarded = slices.ContainsFunc(table.Unique, func(unique []string) bool {
		return !slices.ContainsFunc(unique, func(name string) bool { return !slices.Contains(stored, name) })
	})
	return t, nil
}

// write stores rows, counts them for their files, and returns those that are rejected.
//
// A database refuses a statement, not a row. So the number of rows to a statement halves after a
// refusal and doubles after a success: a few bad rows cost a few statements each, and the work
// stays linear however many there are.
func (t *target) write(ctx context.Context, rows []row) (rejects []reject, err error) {
	for size := len(rows); len(rows) > 0; {
		n, repeats, err := t.attempt(ctx, rows[:min(size, len(rows))])
		refusal, refused := errors.AsType[*db.Refusal](err)
		switch {
		case err == nil:
			rejects, rows, size = append(rejects, repeats...), rows[n:], min(2*size, len(rows))
		case !refused || refusal.Fatal:
			return nil, err
		case n > 1:
			size = n / 2
		default:
			rejects, rows, size = append(rejects, rows[0].rejected("the database refused it: "+refusal.Reason)), rows[1:], 1
		}
	}
	return rejects, nil
}

// attempt stores the first n of rows, all or none.
func (t *target) attempt(ctx context.Context, rows []row) (n int, rejects []reject, err error) {
	if len(t.key) > 0 && (t.overlapping || !t.guarded) {
		return t.merge(ctx, rows)
	}
	err = t.conn.Try(ctx, func() error {
		t.values = t.values[:0]
		for i := range rows {
			t.values = append(t.values, rows[i].values)
		}
		return t.conn.Copy(ctx, t.table, t.values)
	})
	if err == nil { // a failed connection may still be reading them
		clear(t.values)
	} else {
		t.values = nil
	}
	if refusal, ok := errors.AsType[*db.Refusal](err); ok && refusal.Conflict && !refusal.Fatal && len(t.key) > 0 {
		return t.merge(ctx, rows)
	}
	if err == nil {
		for i := range rows {
			rows[i].file.counts.Inserted++
		}
	}
	return len(rows), nil, err
}

func (t *target) retract(ctx context.Context, r *retraction) (err error) {
	sql := fmt.Sprintf("DELETE FROM %s WHERE dxp_file = $1 AND dxp_line >= $2", t.conn.Quote(t.table.Name))
	r.by.retracted, err = t.conn.Exec(ctx, sql, r.stamp, r.line)
	return err
}
