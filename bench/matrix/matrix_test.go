package matrix

import (
	"errors"
	"flag"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

func axesOf(args ...string) (Axes, error) {
	a, flags := DefaultAxes(), flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	a.Register(flags)
	err := flags.Parse(args)
	return a, err
}

func TestFlagsChooseCells(t *testing.T) {
	for args, want := range map[string]int{
		"-features queue -interfaces amqp":                          7,
		"-features queue -interfaces amqp -full":                    24,
		"-features request -interfaces rest -full":                  12, // a call is never in a deep queue
		"-features transaction -interfaces soap":                    0,
		"-features topic,file -sizes 64KiB -clients 8 -depths 1000": 14,
	} {
		if a, err := axesOf(strings.Fields(args)...); err != nil || len(a.cells()) != want {
			t.Errorf("%s: %d cells, %v; want %d", args, len(a.cells()), err, want)
		}
	}
	for _, args := range []string{"-features=queues", "-sizes=3", "-clients=0", "-depths=deep"} {
		if _, err := axesOf(args); err == nil {
			t.Errorf("%s was accepted", args)
		}
	}
}

func TestReportShowsFailuresAndEndsWithTheWorst(t *testing.T) {
	a, err := axesOf("-features=queue", "-interfaces=amqp,rest", "-sizes=1KiB,100", "-clients=1", "-depths=0")
	if err != nil {
		t.Fatal(err)
	}
	cells, lost := a.cells(), errors.New("message 3 has not arrived")
	got := a.report([]result{
		{cell: cells[0], ours: outcome{"dxp", 90_000, nil}, peers: []outcome{{"slow", 10_000, nil}, {"fast", 30_000, nil}}},
		{cell: cells[1], ours: outcome{"dxp", 50, nil}, peers: []outcome{{"slow", 100, nil}, {"fast", 900, lost}}},
		{cell: cells[2], ours: outcome{"dxp", 7, nil}},
		{cell: cells[3], ours: outcome{"dxp", 7, lost}},
	}, 1)
	for _, want := range []string{
		"| queue | 90.0k, 3.0× fast | 7.00, no peer |\n",
		"| queue, REST | **failed** |\n",
		"- queue by AMQP, 100 B, 1 client: fast failed: message 3 has not arrived\n",
		"Of 2 cells that have a peer, dxp is ahead in 1, level in 0 and behind in 1.",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
	if !strings.HasSuffix(got, "| queue, AMQP, 100 B | 50.0 | slow 100 | **0.50×** |\n") {
		t.Errorf("it ends otherwise:\n%s", got)
	}
}

func TestTimeBoxGrowsPassesToTheBox(t *testing.T) {
	for limit, want := range map[int][]int{1e6: {10, 320, 1000, 1000, 1000}, 100: {10, 100, 100, 100}, 1: {10, 10, 10, 10}} {
		var counts []int
		rate, err := timeBox(time.Second, 10, 0, limit, func(count int) (time.Duration, error) {
			counts = append(counts, count)
			if len(counts) == len(want) { // a stall
				return time.Minute, nil
			}
			return time.Duration(count) * time.Millisecond, nil
		})
		if err != nil || rate != 1000 || !slices.Equal(counts, want) {
			t.Errorf("limit %d: passes of %v at %v a second, %v; want %v", limit, counts, rate, err, want)
		}
	}
}
