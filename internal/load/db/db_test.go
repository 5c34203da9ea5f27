package db

import (
	"fmt"
	"strings"
	"testing"

	"dxp/internal/convert"
)

func TestOnlyTrueParametersAreReplaced(t *testing.T) {
	syntax := NewSyntax("`[^`]*`")
	for sql, want := range map[string]string{
		"SELECT $2, $1, $2":                        "SELECT <1>, <0>, <1>",
		"'it''s $3' \"$3\" `$3` /* $3 */ a$3=$1$2": "'it''s $3' \"$3\" `$3` /* $3 */ a$3=<0><1>",
		"$1":                          "the statement lacks $2",
		"$1 $2 $99999999999999999999": "the statement has $99999999999999999999",
	} {
		got, err := syntax.Replace(sql, 2, func(i int) string { return fmt.Sprintf("<%d>", i) })
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", sql, got)
		}
	}
}

func FuzzReplaceTouchesOnlyParameters(f *testing.F) {
	f.Add("SELECT '$1', $1 /* $2")
	syntax := NewSyntax()
	f.Fuzz(func(t *testing.T, sql string) {
		got, _ := syntax.Replace(sql, 1, func(int) string { return "$1" })
		if strings.ReplaceAll(got, "0", "") != strings.ReplaceAll(sql, "0", "") { // $01 is $1
			t.Errorf("%q became %q", sql, got)
		}
	})
}

func TestFit(t *testing.T) {
	for _, c := range []struct {
		column Column
		value  convert.Value
		fits   bool
	}{
		{Column{Type: convert.Decimal, Rounds: true, Scale: 1}, convert.Value{Text: []byte("100.500")}, true},
		{Column{Type: convert.Decimal, Rounds: true, Scale: 1}, convert.Value{Text: []byte("0.05")}, false},
		{Column{Type: convert.Float, Rounds: true, Scale: 6}, convert.Value{Float: 1e-7}, false},
		{Column{Type: convert.Float, Rounds: true}, convert.Value{Float: 1e22}, true},
		{Column{Type: convert.Time, Rounds: true, Scale: 3}, convert.Value{Int: -1000}, true},
		{Column{Type: convert.Time, Rounds: true, Scale: 3}, convert.Value{Int: -1001}, false},
		{Column{Type: convert.Time, Rounds: true, Scale: 7}, convert.Value{Int: 1}, true},
		{Column{Type: convert.Time, Rounds: true, Stored: "smalldatetime"}, convert.Value{Int: 1e6}, false},
		{Column{Type: convert.Time, Rounds: true}, convert.Value{Null: true}, true},
		{Column{Required: true}, convert.Value{Null: true}, false},
	} {
		if err := Fit(&Table{Columns: []Column{c.column}}, [][]convert.Value{{c.value}}); (err == nil) != c.fits {
			t.Errorf("%+v in %+v: got %v", c.value, c.column, err)
		}
	}
}
