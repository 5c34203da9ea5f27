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

func TestSeededDamageToTheStateIsNamedOrHarmless(t *testing.T) {
	r := newRig(t)
	for round := range 3 {
		for i := range 40 {
			r.write(fmt.Sprint("file-", round, i), "1")
		}
		r.once()
	}
	path := filepath.Join(r.State, agent.StateFile)
	sound, err := os.ReadFile(path)
	r.must(err)
	want, err := agent.ExportState(r.State)
	r.must(err)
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
		dir := filepath.Join(r.State, fmt.Sprint(round))
		r.must(os.Mkdir(dir, 0o700))
		r.must(os.WriteFile(filepath.Join(dir, agent.StateFile), damaged, 0o600))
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
