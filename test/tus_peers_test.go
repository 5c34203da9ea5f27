//go:build peers

package test

import (
	"os"
	"strings"
	"testing"
)

func TestTusAndRangeExamplesWorkAsWritten(t *testing.T) {
	if os.Getenv("DXP_TEST_TUS_PYTHON") == "" {
		t.Fatal(`DXP_TEST_TUS_PYTHON is not set: run eval "$(scripts/peers start tuspy)"`)
	}
	h, content := startHub(t, examples(t, "rest.md", "yaml")[0]), string(noise(1, 3<<20))
	h.write("scan.h5", content)
	h.write("upload.py", examples(t, "transfers.md", "python")[0])
	h.shell(examples(t, "rest.md", "sh")[0] + `URL=$URL ERP=$ERP "$DXP_TEST_TUS_PYTHON" upload.py` + "\n" + strings.Join(examples(t, "transfers.md", "sh")[1:], "\n"))
	equal(t, h.queue("orders").Messages, 2)
	h.dxp("get", "orders", "in", "--count", "2").ok()
	for _, name := range []string{"in/scan.h5", "in/copy.h5", "fetched.h5"} {
		equal(t, h.read(name) == content, true)
	}
}
