// Package expect holds the checks that tests share. Each ends the test when it fails.
package expect

import (
	"fmt"
	"strings"
	"testing"

	"dxp/fault"
)

// NoError fails on any error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Refusal wants a fault with the code, whose text holds the words.
func Refusal(t testing.TB, err error, code fault.Code, words string) {
	t.Helper()
	if fault.CodeOf(err) != code || !strings.Contains(fmt.Sprint(err), words) {
		t.Fatalf("got %s: %v; want %s with %q", fault.CodeOf(err), err, code, words)
	}
}
