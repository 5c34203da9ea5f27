package exchange

import (
	"context"
	"crypto/rand"
	"strings"
	"unicode"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/password"
)

// maxPassword is in bytes.
const maxPassword = 256

// ImportPassword lets an app log in to SFTP and FTP with a password that its scripts have already,
// however weak. That replaces the app's earlier one, unless the terms give an overlap.
func (s *Session) ImportPassword(ctx context.Context, name, text string, terms Terms) error {
	entry := auth.Entry{Kind: auth.Password}
	_, _ = rand.Read(entry.Salt[:]) // it never fails
	if terms.Valid > 0 {
		entry.Ends = s.x.Now().Add(terms.Valid)
	}
	err := s.checkPassword(name, text)
	if err == nil {
		entry.Key, err = s.x.hashPassword(ctx, text, entry)
	}
	if err != nil {
		s.Record(&err, "key.issue", name, "kind", entry.Kind)
		return err
	}
	return s.addKey(name, entry, terms)
}

func (s *Session) checkPassword(name, text string) error {
	if err := s.RequireAdmin(); err != nil {
		return err
	}
	a := s.x.access.Load()
	_, known := a.keys[name]
	switch _, isApp := a.state.Document().Apps[name]; {
	case !known:
		return a.noAccount(name)
	case !isApp:
		return fault.New(fault.Invalid, "%s is no app, and only apps have a password for SFTP and FTP: 'dxp user password' sets a user's", name)
	case text == "" || len(text) > maxPassword || strings.ContainsFunc(text, unicode.IsControl):
		return fault.New(fault.Invalid, "a password has 1 to %d bytes and no control characters: give it as the first line of stdin", maxPassword)
	}
	return nil
}

func (x *Exchange) hashPassword(ctx context.Context, text string, salted auth.Entry) (auth.Key, error) {
	hash, err := x.gate.hasher.Hash(ctx, text, salted.Salt[:], password.Memory, password.Passes)
	if err != nil {
		return auth.Key{}, err
	}
	return auth.Key(hash), nil
}

// LoginOnce is Login for a protocol that logs in once a connection, and so can afford the slow hash
// of an imported password.
func (c *Caller) LoginOnce(ctx context.Context, name, secret string) (*Session, error) {
	ring := c.x.access.Load().keys[name]
	// From an address that may not connect, no answer must tell a right guess from a wrong one.
	if _, isSecret := ring.Find(auth.KeyOf(secret)); isSecret || secret == "" || len(secret) > maxPassword || c.CheckSource(name) != nil {
		return c.Login(name, secret)
	}
	for _, entry := range ring.Entries() {
		if entry.Kind != auth.Password || entry.Ended(c.x.Now()) {
			continue
		}
		key, err := c.x.hashPassword(ctx, secret, entry)
		if err != nil {
			return nil, err
		}
		if key == entry.Key {
			s, err := c.enter(&visit{session: c.session(name, &proof{key: key, imported: true})})
			if err != nil {
				c.Refuse(name, err)
			}
			return s, err
		}
	}
	return c.Login(name, secret)
}
