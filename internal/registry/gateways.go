package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/config"
	"dxp/internal/exchange"
)

const (
	// MaxHosts bounds the names in a gateway's certificate.
	MaxHosts = 64
	// renewalAge is early in a certificate's life, so that a gateway can do without the hub for most of it.
	renewalAge  = 30 * 24 * time.Hour
	entryPrefix = "registry/"
)

// Introduction is what a gateway tells the hub of itself.
type Introduction struct {
	URLs []string
	// OwnCertificate says that its listeners have one from elsewhere, for which clients trust CA.
	OwnCertificate bool
	CA             string
	// Hosts are the names that it asks a certificate for, and Public is the key, in DER.
	Hosts  []string
	Public []byte
	// Certificate is the one that it has, in PEM.
	Certificate string
}

// Welcome is the hub's answer, in PEM.
type Welcome struct {
	// Certificate is the gateway's earlier one, if that is still right.
	Certificate string
	Authority   string
}

// entry is what the hub keeps of a gateway.
type entry struct {
	URLs           []string  `json:"urls"`
	OwnCertificate bool      `json:"own_certificate"`
	CA             string    `json:"ca"`
	Hosts          []string  `json:"hosts"`
	Ends           time.Time `json:"ends"`
}

func (r *Registry) entryOf(gateway string) (e entry) {
	_ = json.Unmarshal(r.x.Stored(entryPrefix+gateway), &e) // without one, it has never been heard
	return e
}

// Introduce tells the hub of this gateway.
func (r *Registry) Introduce(ctx context.Context, i Introduction) (Welcome, error) {
	return atHub(ctx, r, askIntroduce, r.welcome, i)
}

func (r *Registry) welcome(ctx context.Context, gateway string, i Introduction) (w Welcome, err error) {
	if len(i.Hosts) > MaxHosts {
		return w, fault.New(fault.TooLarge, "a gateway's certificate is limited to %d names", MaxHosts)
	}
	r.naming.Lock()
	defer r.naming.Unlock()
	authority := r.x.Authority()
	w, e := Welcome{Authority: authority.Certificate()}, entry{URLs: i.URLs, OwnCertificate: i.OwnCertificate, CA: i.CA}
	if e.Hosts = r.hostsFor(gateway, i.Hosts); len(e.Hosts) > 0 {
		has, err := auth.ParseCertificates([]byte(i.Certificate))
		if err != nil || has[0].CheckSignatureFrom(authority.Root()) != nil || !bytes.Equal(has[0].RawSubjectPublicKeyInfo, i.Public) ||
			!slices.Equal(slices.Sorted(slices.Values(auth.Hosts(has[0]))), e.Hosts) || has[0].NotAfter.Sub(r.x.Now()) < auth.ServerLife-renewalAge {
			issued, err := authority.IssueServer(e.Hosts, i.Public, r.x.Now())
			if err != nil {
				return w, fault.New(fault.Invalid, "the gateway's key cannot be certified: %v", err)
			}
			has = append(has[:0], issued)
		}
		w.Certificate, e.Ends = auth.EncodeCertificates(has[0]), has[0].NotAfter
	}
	return w, Keep(ctx, r.x, entryPrefix+gateway, e)
}

// hostsFor returns the names that a gateway gets: those that the configuration gives it, or else
// those that it asks for and no other has. The hub's are never among them.
func (r *Registry) hostsFor(gateway string, asked []string) (hosts []string) {
	if len(asked) == 0 {
		return nil
	}
	doc, _ := r.x.Config()
	given, taken := doc.Gateways[gateway].Hosts, map[string]bool{}
	if len(given) > 0 {
		asked = slices.Concat(given, slices.DeleteFunc(asked, func(host string) bool { return !config.IsLoopback(host) }))
	}
	for other, settings := range doc.Gateways {
		if other != gateway && len(given) == 0 {
			for _, host := range slices.Concat(settings.Hosts, r.entryOf(other).Hosts) {
				taken[config.Host(host)] = true
			}
		}
	}
	for _, host := range asked {
		if host = config.Host(host); config.IsLoopback(host) || host != "" && !taken[host] && !r.self.Answers(host) {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// Keep stores a value in the journal as JSON, unless it is there already.
func Keep(ctx context.Context, x *exchange.Exchange, name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil || bytes.Equal(text, x.Stored(name)) {
		return err
	}
	return x.System().Store(ctx, name, text)
}
