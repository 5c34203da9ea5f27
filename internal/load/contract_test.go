package load

import (
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

// These tests state what db.Conn promises. A new database must pass them, and the rest of this package's.

func pairs(t *testing.T, d *database) *db.Table {
	d.run("CREATE TABLE pairs (k BIGINT PRIMARY KEY, v TEXT CHECK (v <> 'bad'))")
	table, err := layout{name: "pairs", columns: []convert.Column{{Name: "k", Type: convert.Int}, {Name: "v"}}}.ensure(t.Context(), d)
	must(t, err)
	return table
}

func pair(k int64, v string) []convert.Value { return []convert.Value{number(k), text(v)} }

func TestContractTryUndoesOnlyItsOwnWork(t *testing.T) {
	onEachPath(t, func(t *testing.T, d *database) {
		ctx, table := t.Context(), pairs(t, d)
		try := func(rows ...[]convert.Value) *db.Refusal {
			err := d.Try(ctx, func() error { return d.Copy(ctx, table, rows) })
			refusal, refused := errors.AsType[*db.Refusal](err)
			wantEqual(t, refused, err != nil)
			return refusal
		}
		must(t, d.Transact(ctx, "pairs", func() error {
			wantEqual(t, try(pair(1, "a")), nil)
			wantEqual(t, try(pair(2, "b"), pair(1, "again")).Conflict, true)
			wantEqual(t, try(pair(3, "c"), pair(4, "bad")).Conflict, false)
			wantEqual(t, try(pair(5, "e")), nil)
			wantEqual(t, try(), nil)
			return nil
		}))
		wantEqual(t, d.read("pairs ORDER BY k", "k", "v"), "1,a 5,e")
	})
}

func TestContractTransactIsAllOrNothing(t *testing.T) {
	onEachPath(t, func(t *testing.T, d *database) {
		ctx, table, other := t.Context(), pairs(t, d), openDatabase(t, d.kind, d.url)
		err := d.Transact(ctx, "pairs", func() error {
			must(t, d.Copy(ctx, table, [][]convert.Value{pair(1, "a")}))
			wantEqual(t, other.read("pairs", "count(*)"), "0") // and a reader does not wait
			return errSpoiled
		})
		wantEqual(t, err, errSpoiled)
		wantEqual(t, d.read("pairs", "count(*)"), "0")
	})
}

func TestContractOnlyDataIsRefused(t *testing.T) {
	onEachPath(t, func(t *testing.T, d *database) {
		table := pairs(t, d)
		d.run("DROP TABLE pairs")
		err := d.Copy(t.Context(), table, [][]convert.Value{pair(1, "a")})
		if _, refused := errors.AsType[*db.Refusal](err); err == nil || refused {
			t.Fatalf("got %#v", err)
		}
	})
}

func TestContractDescribe(t *testing.T) {
	onEachPath(t, func(t *testing.T, d *database) {
		name := "气温 \"x\" `$1` [y]; --"
		absent, err := d.Describe(t.Context(), name)
		must(t, err)
		wantEqual(t, absent, nil)
		d.run("CREATE TABLE "+d.Quote(name)+" (a BIGINT, b TEXT, c TEXT, PRIMARY KEY (a, b), UNIQUE (c))",
			"CREATE INDEX plain ON "+d.Quote(name)+" (a)")
		if !d.is("mariadb") { // which has no partial indexes
			d.run("CREATE UNIQUE INDEX partial ON " + d.Quote(name) + " (b) WHERE a > 0")
		}
		table, err := d.Describe(t.Context(), name)
		must(t, err)
		wantEqual(t, fmt.Sprint(table.ColumnList(d), table.Unique), fmt.Sprint(d.Quote("a")+", "+d.Quote("b")+", "+d.Quote("c"), [][]string{{"a", "b"}, {"c"}}))
	})
}

func TestContractScratchIsEmptyAndUnconstrained(t *testing.T) {
	onEachPath(t, func(t *testing.T, d *database) {
		ctx, table := t.Context(), pairs(t, d)
		rows := make([][]convert.Value, 3000)
		for i := range rows {
			rows[i] = append(pair(1, "bad"), number(int64(i)))
		}
		for _, outcome := range []error{errSpoiled, nil, nil} {
			wantEqual(t, d.Transact(ctx, "pairs", func() error {
				scratch, err := d.Scratch(ctx, table)
				must(t, err)
				must(t, d.Copy(ctx, scratch, rows))
				wantEqual(t, d.read(d.Quote(scratch.Name), "count(*)"), "3000")
				return outcome
			}), outcome)
		}
	})
}

func TestContractInAndSame(t *testing.T) {
	onEachPath(t, func(t *testing.T, d *database) {
		const large = 1<<62 + 1
		ctx, table := t.Context(), pairs(t, d)
		must(t, d.Copy(ctx, table, [][]convert.Value{pair(1, "a"), pair(2, "A"), pair(3, `"{,`), {number(large), {Null: true}}}))
		wantEqual(t, d.read("pairs a JOIN pairs b ON "+d.Same([]string{"a.v"}, []string{"b.v"}), "count(*)"), "4")
		deleted, err := d.Exec(ctx, "DELETE FROM pairs WHERE "+d.In("k", "$1")+" OR "+d.In("v", "$2"), []int64{7, large}, []string{`"{,`, "a"})
		must(t, err)
		wantEqual(t, deleted, 3)
		wantEqual(t, d.read("pairs", "v"), "A")
	})
}

func TestContractKeysOnTextAreExact(t *testing.T) {
	onEachPath(t, func(t *testing.T, d *database) {
		ctx := t.Context()
		table, err := layout{name: "$1 '", columns: columnsOf(convert.Text, "k"), key: []string{"k"}}.ensure(ctx, d)
		must(t, err)
		keys := []string{"a", "A", "á", "ss", "ß", "007", "7", "😀", "😁", `\`, `'`, "\\\n"}
		if !d.is("sqlserver") { // which pads text to compare it
			keys = append(keys, "a ")
		}
		must(t, d.Copy(ctx, table, mapped(keys, func(key string) []convert.Value { return []convert.Value{text(key)} })))
		for _, key := range keys {
			var found string
			var all []string
			must(t, d.Query(ctx, "SELECT k FROM "+d.Quote(table.Name)+" WHERE k = $1", []any{key}, []any{&found}, func() { all = append(all, found) }))
			wantEqual(t, fmt.Sprintf("%q", all), fmt.Sprintf("[%q]", key))
		}
	})
}

func TestContractALockHoldsOffOtherConnections(t *testing.T) {
	onEachPath(t, func(t *testing.T, d *database) {
		ctx, table, other := t.Context(), pairs(t, d), openDatabase(t, d.kind, d.url)
		count := func(on *database) error {
			return on.Transact(ctx, "pairs", func() error {
				var rows int64
				if err := on.Query(ctx, "SELECT count(*) FROM pairs", nil, []any{&rows}, func() {}); err != nil {
					return err
				}
				return on.Copy(ctx, table, [][]convert.Value{pair(rows, "a")}) // a repeat, if the other has counted meanwhile
			})
		}
		var both errgroup.Group
		for _, on := range []*database{d, other} {
			both.Go(func() (err error) {
				for i := 0; i < 10 && err == nil; i++ {
					err = count(on)
				}
				return err
			})
		}
		must(t, both.Wait())
		wantEqual(t, d.read("pairs", "count(*)"), "20")
	})
}
