package test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dxp/fault"
)

// attempt is one send or transaction, as its client saw it.
type attempt struct {
	names        []string // of its messages, which no other has
	began, ended time.Duration
	err          error
	// fleeting is set if the node may lose it, and unordered if it goes by another way than the rest.
	fleeting, unordered bool
	// spell is set if all of it went over one connection to one member.
	spell spell
}

// spell is a connection. It lies within one turn of its member, which ends them all when it is no longer active.
type spell struct {
	member     string
	connection int64
}

// history is all that the clients have seen.
type history struct {
	origin   time.Time
	mu       sync.Mutex
	attempts []attempt
}

// record runs an attempt, which may add to its description.
func (h *history) record(a attempt, run func(*attempt) error) error {
	a.began = time.Since(h.origin)
	a.err = run(&a)
	a.ended = time.Since(h.origin)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.attempts = append(h.attempts, a)
	return a.err
}

// judge returns what is wrong, given the names of the stored messages in their order.
func (h *history) judge(stored []string) (wrongs []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	places := map[string]int{}
	for place, name := range stored {
		if _, again := places[name]; again {
			wrongs = append(wrongs, name+" is stored twice")
		}
		places[name] = place
	}
	return slices.Concat(wrongs, h.judgeOutcomes(places), h.judgeOrder(places), h.judgeSpells())
}

func (h *history) judgeOutcomes(places map[string]int) (wrongs []string) {
	sent := 0
	for _, a := range h.attempts {
		found := 0
		for _, name := range a.names {
			if _, stored := places[name]; stored {
				found++
			}
		}
		switch sent += found; {
		case found > 0 && found < len(a.names):
			wrongs = append(wrongs, fmt.Sprint(a.names, " is stored in part"))
		case found == 0 && a.err == nil && !a.fleeting:
			wrongs = append(wrongs, fmt.Sprint(a.names, " was acknowledged at ", a.ended, ", and is lost"))
		case found > 0 && fault.CodeOf(a.err) == fault.Full:
			wrongs = append(wrongs, fmt.Sprint(a.names, " was refused, and is stored"))
		}
	}
	if sent < len(places) {
		wrongs = append(wrongs, fmt.Sprint(len(places)-sent, " stored messages were never sent"))
	}
	return wrongs
}

// judgeOrder wants what was acknowledged before another began to be stored before it.
func (h *history) judgeOrder(places map[string]int) (wrongs []string) {
	ordered := slices.DeleteFunc(slices.Clone(h.attempts), func(a attempt) bool {
		_, stored := places[a.names[0]]
		return !stored || a.fleeting || a.unordered
	})
	slices.SortFunc(ordered, func(a, b attempt) int { return cmp.Compare(places[a.names[0]], places[b.names[0]]) })
	var latest attempt // to begin, of those that are stored earlier
	for _, a := range ordered {
		if a.err == nil && a.ended < latest.began {
			wrongs = append(wrongs, fmt.Sprint(a.names, " is stored after ", latest.names, ", which began after its acknowledgement"))
		}
		if a.began > latest.began {
			latest = a
		}
	}
	return wrongs
}

// judgeSpells looks for a member that acknowledged before and after another did, in one turn.
func (h *history) judgeSpells() (wrongs []string) {
	type span struct{ from, to time.Duration } // in which the member was certainly serving
	acknowledged := slices.DeleteFunc(slices.Clone(h.attempts), func(a attempt) bool { return a.err != nil || a.spell.member == "" })
	spans := map[spell]span{}
	for _, a := range acknowledged {
		s, known := spans[a.spell]
		if !known {
			s.from = a.ended
		}
		spans[a.spell] = span{min(s.from, a.ended), max(s.to, a.began)}
	}
	for spell, s := range spans {
		if i := slices.IndexFunc(acknowledged, func(a attempt) bool {
			return a.spell.member != spell.member && s.from < a.began && a.ended < s.to
		}); i >= 0 {
			a := acknowledged[i]
			wrongs = append(wrongs, fmt.Sprintf("two members acknowledged at once: %s from %v to %v, and %s at %v", spell.member, s.from, s.to, a.spell.member, a.ended))
		}
	}
	return wrongs
}

func TestTheJudgeOfHistoriesFindsEachWrong(t *testing.T) {
	by := func(member string, connection int64, at time.Duration, names ...string) attempt {
		return attempt{names: names, began: at, ended: at + 1, spell: spell{member, connection}}
	}
	refused := attempt{names: []string{"r"}, err: fault.New(fault.Full, "no room")}
	sound := []attempt{by("A", 1, 10, "a"), by("B", 1, 20, "b", "c"), by("A", 2, 30, "d"), refused}
	for _, c := range []struct {
		attempts     []attempt
		stored, want string
	}{
		{sound, "a b c d", ""},
		{sound, "a b c", "is lost"},
		{sound, "a b c d d", "stored twice"},
		{sound, "a b d", "stored in part"},
		{sound, "a b c d r", "was refused"},
		{sound, "a b c d x", "never sent"},
		{sound, "a d b c", "is stored after"},
		{[]attempt{sound[0], sound[1], by("A", 1, 30, "d")}, "a b c d", "at once"},
	} {
		wrongs := (&history{attempts: c.attempts}).judge(strings.Fields(c.stored))
		equal(t, len(wrongs), min(len(c.want), 1))
		contains(t, fmt.Sprint(wrongs), c.want)
	}
}
