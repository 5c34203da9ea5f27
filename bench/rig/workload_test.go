package rig

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestWorkloadCatchesRepeatsAndDamage(t *testing.T) {
	w := NewWorkload(rand.NewChaCha8([32]byte{}), 3)
	damaged := slices.Clone(w.Bodies[2])
	damaged[BodySize-1]++
	if err := w.Receive(w.Bodies[1]); err != nil {
		t.Error(err)
	}
	for name, body := range map[string][]byte{"repeated": w.Bodies[1], "damaged": damaged, "empty": nil, "unknown": []byte("00000003")} {
		if w.Receive(body) == nil {
			t.Errorf("a %s body was accepted", name)
		}
	}
}

func TestPipelineKeepsToItsWindow(t *testing.T) {
	for inFlight, want := range map[int]string{1: "s0 c0 s1 c1 s2 c2", 2: "s0 s1 c0 s2 c1 c2", 9: "s0 s1 s2 c0 c1 c2"} {
		var steps []string
		err := Pipeline(NewWorkload(rand.NewChaCha8([32]byte{}), 3), inFlight, func(body []byte) (string, error) {
			number := string(body[numberDigits-1])
			steps = append(steps, "s"+number)
			return number, nil
		}, func(number string) error {
			steps = append(steps, "c"+number)
			return nil
		})
		if got := strings.Join(steps, " "); err != nil || got != want {
			t.Errorf("%d in flight: got %s, %v; want %s", inFlight, got, err, want)
		}
	}
}
