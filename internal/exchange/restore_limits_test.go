package exchange

import (
	"io"
	"strings"
	"testing"

	"dxp/fault"
)

func TestARestoreReadsNoPartWithoutEnd(t *testing.T) {
	f := start(t, "queues: {q: {}}")
	endless := readerFunc(func(p []byte) (int, error) { return len(p), nil })
	refused := func(err error, code fault.Code, words string) {
		t.Helper()
		if fault.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %s with %q", err, code, words)
		}
	}
	r, err := NewRestorer(Options{})
	f.must(err)
	r.maxState, r.maxPart = 1<<20, 1<<20
	refused(r.Add(partState, endless), fault.TooLarge, "more memory")

	f.must(f.x.Backup(f.ctx, func(name string, content io.Reader) error { return r.Add(name, content) }))
	for _, name := range []string{partPack, partAudit + "1", "other"} {
		refused(r.Add(name, endless), fault.Damaged, "larger than any")
	}
	refused(r.Add(partPack, strings.NewReader("\x00")), fault.Damaged, "does not fit its index")
	refused(r.Add(partPack, strings.NewReader("\x7f"+strings.Repeat("\x00", 400))), fault.Damaged, "does not fit its index")
}
