package node

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"dxp/client"
	"dxp/internal/auth"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/registry"
	"dxp/internal/supervise"
	"dxp/internal/wait"
)

const (
	// guardInterval is how often the files are looked at.
	guardInterval = time.Second
	// The ends of all credentials are looked at every reviewInterval, and each is warned of once a day.
	reviewInterval = time.Minute
	warnInterval   = 24 * time.Hour
)

// guard keeps the certificates of a node's listeners current, and warns before any credential ends.
type guard struct {
	x       *exchange.Exchange
	options Options
	// These are set while the doors are secured: the main one's URLs, every name of the node, and
	// the advertised name of each door with TLS.
	url       string
	adminURLs []string
	names     []string
	secured   []string

	files  atomic.Pointer[tlsFiles]
	issued atomic.Pointer[issued] // nil on the hub, and until a gateway has been heard by it
	tried  atomic.Bool            // to reach the hub
}

// startGuard reads the node's certificates, secures its main door and writes admin.json.
func (n *Node) startGuard(options Options, d *door) error {
	g := &guard{x: n.Exchange, options: options}
	files, err := options.readFiles(nil)
	if err != nil {
		return err
	}
	g.use(files)
	if stored := g.x.Stored(issuedName); stored != nil {
		kept := &issued{}
		if err := json.Unmarshal(stored, kept); err != nil {
			return fmt.Errorf("read the gateway's certificate: %w", err)
		}
		if err := kept.parse(); err != nil {
			return fmt.Errorf("read the gateway's certificate: %w", err)
		}
		g.issued.Store(kept)
	}
	n.guard, g.url = g, g.secure(d, options.Security)
	g.adminURLs = d.adminURLs(options.Security, g.url)
	if n.Admin, err = g.writeAdminProfile(g.issued.Load()); err != nil {
		return fmt.Errorf("write the administrator's profile: %w", err)
	}
	return nil
}

// startRegistry comes once every door is secured.
func (n *Node) startRegistry() {
	n.Registry = registry.New(n.Exchange, n.Links, n.guard)
	n.onStop(supervise.Go(func(ctx context.Context) { n.guard.watch(ctx, n.Registry) }))
	if n.Exchange.Gateway != "" {
		n.onStop(supervise.Go(func(ctx context.Context) { n.guard.keepIntroduced(ctx, n.Registry, n.Links.Configured()) }))
	}
}

func (g *guard) use(files *tlsFiles) {
	g.files.Store(files)
	g.x.TrustSite(files.clients)
}

// secure sets up a door's TLS, if it is to have any, and returns its URL.
func (g *guard) secure(d *door, s Security) string {
	address, names := d.protect(s, g.options.Advertise, g.certify)
	if g.names = append(g.names, names...); d.tls != nil {
		g.secured = append(g.secured, names[0])
		// The login judges a client's certificate, since it can say why one is refused.
		d.tls.ClientAuth, d.tls.ClientCAs = tls.RequestClientCert, g.clientAuthorities()
	}
	return address
}

// urls returns how clients find the node, which in a cluster is by every member.
func (g *guard) urls() []string {
	if g.options.member != nil {
		return g.options.member.urls(g.x)
	}
	return []string{g.url}
}

// hosts returns every name of the node, with those of a cluster's other members, the advertised ones first.
func (g *guard) hosts() []string {
	hosts := slices.Clone(g.secured)
	for _, text := range g.urls() {
		if address, err := url.Parse(text); err == nil {
			hosts = append(hosts, config.Host(address.Hostname()))
		}
	}
	return append(hosts, g.names...)
}

// certify gives a new gateway a certificate from its own CA until the hub's comes.
func (g *guard) certify(names []string) certifier {
	own := g.x.Authority().ServerCertificates(names)
	return func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if given := g.given(); given != nil {
			return given, nil
		}
		return own(hello)
	}
}

func (g *guard) given() *tls.Certificate {
	if pair, fromHub := g.files.Load().pair, g.issued.Load(); pair != nil || fromHub == nil {
		return pair
	}
	return g.issued.Load().pair
}

// clientAuthorities helps a client choose its certificate, and keeps a browser from offering just any.
// Where they are not known, or may change, it is nil.
func (g *guard) clientAuthorities() *x509.CertPool {
	pool, fromHub := g.x.Authority().Pool(), g.issued.Load()
	if g.options.ClientCAFile != "" || g.x.Gateway != "" && (fromHub == nil || !pool.AppendCertsFromPEM([]byte(fromHub.Authority))) {
		return nil
	}
	return pool
}

// Reach implements registry.Self.
func (g *guard) Reach() client.Profile {
	reach := client.Profile{URLs: g.urls()}
	switch files, fromHub := g.files.Load(), g.issued.Load(); {
	case !strings.HasPrefix(g.url, "https:"):
	case files.pair == nil && fromHub != nil:
		reach.CA = fromHub.Authority
	case files.pair == nil:
		reach.CA = g.x.Authority().Certificate()
	case g.x.Gateway == "" && files.authorities != nil: // the hub's own vouches for its gateways
		reach.CA = auth.EncodeCertificates(files.authorities...) + g.x.Authority().Certificate()
	default:
		reach.CA = auth.EncodeCertificates(files.authorities...)
	}
	return reach
}

// Answers implements registry.Self.
func (g *guard) Answers(host string) bool {
	pair := g.files.Load().pair
	return slices.Contains(g.hosts(), host) || pair != nil && pair.Leaf.VerifyHostname(host) == nil
}

// Certificates implements registry.Self. One from the node's own CA is left out, since it cannot fail to be renewed.
func (g *guard) Certificates() map[string][]*x509.Certificate {
	files := g.files.Load()
	all := map[string][]*x509.Certificate{registry.KindAuthority: append([]*x509.Certificate{g.x.Authority().Root()}, files.authorities...)}
	if files.clients != nil {
		all[registry.KindAuthority] = append(all[registry.KindAuthority], files.clients.Authorities...)
	}
	if given := g.given(); given != nil {
		all[registry.KindServer], _ = x509.ParseCertificates(slices.Concat(given.Certificate...)) // clients say if the chain is broken
	}
	if parent, err := client.LoadProfile(g.options.Parent); err == nil {
		if pair, err := parent.KeyPair(); err == nil && pair.Leaf != nil {
			all[registry.KindParent] = []*x509.Certificate{pair.Leaf}
		}
	}
	return all
}

// writeAdminProfile keeps the secret that the file has, if that is still valid. So removing the
// file and restarting is the way back in after it is lost.
func (g *guard) writeAdminProfile(fromHub *issued) (admin client.Profile, err error) {
	path := filepath.Join(g.x.Dir, AdminProfile)
	old, _ := client.LoadProfile(path) // an unreadable one is replaced
	admin = client.Profile{URLs: withFirst(slices.Clone(g.adminURLs), g.urls()), Name: config.Admin, CA: g.Reach().CA}
	if g.x.Gateway != "" && admin.CA != "" && g.options.CertFile == "" {
		// It must hold both before and after the hub's certificate comes.
		parent, _ := client.LoadProfile(g.options.Parent) // the link says what is wrong with it
		if admin.CA = g.x.Authority().Certificate() + parent.CA; fromHub != nil {
			admin.CA = g.x.Authority().Certificate() + fromHub.Authority
		}
	}
	if admin.Secret, err = adminSecret(g.x, old.Secret); err != nil || slices.Equal(admin.JSON(), old.JSON()) {
		return admin, err
	}
	return admin, admin.Save(path)
}

// adminSecret returns the old secret if that is still valid, and else a new one.
func adminSecret(x *exchange.Exchange, old string) (string, error) {
	if _, invalid := x.Login(config.Admin, old); invalid == nil {
		return old, nil
	}
	return x.System().NewSecret(config.Admin, false)
}

// watch picks up renewed files, and warns of what is about to end.
func (g *guard) watch(ctx context.Context, r *registry.Registry) {
	var reviewed, forgot time.Time
	var complaint string
	warned := map[registry.Item]bool{}
	for ok := true; ok; ok = wait.Pause(ctx, guardInterval) {
		if changed, err := g.reload(); changed {
			reviewed, complaint = time.Time{}, ""
		} else if err != nil && err.Error() != complaint {
			complaint = err.Error()
			g.x.Log.Warn("the certificate files have changed and cannot be used; the earlier ones stay in use", "error", err)
		}
		now := g.x.Now()
		if now.Sub(reviewed).Abs() < reviewInterval {
			continue
		}
		if reviewed = now; now.Sub(forgot).Abs() >= warnInterval {
			forgot, warned = now, map[registry.Item]bool{}
		}
		items, _ := r.List(g.x.System(), "") // the node itself is never refused
		for _, item := range items {
			if (item.State == registry.Ending || item.State == registry.Ended && item.OfNode()) && !warned[item] {
				warned[item] = true
				g.x.Log.Warn("a credential must be renewed or replaced", "of", item.Name, "kind", item.Kind, "id", item.ID, "ends", item.Ends.UTC())
			}
		}
	}
}

func (g *guard) reload() (changed bool, err error) {
	old := g.files.Load()
	files, err := g.options.readFiles(old)
	if err != nil || files == old {
		return false, err
	}
	g.use(files)
	g.x.Log.Info("the certificate files were read again")
	if _, err := g.writeAdminProfile(g.issued.Load()); err != nil {
		g.x.Log.Warn("cannot bring the administrator's profile up to date", "error", err)
	}
	return true, nil
}
