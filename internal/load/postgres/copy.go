package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

const (
	binaryHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" // signature, flags, extension
	binaryTrailer = "\xff\xff"
	// PostgreSQL counts time from the year 2000.
	epochMicros  = 946_684_800 * 1_000_000
	microsPerDay = 86_400 * 1_000_000
)

// Copy uses the binary format, which spares both sides the conversion of numbers and times.
// A column of any other type needs the text format, from which the server reads every type.
func (c *conn) Copy(ctx context.Context, t *db.Table, rows [][]convert.Value) error {
	if len(rows) == 0 {
		return nil
	}
	if t == c.scratch {
		c.discarded += len(rows)
	}
	sql := fmt.Sprintf("COPY %s (%s) FROM STDIN", c.Quote(t.Name), t.ColumnList(c))
	source := &db.Stream{Columns: t.Columns, Rows: rows, AppendRow: appendTextRow}
	if !slices.ContainsFunc(t.Columns, needsText) {
		sql += " (FORMAT binary)"
		source.AppendRow, source.Pending, source.Trailer = appendBinaryRow, []byte(binaryHeader), binaryTrailer
	}
	_, err := c.raw.PgConn().CopyFrom(ctx, source, sql)
	return classify(err)
}

func needsText(column db.Column) bool {
	return column.Type == convert.Decimal || column.Stored != typeNames[column.Type]
}

func appendBinaryRow(out []byte, columns []db.Column, row []convert.Value) []byte {
	be := binary.BigEndian
	out = be.AppendUint16(out, uint16(len(columns)))
	for i := range columns {
		v := &row[i]
		if v.Null {
			out = be.AppendUint32(out, math.MaxUint32)
			continue
		}
		switch columns[i].Type {
		case convert.Int:
			out = be.AppendUint64(be.AppendUint32(out, 8), uint64(v.Int))
		case convert.Float:
			out = be.AppendUint64(be.AppendUint32(out, 8), math.Float64bits(v.Float))
		case convert.Time:
			out = be.AppendUint64(be.AppendUint32(out, 8), uint64(v.Int-epochMicros))
		case convert.Date:
			out = be.AppendUint32(be.AppendUint32(out, 4), uint32((v.Int-epochMicros)/microsPerDay))
		case convert.Bool:
			out = append(be.AppendUint32(out, 1), byte(v.Int))
		default:
			out = append(be.AppendUint32(out, uint32(len(v.Text))), v.Text...)
		}
	}
	return out
}

func appendTextRow(out []byte, columns []db.Column, row []convert.Value) []byte {
	for i := range columns {
		switch v, t := &row[i], columns[i].Type; {
		case v.Null:
			out = append(out, `\N`...)
		case t == convert.Text:
			out = db.AppendEscaped(out, v.Text)
		case t == convert.Bool && columns[i].Stored != typeNames[convert.Text]:
			out = v.Append(out, convert.Int) // which suits an integer column too
		default:
			out = v.Append(out, t)
		}
		out = append(out, '\t')
	}
	out[len(out)-1] = '\n'
	return out
}
