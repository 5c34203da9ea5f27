package main

import "testing"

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
