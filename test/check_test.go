package test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"dxp/bench/launch"
)

// flipIn flips a bit of a text in the one file below dir that holds it.
func (s *site) flipIn(dir, text string) {
	s.t.Helper()
	paths := filesWith(s.t, s.path(dir), text)
	if len(paths) != 1 {
		s.t.Fatalf("%q is in %v", text, paths)
	}
	content, err := os.ReadFile(paths[0])
	must(s.t, err)
	content[strings.Index(string(content), text)] ^= 1
	must(s.t, os.WriteFile(paths[0], content, 0o600))
}

func TestCheckNamesWhatIsLostAndSalvagesTheRest(t *testing.T) {
	t.Parallel()
	h := startHub(t, "queues: {work: {}}")
	ids := lines(h.dxp("send", "work", "the first").ok() + h.dxp("send", "work", "the second").ok() + h.dxp("send", "work", "the third").ok())
	h.dxp("put", "work", h.write("scan.h5", "a scan"+string(noise(1, 300<<10)))).ok()
	h.dxp("check").fails("a node is using")
	h.Kill()
	equal(t, h.dxp("check").ok(), "No damage. 4 messages and 0 kept files are sound.\n")

	h.flipIn("dxp-data/journal", "the second")
	h.flipIn("dxp-data/blobs", "a scan")
	h.dxp("serve", "--listen", "127.0.0.1:0").fails("is damaged", "dxp check")
	report, advice := h.dxp("check").exits(1)
	contains(t, report, "probably lost: "+ids[1]+" in work", "scan.h5 in work", "2 messages and 0 kept files are sound")
	contains(t, advice, "--salvage")
	asJSON, _ := h.dxp("check", "--json").exits(1)
	contains(t, asJSON, `"name":"scan.h5"`)

	h.dxp("check", "--salvage", "dxp-data/new").fails("within the data folder")
	h.dxp("check", "--salvage", ".").fails("is not empty")
	h.dxp("check", "--data", ".").fails("not a node's data folder")
	must(t, os.Rename(h.path("dxp-data"), h.path("old")))
	before := fmt.Sprint(tree(t, h.path("old")))
	contains(t, h.dxp("check", "--data", "old", "--salvage", "dxp-data").ok(), ids[1], "scan.h5")
	equal(t, fmt.Sprint(tree(t, h.path("old"))) == before, true)
	h.restart()
	equal(t, h.queue("work").Messages, 2)
	equal(t, h.dxp("receive", "work", "--count", "2").ok(), "the first\nthe third\n")
}

func TestADamagedBodyIsNeverDeliveredWholeAndBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	stomp := launch.FreeAddress()
	h := startHub(t, "queues: {work: {backoff: 10ms}}", "--stomp", stomp)
	body := "a scan" + strings.Repeat(".", 300<<10) + "its end"
	h.dxp("put", "work", h.write("scan.h5", body)).ok()
	h.flipIn("dxp-data/blobs", "a scan")
	subscribe := func() net.Conn {
		conn, err := net.Dial("tcp", stomp)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, "CONNECT\naccept-version:1.2\nhost:dxp\nlogin:%s\npasscode:%s\n\n\x00SUBSCRIBE\nid:1\ndestination:/queue/work\nack:client\n\n\x00", h.Admin.Name, h.Admin.Secret)
		must(t, err)
		return conn
	}
	in := bufio.NewReader(subscribe())
	_, err := in.ReadString(0)
	must(t, err)
	if got, err := in.ReadString(0); err == nil || strings.Contains(got, "its end") {
		t.Fatalf("the frame has %d bytes: %v", len(got), err)
	}
	subscribe()
	h.await("it is a dead letter", func() bool { return h.queue("work").Dead == 1 })
	contains(t, h.dxp("dead", "list").ok(), "does not match")
}
