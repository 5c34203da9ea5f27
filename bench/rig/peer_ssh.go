package rig

import (
	"errors"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"dxp/bench/launch"
	"dxp/internal/nettest"
)

// OpenSSHBroker is OpenSSH's server, with one folder.
func OpenSSHBroker(r *Round) (*Broker, error) {
	pids, options, err := StartSSH(r, nettest.Link{})
	if err != nil {
		return nil, err
	}
	dir := r.Path(ReceivedDir)
	options = append(options, "-o", "ControlPath="+r.Path("ssh"))
	b := &Broker{PIDs: pids, Files: fileServer{upload: dir, download: dir, Stored: Folder(dir), shell: SSHShell(options)}}
	settings, err := sshSettings(r, options)
	if err != nil {
		return nil, err
	}
	b.sftp = &url.URL{User: url.User(settings["user"]), Host: settings["hostname"] + ":" + settings["port"]}
	key, err := os.ReadFile(settings["identityfile"])
	if err != nil {
		return nil, err
	}
	if b.Files.key, err = ssh.ParsePrivateKey(key); err != nil {
		return nil, err
	}
	return b, shareSSH(r, options)
}

// ReceivedDir is where a peer stores the files that it is sent.
const ReceivedDir = "received"

// SSHCipher is the one that dxp's TLS uses, and OpenSSH's fastest here.
const SSHCipher = "aes128-gcm@openssh.com"

var sshPort = regexp.MustCompile(`(?m)^Port (\d+)`)

// StartSSH returns the server's processes, and the options by which ssh or sftp reaches it.
func StartSSH(r *Round, line nettest.Link) (servers []int, options []string, err error) {
	sshd, err := r.StartPeer("sshd")
	if err != nil {
		return nil, nil, err
	}
	settings, err := os.ReadFile(sshd.Address)
	if err != nil {
		return nil, nil, err
	}
	port := string(sshPort.FindSubmatch(settings)[1])
	address, err := r.Across(line, "127.0.0.1:"+port)
	options = []string{"-c", SSHCipher, "-F", sshd.Address, "-o", "HostKeyAlias=[127.0.0.1]:" + port, "-o", "Port=" + strings.TrimPrefix(address, "127.0.0.1:")}
	return sshd.PIDs, options, errors.Join(err, os.Mkdir(r.Path(ReceivedDir), 0o755))
}

// SSHShell is ssh with its options, as rsync takes it.
func SSHShell(options []string) string { return `ssh "` + strings.Join(options, `" "`) + `"` }

// Syncing is how rsync's files reach the disk.
type Syncing string

// rsync can sync only file by file, which for small files is far slower than one sync of the disk.
const (
	SyncEach Syncing = "`rsync --fsync`"
	SyncOnce Syncing = "`rsync` and one `sync`"
)

// Rsync sends no deltas, which is its fastest way with new files.
func (r *Round) Rsync(syncing Syncing, shell string, args ...string) *exec.Cmd {
	args = append([]string{"--whole-file", "--rsh", shell}, args...)
	if syncing == SyncEach {
		return r.Tool("rsync", append([]string{"--fsync"}, args...)...)
	}
	return r.Tool("sh", append([]string{"-c", `rsync "$@" && sync --file-system .`, "rsync"}, args...)...)
}

// sshSettings asks ssh how it would connect.
func sshSettings(r *Round, options []string) (map[string]string, error) {
	out, err := launch.Output(r.Tool("ssh", append(options, "-G", "peer")...))
	settings := map[string]string{}
	for line := range strings.Lines(string(out)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[name] = value
	}
	return settings, err
}

// shareSSH opens a connection for the round, which others with the same ControlPath go through.
func shareSSH(r *Round, options []string) error {
	master, err := r.start(r.Tool("ssh", append(options, "-M", "-N", "peer")...))
	if err != nil {
		return err
	}
	return launch.Await(r.Ctx, 20*time.Millisecond, func() (bool, error) {
		return r.Tool("ssh", append(options, "-O", "check", "peer")...).Run() == nil, nil
	}, master)
}
