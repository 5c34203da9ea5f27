package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestAListOfAppsIsLimited(t *testing.T) {
	var list strings.Builder
	for i := range maxRoster + 1 {
		fmt.Fprintln(&list, i)
	}
	if _, err := (&roster{}).parse(list.String()); !strings.Contains(fmt.Sprint(err), "10000 apps") {
		t.Errorf("got %v", err)
	}
}
