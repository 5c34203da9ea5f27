package auth

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"
)

func TestFailuresWaitLongerUpToALimitAndAreForgotten(t *testing.T) {
	const ms = time.Millisecond
	want := []time.Duration{0, 0, 0, 125 * ms, 250 * ms, 500 * ms, 1000 * ms, 2000 * ms, 2000 * ms}
	for name, attempt := range map[string]func(i int) (address, account string){
		"one address":      func(i int) (string, string) { return "192.0.2.1", fmt.Sprint("app", i) },
		"one account":      func(i int) (string, string) { return fmt.Sprint("192.0.2.", i), "app" },
		"one IPv6 network": func(i int) (string, string) { return fmt.Sprint("2001:db8::", i), fmt.Sprint("app", i) },
	} {
		brake, now := NewBrake(), time.Now()
		for range 2 {
			var got []time.Duration
			for i := range want {
				address, account := attempt(i)
				delay, _ := brake.Fail(netip.MustParseAddr(address), account, now)
				got = append(got, delay)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s: the delays are %v", name, got)
			}
			now = now.Add(memory + time.Minute)
		}
	}
}
