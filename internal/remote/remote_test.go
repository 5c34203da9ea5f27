package remote

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"dxp/internal/config"
	"dxp/internal/expect"
)

var must = expect.NoError

func open(t *testing.T, address string, trust config.Trust) (Folder, error) {
	t.Helper()
	u, err := url.Parse(address)
	must(t, err)
	f, err := Open(t.Context(), u, trust)
	if err == nil {
		t.Cleanup(f.Close)
	}
	return f, err
}

// keepsContract checks what every kind of folder must do, on an empty one that is dir on this machine.
func keepsContract(t *testing.T, address string, trust config.Trust, dir string) {
	f, err := open(t, address, trust)
	must(t, err)
	write := func(name string, content []byte) {
		t.Helper()
		must(t, f.Write(name, func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		}))
	}
	holds := func(name string, offset, length int64, want []byte) {
		t.Helper()
		must(t, f.Read(name, offset, length, func(r io.Reader) error {
			got, err := io.ReadAll(r)
			if !bytes.Equal(got, want) {
				t.Errorf("%s from %d has %d bytes, %.20q, want %d, %.20q", name, offset, len(got), got, len(want), want)
			}
			return err
		}))
	}
	large := make([]byte, 3<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	const sub, name = "-l {a}/~气温", "-l {a}/~气温/a b%.csv"

	for range 2 {
		must(t, MakeDirs(f, sub, map[string]bool{}))
	}
	write(name, []byte("left by a kill"))
	write(name, large)
	write("empty", nil)
	holds(name, 0, int64(len(large)), large)
	holds(name, 5, 10, large[5:15])
	holds(name, 3<<20, 10, large[3<<20:])
	holds("empty", 0, 0, nil)

	listed, err := f.List(sub)
	must(t, err)
	found, err := f.Stat(name)
	must(t, err)
	if len(listed) != 1 || listed[0].Name != "a b%.csv" || listed[0].Kind != File || listed[0].Size != int64(len(large)) || listed[0].Coarse || !listed[0].Modified.Equal(found.Modified) {
		t.Errorf("listed %+v, and found %+v", listed, found)
	}
	if _, err := f.Stat("absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}

	write("new", []byte("new"))
	if f.Rename("new", name, false) == nil || f.Rename("absent", name, true) == nil {
		t.Error("a rename that should fail did not")
	}
	holds(name, 0, 3, large[:3])
	must(t, f.Rename("new", name, true))
	must(t, f.Sync(sub))
	if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != "new" {
		t.Errorf("the file holds %.20q, %v", got, err)
	}
	broken := errors.New("broken")
	if err := f.Write("part", func(io.Writer) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("a write that broke off gave %v", err)
	}
	must(t, f.Remove("part"))

	must(t, os.Symlink(t.TempDir(), filepath.Join(dir, "link")))
	if MakeDirs(f, "link/sub", map[string]bool{}) == nil || f.MakeDir("empty") == nil {
		t.Error("a link or a file was taken for a folder")
	}
}

func TestLocal(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not there yet")
	keepsContract(t, config.FileURL(dir), config.Trust{}, dir)
}

func TestNothingIsWrittenThroughALink(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside")
	address, trust, _ := serveSFTP(t)
	for _, address := range []string{config.FileURL(dir), address + dir} {
		f, err := open(t, address, trust)
		must(t, err)
		must(t, os.Symlink(outside, filepath.Join(dir, "name")))
		must(t, f.Write("name", func(io.Writer) error { return nil }))
		if _, err := os.Stat(outside); err == nil {
			t.Errorf("%s wrote outside its folder", address)
		}
		must(t, f.Remove("name"))
	}
}

// serveSFTP serves this machine's files on loopback, and counts the passwords that it is given.
func serveSFTP(t *testing.T) (address string, trust config.Trust, passwords *atomic.Int32) {
	_, key, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	passwords = &atomic.Int32{}
	secret := strconv.FormatUint(rand.Uint64(), 36)
	settings := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
		if passwords.Add(1); string(password) != secret {
			return nil, errors.New("wrong")
		}
		return nil, nil
	}}
	settings.AddHostKey(signer)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveSession(conn, settings)
		}
	}()
	host := listener.Addr().String()
	return "sftp://user:" + secret + "@" + host, config.Trust{HostKeys: map[string]string{host: ssh.FingerprintSHA256(signer.PublicKey())}}, passwords
}

func serveSession(conn net.Conn, settings *ssh.ServerConfig) {
	_, channels, requests, err := ssh.NewServerConn(conn, settings)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		if channel, requests, err := offered.Accept(); err == nil {
			_ = (<-requests).Reply(true, nil)
			server, _ := sftp.NewServer(channel)
			_ = server.Serve()
		}
	}
}

func TestSFTP(t *testing.T) {
	dir := t.TempDir()
	address, trust, _ := serveSFTP(t)
	keepsContract(t, address+dir, trust, dir)
	if _, err := open(t, address+dir+"/absent", trust); err == nil || !strings.Contains(err.Error(), "create it on the server") {
		t.Errorf("a missing folder gave %v", err)
	}
}

func TestAnUnverifiedServerGetsNoPassword(t *testing.T) {
	address, right, passwords := serveSFTP(t)
	for host, fingerprint := range right.HostKeys {
		for want, keys := range map[string]map[string]string{
			"key is not known":   nil,
			"is not known":       {"another.example": fingerprint},
			"may be another ser": {host: "SHA256:" + strings.Repeat("A", 43)},
		} {
			_, err := open(t, address, config.Trust{HostKeys: keys, Plain: true})
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), `host_keys: {"`+host+`": "`+fingerprint+`"}`) {
				t.Errorf("got %v, want %q and the fingerprint", err, want)
			}
		}
	}
	if passwords.Load() != 0 {
		t.Error("the password was sent")
	}
}

func FuzzSignedConn(f *testing.F) {
	for _, place := range []int{smbStatus, smbNext, smbSession} {
		frame := make([]byte, smbPrefix+smbHeader+8)
		frame[smbPrefix-1] = smbHeader + 8
		binary.LittleEndian.PutUint32(frame[smbPrefix+place:], smbPending)
		f.Add(bytes.Repeat(frame, 2))
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		passed, _ := io.ReadAll(&signedConn{in: bufio.NewReader(bytes.NewReader(sent))})
		for len(passed) >= smbPrefix+smbHeader {
			frame := passed[smbPrefix:min(len(passed), smbPrefix+int(binary.BigEndian.Uint32(passed)))]
			if next := binary.LittleEndian.Uint32(frame[smbNext:]); next != 0 && frame[0] != 0xFD {
				if next != smbHeader || binary.LittleEndian.Uint32(frame[smbHeader+smbStatus:]) != smbPending {
					t.Fatalf("a compound with more than an interim response: %x", frame)
				}
			}
			passed = passed[smbPrefix+len(frame):]
		}
	})
}
