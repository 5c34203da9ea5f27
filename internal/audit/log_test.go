package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/expect"
)

// memory is both the journal and the folder.
type memory struct {
	values, files map[string][]byte
	full          bool
}

func (m *memory) Stored(name string) []byte { return m.values[name] }

func (m *memory) Put(values map[string][]byte) error {
	maps.Copy(m.values, values)
	maps.DeleteFunc(m.values, func(_ string, value []byte) bool { return value == nil })
	return nil
}

func (m *memory) Write(_ context.Context, name string, content []byte) error {
	if m.full {
		return errors.New("no room")
	}
	m.files[name] = content
	return nil
}

func (m *memory) Read(_ context.Context, name string) ([]byte, error) {
	if m.files[name] == nil {
		return nil, fs.ErrNotExist
	}
	return m.files[name], nil
}

var must = expect.NoError

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func filled(t testing.TB, entries int) (*Log, *memory) {
	m := &memory{values: map[string][]byte{}, files: map[string][]byte{}}
	l, err := Open(m, m)
	must(t, err)
	for i := 1; i <= entries; i++ {
		must(t, l.Append(Entry{Time: start.Add(time.Duration(i) * time.Minute), Who: fmt.Sprint("u", i%3), Action: "queue.purge", Target: fmt.Sprint("Q", i), Outcome: Done}))
	}
	must(t, l.Seal(context.Background()))
	return l, m
}

func TestTamperingIsFound(t *testing.T) {
	const last = 2*PartSize + 10
	first := partName(0)
	lines := func(change func([][]byte) [][]byte) func(*memory) {
		return func(m *memory) { m.files[first] = bytes.Join(change(slices.Collect(bytes.Lines(m.files[first]))), nil) }
	}
	replace := func(old, with string) func(*memory) {
		return func(m *memory) { m.files[first] = bytes.Replace(m.files[first], []byte(old), []byte(with), 1) }
	}
	for name, c := range map[string]struct {
		tamper func(*memory)
		want   string
	}{
		"an edit":        {replace(`"Q7"`, `"Q8"`), "entry 7 has been changed"},
		"an added field": {replace(`"Q7"`, `"Q7","note":"x"`), "entry 7 has been changed"},
		"garbage":        {replace(`"Q7"`, `Q7`), "entry 7 cannot be read"},
		"a removal":      {lines(func(l [][]byte) [][]byte { return slices.Delete(l, 6, 7) }), "entry 7 is missing"},
		"a short part":   {lines(func(l [][]byte) [][]byte { return l[:len(l)-1] }), "entry 500 is missing"},
		"a lost part":    {func(m *memory) { delete(m.files, partName(1)) }, "entries 501 to 1000, is missing"},
		"a cut-off tail": {func(m *memory) { delete(m.values, entryKey(last)) }, "should reach entry 1010"},
		"an edit with a new hash": {lines(func(l [][]byte) [][]byte {
			var e Entry
			must(t, json.Unmarshal(l[6], &e))
			e.Who = "nobody"
			l[6] = e.after(Head{6, e.Prev}).Line()
			return l
		}), "entry 8 does not follow"},
	} {
		l, m := filled(t, last)
		if head, err := l.Verify(t.Context()); err != nil || head.Seq != last || len(m.values) != 11 {
			t.Fatalf("a sound log with %d values verifies as %v, %v", len(m.values), head, err)
		}
		c.tamper(m)
		if _, err := l.Verify(t.Context()); fault.CodeOf(err) != fault.Damaged || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestANotedHeadShowsARewrite(t *testing.T) {
	original, _ := filled(t, 5)
	known, err := ParseHeads([]string{original.Head().String()})
	must(t, err)
	forged, _ := filled(t, 4)
	if _, err := forged.Verify(t.Context(), known...); err == nil {
		t.Error("a shorter log passes")
	}
	must(t, forged.Append(Entry{Action: "other"}))
	if _, err := forged.Verify(t.Context(), known...); err == nil || !strings.Contains(err.Error(), "rewritten") {
		t.Errorf("a rewritten log gives %v", err)
	}
	must(t, original.Append(Entry{Action: "more"}))
	_, err = original.Verify(t.Context(), known...)
	must(t, err)
}

func TestEntriesWaitWhileNoFileCanBeWritten(t *testing.T) {
	l, m := filled(t, PartSize-1)
	m.full = true
	for range PartSize + 2 {
		must(t, l.Append(Entry{Action: "a"}))
	}
	if l.Seal(t.Context()) == nil {
		t.Fatal("sealed without a file")
	}
	for _, parts := range []int{0, 2} {
		l, err := Open(m, m)
		must(t, err)
		if head, err := l.Verify(t.Context()); err != nil || head.Seq != 2*PartSize+1 || len(l.Sealed()) != parts {
			t.Fatalf("got %v, %v and %v", head, err, l.Sealed())
		}
		m.full = false
		must(t, l.Seal(t.Context()))
	}
}

func TestSearch(t *testing.T) {
	l, _ := filled(t, PartSize+3)
	for want, filter := range map[string]Filter{
		"[503 502 501 500 499]": {Limit: 5},
		"[500 497]":             {Who: "u2", Before: 503, Limit: 2},
		"[503 502]":             {Since: start.Add(502 * time.Minute), Action: "queue"},
		"[77]":                  {Text: "q77"},
		"[]":                    {Outcome: Refused},
	} {
		var got []uint64
		must(t, l.Search(t.Context(), filter, func(e Entry) error {
			got = append(got, e.Seq)
			return nil
		}))
		if fmt.Sprint(got) != want {
			t.Errorf("%+v finds %v, not %s", filter, got, want)
		}
	}
}

func FuzzAnyTextVerifies(f *testing.F) {
	f.Add("<a>\n\xff\u2028\uFFFD")
	f.Add(strings.Repeat("气\x01", 9000))
	f.Fuzz(func(t *testing.T, text string) {
		l, _ := filled(t, 0)
		must(t, l.Append(Entry{Who: text, Door: text, From: text, Action: text, Target: text, Detail: text, Reason: text}))
		_, err := l.Verify(t.Context())
		must(t, err)
		if chain := (Chain{}); chain.Read(strings.NewReader("x"+text)) == nil {
			t.Error("text passes for a log")
		}
	})
}
