package main

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestTableShowsMediansAndRatios(t *testing.T) {
	times := func(seconds ...float64) (rounds [][]figure) {
		for _, s := range seconds {
			rounds = append(rounds, []figure{{name: "time, s", value: s, speed: 1 / s}, {name: "rows/s", value: 6000 / s}})
		}
		return rounds
	}
	got := table(scenario{name: "race", job: "A job", contenders: []contender{{name: "ours"}, {name: "theirs"}}},
		[][][]figure{times(3, 0.5, 2), times(5, 60, 4)})
	want := `### race

A job.

| system | time, s | rows/s | first row is faster by |
| --- | ---: | ---: | ---: |
| ours | 2.00 (0.500–3.00) | 3,000 (2,000–12,000) | 1.00× |
| theirs | 5.00 (4.00–60.0) | 1,200 (100–1,500) | 2.50× |
`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestWorkloadCatchesRepeatsAndDamage(t *testing.T) {
	w := newWorkload(rand.NewChaCha8([32]byte{}), 3)
	damaged := slices.Clone(w.bodies[2])
	damaged[bodySize-1]++
	if err := w.receive(w.bodies[1]); err != nil {
		t.Error(err)
	}
	for name, body := range map[string][]byte{"repeated": w.bodies[1], "damaged": damaged, "empty": nil, "unknown": []byte("00000003")} {
		if w.receive(body) == nil {
			t.Errorf("a %s body was accepted", name)
		}
	}
}

func TestPipelineKeepsToItsWindow(t *testing.T) {
	for inFlight, want := range map[int]string{1: "s0 c0 s1 c1 s2 c2", 2: "s0 s1 c0 s2 c1 c2", 9: "s0 s1 s2 c0 c1 c2"} {
		var steps []string
		err := pipeline(newWorkload(rand.NewChaCha8([32]byte{}), 3), inFlight, func(body []byte) (string, error) {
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
