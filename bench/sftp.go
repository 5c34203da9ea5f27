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
	"dxp/bench/markdown"
	"dxp/bench/rig"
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
	with := func(open func(*rig.Round) (sftpSite, error), put string, flags ...string) func(*rig.Round) ([]figure, error) {
		return func(r *rig.Round) ([]figure, error) { return job.run(r, open, put, flags) }
	}
	contenders := []contender{{"dxp, `--sftp`", with(openDXPSFTP, "put")}}
	if job.download {
		contenders = append(contenders,
			contender{"OpenSSH", with(openOpenSSH, "put")},
			contender{"OpenSSH, with AES-GCM", with(openOpenSSH, "put", "-c", rig.SSHCipher)})
	} else {
		contenders = append(contenders,
			contender{"dxp, `put -f`, which it does not need", with(openDXPSFTP, "put -f")},
			contender{"OpenSSH, `put -f`", with(openOpenSSH, "put -f")},
			contender{"OpenSSH, `put -f` with AES-GCM", with(openOpenSSH, "put -f", "-c", rig.SSHCipher)},
			contender{"OpenSSH with AES-GCM, syncing nothing", with(openOpenSSH, "put", "-c", rig.SSHCipher)})
	}
	return scenario{name: name, job: text + ", by OpenSSH's sftp", contenders: contenders}
}

func sftpUpScenario(s scale) scenario {
	return sftpScenario("sftp-up", fmt.Sprintf("a file of %s random bytes is uploaded", markdown.Count(s.of(1<<30))), sftpJob{files: 1, size: s.of(1 << 30)})
}

func sftpDownScenario(s scale) scenario {
	return sftpScenario("sftp-down", fmt.Sprintf("a file of %s random bytes is downloaded", markdown.Count(s.of(1<<30))), sftpJob{1, s.of(1 << 30), true})
}

func sftpSmallScenario(s scale) scenario {
	return sftpScenario("sftp-small", fmt.Sprintf("%s files of 5 KB are uploaded", markdown.Count(s.of(10_000))), sftpJob{files: s.of(10_000), size: 5000})
}

func (job sftpJob) run(r *rig.Round, open func(*rig.Round) (sftpSite, error), put string, flags []string) ([]figure, error) {
	site, err := open(r)
	if err = errors.Join(err, job.write(r)); err != nil {
		return nil, err
	}
	var figures []figure
	last := fmt.Sprint(job.files-1, ".bin")
	for i, command := range []string{fmt.Sprintf("%s -r source %q", put, site.upload), fmt.Sprintf("get %q back", site.download+"/source/"+last)} {
		sftp := r.Tool("sftp", append(flags, "-F", site.config, "-b", "-", "peer")...)
		sftp.Stdin = strings.NewReader(command)
		wall, cpu, err := r.Timed(func() error {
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
	_, err = launch.Output(r.Tool("cmp", "back", "source/"+last))
	return figures, errors.Join(err, site.holds(job.files))
}

func (job sftpJob) write(r *rig.Round) error {
	random, err := r.Random(), os.Mkdir(r.Path("source"), 0o700)
	for i := 0; i < job.files && err == nil; i++ {
		var file *os.File
		if file, err = os.Create(r.Path(fmt.Sprint("source/", i, ".bin"))); err == nil {
			_, err = io.CopyN(file, random, int64(job.size))
			err = errors.Join(err, file.Close())
		}
	}
	return err
}

func openDXPSFTP(r *rig.Round) (sftpSite, error) {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return sftpSite{}, err
	}
	_ = probe.Close()
	public := map[string][]byte{}
	for _, key := range []string{"host_key", "user_key"} {
		if _, err = launch.Output(r.Tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key)); err == nil {
			public[key], err = os.ReadFile(r.Path(key + ".pub"))
		}
		if err != nil {
			return sftpSite{}, err
		}
	}
	config := fmt.Sprintf("queues: {work: {}}\napps: {bench: {send: [work], receive: [work], files: {ssh_keys: [%q]}}}", public["user_key"])
	h, err := r.StartHub(config, "--sftp", probe.Addr().String(), "--sftp-host-key", "host_key")
	if err != nil {
		return sftpSite{}, err
	}
	site := sftpSite{r.Path("ssh_config"), "/send/work", "/receive/work", h.Servers(), func(files int) error { return h.AwaitWaiting(files, time.Millisecond) }}
	client := fmt.Sprintf("HostName 127.0.0.1\nPort %d\nUser bench\nHostKeyAlias peer\nIdentityFile %q\nIdentitiesOnly yes\nUserKnownHostsFile %q\n",
		probe.Addr().(*net.TCPAddr).Port, r.Path("user_key"), r.Path("known_hosts"))
	return site, errors.Join(os.WriteFile(site.config, []byte(client), 0o600), os.WriteFile(r.Path("known_hosts"), append([]byte("peer "), public["host_key"]...), 0o600))
}

func openOpenSSH(r *rig.Round) (sftpSite, error) {
	sshd, err := r.StartPeer("sshd")
	folder := r.Path("received")
	return sftpSite{sshd.Address, folder, folder, sshd.PIDs, func(files int) error {
		stored, err := os.ReadDir(r.Path("received/source"))
		return errors.Join(err, rig.ExpectCount("files", len(stored), files))
	}}, errors.Join(err, os.Mkdir(folder, 0o700))
}
