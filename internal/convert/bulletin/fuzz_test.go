package bulletin_test

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"dxp/internal/convert/bulletin"
	"dxp/internal/convert/rows"
	"dxp/internal/convert/rowstest"
)

// FuzzBulletin covers headings, framing and the dates in file names, with a code that takes any report.
func FuzzBulletin(f *testing.F) {
	kind := bulletin.Code{
		Names:   []string{"time"},
		Preface: func(groups []string) int { return slices.Index(groups[:min(1, len(groups))], "AAXX") + 1 },
		Starts:  func(groups []string) bool { return bulletin.Fits(groups[0], "99999") },
		Decode:  func(r *bulletin.Report) error { return r.Time(r.HeadingTime()) },
	}.Kind()
	f.Add("A_SMXX01ABCD171200_C_EDZW_20230117120502.txt", "\x01\r\r\n123\r\r\nSMXX01 ABCD 171200 CCA\r\r\nAAXX\r\r\n54511 11111\r\r\n 333=\r\r\nNIL=\x03")
	f.Add("2026/03/x", "ZCZC 001\n202301171200 AAXX 54511=\n2020/05/01 00:02\n54511\nNNNN")
	f.Fuzz(func(t *testing.T, name, text string) {
		read := func(from io.Reader) []string {
			return rowstest.Read(t, kind, rows.Spec{Wanted: []string{"time"}}, &rows.File{Reader: from, Name: name, Accepted: time.Unix(1.8e9, 0)})
		}
		if whole, dripped := read(strings.NewReader(text)), read(iotest.OneByteReader(strings.NewReader(text))); !slices.Equal(whole, dripped) {
			t.Errorf("%q at once, and %q byte by byte", whole, dripped)
		}
	})
}
