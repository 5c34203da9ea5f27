//go:build peers

package test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dxp/internal/remote/remotetest"
)

// trustIn returns the settings for a server, for the inside of { }.
func trustIn(server remotetest.Server) string {
	keys, _ := json.Marshal(server.Trust.HostKeys)
	return fmt.Sprintf("key: %q, ca: %q, host_keys: %s", server.Trust.Key, server.Trust.CA, strings.Replace(string(keys), "null", "{}", 1))
}

func passwordOf(t *testing.T, address string) string {
	u, err := url.Parse(address)
	must(t, err)
	password, _ := u.User.Password()
	return password
}

func onEachServer(t *testing.T, test func(*testing.T, remotetest.Server)) {
	t.Parallel()
	for kind, start := range remotetest.Kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

func TestPublishingToRealServers(t *testing.T) {
	onEachServer(t, func(t *testing.T, server remotetest.Server) {
		h := startHub(t, fmt.Sprintf(`
queues: {out: {}}
publications:
  partner: {from: queue/out, schedule: "0 0 29 2 *", to: [%q], %s}
`, server.URL, trustIn(server)))
		files := someFiles(100)
		h.putAll("out", files)
		h.dxp("publish", "partner").ok()
		h.killWhileFilling(server.Dir, 2, len(files))
		h.awaitEmptyQueues()
		holdsFiles(t, server.Dir, files)

		id := strings.Fields(h.dxp("send", "out", "a message").ok())[0]
		h.putAll("out", map[string]string{"a\r\nDELE empty": "a", `..\b`: "b"})
		files[id], files["a%0D%0ADELE empty"], files["%2E.%5Cb"] = "a message", "a", "b"
		h.dxp("publish", "partner").ok()
		h.awaitEmptyQueues()
		holdsFiles(t, server.Dir, files)
		if password := passwordOf(t, server.URL); password != "" && strings.Contains(h.dxp("export").ok()+h.dxp("status", "--json").ok(), password) {
			t.Error("the password came back")
		}
	})
}

func TestAnUnknownHostKeyShowsInTheStatus(t *testing.T) {
	t.Parallel()
	server := remotetest.OpenSSH(t)
	h := startHub(t, fmt.Sprintf("queues: {in: {}}\ncollections: {c: {from: %q, to: in, key: %q}}", server.URL, server.Trust.Key))
	for _, fingerprint := range server.Trust.HostKeys {
		h.await("the status shows the fingerprint", func() bool { return strings.Contains(h.dxp("status").ok(), fingerprint) })
	}
}

func TestCollectingFromRealServers(t *testing.T) {
	onEachServer(t, func(t *testing.T, server remotetest.Server) {
		files := someFiles(60)
		place := func(name, content string) {
			path := filepath.Join(server.Dir, name)
			must(t, os.WriteFile(path+".tmp", []byte(content), 0o644))
			must(t, os.Rename(path+".tmp", path))
		}
		for name, content := range files {
			place(name, content)
		}
		log := strings.Repeat("a line\n", 100_000)
		place("logger.log", log+"2")
		h := startHub(t, fmt.Sprintf(`
queues: {in: {}}
apps: {station: {send: [in]}}
collections:
  station: {from: %q, to: queue/in, app: station, every: 100ms, settle: 0s, follow: ["*.log"], move_to: done, %s}
`, server.URL, trustIn(server)))
		done := filepath.Join(server.Dir, "done")
		h.killWhileFilling(done, 1, len(files))
		place("logger.log", log+"23.5\n")
		h.await("all is collected", func() bool { return len(filesBelow(done)) == len(files) && h.queue("in").Messages >= len(files)+4 })
		holdsFiles(t, done, files)

		files["logger.log"] = log + "23.5\n"
		h.dxp("get", "in", "got", "--wait", (300 * time.Millisecond).String()).ok()
		holdsFiles(t, h.path("got"), files)
	})
}

func TestMailToARealServer(t *testing.T) {
	t.Parallel()
	dir := remotetest.Setting(t, "DXP_TEST_SMTP_DIR", "smtp")
	content, mark := string(noise(2, 1<<20)), fmt.Sprint(time.Now().UnixNano())
	config := "topics: {news: {}}\npublications:\n"
	for name, server := range map[string]string{
		"starttls": os.Getenv("DXP_TEST_SMTP"), "implicit": os.Getenv("DXP_TEST_SMTPS"), "wrong": strings.Replace(os.Getenv("DXP_TEST_SMTP"), "@", "x@", 1),
	} {
		config += fmt.Sprintf(`  %s: {from: topic/news, to: ["mailto:%[1]s-%s@example.org"], ca: %s/cert.pem, mail: {server: %q, from: dxp@example.org}}`+"\n", name, mark, dir, server)
	}
	h := startHub(t, config)
	h.putAll("topic/news", map[string]string{"report.bin": content})
	for _, name := range []string{"starttls", "implicit"} {
		h.await("the mail arrives", func() bool {
			for _, mail := range filesBelow(filepath.Join(dir, "mail", "new")) {
				if strings.Contains(mail, "X-RcptTo: "+name+"-"+mark) {
					contains(t, mail, "Subject: "+name+": report.bin", "attachment; filename=report.bin")
					equal(t, strings.Contains(strings.Join(strings.Fields(mail), ""), base64.StdEncoding.EncodeToString([]byte(content))), true)
					return true
				}
			}
			return false
		})
	}
	h.await("the wrong password shows", func() bool { return strings.Contains(h.dxp("status").ok(), "waiting: log in: 535") })
}

func TestSambaSharesAreAnInboxAndAnOutbox(t *testing.T) {
	t.Parallel()
	server, err := url.Parse(remotetest.Setting(t, "DXP_TEST_SMB", "samba"))
	must(t, err)
	s, app := newSite(t), server.User.Username()
	for _, dir := range []string{"in #1; 气象", "other"} {
		must(t, os.Mkdir(s.path(dir), 0o700))
	}
	h := s.serve(fmt.Sprintf(`
queues: {in: {}, out: {}}
apps: {%s: {send: [in], receive: [out]}, other: {send: [in]}}
folders:
  气象 in: {path: "in #1; 气象", to: in, app: %[1]s, settle: 200ms, delete: true}
  outbox: {path: out, from: out, app: %[1]s}
  other: {path: other, to: in, app: other}
`, app))
	included := filepath.Join(os.Getenv("DXP_TEST_SMB_DIR"), "..", "shares.conf")
	must(t, os.WriteFile(included, []byte(h.dxp("shares", "--owner", app).ok()), 0o600))
	smbclient := func(share, commands string) (string, error) {
		cmd := exec.CommandContext(h.context(), "smbclient", "//"+server.Hostname()+"/"+share, "--port", server.Port(), "--configfile", os.DevNull, "--user", app, "--command", commands)
		cmd.Dir, cmd.Env = h.Dir, append(os.Environ(), "PASSWD="+passwordOf(t, server.String()), "LC_ALL=C.UTF-8")
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	succeeds := func(out string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatalf("smbclient: %v\n%s", err, out)
		}
		return out
	}

	h.write("reading.csv", "23.5")
	succeeds(smbclient("气象 in", "put reading.csv"))
	contains(t, h.dxp("receive", "in", "--count", "1", "--json").ok(), `"sender":"`+app+`"`, "reading.csv")
	h.await("the inbox is empty", func() bool { return len(filesBelow(h.path("in #1; 气象"))) == 0 })

	h.putAll("out", map[string]string{"order.xml": "<order/>"})
	h.awaitEmptyQueues()
	h.write("out/.dxp-unfinished.part", "")
	equal(t, strings.Contains(succeeds(smbclient("outbox", "ls; get order.xml; del order.xml")), "unfinished"), false)
	equal(t, h.read("order.xml"), "<order/>")

	refusal, _ := smbclient("other", "put reading.csv")
	contains(t, refusal, "NT_STATUS_ACCESS_DENIED")
}
