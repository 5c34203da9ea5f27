package exchange

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"maps"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/config"
)

const (
	// maxKeys bounds the credentials that one account has at a time.
	maxKeys = 1000

	day       = 24 * time.Hour
	tokenLife = 7 * day
	// enrolledLife is for a certificate that renews by itself, and printedLife for one that does not.
	enrolledLife = 365 * day
	printedLife  = 2 * enrolledLife
	// endedKept is how long a credential that has ended is still listed.
	endedKept = 30 * day
)

// Terms say how long a new credential lasts, and what becomes of the account's earlier ones.
type Terms struct {
	// Valid is the life of a secret, or of a certificate from each renewal. Zero is the default.
	Valid time.Duration
	// Within is how long a token can be used. Zero is the default.
	Within time.Duration
	// RevokeEarlier ends the earlier ones at once, and Overlap after a time.
	RevokeEarlier bool
	Overlap       time.Duration
}

func (t Terms) earlier() string {
	switch {
	case t.RevokeEarlier:
		return "revoked"
	case t.Overlap > 0:
		return "end in " + t.Overlap.String()
	}
	return ""
}

// NewSecret is IssueSecret for one that never ends.
func (s *Session) NewSecret(name string, revokeEarlier bool) (string, error) {
	return s.IssueSecret(name, Terms{RevokeEarlier: revokeEarlier})
}

// NewCertificate is IssueCertificate for one of the usual life.
func (s *Session) NewCertificate(name string, revokeEarlier bool) ([]byte, error) {
	return s.IssueCertificate(name, Terms{RevokeEarlier: revokeEarlier})
}

// IssueSecret gives an account another secret, which is shown only here.
func (s *Session) IssueSecret(name string, terms Terms) (string, error) {
	secret := auth.NewSecret()
	entry := auth.Entry{Key: auth.KeyOf(secret), Kind: auth.Secret}
	if terms.Valid > 0 {
		entry.Ends = s.x.Now().Add(terms.Valid)
	}
	if err := s.addKey(name, entry, terms); err != nil {
		return "", err
	}
	return secret, nil
}

// IssueCertificate is IssueSecret for a client certificate. It returns that and its key as PEM.
func (s *Session) IssueCertificate(name string, terms Terms) ([]byte, error) {
	key, err := auth.NewPrivateKey()
	if err != nil {
		return nil, err
	}
	life := cmp.Or(terms.Valid, printedLife)
	certificate, err := s.x.authority.IssueClient(name, key.Public, s.x.Now().Add(life))
	if err == nil {
		err = s.addKey(name, auth.Entry{Key: auth.KeyOfPublic(key.Public), Kind: auth.Certificate, Ends: certificate.NotAfter, Life: life}, terms)
	}
	if err != nil {
		return nil, err
	}
	return []byte(auth.EncodeCertificates(certificate) + key.PEM), nil
}

// IssueToken is IssueSecret for the seed of a token, which Enrol turns into a certificate.
func (s *Session) IssueToken(name string, terms Terms) ([]byte, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err == nil {
		ends := s.x.Now().Add(cmp.Or(terms.Within, tokenLife))
		err = s.addKey(name, auth.Entry{Key: auth.KeyOfToken(public), Kind: auth.Token, Ends: ends, Life: cmp.Or(terms.Valid, enrolledLife)}, terms)
	}
	if err != nil {
		return nil, err
	}
	return private.Seed(), nil
}

func (s *Session) addKey(name string, entry auth.Entry, terms Terms) (err error) {
	entry.ID, entry.Made = entry.Key.ID(), s.x.Now()
	defer s.Record(&err, "key.issue", name, "kind", entry.Kind, "id", entry.ID, "earlier", terms.earlier())
	if err := s.RequireAdmin(); err != nil {
		return err
	}
	switch {
	case min(terms.Valid, terms.Within, terms.Overlap) < 0 || terms.Valid > 0 && terms.Valid < time.Second:
		return fault.New(fault.Invalid, "a credential's times must be positive, and it must last a second at least")
	case terms.RevokeEarlier && terms.Overlap > 0:
		return fault.New(fault.Invalid, "the earlier credentials end either at once or after an overlap: choose one")
	}
	return s.x.changeKeys(name, func(entries []auth.Entry) ([]auth.Entry, error) {
		if terms.RevokeEarlier {
			entries = slices.DeleteFunc(entries, func(e auth.Entry) bool { return e.Kind != auth.Ban })
		} else if entry.Kind == auth.Password && terms.Overlap == 0 {
			entries = slices.DeleteFunc(entries, func(e auth.Entry) bool { return e.Kind == auth.Password })
		}
		for i, e := range entries {
			if ends := entry.Made.Add(terms.Overlap); terms.Overlap > 0 && e.Kind != auth.Ban {
				if entries[i].Retiring = true; !e.Ended(ends) {
					entries[i].Ends = ends
				}
			}
		}
		if len(entries) >= maxKeys {
			entries = slices.DeleteFunc(entries, func(e auth.Entry) bool { return e.Ended(entry.Made) })
		}
		if len(entries) >= maxKeys {
			return nil, fault.New(fault.TooLarge, "%s has %d credentials, which is the limit: revoke them with --revoke-earlier", name, maxKeys)
		}
		return append(entries, entry), nil
	})
}

// changeKeys replaces an account's ring, on disk and then for all that is connected.
func (x *Exchange) changeKeys(name string, change func([]auth.Entry) ([]auth.Entry, error)) error {
	if err := x.requireHub("accounts"); err != nil && name != config.Admin {
		return err
	}
	x.adminMu.Lock()
	defer x.adminMu.Unlock()
	a := x.access.Load()
	ring, known := a.keys[name]
	if !known {
		return a.noAccount(name)
	}
	longAgo := x.Now().Add(-endedKept)
	entries, err := change(slices.DeleteFunc(ring.Entries(), func(e auth.Entry) bool { return e.Ended(longAgo) }))
	changed := auth.NewKeyring(entries)
	if err != nil || slices.Equal(changed, ring) {
		return err
	}
	if err := x.commit(context.Background(), func() { x.broker.Set(settingKeys+name, changed) }); err != nil {
		return err
	}
	x.installKeys(name, changed)
	return nil
}

func (a *access) noAccount(name string) error {
	if err := a.users[name].CheckLocal(); err != nil {
		return err
	}
	return fault.New(fault.NotFound, "there is no app %.200q%s: add it under apps and run 'dxp apply'", name, suggestion(name, slices.Sorted(maps.Keys(a.keys))))
}

// Credential is an entry of an account's ring.
type Credential struct {
	Account string
	auth.Entry
}

// Credentials lists those of one account, or with "" of all.
func (s *Session) Credentials(name string) (list []Credential, err error) {
	if err := s.RequireAdmin(); err != nil {
		return nil, err
	}
	a := s.x.access.Load()
	accounts := []string{name}
	if _, known := a.keys[name]; name == "" {
		accounts = slices.Sorted(maps.Keys(a.keys))
	} else if !known {
		return nil, a.noAccount(name)
	}
	for _, account := range accounts {
		for _, entry := range a.keys[account].Entries() {
			list = append(list, Credential{account, entry})
		}
	}
	return list, nil
}

// Revoke ends one credential of an account, on open connections too.
func (s *Session) Revoke(name, id string) (err error) {
	defer s.Record(&err, "key.revoke", name, "id", id)
	if err := s.RequireAdmin(); err != nil {
		return err
	}
	return s.x.changeKeys(name, func(entries []auth.Entry) ([]auth.Entry, error) {
		at := slices.IndexFunc(entries, func(e auth.Entry) bool { return e.ID.String() == id })
		if at < 0 {
			return nil, fault.New(fault.NotFound, "%s has no credential %.40q: 'dxp keys' lists those that there are", name, id)
		} else if entries[at].Kind == auth.Ban {
			return entries, nil
		}
		return slices.Delete(entries, at, at+1), nil
	})
}

// RevokeCertificate is Revoke for a certificate at hand, which may be from a site's CA.
func (s *Session) RevokeCertificate(certificate *x509.Certificate) (err error) {
	key := auth.KeyOfPublic(certificate.RawSubjectPublicKeyInfo)
	defer s.Record(&err, "key.revoke", certificate.Subject.CommonName, "id", key.ID())
	if err := s.RequireAdmin(); err != nil {
		return err
	}
	return s.x.changeKeys(certificate.Subject.CommonName, func(entries []auth.Entry) ([]auth.Entry, error) {
		entries = slices.DeleteFunc(entries, func(e auth.Entry) bool { return e.Key == key })
		if certificate.CheckSignatureFrom(s.x.authority.Root()) == nil {
			return entries, nil
		}
		// It never ends, since the site may certify the same key again.
		return append(entries, auth.Entry{Key: key, ID: key.ID(), Kind: auth.Ban, Made: s.x.Now()}), nil
	})
}

var errBadToken = fault.New(fault.Unauthenticated, "the token has been used, has ended or was revoked, or this node does not admit its account: make a new one on the hub with 'dxp token NAME'")

// Enrol spends a token on a certificate, for an application that came in at a node. The same
// application can be made again, as its answer may have been lost.
func (x *Exchange) Enrol(node string, application auth.Application) (certificate *x509.Certificate, err error) {
	name, key, token := application.Name, auth.KeyOfPublic(application.Public), auth.KeyOfToken(application.Token)
	if !x.access.Load().welcomes(node, name) || !application.Genuine() {
		return nil, errBadToken
	}
	defer x.As(name).Through("token", node).Record(&err, "key.enrol", name, "id", token.ID())
	err = x.changeKeys(name, func(entries []auth.Entry) ([]auth.Entry, error) {
		now := x.Now()
		at := slices.IndexFunc(entries, func(e auth.Entry) bool {
			return e.Kind == auth.Token && e.Key == token || e.Kind == auth.Certificate && e.Key == key && e.ID == token.ID()
		})
		if at < 0 || entries[at].Ended(now) {
			return nil, errBadToken
		}
		e := entries[at]
		if e.Kind == auth.Token && !e.Retiring {
			e.Ends = now.Add(e.Life)
		}
		if certificate, err = x.authority.IssueClient(name, application.Public, e.Ends); err != nil {
			return nil, fault.New(fault.Invalid, "the key cannot be certified: %v", err)
		}
		e.Key, e.Kind, e.Ends = key, auth.Certificate, certificate.NotAfter
		entries = slices.DeleteFunc(slices.Delete(entries, at, at+1), func(other auth.Entry) bool { return other.Key == key })
		return append(entries, e), nil
	})
	return certificate, err
}

// Certifies reports whether this node knows of an account's certificate for a public key.
func (x *Exchange) Certifies(name string, public []byte) bool {
	entry, _ := x.access.Load().keys[name].Find(auth.KeyOfPublic(public))
	return entry.Kind == auth.Certificate
}

// Renew extends the certificate for a public key that has logged in at a node. The key stays the
// same, so whichever end fails halfway, the certificate that the client has still works.
func (x *Exchange) Renew(node, name string, public []byte) (certificate *x509.Certificate, err error) {
	if !x.access.Load().welcomes(node, name) {
		return nil, errUnknownCertificate
	}
	key := auth.KeyOfPublic(public)
	err = x.changeKeys(name, func(entries []auth.Entry) ([]auth.Entry, error) {
		now := x.Now()
		at := slices.IndexFunc(entries, func(e auth.Entry) bool { return e.Kind == auth.Certificate && e.Key == key })
		if at < 0 || entries[at].Ended(now) {
			return nil, errUnknownCertificate
		}
		e := &entries[at]
		if e.Retiring {
			return nil, fault.New(fault.Conflict, "this certificate of %s has been replaced, and ends at %s: use the newer profile", name, showTime(e.Ends))
		}
		if e.Ends.Sub(now) <= e.Life*3/4 { // so asking all the time does not keep the disk and the gateways busy
			e.Ends = now.Add(e.Life).Truncate(time.Second)
		}
		certificate, err = x.authority.IssueClient(name, public, e.Ends)
		return entries, err
	})
	return certificate, err
}

// Standing is how a session's certificate stands.
type Standing struct {
	// Public is its key, in DER.
	Public []byte
	// Left is how long it lasts, and RenewIn when it is halfway through its life.
	Left, RenewIn time.Duration
}

// Standing judges the copy of the session's certificate that ends at a time. It goes by the node's
// clock, as a station's may be far out.
func (s *Session) Standing(ends time.Time) (Standing, error) {
	if s.proof == nil || s.proof.public == nil {
		return Standing{}, fault.New(fault.Invalid, "only a certificate from the hub is renewed here, and this connection has logged in otherwise")
	}
	entry, known := s.x.access.Load().keys[s.name].Find(s.proof.key)
	if !known {
		return Standing{}, errUnknownCertificate
	}
	now := s.x.Now()
	left := min(entry.Ends.Sub(now), ends.Sub(now))
	return Standing{Public: s.proof.public, Left: left, RenewIn: left - entry.Life/2}, nil
}

func showTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
