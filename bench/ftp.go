package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"dxp/bench/launch"
	"dxp/bench/markdown"
	"dxp/bench/rig"
	"dxp/client"
)

// ftpSite is an FTPS server, as a client and a check of the outcome need it.
type ftpSite struct {
	upload, download string // the URLs of folders, with the password
	ca               string
	servers          []int
	// keep returns once the uploaded files are as safe as the contender's name says.
	keep func(files int) error
}

func ftpScenario(name, job string, files, size int, download bool) scenario {
	with := func(open func(*rig.Round) (ftpSite, error)) func(*rig.Round) ([]figure, error) {
		return func(r *rig.Round) ([]figure, error) { return moveByFTP(r, open, files, size, download) }
	}
	contenders := []contender{{"dxp, `--ftp`", with(openDXPFTP)}, {"vsftpd, which syncs nothing", with(openVsftpd(false))}}
	if !download {
		contenders = append(contenders, contender{"vsftpd, then one `sync`", with(openVsftpd(true))})
	}
	return scenario{name: name, job: job + ", by lftp over FTPS on one control connection", contenders: contenders}
}

func ftpUpScenario(s scale) scenario {
	return ftpScenario("ftp-up", fmt.Sprintf("a file of %s random bytes is uploaded", markdown.Count(s.of(1<<30))), 1, s.of(1<<30), false)
}

func ftpDownScenario(s scale) scenario {
	return ftpScenario("ftp-down", fmt.Sprintf("a file of %s random bytes is downloaded", markdown.Count(s.of(1<<30))), 1, s.of(1<<30), true)
}

func ftpSmallScenario(s scale) scenario {
	return ftpScenario("ftp-small", fmt.Sprintf("%s files of 5 KB are uploaded", markdown.Count(s.of(10_000))), s.of(10_000), 5000, false)
}

func moveByFTP(r *rig.Round, open func(*rig.Round) (ftpSite, error), files, size int, download bool) ([]figure, error) {
	site, err := open(r)
	if err != nil {
		return nil, err
	}
	random := r.Random()
	for i := range files {
		file, err := os.Create(r.Path(fmt.Sprint(i, ".bin")))
		if err != nil {
			return nil, err
		}
		_, err = io.CopyN(file, random, int64(size))
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
	}
	// Not curl, which waits 200 ms whenever a reply to EPSV comes very quickly.
	lftp := func(folder, job string) error {
		const settings = "set cmd:fail-exit on; set net:max-retries 1; set ftp:ssl-force on; set ftp:ssl-protect-data on"
		_, err := launch.Output(r.Tool("lftp", "-c", fmt.Sprintf("%s; set ssl:ca-file %q; open %s; %s", settings, site.ca, folder, job)))
		return err
	}
	last := fmt.Sprint(files-1, ".bin")
	var figures []figure
	for i, job := range []func() error{
		func() error {
			if err := lftp(site.upload, "mput *.bin"); err != nil {
				return err
			}
			return site.keep(files)
		},
		func() error { return lftp(site.download, "get "+last+" -o back") },
	} {
		wall, cpu, err := r.Timed(job, site.servers...)
		if err != nil {
			return nil, err
		}
		if download == (i == 1) {
			figures = []figure{{name: "time, s", value: wall.Seconds(), speed: 1 / wall.Seconds()}, {name: "server CPU, s", value: cpu.Seconds()}}
		}
	}
	_, err = launch.Output(r.Tool("cmp", "back", last))
	return figures, err
}

func openDXPFTP(r *rig.Round) (ftpSite, error) {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return ftpSite{}, err
	}
	_ = probe.Close()
	h, err := r.StartHub(rig.QueueConfig, "--tls", "--ftp", probe.Addr().String())
	if err != nil {
		return ftpSite{}, err
	}
	profile, err := client.LoadProfile(h.ProfileFile)
	if err != nil {
		return ftpSite{}, err
	}
	base := url.URL{Scheme: "ftp", User: url.UserPassword(profile.Name, profile.Secret), Host: probe.Addr().String()}
	return ftpSite{
		upload: base.String() + "/send/work", download: base.String() + "/receive/work", ca: r.Path("ca.pem"), servers: h.Servers(),
		keep: func(files int) error { return h.AwaitWaiting(files, 5*time.Millisecond) },
	}, os.WriteFile(r.Path("ca.pem"), []byte(profile.CA), 0o600)
}

func openVsftpd(synced bool) func(*rig.Round) (ftpSite, error) {
	return func(r *rig.Round) (ftpSite, error) {
		vsftpd, err := r.StartPeer("vsftpd")
		if err != nil {
			return ftpSite{}, err
		}
		address, err := url.Parse(vsftpd.Address)
		if err != nil {
			return ftpSite{}, err
		}
		folder := address.Path
		address.Path = "" // a client starts there
		keep := func(files int) error {
			stored, err := os.ReadDir(folder)
			if err == nil && synced {
				_, err = launch.Output(r.Tool("sync", "--file-system", folder))
			}
			return errors.Join(err, rig.ExpectCount("files", len(stored), files))
		}
		return ftpSite{address.String(), address.String(), filepath.Join(folder, "..", "cert.pem"), vsftpd.PIDs, keep}, nil
	}
}
