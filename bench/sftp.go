package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"dxp/bench/launch"
)

// sftpSite is an SFTP server, as OpenSSH's client and a check of the outcome need it.
type sftpSite struct {
	config           string // of the client, for the host named peer
	upload, download string // folders
	servers          []int
	holds            func(files int) error
}

// sftpJob is files of one size that go up, or one that comes down.
type sftpJob struct {
	files, size int
	download    bool
}

func sftpScenario(name, text string, job sftpJob) scenario {
	with := func(open func(*round) (sftpSite, error), put string, flags ...string) func(*round) ([]figure, error) {
		return func(r *round) ([]figure, error) { return job.run(r, open, put, flags) }
	}
	contenders := []contender{{"dxp, `--sftp`", with(openDXPSFTP, "put")}}
	if job.download {
		contenders = append(contenders,
			contender{"OpenSSH", with(openOpenSSH, "put")},
			contender{"OpenSSH, with AES-GCM", with(openOpenSSH, "put", "-c", sshCipher)})
	} else {
		contenders = append(contenders,
			contender{"dxp, `put -f`, which it does not need", with(openDXPSFTP, "put -f")},
			contender{"OpenSSH, `put -f`", with(openOpenSSH, "put -f")},
			contender{"OpenSSH, `put -f` with AES-GCM", with(openOpenSSH, "put -f", "-c", sshCipher)},
			contender{"OpenSSH with AES-GCM, syncing nothing", with(openOpenSSH, "put", "-c", sshCipher)})
	}
	return scenario{name: name, job: text + ", by OpenSSH's sftp", contenders: contenders}
}

func sftpUpScenario(s scale) scenario {
	return sftpScenario("sftp-up", fmt.Sprintf("a file of %s random bytes is uploaded", count(s.of(1<<30))), sftpJob{files: 1, size: s.of(1 << 30)})
}

func sftpDownScenario(s scale) scenario {
	return sftpScenario("sftp-down", fmt.Sprintf("a file of %s random bytes is downloaded", count(s.of(1<<30))), sftpJob{1, s.of(1 << 30), true})
}

func sftpSmallScenario(s scale) scenario {
	return sftpScenario("sftp-small", fmt.Sprintf("%s files of 5 KB are uploaded", count(s.of(10_000))), sftpJob{files: s.of(10_000), size: 5000})
}

func (job sftpJob) run(r *round, open func(*round) (sftpSite, error), put string, flags []string) ([]figure, error) {
	site, err := open(r)
	if err = errors.Join(err, job.write(r)); err != nil {
		return nil, err
	}
	var figures []figure
	last := fmt.Sprint(job.files-1, ".bin")
	for i, command := range []string{fmt.Sprintf("%s -r source %q", put, site.upload), fmt.Sprintf("get %q back", site.download+"/source/"+last)} {
		sftp := r.command("sftp", append(flags, "-F", site.config, "-b", "-", "peer")...)
		sftp.Stdin = strings.NewReader(command)
		wall, cpu, err := r.timed(func() error {
			_, err := launch.Output(sftp)
			return err
		}, site.servers...)
		if err != nil {
			return nil, err
		}
		if job.download == (i == 1) {
			figures = []figure{{name: "time, s", value: wall.Seconds(), speed: 1 / wall.Seconds()}, {name: "server CPU, s", value: cpu.Seconds()}}
		}
	}
	_, err = launch.Output(r.command("cmp", "back", "source/"+last))
	return figures, errors.Join(err, site.holds(job.files))
}

func (job sftpJob) write(r *round) error {
	random, err := r.random(), os.Mkdir(r.path("source"), 0o700)
	for i := 0; i < job.files && err == nil; i++ {
		var file *os.File
		if file, err = os.Create(r.path(fmt.Sprint("source/", i, ".bin"))); err == nil {
			_, err = io.CopyN(file, random, int64(job.size))
			err = errors.Join(err, file.Close())
		}
	}
	return err
}

func openDXPSFTP(r *round) (sftpSite, error) {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return sftpSite{}, err
	}
	_ = probe.Close()
	public := map[string][]byte{}
	for _, key := range []string{"host_key", "user_key"} {
		if _, err = launch.Output(r.command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key)); err == nil {
			public[key], err = os.ReadFile(r.path(key + ".pub"))
		}
		if err != nil {
			return sftpSite{}, err
		}
	}
	config := fmt.Sprintf("queues: {work: {}}\napps: {bench: {send: [work], receive: [work], files: {ssh_keys: [%q]}}}", public["user_key"])
	h, err := r.startHub(config, "--sftp", probe.Addr().String(), "--sftp-host-key", "host_key")
	if err != nil {
		return sftpSite{}, err
	}
	site := sftpSite{r.path("ssh_config"), "/send/work", "/receive/work", h.servers(), func(files int) error { return h.awaitWaiting(files, time.Millisecond) }}
	client := fmt.Sprintf("HostName 127.0.0.1\nPort %d\nUser bench\nHostKeyAlias peer\nIdentityFile %q\nIdentitiesOnly yes\nUserKnownHostsFile %q\n",
		probe.Addr().(*net.TCPAddr).Port, r.path("user_key"), r.path("known_hosts"))
	return site, errors.Join(os.WriteFile(site.config, []byte(client), 0o600), os.WriteFile(r.path("known_hosts"), append([]byte("peer "), public["host_key"]...), 0o600))
}

func openOpenSSH(r *round) (sftpSite, error) {
	sshd, err := r.startPeer("sshd")
	folder := r.path("received")
	return sftpSite{sshd.address, folder, folder, sshd.pids, func(files int) error {
		stored, err := os.ReadDir(r.path("received/source"))
		return errors.Join(err, expectCount("files", len(stored), files))
	}}, errors.Join(err, os.Mkdir(folder, 0o700))
}
