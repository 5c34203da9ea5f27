package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

// match is what holds a row's key already. The table is thus the memory of a file's earlier keys,
// however long the file.
type match struct {
	found       bool
	stamp, line int64 // 0 in a row that no load wrote
	same        bool  // it has the same values
}

func (t *target) writeMergeSQL(scratch string) {
	var join, held, offered, set []string
	for i, column := range t.table.Columns {
		name := t.conn.Quote(column.Name)
		if slices.Contains(t.key, i) {
			join = append(join, "t."+name+" = s."+name)
		} else {
			set = append(set, name)
		}
		if !slices.Contains(t.key, i) && i < len(t.table.Columns)-2 {
			held, offered = append(held, "t."+name), append(offered, "s."+name)
		}
	}
	table, on, same := t.conn.Quote(t.table.Name), strings.Join(join, " AND "), "1 = 1"
	if len(held) > 0 {
		same = t.conn.Same(held, offered)
	}
	t.matchSQL = fmt.Sprintf(
		"SELECT s.%s, coalesce(t.dxp_file, 0), coalesce(t.dxp_line, 0), CASE WHEN %s THEN 1 ELSE 0 END FROM %s s JOIN %s t ON %s",
		db.RowColumn, same, scratch, table, on)
	// A row with the same values is written too: it must take the newer stamp, or a file from
	// between the two could still overwrite it.
	t.updateSQL = t.conn.Update(table, scratch, set, on+" AND coalesce(t.dxp_file, 0) < s.dxp_file")
}

// merge stores the first n of rows, all or none, where their keys may be in the table or repeat.
func (t *target) merge(ctx context.Context, rows []row) (n int, rejects []reject, err error) {
	firsts := t.firstsOfKeys(rows)
	rows = rows[:len(firsts)]
	scratch, err := t.conn.Scratch(ctx, t.table)
	if err != nil {
		return len(rows), nil, err
	}
	if t.matchSQL == "" {
		t.writeMergeSQL(t.conn.Quote(scratch.Name))
	}
	var matches []match
	err = t.conn.Try(ctx, func() (err error) {
		if matches, err = t.match(ctx, scratch, rows, firsts); err != nil {
			return err
		}
		return t.store(ctx, rows, firsts, matches)
	})
	if err != nil {
		return len(rows), nil, err
	}
	t.overlapping = false
	for i := range rows {
		r, m := &rows[i], matches[i]
		if first := &rows[firsts[i]]; first != r && m.stamp < r.file.stamp {
			m = match{found: true, stamp: r.file.stamp, line: first.line(), same: sameValues(first, r)}
		}
		t.overlapping = t.overlapping || m.found
		switch counts := &r.file.counts; {
		case !m.found:
			counts.Inserted++
		case m.stamp > r.file.stamp:
			counts.Superseded++
		case m.same:
			counts.Duplicates++
		case m.stamp < r.file.stamp:
			counts.Replaced++
		default:
			rejects = append(rejects, r.rejected(fmt.Sprintf("line %d has the same key, with other values", m.line)))
		}
	}
	return len(rows), rejects, nil
}

// firstsOfKeys gives, for each row, the first row that has its key. It stops before a key that comes
// from a second file, so that the database judges each file's rows as if the file had come alone.
func (t *target) firstsOfKeys(rows []row) (firsts []int) {
	seen := map[string]int{}
	var key []byte
	for i := range rows {
		key = key[:0]
		for _, position := range t.key {
			v := &rows[i].values[position]
			key = binary.AppendUvarint(binary.AppendVarint(key, v.Int), math.Float64bits(v.Float))
			key = append(append(key, v.Text...), 0)
		}
		first, repeated := seen[string(key)]
		if !repeated {
			first, seen[string(key)] = i, i
		} else if rows[first].file != rows[i].file {
			break
		}
		firsts = append(firsts, first)
	}
	return firsts
}

func (t *target) match(ctx context.Context, scratch *db.Table, rows []row, firsts []int) ([]match, error) {
	width := len(scratch.Columns)
	staged, values := make([][]convert.Value, len(rows)), make([]convert.Value, 0, len(rows)*width)
	for i := range rows {
		values = append(append(values, rows[i].values...), number(int64(i)))
		staged[i] = values[i*width : (i+1)*width]
		if firsts[i] != i {
			staged[i][width-3] = number(0) // as the oldest of stamps, a repeat is compared but never written
		}
	}
	if err := t.conn.Copy(ctx, scratch, staged); err != nil {
		return nil, err
	}
	matches := make([]match, len(rows))
	var i, stamp, line, same int64
	return matches, t.conn.Query(ctx, t.matchSQL, nil, []any{&i, &stamp, &line, &same}, func() {
		if stamp >= matches[i].stamp { // a table with no unique key may hold one several times
			matches[i] = match{found: true, stamp: stamp, line: line, same: same == 1}
		}
	})
}

func (t *target) store(ctx context.Context, rows []row, firsts []int, matches []match) error {
	var inserts [][]convert.Value
	var updates int64
	for i, m := range matches {
		if firsts[i] == i && !m.found {
			inserts = append(inserts, rows[i].values)
		} else if firsts[i] == i && m.stamp < rows[i].file.stamp {
			updates++
		}
	}
	if updates > 0 {
		changed, err := t.conn.Exec(ctx, t.updateSQL)
		if err != nil {
			return err
		}
		// Keys that differ for us are equal for the database, say in letter case. Fewer rows will tell.
		if changed < updates && updates > 1 {
			return &db.Refusal{Reason: "two rows have the same key"}
		}
	}
	return t.conn.Copy(ctx, t.table, inserts)
}

func sameValues(a, b *row) bool {
	fields := len(a.values) - 2
	return slices.EqualFunc(a.values[:fields], b.values[:fields], func(x, y convert.Value) bool {
		return x.Null == y.Null && x.Int == y.Int && x.Float == y.Float && bytes.Equal(x.Text, y.Text)
	})
}
