package main

import (
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"dxp/bench/launch"
	"dxp/bench/rig"
	"dxp/client"
)

// transferHub is a hub, and the commands that move the cargo to and from it.
type transferHub struct {
	*rig.Node
	put, agent, get func(flags ...string) *exec.Cmd
	far             []string // the flags for the cargo's line
}

func startTransferHub(r *rig.Round, c cargo, names []string) (*transferHub, error) {
	h, err := r.StartHub(rig.QueueConfig, "--tls")
	if err != nil {
		return nil, err
	}
	profile, err := client.LoadProfile(h.ProfileFile)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(profile.URLs[0])
	if err == nil {
		address.Host, err = r.Across(c.link, address.Host)
	}
	if err != nil {
		return nil, err
	}
	command := func(args ...string) func(...string) *exec.Cmd {
		return func(flags ...string) *exec.Cmd {
			return r.Command(r.Ctx, append(append(args, "--profile", h.ProfileFile), flags...)...)
		}
	}
	put := []string{"put", rig.WorkQueue}
	for _, name := range names {
		put = append(put, rig.StationDir+"/"+name)
	}
	return &transferHub{
		Node: h, far: []string{"--url", address.String()}, put: command(put...),
		agent: command("agent", rig.StationDir, "--to", rig.WorkQueue, "--state", "agent-state", "--settle", "0s", "--once"),
		get:   command("get", rig.WorkQueue, rig.ReceivedDir, "--count", strconv.Itoa(len(names))),
	}, nil
}

func dxpPut(r *rig.Round, c cargo, names []string) (carriage, error) {
	h, err := startTransferHub(r, c, names)
	if err != nil {
		return carriage{}, err
	}
	return carriage{h.put(h.far...), h.Servers(), h.get()}, nil
}

func dxpAgent(r *rig.Round, c cargo, names []string) (carriage, error) {
	h, err := startTransferHub(r, c, names)
	if err != nil {
		return carriage{}, err
	}
	return carriage{h.agent(h.far...), h.Servers(), h.get()}, nil
}

func dxpGet(r *rig.Round, c cargo, names []string) (carriage, error) {
	h, err := startTransferHub(r, c, names)
	if err != nil {
		return carriage{}, err
	}
	_, err = launch.Output(h.put())
	return carriage{command: h.get(h.far...), servers: h.Servers()}, err
}

func byRsync(syncing rig.Syncing, up bool) carrier {
	return func(r *rig.Round, c cargo, _ []string) (carriage, error) {
		servers, options, err := rig.StartSSH(r, c.link)
		from, to := r.Path(rig.StationDir)+"/", r.Path(rig.ReceivedDir)
		if up {
			to = "peer:" + to
		} else {
			from = "peer:" + from
		}
		return carriage{command: r.Rsync(syncing, rig.SSHShell(options), "--recursive", "--times", from, to), servers: servers}, err
	}
}

// bySFTP has the largest requests that OpenSSH takes, and enough of them to fill its window.
func bySFTP(up bool) carrier {
	return func(r *rig.Round, c cargo, names []string) (carriage, error) {
		servers, options, err := rig.StartSSH(r, c.link)
		verb := "get"
		if up {
			verb = "put"
		}
		cmd := r.Tool("sftp", append(options, "-f", "-B", "261120", "-R", "64", "-b", "-", "peer")...)
		cmd.Stdin = strings.NewReader(fmt.Sprintf("%s %q %q\n", verb, filepath.Join(r.Path(rig.StationDir), names[0]), r.Path(rig.ReceivedDir)))
		return carriage{command: cmd, servers: servers}, err
	}
}
