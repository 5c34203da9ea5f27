package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// WithoutEvents lets the tests that need a node, which imports this package, turn events off.
func WithoutEvents(o *Options) { o.noEvents = true }

// MoreThanAWindow is a number of files that cannot all be in flight at once.
const MoreThanAWindow = windowMessages + batchMessages

func TestALaterStateFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	s, err := openState(dir, "/watched")
	if err != nil {
		t.Fatal(err)
	}
	s.put(headerTable, headerKey, &header{format: stateFormat + 1})
	if err := errors.Join(s.commit(), s.close()); err != nil {
		t.Fatal(err)
	}
	if _, err := openState(dir, "/watched"); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("got %v", err)
	}
}

func TestAChangedFileIsNotReadAsItWas(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	for _, later := range []string{"", "longer than before"} {
		if err := os.WriteFile(path, []byte("before"), 0o644); err != nil {
			t.Fatal(err)
		}
		st, _, err := statPath(path)
		if err = errors.Join(err, os.WriteFile(path, []byte(later), 0o644)); err != nil {
			t.Fatal(err)
		}
		_, smallErr := readSmall(path, st, false)
		_, largeErr := hashLarge(t.Context(), path, st)
		if !errors.Is(smallErr, errChanged) || !errors.Is(largeErr, errChanged) {
			t.Errorf("reading %q gave %v and %v", later, smallErr, largeErr)
		}
	}
}

func TestAnotherVersionIsNeverDeleted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	err := os.WriteFile(path, []byte("shipped"), 0o644)
	st, _, statErr := statPath(path)
	if err = errors.Join(err, statErr, os.WriteFile(path, []byte("not yet shipped"), 0o644)); err != nil {
		t.Fatal(err)
	}
	err = deleteVersion(path, st)
	if content, _ := os.ReadFile(path); !errors.Is(err, errChanged) || string(content) != "not yet shipped" {
		t.Errorf("got %v, and the file holds %q", err, content)
	}
}

func TestWholeLines(t *testing.T) {
	for _, c := range []struct{ head, data, want string }{
		{"a\n", "a\nb", "a\n"},
		{"a\r\n", "b\r", ""},
		{"a\r\n", "b\rc", ""},
		{"a\r", "a\r", ""},
		{"a\rb", "a\rb", "a\r"},
		{"a\rb\r", "b\r", "b\r"},
		{"abc", "abc", ""},
	} {
		if got := c.data[:wholeLines([]byte(c.data), c.head)]; got != c.want {
			t.Errorf("%q in a file that starts with %q: got %q, want %q", c.data, c.head, got, c.want)
		}
	}
}

func FuzzRecords(f *testing.F) {
	sample := encode("", &stream{name: "a\xff", sent: 7, ticket: ticket{"s", 1}, lost: true})
	f.Add(sample[:len(sample)-4])
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second stream
		first.fields(&codec{data: data, reading: true})
		if err := decode("key", encode("key", &first), &second); err != nil || first != second {
			t.Errorf("%+v came back as %+v (%v)", first, second, err)
		}
	})
}
