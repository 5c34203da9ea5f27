package sftp_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/message"
)

const configuration = `
queues: {in: {}, secret: {}}
apps: {alice: {send: [in], receive: [in], files: {%s}}}
`

var hostKey, aliceKey, otherKey = newKey(1), newKey(2), newKey(3)

func newKey(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(noise(seed, ed25519.SeedSize))
}

func signerOf(t testing.TB, key any) ssh.Signer {
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	return signer
}

func keyFile(t testing.TB, key any) string {
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	return textFile(t, pem.EncodeToMemory(block))
}

func textFile(t testing.TB, text []byte) string {
	name := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(name, text, 0o600))
	return name
}

// rig is a node that serves SFTP. Clients are those of another implementation.
type rig struct {
	*nodetest.Node
	t      testing.TB
	secret string
}

func newRig(t testing.TB, files string) *rig {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	n := nodetest.Start(t, fmt.Sprintf(configuration, files), nodetest.With("sftp"), func(o *node.Options) { o.HostKeys = []string{keyFile(t, hostKey)} })
	return &rig{n, t, n.Profile(t, "alice").Secret}
}

func (r *rig) dial(user string, auth ...ssh.AuthMethod) (*ssh.Client, error) {
	conn, err := ssh.Dial("tcp", r.Addresses["sftp"], &ssh.ClientConfig{User: user, Auth: auth, HostKeyCallback: ssh.FixedHostKey(signerOf(r.t, hostKey).PublicKey())})
	if err == nil {
		r.t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func (r *rig) connect(options ...sftp.ClientOption) (*sftp.Client, *ssh.Client) {
	r.t.Helper()
	conn, err := r.dial("alice", ssh.Password(r.secret))
	must(r.t, err)
	c, err := sftp.NewClient(conn, options...)
	must(r.t, err)
	return c, conn
}

func (r *rig) waiting() (messages []message.Message) {
	r.t.Helper()
	s := r.Exchange.System()
	seqs, err := s.Following("in", 0, 1000)
	must(r.t, err)
	must(r.t, s.Peek("in", seqs, func(_ uint64, m *message.Message) { messages = append(messages, *m) }))
	for i, m := range messages {
		body, err := s.OpenBody("in", m.ID)
		must(r.t, err)
		messages[i].Body, err = io.ReadAll(body)
		must(r.t, err)
		must(r.t, body.Close())
	}
	return messages
}

// wantSent wants the queue to hold just these, each as NAME=BODY.
func (r *rig) wantSent(want ...string) {
	r.t.Helper()
	var got []string
	for _, m := range r.waiting() {
		got = append(got, m.File.Name+"="+string(m.Body))
	}
	equal(r.t, strings.Join(got, " | "), strings.Join(want, " | "))
}

func open(t testing.TB, c *sftp.Client, name string, flags int, content string) *sftp.File {
	t.Helper()
	f, err := c.OpenFile(name, flags)
	must(t, err)
	must(t, errorOf(f.Write([]byte(content))))
	return f
}

const (
	replace  = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	appendTo = os.O_WRONLY | os.O_CREATE | os.O_APPEND
)

func put(t testing.TB, c *sftp.Client, name, content string) {
	t.Helper()
	must(t, open(t, c, name, replace, content).Close())
}

func get(t testing.TB, c *sftp.Client, name string) string {
	t.Helper()
	f, err := c.Open(name)
	must(t, err)
	var content strings.Builder
	must(t, errorOf(f.WriteTo(&content)))
	must(t, f.Close())
	return content.String()
}

func noise(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.300q, want %.300q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func fails(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func errorOf[T any](_ T, err error) error { return err }
