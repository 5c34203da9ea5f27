package sftp_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"dxp/internal/config"
	"dxp/internal/endpoint/sftp"
	"dxp/internal/exchange"
	"dxp/internal/nodetest"
)

// unproven offers a public key that it cannot sign for.
type unproven struct {
	ssh.Signer
	public ssh.PublicKey
}

func (u unproven) PublicKey() ssh.PublicKey { return u.public }

func TestLogins(t *testing.T) {
	own, other := signerOf(t, aliceKey), signerOf(t, otherKey)
	r := newRig(t, fmt.Sprintf("ssh_keys: [%q]", ssh.MarshalAuthorizedKey(own.PublicKey())))
	typing := func(secret string) ssh.AuthMethod {
		return ssh.KeyboardInteractive(func(_, _ string, _ []string, _ []bool) ([]string, error) { return []string{secret}, nil })
	}
	must(t, errorOf(r.dial("alice", typing(r.secret))))
	for _, wrong := range []ssh.AuthMethod{ssh.Password(""), typing("guess"), ssh.PublicKeys(other), ssh.PublicKeys(unproven{other, own.PublicKey()})} {
		fails(t, errorOf(r.dial("alice", wrong)), "handshake failed")
	}
	fails(t, errorOf(r.dial("alice")), "handshake failed")
	fails(t, errorOf(r.dial("admin", ssh.PublicKeys(own))), "handshake failed")

	conn, err := r.dial("alice", ssh.PublicKeys(other, own))
	must(t, err)
	source := config.Source{Path: r.Options.Apply.Path, Text: fmt.Appendf(nil, configuration, "")}
	must(t, errorOf(r.Exchange.System().Apply(t.Context(), source, exchange.ApplyOptions{})))
	if conn.Wait() == nil {
		t.Error("the connection outlived its key")
	}
}

func TestThereIsNoShellAndNoForwarding(t *testing.T) {
	r := newRig(t, "")
	_, conn := r.connect()
	for command, want := range map[string]string{"id": "no shell", "scp -t /send/in": "without -O"} {
		session, err := conn.NewSession()
		must(t, err)
		said, err := session.CombinedOutput(command)
		fails(t, err, "status 1")
		equal(t, strings.Contains(string(said), want), true)
	}
	session, err := conn.NewSession()
	must(t, err)
	fails(t, session.RequestSubsystem("netconf"), "failed")
	fails(t, errorOf(conn.Dial("tcp", r.Addresses["sftp"])), "only SFTP")
	fails(t, errorOf(conn.Listen("tcp", "127.0.0.1:0")), "denied")
	for i := 0; i < 20 && err == nil; i++ {
		_, err = conn.NewSession()
	}
	fails(t, err, "limited to 10")
}

func TestOnlyAClientThatHasAFastCipherIsHeldToIt(t *testing.T) {
	r := newRig(t, "")
	for _, ciphers := range [][]string{{ssh.CipherChaCha20Poly1305, ssh.CipherAES256GCM}, {ssh.CipherAES128CTR}} {
		conn, err := ssh.Dial("tcp", r.Addresses["sftp"], &ssh.ClientConfig{
			Config: ssh.Config{Ciphers: ciphers}, ClientVersion: "SSH-2.0-OpenSSH_9.9", User: "alice", Auth: []ssh.AuthMethod{ssh.Password(r.secret)},
			HostKeyCallback: ssh.FixedHostKey(signerOf(t, hostKey).PublicKey()),
		})
		must(t, err)
		want := ciphers[0]
		if sftp.HasAES {
			want = ciphers[len(ciphers)-1]
		}
		equal(t, conn.Conn.(ssh.AlgorithmsConnMetadata).Algorithms().Read.Cipher, want)
		must(t, conn.Close())
	}
}

func TestHostKeys(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, "")
	public := func(files ...string) (types string, keys []byte) {
		signers, err := sftp.HostKeys(n.Exchange, files)
		must(t, err)
		for _, signer := range signers {
			types, keys = types+signer.PublicKey().Type()+" ", append(keys, signer.PublicKey().Marshal()...)
		}
		return types, keys
	}
	ecKey, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	must(t, err)
	der, err := x509.MarshalECPrivateKey(ecKey)
	must(t, err)
	imported := []string{keyFile(t, hostKey), textFile(t, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))}
	for i, want := range []string{"ssh-ed25519 ecdsa-sha2-nistp256 ssh-rsa ", "ssh-ed25519 ecdsa-sha2-nistp384 "} {
		types, before := public(imported[:2*i]...)
		equal(t, types, want)
		n.Restart(t)
		_, after := public()
		equal(t, string(after), string(before))
	}

	locked := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Headers: map[string]string{"Proc-Type": "4,ENCRYPTED"}, Bytes: der})
	for want, files := range map[string][]string{
		"not its .pub":  {textFile(t, ssh.MarshalAuthorizedKey(signerOf(t, hostKey).PublicKey()))},
		"ssh-keygen -p": {textFile(t, locked)},
		"two host keys": {keyFile(t, hostKey), keyFile(t, otherKey)},
	} {
		fails(t, errorOf(sftp.HostKeys(n.Exchange, files)), want)
	}
}

// request is a packet with id 7. Its fields are texts and 32-bit numbers.
func request(kind byte, fields ...any) []byte {
	body := []byte{kind, 0, 0, 0, 7}
	for _, field := range fields {
		if text, ok := field.(string); ok {
			body = append(body, ssh.Marshal(struct{ Text string }{text})...)
		} else {
			body = append(body, ssh.Marshal(struct{ Number uint32 }{uint32(field.(int))})...)
		}
	}
	return ssh.Marshal(struct{ Body []byte }{body})
}

// converse sends requests without waiting for any reply, and returns all replies.
func converse(t testing.TB, conn *ssh.Client, requests ...[]byte) []byte {
	channel, others, err := conn.OpenChannel("session", nil)
	must(t, err)
	go ssh.DiscardRequests(others)
	must(t, errorOf(channel.SendRequest("subsystem", true, ssh.Marshal(struct{ Name string }{"sftp"}))))
	go func() { // the server may hang up first
		_, _ = channel.Write(append(request(1), bytes.Join(requests, nil)...))
		_ = channel.CloseWrite()
	}()
	replies, err := io.ReadAll(channel)
	must(t, err)
	return replies
}

var pipelined = [][]byte{
	request(3, "/send/in/a", 0x1a, 0), request(6, "1", 0, 0, "12345"), request(10, "1", 9, 0, 3, 1, 1_000_000_000), request(6, "1", 0, 3, "6"), request(4, "1"),
}

func TestNoRequestOvertakesAnother(t *testing.T) {
	r := newRig(t, "")
	_, conn := r.connect()
	equal(t, bytes.Count(converse(t, conn, pipelined...), []byte("OK")), 4)
	r.wantSent("a=1236")
	equal(t, r.waiting()[0].File.Modified.Unix(), 1_000_000_000)
}

func TestAMalformedWriteSpoilsItsUpload(t *testing.T) {
	r := newRig(t, "")
	_, conn := r.connect()
	replies := converse(t, conn, pipelined[0], pipelined[1], request(6, "1", 0, 5, 100), pipelined[4], []byte{0xff, 0xff, 0xff, 0xff})
	equal(t, bytes.Contains(replies, []byte("malformed")), true)
	r.wantSent()
}

// FuzzSession wants the node to outlive any requests, and to answer in whole packets.
func FuzzSession(f *testing.F) {
	f.Add(bytes.Join(pipelined, nil))
	f.Add(bytes.Join([][]byte{
		request(14, "/home/d", 0), request(3, "/home/d/a", 0x0b, 0), request(6, "1", 0, 2, "b"), request(6, "1", 0, 0, "aa"), request(5, "1", 0, 0, 100),
		request(200, "fsync@openssh.com", "1"), request(18, "/home/d", "/home/e"), request(4, "1"), request(11, "/home/e"), request(12, "2"),
		request(9, "/home/e/a", 1, 0, 1), request(13, "/home/e/a"), request(15, "/home/e"), request(16, ".."), request(17, "/receive/in/a"),
	}, nil))
	_, conn := newRig(f, "quota: 1MB").connect()
	f.Fuzz(func(t *testing.T, requests []byte) {
		var reply struct {
			Body []byte
			Rest []byte `ssh:"rest"`
		}
		for reply.Rest = converse(t, conn, requests); len(reply.Rest) > 0; {
			must(t, ssh.Unmarshal(reply.Rest, &reply))
		}
	})
}
