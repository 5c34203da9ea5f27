package node_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"dxp/client"
	"dxp/internal/auth"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/registry"
)

func advertise(name string) func(*node.Options) { return func(o *node.Options) { o.Advertise = name } }

// shown returns the certificate of a listener, which a profile must trust.
func shown(t *testing.T, address string, trusting client.Profile) *x509.Certificate {
	t.Helper()
	secure, err := trusting.TLS()
	must(t, err)
	conn, err := tls.Dial("tcp", address, secure)
	must(t, err)
	defer func() { _ = conn.Close() }()
	return conn.ConnectionState().PeerCertificates[0]
}

func TestRenewedFilesAreUsedByEveryListenerAfterAWarning(t *testing.T) {
	t.Parallel()
	var log logbook
	ca, path := newSiteCA(t), tempFile(t)
	first := ca.writeServer(t, path, time.Hour)
	hub := nodetest.Start(t, sitesConfig, nodetest.With("amqp", "stomp", "ftps"), log.keep, func(o *node.Options) {
		o.CertFile, o.KeyFile, o.CAFile = path, path, ca.path
	})
	wantShown := func(want *x509.Certificate) {
		t.Helper()
		for _, address := range []string{hub.Options.Listen, hub.Addresses["amqp"], hub.Addresses["stomp"], hub.Addresses["ftps"]} {
			if !shown(t, address, hub.Admin).Equal(want) {
				t.Errorf("%s has another certificate", address)
			}
		}
		if ends := listed(t, hub, config.Hub, registry.KindServer).Ends; !ends.Equal(want.NotAfter) {
			t.Errorf("it is said to end at %v", ends)
		}
	}
	log.await(t, `must be renewed or replaced" of=hub kind=server`)
	write(t, path, "half written")
	log.await(t, "the earlier ones stay in use")
	wantShown(first)

	second := ca.writeServer(t, path, 90*day)
	log.await(t, "were read again")
	wantShown(second)

	// The site's CA is the hub's, and the hub's own vouches for the gateway.
	east := startBelow(t, enrol(t, hub, registry.Order{Name: "east"}, tempFile(t)).File)
	shown(t, east.Options.Listen, hub.Profile(t, "logger"))
}

func TestASitesRevocationListIsPickedUp(t *testing.T) {
	t.Parallel()
	ca := newSiteCA(t)
	hub := nodetest.Start(t, sitesConfig, withTLS, func(o *node.Options) { o.ClientCAFile = ca.path })
	lost, kept := ca.certify(t, hub.Profile(t, "station")), ca.certify(t, hub.Profile(t, "station"))
	open := &guest{Profile: lost, t: t, at: hub, queue: "surface", gone: make(chan struct{})}
	must(t, useREST(open))
	ca.revoke(t, leafOf(t, lost))
	<-open.gone
	wantRefusal(t, lost, "its CA has revoked it")
	send(t, kept)
}

func TestARotationLeavesAnOverlap(t *testing.T) {
	t.Parallel()
	var now clock
	hub := nodetest.Start(t, sitesConfig, withTLS, now.drive)
	old, enrolled := hub.Profile(t, "station"), enrol(t, hub, registry.Order{Name: "station"}, tempFile(t))
	fresh, _, err := hub.Registry.NewProfile(hub.Exchange.System(), registry.Order{Name: "station", Terms: exchange.Terms{Overlap: 3 * day}})
	must(t, err)
	hub.Restart(t)
	now.advance(2 * day)
	open := &guest{Profile: old, t: t, at: hub, queue: "surface", gone: make(chan struct{})}
	must(t, useREST(open))
	send(t, enrolled) // which must not renew its way out
	send(t, fresh)
	items, err := hub.Registry.List(hub.Exchange.System(), "station")
	must(t, err)
	if want := []string{registry.Retiring, registry.Retiring, registry.Valid}; !slices.EqualFunc(items, want, func(i registry.Item, state string) bool { return i.State == state }) {
		t.Errorf("the account has %v", items)
	}

	now.advance(2 * day)
	<-open.gone
	wantRefusal(t, old, "expired")
	wantRefusal(t, enrolled, "expired")
	send(t, fresh)
}

func TestAGoodLoginPassesWhileFailedOnesAreHeldUp(t *testing.T) {
	t.Parallel()
	var log logbook
	hub := nodetest.Start(t, sitesConfig, log.keep)
	good := hub.Profile(t, "station")
	wrong := good
	wrong.Secret = auth.NewSecret()
	const attempts = auth.FreeFailures + 6 // the last wait the longest
	answers := make(chan error, attempts)
	for range attempts {
		c := nodetest.Dial(t, wrong)
		go func() {
			_, err := c.Info(t.Context())
			answers <- err
		}()
	}
	log.await(t, "logins keep failing, and are slowed")
	send(t, good)
	for range attempts {
		if <-answers == nil {
			t.Error("a wrong secret has logged in")
		}
	}
	send(t, good)
}

func TestEveryMemberOfAClusterGuardsItsCommands(t *testing.T) {
	t.Parallel()
	c := nodetest.StartCluster(t, sitesConfig, func(_ int, o *node.Options) { o.TLS = true })
	_, active := c.Active()
	admin := active.Exchange.System()
	if profile, _, err := active.Registry.NewProfile(admin, registry.Order{Name: "station"}); err != nil || len(profile.URLs) != len(c.Members) {
		t.Errorf("a profile leads to %q: %v", profile.URLs, err)
	}
	certified := func(name string, revokeEarlier bool) client.Profile {
		text, err := admin.NewCertificate(name, revokeEarlier)
		must(t, err)
		return client.Profile{Name: name, Certificate: string(text), Key: string(text), CA: active.Admin.CA}
	}
	must(t, admin.AddUser(exchange.User{Name: "viewer", Role: config.Viewer}))
	revoked, viewer, app := certified("viewer", false), certified("viewer", true), certified("station", false)
	for _, m := range c.Members {
		ask := func(profile client.Profile) error {
			g := &guest{Profile: profile, t: t, at: &nodetest.Node{Options: m.Options}, gone: make(chan struct{})}
			return g.call(http.MethodGet, node.ClusterPath, "")
		}
		nodetest.Await(t, "the member has the cluster's CA", func() bool { return ask(viewer) == nil })
		for want, profile := range map[error]client.Profile{errLogin: revoked, errRights: app} {
			if err := ask(profile); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", m.URL, err, want)
			}
		}
	}
}
