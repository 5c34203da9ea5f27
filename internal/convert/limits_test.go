package convert_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestNumbersAndGroupsAreLimited(t *testing.T) {
	for cell, refused := range map[string]bool{
		"0." + strings.Repeat("0", 398): false, "0." + strings.Repeat("0", 399): true, "0e400": false, "0e401": true, "0e-401": true,
	} {
		if got := readOne(t, "{type: decimal}", cell); strings.HasPrefix(got, "!") != refused {
			t.Errorf("%.10s of %d characters gave %.100s", cell, len(cell), got)
		}
	}
	if _, err := compileYAML("unpivot: [1..4097]\nfields: {a: {}}"); !strings.Contains(fmt.Sprint(err), "4096 groups") {
		t.Errorf("too many groups gave %v", err)
	}
}
