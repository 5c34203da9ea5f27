package jsonrows_test

import (
	"strings"
	"testing"

	"dxp/internal/convert/jsonrows"
	"dxp/internal/convert/rowstest"
)

func TestARecordWithListsIsLimited(t *testing.T) {
	half := `"` + strings.Repeat("x", 1<<19) + `",`
	for count, refused := range map[int]bool{4: false, 65: true} {
		got := rowstest.Read(t, jsonrows.JSON, spec("", "a[*]"), rowstest.File(`{"b": [`+strings.Repeat(half, count)+`0], "a": [1]}`))
		if len(got) != 1 || strings.Contains(got[0], "longer") != refused {
			t.Errorf("%d halves of a MiB gave %.100q", count, got)
		}
	}
}
