package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/internal/nettest"
	"dxp/message"
)

// lineToHub returns a proxy, and the flag by which a command goes through it.
func (h *hub) lineToHub() (*nettest.Proxy, string) {
	line := nettest.Start(h.t, strings.TrimPrefix(h.Admin.URLs[0], "http://"), nettest.Link{})
	return line, "--url=http://" + line.Address()
}

func (h *hub) awaitStall(stalled <-chan struct{}) {
	h.t.Helper()
	select {
	case <-stalled:
	case <-h.context().Done():
		h.t.Fatal("the transfer never came as far as the stall")
	}
}

func TestALargeFileResumesWhenBothSidesAreKilled(t *testing.T) {
	t.Parallel()
	const size, mostRepeated = 40 << 20, 16 << 20
	content := string(noise(1, size))
	for _, send := range [][]string{{"put", "work", "out/big"}, {"agent", "out", "--to", "work", "--once", "--settle", "0"}} {
		h := startHub(t, oneQueue)
		h.write("out/big", content)
		line, through := h.lineToHub()
		interrupt := func(args []string, meanwhile func()) {
			stalled := line.StallAt(size * 3 / 4)
			first := h.dxp(append(args, through)...).start()
			h.awaitStall(stalled)
			first.Kill()
			line.Cut()
			h.restart()
			meanwhile()
			line.Mend()
			h.dxp(append(args, through)...).ok()
		}
		interrupt(send, func() {
			equal(t, h.queue("work").Messages, 0)
			contains(t, h.dxp("status").ok(), "INCOMPLETE UPLOAD", "big")
		})
		equal(t, h.queue("work").Messages, 1)
		interrupt([]string{"get", "work", "in", "--count", "1"}, func() {
			_, err := os.Stat(h.path("in/big"))
			equal(t, os.IsNotExist(err), true)
		})
		if line.Up() > size+mostRepeated || line.Down() > size+mostRepeated {
			t.Errorf("%s sent %d bytes of %d, and get fetched %d", send[0], line.Up(), size, line.Down())
		}
		equal(t, h.read("in/big") == content, true)
		left, err := os.ReadDir(h.path("in"))
		must(t, err)
		equal(t, len(left), 1)
	}
}

func TestASlowLargeFileHoldsUpOnlyItsOwnNextVersion(t *testing.T) {
	t.Parallel()
	h := startHub(t, oneQueue)
	line, through := h.lineToHub()
	files := []string{h.write("old/big", string(noise(1, 5<<20))), h.write("new/big", "newer"), h.write("small", "small")}

	stalled := line.StallAt(1 << 20)
	put := h.dxp(append([]string{"put", "work", through}, files...)...).start()
	h.awaitStall(stalled)
	h.await("the small file is stored", func() bool { return h.queue("work").Messages == 1 }, put)
	line.Mend()
	must(t, put.Wait())

	stalled = line.StallAt(1 << 20)
	get := h.dxp("get", "work", "in", "--count", "4", "--overwrite", through).start()
	h.awaitStall(stalled)
	h.dxp("put", "work", h.write("later", "later")).ok()
	h.await("the small files are saved", func() bool { return h.queue("work").Messages == 2 }, get)
	saved, err := filepath.Glob(h.path("in/[a-z]*"))
	must(t, err)
	equal(t, strings.Join(saved, " "), h.path("in/later")+" "+h.path("in/small"))
	line.Mend()
	must(t, get.Wait())
	equal(t, h.read("in/big"), "newer")
}

func TestMoreVersionsThanGetHoldsMayFollowALargeFile(t *testing.T) {
	t.Parallel()
	h := startHub(t, "queues: {q: {}}")
	c := h.client()
	h.dxp("put", "q", h.write("a", string(noise(1, 5<<20)))).ok()
	const versions = 100 // 25 MiB
	for i := range uint64(versions) {
		_, err := c.SendAsync(t.Context(), "q", &message.Message{File: &message.File{Name: "a"}, Body: noise(i, message.MaxInline)})
		must(t, err)
	}
	must(t, c.Flush(t.Context()))
	equal(t, len(lines(h.dxp("get", "q", "out", "--overwrite", "--count", "101").ok())), versions+1)
	equal(t, h.read("out/a") == string(noise(versions-1, message.MaxInline)), true)
}
