package sqlserver

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	mssql "github.com/microsoft/go-mssqldb"

	"dxp/internal/convert"
	"dxp/internal/load/db"
)

// These tests need no server. The contract suite in package load takes the address of one.

func TestOnlyValuesThatTheDriverKeepsExactGoStraightIn(t *testing.T) {
	for _, c := range []struct {
		t                      convert.Type
		kind                   string
		size, precision, scale int64
		straight               bool
	}{
		{convert.Text, "nvarchar", -1, 0, 0, true},
		{convert.Text, "nvarchar", 510, 0, 0, true},
		{convert.Text, "varchar", 10, 0, 0, false},
		{convert.Int, "bigint", 8, 19, 0, true},
		{convert.Int, "int", 4, 10, 0, false},
		{convert.Float, "float", 8, 53, 0, true},
		{convert.Time, "datetime2", 8, 26, 6, true},
		{convert.Time, "datetime2", 6, 19, 0, false},
		{convert.Decimal, "decimal", 17, 38, 12, false},
	} {
		column := db.Column{Type: c.t}
		if column.Stored, _ = declaration(c.kind, c.size, c.precision, c.scale); needsText(column) == c.straight {
			t.Errorf("%v into %s: straight should be %v", c.t, column.Stored, c.straight)
		}
	}
}

func TestLengthsCountUTF16Units(t *testing.T) {
	table := &db.Table{Columns: []db.Column{{Name: "id", Stored: "nvarchar(3)"}}}
	for text, fits := range map[string]bool{"气象站": true, "abcd": false, "a😀": true, "😀😀": false} {
		if err := checkRanges(table, [][]convert.Value{{{Text: []byte(text)}}}); (err == nil) != fits {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestListsTravelAsJSON(t *testing.T) {
	sql, args, err := bind("SELECT "+Quote("a]$2")+" WHERE $1 = $2 -- $3", []any{[]int64{1<<62 + 1}, "x"})
	if got, want := fmt.Sprintln(sql, args, err), "SELECT [a]]$2] WHERE @p1 = @p2 -- $3 [[4611686018427387905] x] <nil>\n"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestTheFirstErrorThatBlamesTheDataIsTheReason(t *testing.T) {
	repeat, ended := mssql.Error{Number: 2627, Message: "repeated"}, mssql.Error{Number: 3621, Message: "The statement has been terminated."}
	ended.All = []mssql.Error{repeat, ended}
	if refusal, ok := errors.AsType[*db.Refusal](classify(errors.Join(ended))); !ok || !refusal.Conflict || refusal.Reason != "repeated" {
		t.Errorf("got %+v", refusal)
	}
	for _, err := range []error{nil, mssql.Error{Number: 1222}, mssql.Error{Number: 9002}, errors.New("broken")} {
		if _, refused := errors.AsType[*db.Refusal](classify(err)); refused {
			t.Errorf("%v blames the data", err)
		}
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	for _, url := range []string{"sqlserver://sa:hunter2@127.0.0.1?database=x&encrypt=perhaps", "sqlserver://sa:hunter2@127.0.0.1:port?database=x"} {
		if _, err := Open(t.Context(), url); err == nil || !strings.Contains(err.Error(), "URL is refused") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAMillisecondFitsDatetime2ButNotDatetime(t *testing.T) {
	for kind, fits := range map[string]bool{"datetime": false, "datetime2": true} {
		column := db.Column{Type: convert.Time, Scale: exactScale(kind, 3)}
		column.Stored, column.Rounds = declaration(kind, 8, 23, 3)
		if err := db.Fit(&db.Table{Columns: []db.Column{column}}, [][]convert.Value{{{Int: 1000}}}); (err == nil) != fits {
			t.Errorf("%s: %v", kind, err)
		}
	}
}
