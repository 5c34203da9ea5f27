package load

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

var countColumns = columnsOf(convert.Int, "inserted", "replaced", "duplicates", "superseded", "rejected")

// ledgerLayout has a row for each file that a load has committed.
var ledgerLayout = layout{
	name: "dxp_files",
	columns: slices.Concat(
		columnsOf(convert.Int, fileColumn),
		columnsOf(convert.Text, "load_name", "table_name", "message_id", "name", "sender"),
		columnsOf(convert.Int, "size"),
		columnsOf(convert.Text, "sha256"),
		columnsOf(convert.Time, "accepted", "loaded"),
		countColumns,
	),
	key:    []string{fileColumn},
	unique: []string{"message_id", "load_name"},
}

// totalsLayout has the ledger's sums for each load, so that a status never has to add it up.
var totalsLayout = layout{
	name:    "dxp_loads",
	columns: slices.Concat(columnsOf(convert.Text, "load_name"), columnsOf(convert.Int, "files"), countColumns),
	key:     []string{"load_name"},
}

// stampsPerMicrosecond leaves room in a stamp, which is a file's accepted time in nanoseconds,
// to tell apart files that different nodes accepted in the same microsecond.
const stampsPerMicrosecond = 1000

type totals struct {
	files int64
	Counts
}

func (c *Counts) values() []convert.Value {
	return mapped([]int64{c.Inserted, c.Replaced, c.Duplicates, c.Superseded, c.Rejected}, number)
}

// readTotals starts the load's totals if it has none.
func (s *session) readTotals(ctx context.Context, table *db.Table) error {
	t, found := &s.totals, false
	err := s.conn.Query(ctx, "SELECT files, inserted, replaced, duplicates, superseded, rejected FROM dxp_loads WHERE load_name = $1",
		[]any{s.name}, append([]any{&t.files}, t.fields()...), func() { found = true })
	if err != nil || found {
		return err
	}
	return s.conn.Copy(ctx, table, [][]convert.Value{append([]convert.Value{text(s.name), number(0)}, t.values()...)})
}

// notLoaded returns the files that the ledger lacks, and marks the others.
func (s *session) notLoaded(ctx context.Context, files []*file) ([]*file, error) {
	ids := mapped(files, func(f *file) string { return f.ID.String() })
	known := map[string]bool{}
	var id string
	err := s.conn.Query(ctx, "SELECT message_id FROM dxp_files WHERE "+s.conn.In("message_id", "$1")+" AND load_name = $2",
		[]any{ids, s.name}, []any{&id}, func() { known[id] = true })
	var fresh []*file
	for i, f := range files {
		if f.loaded = known[ids[i]]; !f.loaded {
			fresh = append(fresh, f)
		}
		known[ids[i]] = true
	}
	if err != nil {
		return nil, err
	}
	return s.notResent(ctx, fresh)
}

// stamp gives each file a number that is free in the microsecond of its acceptance. Loads that
// share a topic get each message at the same moment, so each starts from a number of its own.
func (s *session) stamp(ctx context.Context, files []*file) error {
	taken := map[int64]bool{}
	for tie := int64(crc32.ChecksumIEEE([]byte(s.name)) % (stampsPerMicrosecond / 2)); len(files) > 0; tie++ {
		stamps := mapped(files, func(f *file) int64 { return f.Accepted.UnixMicro()*stampsPerMicrosecond + tie })
		var stamp int64
		err := s.conn.Query(ctx, "SELECT dxp_file FROM dxp_files WHERE "+s.conn.In(fileColumn, "$1"),
			[]any{stamps}, []any{&stamp}, func() { taken[stamp] = true })
		if err != nil {
			return err
		}
		var tied []*file
		for i, f := range files {
			if f.stamp = stamps[i]; taken[f.stamp] {
				tied = append(tied, f)
			}
			taken[f.stamp] = true
		}
		files = tied
	}
	return nil
}

// record writes the ledger rows of files, and returns what they add to the totals, less those that a reload removed.
func (s *session) record(ctx context.Context, files []*file, less totals) (totals, error) {
	sum := totals{int64(len(files)) - less.files, Counts{-less.Inserted, -less.Replaced, -less.Duplicates, -less.Superseded, -less.Rejected}}
	now := time.Now().UnixMicro()
	load, table := text(s.name), text(s.Table)
	rows := mapped(files, func(f *file) []convert.Value {
		sum.add(f.counts)
		return append([]convert.Value{
			number(f.stamp), load, table, text(f.ID.String()), text(convert.Storable(f.about.Name)), text(f.Sender),
			number(f.about.Size), {Text: hex.AppendEncode(nil, f.about.SHA256[:])}, number(f.Accepted.UnixMicro()), number(now),
		}, f.counts.values()...)
	})
	err := s.conn.Copy(ctx, s.ledger, rows)
	if refusal, ok := errors.AsType[*db.Refusal](err); ok && refusal.Conflict {
		return sum, fmt.Errorf("another node wrote to the ledger at the same moment: %s", refusal.Reason)
	}
	if err == nil {
		_, err = s.conn.Exec(ctx, `
			UPDATE dxp_loads SET files = files + $1, inserted = inserted + $2, replaced = replaced + $3,
				duplicates = duplicates + $4, superseded = superseded + $5, rejected = rejected + $6
			WHERE load_name = $7`,
			sum.files, sum.Inserted, sum.Replaced, sum.Duplicates, sum.Superseded, sum.Rejected, s.name)
	}
	return sum, err
}
