//go:build peers

package test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"dxp/client"
)

// startSSHClients is startSFTPHub with ssh_config, in which the hub is called hub.
func startSSHClients(t *testing.T) *sftpHub {
	t.Parallel()
	h := startSFTPHub(t)
	h.write("known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", h.port, ssh.MarshalAuthorizedKey(h.host.PublicKey())))
	h.write("ssh_config", fmt.Sprintf("HostName 127.0.0.1\nPort %d\nUser station\nIdentityFile %q\nIdentitiesOnly yes\nUserKnownHostsFile %q\nBatchMode yes\n",
		h.port, h.path("user_key"), h.path("known_hosts")))
	return h
}

// try runs a client in the hub's folder, which is its home too, and returns all that it printed.
func (h *sftpHub) try(input, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(h.context(), program, args...)
	cmd.Dir, cmd.Stdin, cmd.Env = h.Dir, strings.NewReader(input), append(os.Environ(), "HOME="+h.Dir, "LC_ALL=C.UTF-8")
	said, err := cmd.CombinedOutput()
	return string(said), err
}

func (h *sftpHub) run(input, program string, args ...string) string {
	h.t.Helper()
	said, err := h.try(input, program, args...)
	if err != nil {
		h.t.Fatalf("%s %q: %v\n%s", program, args, err, said)
	}
	return said
}

func (h *sftpHub) sftp(commands ...string) string {
	h.t.Helper()
	return h.run(strings.Join(commands, "\n"), "sftp", "-F", "ssh_config", "-b", "-", "hub")
}

// cutUpload sends the start of a file, and drops the connection.
func (h *sftpHub) cutUpload(name string, start []byte) {
	h.t.Helper()
	c, conn := h.connect()
	f, err := c.Create("/send/in/" + name)
	must(h.t, err)
	_, err = f.Write(start)
	must(h.t, err)
	must(h.t, conn.Close())
	h.await("the upload shows as incomplete", func() bool { return strings.Contains(h.dxp("status").ok(), "broke off") })
}

func TestOpenSSHSFTP(t *testing.T) {
	h, large := startSSHClients(t), string(noise(1, 3<<20))
	h.write("day/large", large)
	h.write("day/hours/气温.csv", "small")
	then := time.Unix(1_000_000_000, 0)
	must(t, os.Chtimes(h.path("day/large"), then, then))
	listing := h.sftp("put -rpf day /send/in", "put day/large /send/in/x.part", "rename /send/in/x.part /send/in/x", "chmod 600 /send/in/x",
		"ls -l /receive/in/day", "get -r /receive/in back", "rm /receive/in/day/hours/*", "rm /receive/in/day/large")
	contains(t, listing, "3145728 Sep  9  2001 large", "drwxr-xr-x")
	equal(t, h.read("back/day/large")+h.read("back/day/hours/气温.csv"), large+"small")
	h.wantOnly("x", []byte(large))

	h.write("back/start", large[:1000])
	h.sftp("put day/large /home/a", "reget /home/a back/start")
	equal(t, h.read("back/start"), large)
	contains(t, h.sftp("-put day/large /receive/in/a", "-ln /home/a /home/b"), "can only be read and deleted")
}

func TestOpenSSHResumesAfterARestart(t *testing.T) {
	h, whole := startSSHClients(t), noise(2, 50_000_000)
	h.write("big", string(whole))
	h.cutUpload("big", whole[:20_000_000])
	h.restart()
	// Only the remainder can have been read, as the start of the file has changed since.
	h.write("big", string(make([]byte, 20_000_000))+string(whole[20_000_000:]))
	h.sftp("reput big /send/in/big")
	h.wantOnly("big", whole)
}

func TestOpenSSHShipsAGrowingLog(t *testing.T) {
	h := startSSHClients(t)
	c, _ := h.connect()
	must(t, writeBySFTP(c, "/send/surface/log.csv", os.O_APPEND, []byte("station,temp\n")))
	for _, text := range []string{"station,temp\nS1,1\nS1,2", "station,temp\nS1,1\nS1,23.5\n"} {
		h.write("log.csv", text)
		h.sftp("reput log.csv /send/surface/log.csv")
	}
	h.awaitEmptyQueues()
	equal(t, h.readings(), "1 23.5")
}

func TestOpenSSHSCP(t *testing.T) {
	h := startSSHClients(t)
	for _, content := range []string{string(noise(3, 1<<20)), "shorter", ""} {
		h.write("a", content)
		for _, folder := range []string{"/send/in", "/home"} {
			h.run("", "scp", "-F", "ssh_config", "-p", "a", "hub:"+folder)
			h.run("", "scp", "-F", "ssh_config", "hub:"+folder+"/a", "back")
			equal(t, h.read("back"), content)
		}
		h.wantOnly("a", []byte(content))
	}
	said, err := h.try("", "scp", "-F", "ssh_config", "-O", "a", "hub:/send/in")
	contains(t, fmt.Sprint(said, err), "without -O", "exit status 1")
	said, err = h.try("", "ssh", "-F", "ssh_config", "hub", "id")
	contains(t, fmt.Sprint(said, err), "no shell", "exit status 1")
}

func TestLftpOverSFTP(t *testing.T) {
	h, whole := startSSHClients(t), noise(4, 2<<20)
	lftp := func(commands string) string {
		return h.run("", "lftp", "--norc", "-c", "set cmd:fail-exit yes; set net:max-retries 1; set sftp:connect-program 'ssh -F ssh_config'; open sftp://hub; "+commands)
	}
	h.write("big", string(whole))
	h.cutUpload("big", whole[:500_000])
	lftp("put -c big -o /send/in/big")
	h.wantOnly("big", whole)

	h.write("day/hours/a", "1")
	h.write("day/b", "2")
	lftp("set xfer:use-temp-file yes; mirror -R day /send/in/day; mirror --Remove-source-files /receive/in back")
	equal(t, h.read("back/day/hours/a")+h.read("back/day/b"), "12")
	equal(t, h.queue("in").Messages, 0)
}

func TestCurlOverSFTP(t *testing.T) {
	h, whole := startSSHClients(t), noise(5, 2<<20)
	profile, err := client.LoadProfile(h.path(h.key("station")))
	must(t, err)
	base := fmt.Sprint("sftp://127.0.0.1:", h.port)
	h.write(".ssh/known_hosts", h.read("known_hosts"))
	curl := func(args ...string) string {
		return h.run("", "curl", append([]string{"--silent", "--show-error", "--user", "station:" + profile.Secret}, args...)...)
	}
	h.write("big", string(whole))
	h.cutUpload("big", whole[:500_000])
	curl("--upload-file", "big", "--continue-at", "-", base+"/send/in/")
	contains(t, curl(base+"/receive/in/"), "2097152", "big")
	equal(t, curl(base+"/receive/in/big"), string(whole))
	h.wantOnly("big", whole)

	for _, line := range []string{"station,temp\n", "S1,1\nS1,2", "3.5\n"} {
		curl("--append", "--upload-file", h.write("line", line), base+"/send/surface/log.csv")
	}
	h.awaitEmptyQueues()
	equal(t, h.readings(), "1 23.5")
}

func TestRcloneOverSFTP(t *testing.T) {
	h := startSSHClients(t)
	h.write("rclone.conf", fmt.Sprintf("[hub]\ntype = sftp\nhost = 127.0.0.1\nport = %d\nuser = station\nkey_file = user_key\nknown_hosts_file = known_hosts\n", h.port))
	rclone := func(args ...string) {
		h.run("", "rclone", append(args, "--config", "rclone.conf", "--retries", "1")...)
	}
	const files = 12
	name := func(i int) string { return fmt.Sprint(i%3, "/", i) }
	for i := range files {
		h.write("day/"+name(i), string(noise(uint64(i), i*100_000)))
	}
	rclone("copy", "day", "hub:/send/in")
	rclone("copy", "day", "hub:/send/in") // which finds them there, with their sizes and times
	equal(t, h.queue("in").Messages, files)
	rclone("move", "hub:/receive/in", "back", "--delete-empty-src-dirs")
	for i := range files {
		equal(t, h.read("back/"+name(i)), h.read("day/"+name(i)))
	}
	equal(t, h.queue("in").Messages, 0)
}
