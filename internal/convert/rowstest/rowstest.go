// Package rowstest runs a reader in tests.
package rowstest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"dxp/internal/convert/rows"
)

// Read returns a file's rows as "LINE: CELL|CELL" or "LINE! REASON", and last "error: ..." for a FileError.
// Any other error fails the test.
func Read(t testing.TB, kind rows.Kind, spec rows.Spec, f *rows.File) []string {
	t.Helper()
	got, err := Try(kind, spec, f)
	if _, bad := errors.AsType[*rows.FileError](err); bad {
		return append(got, "error: "+err.Error())
	}
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// Try returns rows as Read does, and any error.
func Try(kind rows.Kind, spec rows.Spec, f *rows.File) (got []string, err error) {
	err = each(kind, spec, f, func(row *rows.Row) {
		if row.Reject != nil {
			got = append(got, fmt.Sprintf("%d! %v", row.Line, row.Reject))
		} else {
			got = append(got, fmt.Sprintf("%d: %s", row.Line, bytes.Join(row.Cells, []byte("|"))))
		}
	})
	return got, err
}

func each(kind rows.Kind, spec rows.Spec, f *rows.File, visit func(*rows.Row)) error {
	defer func() { _ = f.Close() }()
	open, err := kind.Compile(spec)
	if err != nil {
		return err
	}
	r, err := open(f)
	if err != nil {
		return err
	}
	for {
		row, err := r.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken source, not the end
			return r.Close()
		}
		if err != nil {
			return errors.Join(err, r.Close())
		}
		visit(row)
	}
}

// File returns a file that holds text.
func File(text string) *rows.File { return &rows.File{Reader: strings.NewReader(text)} }

// Same fails the test unless got is want. A wanted line that ends in … need only start so.
func Same(t testing.TB, got []string, want ...string) {
	t.Helper()
	same := len(got) == len(want)
	for i := 0; same && i < len(got); i++ {
		start, open := strings.CutSuffix(want[i], "…")
		same = got[i] == start || open && strings.HasPrefix(got[i], start)
	}
	if !same {
		t.Errorf("got  %.300q\nwant %.300q", got, want)
	}
}

// Expect checks the rows of text. A small one is also read a byte at a time, and from a source that fails.
func Expect(t testing.TB, kind rows.Kind, spec rows.Spec, text string, want ...string) {
	t.Helper()
	Same(t, Read(t, kind, spec, File(text)), want...)
	if len(text) > 8<<10 {
		return
	}
	Same(t, Read(t, kind, spec, &rows.File{Reader: iotest.OneByteReader(strings.NewReader(text))}), want...)
	if len(want) > 0 && strings.HasPrefix(want[len(want)-1], "error: ") {
		return
	}
	broken := fmt.Errorf("connection lost: %w", io.ErrUnexpectedEOF)
	for _, size := range []int{len(text) / 2, len(text)} {
		if _, err := Try(kind, spec, &rows.File{Reader: io.MultiReader(strings.NewReader(text[:size]), iotest.ErrReader(broken))}); !errors.Is(err, broken) {
			t.Errorf("a source that fails after %d bytes gave %v", size, err)
		}
	}
}

// Refused fails the test unless spec is a *rows.SettingError that holds want.
func Refused(t testing.TB, kind rows.Kind, spec rows.Spec, want string) {
	t.Helper()
	_, err := kind.Compile(spec)
	if _, ok := errors.AsType[*rows.SettingError](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("%+v: got %v, want a setting error with %q", spec, err, want)
	}
}

// Benchmark times the reading of text, which must have count good rows.
func Benchmark(b *testing.B, kind rows.Kind, spec rows.Spec, text string, count int) {
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		good := 0
		err := each(kind, spec, File(text), func(row *rows.Row) {
			if row.Reject == nil {
				good++
			}
		})
		if err != nil || good != count {
			b.Fatalf("%d good rows of %d; %v", good, count, err)
		}
	}
	b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "rows/s")
}

// Values checks the one row of text against "NAME=VALUE" pairs that are separated by commas.
func Values(t testing.TB, kind rows.Kind, text, pairs string) {
	t.Helper()
	var spec rows.Spec
	var want []string
	for pair := range strings.SplitSeq(pairs, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		spec.Wanted, want = append(spec.Wanted, name), append(want, value)
	}
	Same(t, Read(t, kind, spec, File(text)), "1: "+strings.Join(want, "|"))
}
