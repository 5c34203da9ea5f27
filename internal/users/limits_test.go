package users

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"dxp/internal/exchange"
)

func TestPasswordsAndTheirChecksAreLimited(t *testing.T) {
	for length, refused := range map[int]bool{MinPassword - 1: true, MinPassword: false, MaxPassword: false, MaxPassword + 1: true} {
		if err := CheckPassword("li", strings.Repeat("气", length)); (err != nil) != refused {
			t.Errorf("%d characters gave %v", length, err)
		}
	}
	x, err := exchange.Open(exchange.Options{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = x.Close() }()
	s, err := Open(x, "http://hub")
	if err != nil || !s.waiting.TryAcquire(maxWaiting) {
		t.Fatal("there is no room for as many checks as the limit says: ", err)
	}
	if _, err := s.SignIn(t.Context(), "admin", "a long password", "192.0.2.1:1"); !errors.Is(err, errBusy) {
		t.Errorf("one more gave %v", err)
	}
}
