package convert

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// agreesWithLibrary reports whether the short way was taken.
func agreesWithLibrary(t *testing.T, source, text string) bool {
	pattern, err := regexp.Compile(source)
	if err != nil || pattern.NumSubexp() == 0 {
		return false
	}
	p, want := newRowPattern(pattern), pattern.FindSubmatchIndex([]byte(text))
	if got := p.groups(nil, []byte(text)); !slices.Equal(got, want[min(len(want), 2):]) {
		t.Fatalf("%s on %q gives %v, want %v", source, text, got, want)
	}
	return p.runs != nil && p.matchGreedily(make([]int, 2*pattern.NumSubexp()), []byte(text))
}

func TestGreedyMatchesAreTheLibrarys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(n int, parts ...string) (text string) {
		for range n {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	parts := strings.Fields(`a (a*) (\d+) \s* (.{1,2}) (?:a(1))? (?i:A) [^1]+? (\S?) ^ $ (a|1a) (a1)* \b (a{0}) (?:a1){0,1} (?:a1){0} (?:a1){1}`)
	taken := 0
	for range 4000 {
		if agreesWithLibrary(t, some(3, parts...), some(4, "a", "1", " ", "\n", "A")) {
			taken++
		}
	}
	if taken < 40 {
		t.Errorf("the short way was taken only %d times", taken)
	}
}

func FuzzGreedyMatch(f *testing.F) {
	f.Add(`^(?P<a>\w+)\s+T=(-?\d+(?:\.\d+)?)$`, "A T=-1.5")
	f.Fuzz(func(t *testing.T, source, text string) { agreesWithLibrary(t, source, text) })
}
