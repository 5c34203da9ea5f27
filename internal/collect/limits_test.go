package collect

import (
	"strings"
	"testing"

	"dxp/internal/config"
)

func TestFoldersAreEnteredOnlySoDeep(t *testing.T) {
	r := newRig(t, config.Pickup{})
	deepest := strings.Repeat("d/", maxDepth)
	r.write(deepest+"a", "1")
	r.write(deepest+"d/b", "2")
	r.settle()
	if got := r.take(); len(got) != 1 || !strings.HasPrefix(got[0], deepest+"a") {
		t.Errorf("got %q", got)
	}
}
