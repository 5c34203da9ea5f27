//go:build peers

package test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"dxp/client"
)

const ftpConfig = `
queues: {surface: {}}
apps:
  station-54511: {send: [queue/surface], receive: [queue/surface], files: {settle: 10ms}}
`

// ftpHub is a hub with both FTP ports, and the station's secret.
type ftpHub struct {
	*hub
	explicit, implicit, secret string
}

func startFTPHub(t *testing.T, config string, flags ...string) *ftpHub {
	t.Helper()
	t.Parallel()
	var probes [2]net.Listener
	for i := range probes {
		var err error
		probes[i], err = net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
	}
	h := &ftpHub{explicit: probes[0].Addr().String(), implicit: probes[1].Addr().String()}
	must(t, probes[0].Close())
	must(t, probes[1].Close())
	h.hub = startHub(t, config, append(flags, "--tls", "--ftp", h.explicit, "--ftps", h.implicit)...)
	profile, err := client.LoadProfile(h.path(h.key("station-54511")))
	must(t, err)
	h.secret = profile.Secret
	h.write("ca.pem", profile.CA)
	return h
}

func (h *ftpHub) program(name string, args ...string) command {
	cmd := exec.CommandContext(h.context(), name, args...)
	cmd.Dir = h.Dir
	return command{cmd, h.t}.env("PATH="+os.Getenv("PATH"), "HOME="+h.Dir, "LANG=C.UTF-8")
}

func (h *ftpHub) curl(path string, args ...string) command {
	return h.program("curl", append(args, "-sS", "--ssl-reqd", "--cacert", "ca.pem", "--user", "station-54511:"+h.secret, "ftp://"+h.explicit+path)...)
}

// received takes one file from the queue, which must then be empty.
func (h *ftpHub) received(name, content string) {
	h.t.Helper()
	dir := h.t.TempDir()
	h.dxp("get", "surface", dir, "--count", "1", "--wait", "60s").ok()
	got, err := os.ReadFile(dir + "/" + name)
	must(h.t, err)
	equal(h.t, string(got), content)
	equal(h.t, h.queue("surface").Messages, 0)
}

func TestCurlOverFTPS(t *testing.T) {
	h := startFTPHub(t, ftpConfig, "--ftp-passive-ports", "32000-32099")
	content := string(noise(1, 1<<20))
	h.write("radar.bin", content)
	// Active mode is left to lftp: with TLS, curl 7.88 fails at it against any server.
	for _, mode := range [][]string{{"--epsv"}, {"--disable-epsv", "--tls-max", "1.2"}} {
		h.curl("/send/surface/", append(mode, "-T", "radar.bin")...).ok()
		equal(t, h.curl("/send/surface/radar.bin", mode...).ok(), content)
		h.received("radar.bin", content)
	}
	equal(t, h.curl("/send/surface/radar.bin", "--range", "10-19").ok(), content[10:20])
	_, log := h.program("curl", "-v", "--cacert", "ca.pem", "--user", "station-54511:"+h.secret, "ftps://"+h.implicit+"/home/").exits(0)
	contains(t, log, "(|||320", "< 226")
	_, log = h.program("curl", "-v", "--user", "station-54511:"+h.secret, "ftp://"+h.explicit+"/").exits(67)
	equal(t, strings.Contains(log, "> PASS"), false)
}

func TestCurlResumesAfterEitherSideIsKilled(t *testing.T) {
	h := startFTPHub(t, ftpConfig, "--ftp-plain")
	content := string(noise(2, 50<<20))
	h.write("big.bin", content)
	size := func(name string) (n int) {
		out, _ := h.curl("/send/surface/"+name, "--head").Output()
		_, length, _ := strings.Cut(string(out), "Content-Length: ")
		_, _ = fmt.Sscan(length, &n) // 0 until the file is there
		return n
	}
	for _, victim := range []string{"hub", "client"} {
		// Without TLS, nothing marks the end of the data. The pipe stays open, so the upload stalls at 40%.
		upload := h.program("curl", "-sS", "--user", "station-54511:"+h.secret, "-T", "-", "ftp://"+h.explicit+"/send/surface/"+victim)
		pipe, err := upload.StdinPipe()
		must(t, err)
		process := upload.start()
		_, err = pipe.Write([]byte(content[:20<<20]))
		must(t, err)
		h.await("20 MiB have arrived", func() bool { return size(victim) == 20<<20 })
		if victim == "hub" {
			h.restart()
		}
		process.Kill()
		kept := size(victim)
		if kept < 4<<20 {
			t.Errorf("only %d bytes were kept", kept)
		}
		sent := h.curl("/send/surface/"+victim, "-C", "-", "-T", "big.bin", "-w", "%{size_upload}").ok()
		equal(t, sent, strconv.Itoa(len(content)-kept))
		h.received(victim, content)
	}
}

func TestALoggerAppendsOverFTP(t *testing.T) {
	db := newSQLite(t)
	h := startFTPHub(t, ftpConfig+fmt.Sprintf(`
databases: {main: %q}
formats: {minute: {fields: {minute: {type: int}, temp: {type: float}}}}
loads: {minute: {queue: surface, format: minute, database: main, table: readings, append: true}}
`, db.url))
	const header, path = "minute,temp\n", "/send/surface/current.csv"
	h.curl(path).exits(78)
	whole := ""
	for i, piece := range []string{header + "1,20.5\n", "2,20.6\n", "3,20.7\n", header + "4,20.8\n"} {
		if i > 0 {
			contains(t, h.curl(path, "--head").ok(), fmt.Sprint("Content-Length: ", len(whole)))
			equal(t, h.curl(path).ok(), whole)
		}
		h.curl(path, "--append", "-T", "-").input(piece).ok()
		whole += piece
		h.await("the line is loaded", func() bool {
			var last int
			return db.QueryRow("SELECT max(minute) FROM readings").Scan(&last) == nil && last == i+1
		})
	}
	h.awaitEmptyQueues()
	equal(t, db.number("SELECT count(*) FROM readings"), 4)
	equal(t, h.queue("surface").Dead, 0)
}

func TestLftpMirrorsAndResumes(t *testing.T) {
	h := startFTPHub(t, ftpConfig)
	content := string(noise(3, 300_000))
	h.write("tree/气温 1.csv", "one")
	h.write("tree/deep/radar.bin", content)
	h.write("part.bin", content[:100_000])
	for i, settings := range []string{"open ftp://" + h.explicit, "set ftp:passive-mode off; set ftp:use-mlsd off; open ftp://" + h.explicit, "open ftps://" + h.implicit} {
		out := h.program("lftp", "-c", fmt.Sprintf(`set cmd:fail-exit on; set net:max-retries 1; set ssl:ca-file ca.pem; %s; user station-54511 %s
			mirror -R tree /home/%[3]d; mirror /home/%[3]d back%[3]d
			put part.bin -o /home/%[3]d.bin; put -c tree/deep/radar.bin -o /home/%[3]d.bin; get /home/%[3]d.bin
			set xfer:use-temp-file on; set xfer:temp-file-name *.part; put tree/deep/radar.bin -o /send/surface/radar.bin
			rm -r /home/%[3]d; cls -1 /home/`, settings, h.secret, i)).ok()
		equal(t, h.read(fmt.Sprintf("back%d/气温 1.csv", i)), "one")
		equal(t, h.read(fmt.Sprintf("back%d/deep/radar.bin", i)), content)
		equal(t, h.read(fmt.Sprintf("%d.bin", i)), content)
		equal(t, len(lines(out)), i+1)
		h.received("radar.bin", content)
	}
}

func TestRcloneOverFTPS(t *testing.T) {
	h := startFTPHub(t, ftpConfig)
	host, port, _ := net.SplitHostPort(h.explicit)
	password := strings.TrimSpace(h.program("rclone", "obscure", "--", h.secret).ok())
	rclone := func(args ...string) string {
		return h.program("rclone", append(args, "--ftp-host", host, "--ftp-port", port, "--ftp-user", "station-54511", "--ftp-pass", password,
			"--ftp-explicit-tls", "--ca-cert", "ca.pem", "--retries", "1", "--low-level-retries", "1")...).env("SSL_CERT_FILE=ca.pem").ok()
	}
	content := string(noise(4, 300_000))
	h.write("tree/empty", "")
	h.write("tree/deep/radar.bin", content)
	rclone("sync", "tree", ":ftp:/home/tree")
	rclone("check", "--download", "tree", ":ftp:/home/tree")
	rclone("copy", "tree/deep", ":ftp:/send/surface")
	h.await("the file is sent", func() bool { return h.queue("surface").Messages == 1 })
	rclone("move", ":ftp:/receive/surface", "fetched")
	equal(t, h.read("fetched/radar.bin"), content)
	equal(t, h.queue("surface").Messages, 0)
}

func TestTheDocumentedScriptForOldStations(t *testing.T) {
	h := startFTPHub(t, ftpConfig, "--ftp-plain")
	page, err := os.ReadFile("../docs/ftp-server.md")
	must(t, err)
	script := regexp.MustCompile(`(?s)open hub\.example\.org.*?quit\n`).FindString(string(page))
	script = strings.NewReplacer("hub.example.org 2121", strings.Replace(h.explicit, ":", " ", 1), "SECRET", h.secret).Replace(script)
	line := strings.Replace(regexp.MustCompile(`(?m)^ftp -A .*`).FindString(string(page)), "ftp", "tnftp -d", 1)
	content := "a,b\r\n1,2\n" + string(noise(5, 50_000))
	for _, script := range []string{script, strings.Replace(script, "binary\n", "", 1)} {
		h.write("send.ftp", script)
		h.write("obs.csv", content)
		h.program("sh", "-c", line).ok()
		contains(t, h.read("send.log"), "the node will connect")
		h.received("obs.csv", content)
	}
	h.write("send.ftp", strings.Replace(script, h.secret, "wrong", 1))
	h.write("obs.csv", content)
	h.program("sh", "-c", line).exits(1)
	equal(t, h.read("obs.csv"), content)
}
