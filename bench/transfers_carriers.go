package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"dxp/bench/launch"
	"dxp/client"
	"dxp/internal/nettest"
)

// sshCipher is the one that dxp's TLS uses, and OpenSSH's fastest here.
const sshCipher = "aes128-gcm@openssh.com"

// transferHub is a hub, and the commands that move the cargo to and from it.
type transferHub struct {
	*hub
	put, agent, get func(flags ...string) *exec.Cmd
	far             []string // the flags for the cargo's line
}

func startTransferHub(r *round, c cargo, names []string) (*transferHub, error) {
	h, err := r.startHub(queueConfig, "--tls")
	if err != nil {
		return nil, err
	}
	profile, err := client.LoadProfile(h.profile)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(profile.URLs[0])
	if err == nil {
		address.Host, err = r.across(c.link, address.Host)
	}
	if err != nil {
		return nil, err
	}
	command := func(args ...string) func(...string) *exec.Cmd {
		return func(flags ...string) *exec.Cmd {
			return r.Command(r.ctx, append(append(args, "--profile", h.profile), flags...)...)
		}
	}
	put := []string{"put", dxpQueue}
	for _, name := range names {
		put = append(put, stationDir+"/"+name)
	}
	return &transferHub{
		hub: h, far: []string{"--url", address.String()}, put: command(put...),
		agent: command("agent", stationDir, "--to", dxpQueue, "--state", "agent-state", "--settle", "0s", "--once"),
		get:   command("get", dxpQueue, receivedDir, "--count", strconv.Itoa(len(names))),
	}, nil
}

func dxpPut(r *round, c cargo, names []string) (carriage, error) {
	h, err := startTransferHub(r, c, names)
	if err != nil {
		return carriage{}, err
	}
	return carriage{h.put(h.far...), h.servers(), h.get()}, nil
}

func dxpAgent(r *round, c cargo, names []string) (carriage, error) {
	h, err := startTransferHub(r, c, names)
	if err != nil {
		return carriage{}, err
	}
	return carriage{h.agent(h.far...), h.servers(), h.get()}, nil
}

func dxpGet(r *round, c cargo, names []string) (carriage, error) {
	h, err := startTransferHub(r, c, names)
	if err != nil {
		return carriage{}, err
	}
	_, err = launch.Output(h.put())
	return carriage{command: h.get(h.far...), servers: h.servers()}, err
}

var sshPort = regexp.MustCompile(`(?m)^Port (\d+)`)

// startSSH returns the server's processes, and the options by which ssh or sftp reaches it.
func startSSH(r *round, line nettest.Link) (servers []int, options []string, err error) {
	sshd, err := r.startPeer("sshd")
	if err != nil {
		return nil, nil, err
	}
	settings, err := os.ReadFile(sshd.address)
	if err != nil {
		return nil, nil, err
	}
	port := string(sshPort.FindSubmatch(settings)[1])
	address, err := r.across(line, "127.0.0.1:"+port)
	options = []string{"-c", sshCipher, "-F", sshd.address, "-o", "HostKeyAlias=[127.0.0.1]:" + port, "-o", "Port=" + strings.TrimPrefix(address, "127.0.0.1:")}
	return sshd.pids, options, errors.Join(err, os.Mkdir(r.path(receivedDir), 0o755))
}

// byRsync sends no deltas, which is its fastest way with new files.
func byRsync(up bool) carrier {
	return func(r *round, c cargo, _ []string) (carriage, error) {
		servers, options, err := startSSH(r, c.link)
		from, to := r.path(stationDir)+"/", r.path(receivedDir)
		if up {
			to = "peer:" + to
		} else {
			from = "peer:" + from
		}
		return carriage{command: r.command("rsync", "--recursive", "--times", "--fsync", "--whole-file", "--rsh", sshShell(options), from, to), servers: servers}, err
	}
}

// bySFTP has the largest requests that OpenSSH takes, and enough of them to fill its window.
func bySFTP(up bool) carrier {
	return func(r *round, c cargo, names []string) (carriage, error) {
		servers, options, err := startSSH(r, c.link)
		verb := "get"
		if up {
			verb = "put"
		}
		cmd := r.command("sftp", append(options, "-f", "-B", "261120", "-R", "64", "-b", "-", "peer")...)
		cmd.Stdin = strings.NewReader(fmt.Sprintf("%s %q %q\n", verb, filepath.Join(r.path(stationDir), names[0]), r.path(receivedDir)))
		return carriage{command: cmd, servers: servers}, err
	}
}

// sshShell is ssh with its options, as rsync takes it.
func sshShell(options []string) string { return `ssh "` + strings.Join(options, `" "`) + `"` }

// sshSettings asks ssh how it would connect.
func sshSettings(r *round, options []string) (map[string]string, error) {
	out, err := launch.Output(r.command("ssh", append(options, "-G", "peer")...))
	settings := map[string]string{}
	for line := range strings.Lines(string(out)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[name] = value
	}
	return settings, err
}

// shareSSH opens a connection for the round, which others with the same ControlPath go through.
func shareSSH(r *round, options []string) error {
	master, err := r.start(r.command("ssh", append(options, "-M", "-N", "peer")...))
	if err != nil {
		return err
	}
	return launch.Await(r.ctx, 20*time.Millisecond, func() (bool, error) {
		return r.command("ssh", append(options, "-O", "check", "peer")...).Run() == nil, nil
	}, master)
}
