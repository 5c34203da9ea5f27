package node_test

import (
	"crypto/ed25519"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"dxp/client"
	"dxp/internal/auth"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/nettest"
	"dxp/internal/node"
	"dxp/internal/nodetest"
)

const accessConfig = `
gateways:
  east: {}
  hub-below: {from: [127.0.0.1]}
  hub-below-far: {from: [192.0.2.7]}
  east-below: {parent: east, from: [127.0.0.1]}
  east-below-far: {parent: east, from: [192.0.2.7]}
queues:
  mine: {}
  hub-inbox: {}
  east-inbox: {home: east}
  hub-theirs: {}
  east-theirs: {home: east}
apps:
  app: {gateways: [east], from: [192.0.2.7, 127.0.0.0/8], send: [mine], receive: ["*-inbox"], files: {ssh_keys: [SSH_KEY]}}
  app-far: {gateways: [east], from: [192.0.2.0/24], send: [mine], files: {ssh_keys: [SSH_KEY]}}
  other: {gateways: [east], send: ["*-theirs"], receive: ["*-theirs"]}
  deeper: {gateways: [east-below], send: [mine], files: {ssh_keys: [SSH_KEY]}}
`

// place is a node under test, and the hub that issues its credentials.
type place struct {
	at, hub *nodetest.Node
	site    *siteCA
	sshKey  ssh.Signer
	sent    *atomic.Int64 // to the queue mine
}

func (p place) name() string { return p.at.Exchange.Name() }

// issuer is the hub, but a gateway has its own administrator.
func (p place) issuer(account string) *exchange.Session {
	if account == config.Admin {
		return p.at.Exchange.System()
	}
	return p.hub.Exchange.System()
}

// profile has the hub's usual CA, wherever it leads.
func (p place) profile(account string) client.Profile {
	return client.Profile{URLs: p.at.Admin.URLs, Name: account, CA: p.hub.Admin.CA}
}

// await waits until the node has a key on an account's ring, or has it no more.
func (p place) await(t *testing.T, account string, key auth.Key, has bool) {
	t.Helper()
	nodetest.Await(t, "the node has heard of the key", func() bool {
		all, _ := p.at.Exchange.System().Credentials(account)
		return has == slices.ContainsFunc(all, func(c exchange.Credential) bool { return c.Key == key })
	})
}

// credential makes a profile that works at a place, and what revokes it.
type credential func(t *testing.T, p place, account string) (profile client.Profile, revoke func())

func bySecret(t *testing.T, p place, account string) (client.Profile, func()) {
	secret, err := p.issuer(account).NewSecret(account, false)
	must(t, err)
	profile := p.profile(account)
	profile.Secret = secret
	return profile, p.onRing(t, account, auth.KeyOf(secret))
}

func byCertificate(t *testing.T, p place, account string) (client.Profile, func()) {
	text, err := p.issuer(account).NewCertificate(account, false)
	must(t, err)
	profile := p.profile(account)
	profile.Certificate, profile.Key = string(text), string(text)
	return profile, p.onRing(t, account, auth.KeyOfPublic(leafOf(t, profile).RawSubjectPublicKeyInfo))
}

func (p place) onRing(t *testing.T, account string, key auth.Key) (revoke func()) {
	p.await(t, account, key, true)
	return func() {
		must(t, p.issuer(account).Revoke(account, key.ID().String()))
		p.await(t, account, key, false)
	}
}

func bySiteCertificate(t *testing.T, p place, account string) (client.Profile, func()) {
	profile := p.site.certify(t, p.profile(account))
	return profile, func() {
		leaf := leafOf(t, profile)
		must(t, p.issuer(account).RevokeCertificate(leaf))
		p.await(t, account, auth.KeyOfPublic(leaf.RawSubjectPublicKeyInfo), true)
	}
}

// want has a guest use a door, and checks how that ends.
func (p place) want(t *testing.T, d door, g *guest, outcome error) {
	t.Helper()
	g.t, g.at, g.gone = t, p.at, make(chan struct{})
	if g.queue == "" {
		g.queue = "mine"
	}
	err := d.use(g)
	if !errors.Is(err, outcome) {
		t.Fatalf("got %v, want %v", err, outcome)
	}
	if err == nil && d.who == anApp && !g.receives {
		p.sent.Add(1)
	}
}

// trials returns all that is tried at one door of one node, by name.
func (p place) trials(d door) map[string]func(*testing.T) {
	account := map[int]string{anApp: "app", aGateway: p.name() + "-below", aUser: config.Admin}[d.who]
	trials := map[string]func(*testing.T){
		"no credentials": func(t *testing.T) { p.want(t, d, &guest{Profile: p.profile("")}, errLogin) },
		"a name alone":   func(t *testing.T) { p.want(t, d, &guest{Profile: p.profile(account)}, errLogin) },
		"another account's secret": func(t *testing.T) {
			profile, _ := bySecret(t, p, "other")
			profile.Name = account
			p.want(t, d, &guest{Profile: profile}, errLogin)
		},
		"sending where it may not": func(t *testing.T) {
			profile, _ := bySecret(t, p, "app")
			p.want(t, d, &guest{Profile: profile, queue: p.name() + "-theirs"}, errRights)
		},
	}
	if !d.sendOnly {
		trials["receiving"] = func(t *testing.T) {
			profile, _ := bySecret(t, p, account)
			p.want(t, d, &guest{Profile: profile, receives: true, queue: p.name() + "-inbox"}, nil)
			p.want(t, d, &guest{Profile: profile, receives: true, queue: p.name() + "-theirs"}, errRights)
		}
	}
	if p.at != p.hub {
		trials["an app of another gateway"] = func(t *testing.T) {
			profile, _ := bySecret(t, p, "deeper")
			p.want(t, d, &guest{Profile: profile}, errLogin)
		}
		trials["the hub's administrator"] = func(t *testing.T) {
			profile := p.profile(config.Admin)
			profile.Secret = p.hub.Admin.Secret
			p.want(t, d, &guest{Profile: profile}, errLogin)
		}
	}
	kinds := map[string]credential{"secret": bySecret}
	if d.noTLS {
		outcomes := map[string]error{"app": nil, "app-far": errLogin, "other": errLogin}
		if p.at != p.hub {
			outcomes["deeper"] = errLogin
		}
		for account, outcome := range outcomes {
			trials["an SSH key as "+account] = func(t *testing.T) { p.want(t, d, &guest{Profile: p.profile(account), sshKey: p.sshKey}, outcome) }
		}
	} else {
		kinds["certificate"] = byCertificate
		trials["an unknown CA's certificate"] = func(t *testing.T) {
			p.want(t, d, &guest{Profile: newSiteCA(t).certify(t, p.profile(account))}, errLogin)
		}
		trials["a site's certificate for the administrator"] = func(t *testing.T) {
			p.want(t, d, &guest{Profile: p.site.certify(t, p.profile(config.Admin))}, errLogin)
		}
		if d.who != aUser {
			kinds["site's certificate"] = bySiteCertificate
		}
	}
	for kind, issue := range kinds {
		trials["a "+kind+" until it is revoked"] = func(t *testing.T) { p.tryRevoking(t, d, issue, account) }
		if d.who != aUser { // only apps and gateways have source addresses
			trials["a "+kind+" from a wrong address"] = func(t *testing.T) {
				profile, _ := issue(t, p, account+"-far")
				p.want(t, d, &guest{Profile: profile}, errLogin)
			}
		}
	}
	return trials
}

func (p place) tryRevoking(t *testing.T, d door, issue credential, account string) {
	profile, revoke := issue(t, p, account)
	admitted := &guest{Profile: profile}
	p.want(t, d, admitted, nil)
	select {
	case <-admitted.gone:
		t.Fatal("the connection has ended by itself")
	default:
	}
	revoke()
	p.want(t, d, &guest{Profile: profile}, errLogin)
	select {
	case <-admitted.gone:
	case <-time.After(time.Minute): // less than any endpoint lets a client idle
		t.Error("the open connection was left open")
	}
}

func TestEveryEndpointAdmitsOnlyWhomItShould(t *testing.T) {
	t.Parallel()
	site := newSiteCA(t)
	adjust := []func(*node.Options){nodetest.With(node.Protocols()...), withTLS, func(o *node.Options) {
		o.ClientCAFile, o.Log = site.path, slog.New(slog.DiscardHandler)
	}}
	sshKey, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	must(t, err)
	public := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(sshKey.PublicKey())))
	hub := nodetest.Start(t, strings.ReplaceAll(accessConfig, "SSH_KEY", public), adjust...)
	east := hub.StartGateway(t, "east", hub, nettest.Link{}, adjust...)
	awaitReady(t, east.Node)

	// All at once, since refusals are slowed.
	var trying sync.WaitGroup
	var sent atomic.Int64
	for _, at := range []*nodetest.Node{hub, east.Node} {
		p := place{at, hub, site, sshKey, &sent}
		for _, d := range doors {
			for name, try := range p.trials(d) {
				trying.Go(func() { t.Run(p.name()+"/"+d.name+"/"+name, try) })
			}
		}
	}
	trying.Wait()

	nodetest.Await(t, "all that was admitted has arrived", func() bool { return held(t, hub, "mine") >= int(sent.Load()) })
	if mine, theirs := held(t, hub, "mine"), held(t, hub, "hub-theirs")+held(t, east.Node, "east-theirs"); mine != int(sent.Load()) || theirs != 0 {
		t.Errorf("%d messages were admitted; the app's queue has %d, and the other's have %d", sent.Load(), mine, theirs)
	}
}
