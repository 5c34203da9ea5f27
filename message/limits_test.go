package message

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestNamesListsAndTimesAreLimited(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	for limit, try := range map[string]func(more int) error{
		"a name": func(more int) error { return CheckName(x(MaxName + more)) },
		"destinations": func(more int) error {
			var names []string
			for i := range MaxDestinations + more {
				names = append(names, fmt.Sprint("q", i))
			}
			_, err := ParseDestinations(strings.Join(names, ","))
			return err
		},
		"a file's name": func(more int) error { return (&Message{File: &File{Name: x(maxFileName + more)}}).Check() },
		"a lifetime":    func(more int) error { return (&Message{TTL: maxWait + time.Duration(more)}).Check() },
		"a delay":       func(more int) error { return (&Message{Delay: maxWait + time.Duration(more)}).Check() },
	} {
		if at, past := try(0), try(1); at != nil || past == nil {
			t.Errorf("%s: at the limit %v, and past it %v", limit, at, past)
		}
	}
}
