package expression

import (
	"fmt"
	"strings"
	"testing"

	"github.com/expr-lang/expr/vm"
)

func TestSizeAndWorkAreLimited(t *testing.T) {
	if _, err := Compile("1" + strings.Repeat("+1", maxNodes/2)); !strings.Contains(fmt.Sprint(err), "nodes") {
		t.Errorf("a long expression gave %v", err)
	}
	p, err := Compile("map(1..2000, map(1..2000, #))")
	if err == nil {
		_, err = p.Run(&vm.VM{}, nil)
	}
	if !strings.Contains(fmt.Sprint(err), "budget") {
		t.Errorf("four million values gave %v", err)
	}
}
