package node

import (
	"context"
	"crypto/tls"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/registry"
	"dxp/internal/wait"
)

const (
	issuedName = "gateway certificate"
	// introduceInterval is how soon a restored hub learns of a gateway again, or a change of its hosts takes effect.
	introduceInterval = time.Minute
	firstIntroPause   = 10 * time.Millisecond
)

// issued is what a gateway has from the hub, and keeps in its journal.
type issued struct {
	Key         string `json:"key"`
	Certificate string `json:"certificate"` // "" if it has no use for one
	Authority   string `json:"authority"`
	pair        *tls.Certificate
}

func (i *issued) parse() error {
	if i.Certificate == "" {
		return nil
	}
	pair, err := tls.X509KeyPair([]byte(i.Certificate), []byte(i.Key))
	i.pair = &pair
	return err
}

// awaitsHub reports whether a new gateway must hear from the hub before it is ready. One that needs
// no certificate waits for a single attempt, so that profiles can lead to it from then on.
func (g *guard) awaitsHub() bool {
	needsCertificate := len(g.secured) > 0 && g.options.CertFile == ""
	return g.x.Gateway != "" && g.issued.Load() == nil && (needsCertificate || !g.tried.Load())
}

// keepIntroduced tells the hub how the gateway is reached, and has it renew the gateway's certificate.
func (g *guard) keepIntroduced(ctx context.Context, r *registry.Registry, configured <-chan struct{}) {
	select {
	case <-configured:
	case <-ctx.Done():
	}
	var done time.Time
	var complaint string
	for pause := firstIntroPause; wait.Pause(ctx, pause); pause = min(pause+pause/4, guardInterval) {
		if g.x.Now().Sub(done).Abs() < introduceInterval {
			pause = guardInterval
			continue
		}
		err := g.introduce(ctx, r, done.IsZero())
		switch g.tried.Store(true); {
		case err == nil:
			done, complaint = g.x.Now(), ""
		case ctx.Err() != nil || slices.Contains([]fault.Code{fault.Refused, fault.NotFound, fault.Timeout}, fault.CodeOf(err)): // the link says that it is down
		case err.Error() != complaint:
			complaint = err.Error()
			g.x.Log.Warn("cannot get a certificate from the hub; trying again", "error", err)
		}
	}
}

func (g *guard) introduce(ctx context.Context, r *registry.Registry, first bool) error {
	old := g.issued.Load()
	key, err := auth.NewPrivateKey()
	i := registry.Introduction{URLs: g.urls(), OwnCertificate: g.options.CertFile != ""}
	if old != nil {
		key, err = auth.ParsePrivateKey(old.Key)
		i.Certificate = old.Certificate
	}
	if err != nil {
		return err
	}
	if i.Public = key.Public; i.OwnCertificate {
		i.CA = g.Reach().CA
	} else if len(g.secured) > 0 {
		for _, name := range g.hosts() {
			if len(i.Hosts) < registry.MaxHosts && !slices.Contains(i.Hosts, name) {
				i.Hosts = append(i.Hosts, name)
			}
		}
	}
	welcome, err := r.Introduce(ctx, i)
	if err != nil {
		return err
	}
	next := &issued{Key: key.PEM, Certificate: welcome.Certificate, Authority: welcome.Authority}
	if err := next.parse(); err != nil {
		return err
	}
	changed := old == nil || old.Certificate != next.Certificate || old.Authority != next.Authority
	if next.pair != nil && (first || changed) && next.pair.Leaf.VerifyHostname(g.secured[0]) != nil {
		g.x.Log.Warn("the hub does not certify this gateway's name, which is another node's or is not among its hosts: choose another with --advertise, or list it under the gateway's hosts on the hub",
			"name", g.secured[0], "certified", auth.Hosts(next.pair.Leaf))
	}
	if !changed {
		return nil
	}
	if err := registry.Keep(ctx, g.x, issuedName, next); err != nil {
		return err
	}
	if _, err := g.writeAdminProfile(next); err != nil {
		return err
	}
	g.issued.Store(next)
	return nil
}
