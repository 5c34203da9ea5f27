package test

import (
	"crypto/ed25519"
	"database/sql"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	_ "github.com/ncruces/go-sqlite3/driver" // for database/sql
	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

const sftpConfig = `
queues: {in: {}, surface: {}}
apps: {station: {send: [in, surface], receive: [in], files: {ssh_keys: [%q], quota: 100MB}}}
databases: {main: "sqlite:main.db"}
formats: {hourly: {type: csv, fields: {station: {}, temp: {type: float}}}}
loads: {surface: {queue: surface, format: hourly, database: main, table: readings, append: true}}
`

// sftpHub is a hub that serves SFTP. Its folder has the station's key as user_key.
type sftpHub struct {
	*hub
	port       int
	host, user ssh.Signer
}

func startSFTPHub(t *testing.T) *sftpHub {
	t.Helper()
	return newSite(t).serveSFTP()
}

func (s *site) serveSFTP() *sftpHub {
	t := s.t
	t.Helper()
	key := func(name string, seed uint64) ssh.Signer {
		private := ed25519.NewKeyFromSeed(noise(seed, ed25519.SeedSize))
		block, err := ssh.MarshalPrivateKey(private, "")
		must(t, err)
		s.write(name, string(pem.EncodeToMemory(block)))
		signer, err := ssh.NewSignerFromKey(private)
		must(t, err)
		return signer
	}
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, probe.Close())
	h := &sftpHub{port: probe.Addr().(*net.TCPAddr).Port, host: key("host_key", 1), user: key("user_key", 2)}
	h.hub = s.serve(fmt.Sprintf(sftpConfig, ssh.MarshalAuthorizedKey(h.user.PublicKey())), "--sftp", probe.Addr().String(), "--sftp-host-key", "host_key")
	return h
}

func (h *sftpHub) connect() (*sftp.Client, *ssh.Client) {
	h.t.Helper()
	conn, err := ssh.Dial("tcp", fmt.Sprint("127.0.0.1:", h.port), &ssh.ClientConfig{
		User: "station", Auth: []ssh.AuthMethod{ssh.PublicKeys(h.user)}, HostKeyCallback: ssh.FixedHostKey(h.host.PublicKey()),
	})
	must(h.t, err)
	h.t.Cleanup(func() { _ = conn.Close() })
	c, err := sftp.NewClient(conn)
	must(h.t, err)
	return c, conn
}

func writeBySFTP(c *sftp.Client, name string, flags int, content []byte) error {
	f, err := c.OpenFile(name, os.O_WRONLY|os.O_CREATE|flags)
	if err != nil {
		return err
	}
	if _, err := f.Write(content); err != nil {
		return err
	}
	return f.Close()
}

// wantOnly wants queue in to hold one file.
func (h *sftpHub) wantOnly(name string, content []byte) {
	h.t.Helper()
	equal(h.t, h.queue("in").Messages, 1)
	dir := h.t.TempDir()
	h.dxp("get", "in", dir, "--count", "1").ok()
	got, err := os.ReadFile(dir + "/" + name)
	must(h.t, err)
	equal(h.t, string(got), string(content))
}

func TestAnSFTPCloseOutlivesAKill(t *testing.T) {
	t.Parallel()
	h := startSFTPHub(t)
	const clients = 4
	content := func(name string) []byte { return append([]byte(name), make([]byte, len(name)%2*300_000)...) }
	var closed [clients]atomic.Int64
	var uploading sync.WaitGroup
	for i := range clients {
		c, _ := h.connect()
		uploading.Go(func() {
			for n := 0; ; n++ {
				name := fmt.Sprint(i, "-", n)
				first := "/send/in/" + name + []string{"", ".part"}[i%2]
				if writeBySFTP(c, first, os.O_TRUNC, content(name)) != nil || i%2 == 1 && c.Rename(first, "/send/in/"+name) != nil {
					return
				}
				closed[i].Add(1)
			}
		})
	}
	h.await("files have been closed", func() bool { return closed[0].Load() > 12 && closed[1].Load() > 12 })
	h.restart()
	uploading.Wait()

	c, _ := h.connect()
	infos, err := c.ReadDir("/receive/in")
	must(t, err)
	waiting := map[string]int64{}
	for _, info := range infos {
		waiting[info.Name()] = info.Size()
	}
	for i := range clients {
		for n := range closed[i].Load() + 1 {
			name := fmt.Sprint(i, "-", n)
			size, sent := waiting[name]
			if _, err := c.Stat("/send/in/" + name); sent || n < closed[i].Load() || err == nil {
				equal(t, size, int64(len(content(name))))
			}
			delete(waiting, name)
		}
	}
	equal(t, fmt.Sprint(waiting), "map[]") // a repeat would have a name of its own
}

func TestAnSFTPUploadResumesAfterAKill(t *testing.T) {
	t.Parallel()
	h, whole := startSFTPHub(t), noise(3, 24<<20)
	c, _ := h.connect()
	f, err := c.Create("/send/in/big")
	must(t, err)
	_, err = f.Write(whole[:20<<20])
	must(t, err)
	h.restart()
	contains(t, h.dxp("status").ok(), "INCOMPLETE UPLOAD", "big", "broke off")
	equal(t, h.queue("in").Messages, 0)

	c, _ = h.connect()
	f, err = c.OpenFile("/send/in/big", os.O_WRONLY|os.O_APPEND)
	must(t, err)
	size, err := f.Seek(0, io.SeekEnd)
	must(t, err)
	if size < 4<<20 {
		t.Errorf("only %d bytes were kept", size)
	}
	_, err = f.Write(whole[size:])
	must(t, err)
	must(t, f.Close())
	h.wantOnly("big", whole)
}

func TestALoggerThatAppendsBySFTPHasEachRowLoadedOnce(t *testing.T) {
	t.Parallel()
	h := startSFTPHub(t)
	size := 0
	for i, text := range []string{"station,temp\nS1,1\n", "S1,2", "3.5\n", "station,temp\nS1,100\n"} {
		if i == 2 {
			h.restart()
		}
		c, _ := h.connect()
		must(t, writeBySFTP(c, "/send/surface/current.csv", os.O_APPEND, []byte(text)))
		h.awaitEmptyQueues()
		info, err := c.Stat("/send/surface/current.csv")
		must(t, err)
		size += len(text)
		equal(t, info.Size(), int64(size))
	}
	equal(t, h.queue("surface").Dead, 0)
	equal(t, h.readings(), "1 23.5 100")
}

func TestALoggerMayUploadItsFileAndThenAppend(t *testing.T) {
	t.Parallel()
	h := startSFTPHub(t)
	c, _ := h.connect()
	for name, padding := range map[string]int{"short.csv": 0, "long.csv": 40_000} {
		must(t, writeBySFTP(c, "/send/surface/"+name, os.O_TRUNC, fmt.Appendf(nil, "station,temp\nS%0*d,1\n", padding, 1)))
		for _, line := range []string{"S1,2\n", "S1,3\n"} {
			must(t, writeBySFTP(c, "/send/surface/"+name, os.O_APPEND, []byte(line)))
		}
	}
	h.awaitEmptyQueues()
	equal(t, h.queue("surface").Dead, 0)
	equal(t, h.readings(), "1 1 2 2 3 3")
}

func (h *sftpHub) readings() (temps string) {
	h.t.Helper()
	db, err := sql.Open("sqlite3", "file:"+h.path("main.db"))
	must(h.t, err)
	defer func() { _ = db.Close() }()
	must(h.t, db.QueryRow("SELECT group_concat(printf('%g', temp), ' ' ORDER BY temp) FROM readings").Scan(&temps))
	return temps
}
