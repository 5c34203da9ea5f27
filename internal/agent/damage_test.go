package agent_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"dxp/fault"
	"dxp/internal/agent"
)

// The state is a stored one, of 120 files: bbolt lays out a new one differently each time.
func TestSeededDamageToTheStateIsNamedOrHarmless(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	sound, err := os.ReadFile(filepath.Join("testdata", agent.StateFile))
	must(err)
	must(agent.CheckState("testdata"))
	want, err := agent.ExportState("testdata")
	must(err)
	root := t.TempDir()
	random, named := rand.New(rand.NewPCG(1, 0)), 0
	for round := range 400 {
		damaged, at := bytes.Clone(sound), random.IntN(len(sound))
		switch round % 4 {
		case 0:
			damaged = damaged[:at]
		case 1: // where a page says what it holds
			at = at&^4095 + at%96
			fallthrough
		default:
			damaged[at] ^= 1 << random.IntN(8)
		}
		dir := filepath.Join(root, fmt.Sprint(round))
		must(os.Mkdir(dir, 0o700))
		must(os.WriteFile(filepath.Join(dir, agent.StateFile), damaged, 0o600))
		if err := agent.CheckState(dir); fault.CodeOf(err) == fault.Damaged {
			named++
		} else if got, _ := agent.ExportState(dir); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("round %d: damage at byte %d has left %d of %d records: %v", round, at, len(got), len(want), err)
		}
	}
	if named < 50 {
		t.Errorf("only %d of the rounds hit anything", named)
	}
}
