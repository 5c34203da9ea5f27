package schedule

import (
	"testing"
	"time"
)

func FuzzSchedule(f *testing.F) {
	for _, text := range []string{"30 2 * * *", "*/7 1-5 29 2 mon,fri", "@daily", "@every 1h30m", "0 0 31 2 *"} {
		f.Add(text, uint32(1_900_000_000))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		s, err := Parse(text, "Europe/Berlin")
		if err != nil {
			return
		}
		from := time.Unix(int64(seconds), 0)
		next := s.Next(from)
		if next.IsZero() {
			return // no 29 February lies within the years that are searched
		}
		if last, missed := s.Missed(from, next); !next.After(from) || !missed || !last.Equal(next) {
			t.Errorf("after %v comes %v, but the last missed is %v", from, next, last)
		}
	})
}
