package node_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"math/big"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/disk"
	"dxp/internal/expect"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/registry"
)

var must = expect.NoError

func wantFault(t *testing.T, err error, code fault.Code, part string) {
	t.Helper()
	if err == nil || fault.CodeOf(err) != code || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want %s with %q", err, code, part)
	}
}

func wantRefusal(t *testing.T, profile client.Profile, why string) {
	t.Helper()
	_, err := nodetest.Dial(t, profile).Info(t.Context())
	wantFault(t, err, fault.Unauthenticated, why)
}

func withTLS(o *node.Options) { o.TLS = true }

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, disk.WriteFile(path, strings.NewReader(text), 0o600))
}

func leafOf(t *testing.T, profile client.Profile) *x509.Certificate {
	t.Helper()
	pair, err := profile.KeyPair()
	must(t, err)
	return pair.Leaf
}

func held(t *testing.T, n *nodetest.Node, queue string) int {
	t.Helper()
	status, err := n.Exchange.System().Status()
	must(t, err)
	for _, q := range status.Queues {
		if q.Name == queue {
			return q.Ready
		}
	}
	t.Fatalf("there is no queue %s", queue)
	return 0
}

func awaitReady(t *testing.T, n *nodetest.Node) {
	t.Helper()
	secure, err := n.Admin.TLS()
	must(t, err)
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}}
	nodetest.Await(t, "the node is ready", func() bool {
		response, err := web.Get(n.Admin.URLs[0] + "/readyz")
		must(t, err)
		must(t, response.Body.Close())
		return response.StatusCode == http.StatusOK
	})
}

// enrol has the hub issue a token, and spends it on a profile at path.
func enrol(t *testing.T, hub *nodetest.Node, order registry.Order, path string) client.Profile {
	t.Helper()
	token, err := hub.Registry.NewToken(hub.Exchange.System(), order)
	must(t, err)
	profile, err := client.Enrol(t.Context(), token, path)
	must(t, err)
	return profile
}

// listed returns the first credential of a kind that a node lists under a name.
func listed(t *testing.T, n *nodetest.Node, name, kind string) registry.Item {
	t.Helper()
	items, err := n.Registry.List(n.Exchange.System(), "")
	must(t, err)
	for _, item := range items {
		if item.Name == name && item.Kind == kind {
			return item
		}
	}
	t.Fatalf("%s has no %s", name, kind)
	return registry.Item{}
}

func tempFile(t *testing.T) string { return filepath.Join(t.TempDir(), "file") }

// startBelow starts a gateway with TLS, as the profile at a path has it.
func startBelow(t *testing.T, parent string, adjust ...func(*node.Options)) *nodetest.Node {
	t.Helper()
	n := nodetest.Start(t, "", append(adjust, withTLS, func(o *node.Options) { o.Apply, o.Parent = nil, parent })...)
	awaitReady(t, n)
	return n
}

// clock is a node's time, which a test can put forward.
type clock struct{ ahead atomic.Int64 }

func (c *clock) advance(by time.Duration) { c.ahead.Add(int64(by)) }

func (c *clock) drive(o *node.Options) {
	o.Now = func() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }
}

// logbook is a node's log.
type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logbook) keep(o *node.Options) { o.Log = slog.New(slog.NewTextHandler(l, nil)) }

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) await(t *testing.T, part string) {
	t.Helper()
	nodetest.Await(t, "the log has "+part, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return strings.Contains(l.text.String(), part)
	})
}

// siteCA is an authority that is not the hub's. Its certificate is at path.
type siteCA struct {
	*auth.Authority
	stored, path string
}

func newSiteCA(t *testing.T) *siteCA {
	t.Helper()
	stored, err := auth.NewAuthority()
	must(t, err)
	ca := &siteCA{stored: string(stored), path: tempFile(t)}
	ca.Authority, err = auth.LoadAuthority(stored)
	must(t, err)
	write(t, ca.path, ca.Certificate())
	return ca
}

func (ca *siteCA) certify(t *testing.T, profile client.Profile) client.Profile {
	t.Helper()
	key, err := auth.NewPrivateKey()
	must(t, err)
	leaf, err := ca.IssueClient(profile.Name, key.Public, time.Now().Add(time.Hour))
	must(t, err)
	profile.Secret, profile.Certificate, profile.Key = "", auth.EncodeCertificates(leaf), key.PEM
	return profile
}

// writeServer writes a server's certificate that lasts for a time, with its key.
func (ca *siteCA) writeServer(t *testing.T, path string, life time.Duration) *x509.Certificate {
	t.Helper()
	key, err := auth.NewPrivateKey()
	must(t, err)
	leaf, err := ca.IssueServer([]string{"127.0.0.1"}, key.Public, time.Now().Add(life-auth.ServerLife))
	must(t, err)
	write(t, path, auth.EncodeCertificates(leaf)+key.PEM)
	return leaf
}

// revoke adds a revocation list to the authority's file.
func (ca *siteCA) revoke(t *testing.T, leaf *x509.Certificate) {
	t.Helper()
	key, err := auth.ParsePrivateKey(ca.stored)
	must(t, err)
	list, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number: big.NewInt(1), ThisUpdate: time.Now(), NextUpdate: time.Now().Add(time.Hour),
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: leaf.SerialNumber, RevocationTime: time.Now()}},
	}, ca.Root(), key.Signer)
	must(t, err)
	write(t, ca.path, ca.Certificate()+string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: list})))
}
