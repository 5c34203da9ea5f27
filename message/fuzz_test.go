package message

import (
	"testing"
)

func FuzzDestination(f *testing.F) {
	for _, text := range []string{"orders", "queue/a,topic/b.c", "topic/a.*.#", "topic/>", "type/001", "reply/*", "temp-queue/x@east"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, _ := ParseDestinations(text)
		for _, d := range list {
			if again, err := ParseDestination(d.String()); err != nil || again != d {
				t.Errorf("%v came back as %v: %v", d, again, err)
			}
		}
		if d, err := ParsePattern(text); err == nil {
			if again, err := ParsePattern(d.String()); err != nil || again != d || d.Kind == Topic && !d.HasWildcard() && !d.Matches(d) {
				t.Errorf("the pattern %v came back as %v: %v", d, again, err)
			}
		}
	})
}

func FuzzID(f *testing.F) {
	f.Add("9f2c41d07ab35e68-1798898765432100")
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := ParseID(text); err == nil {
			if again, err := ParseID(id.String()); err != nil || again != id {
				t.Errorf("%v came back as %v: %v", id, again, err)
			}
		}
	})
}
