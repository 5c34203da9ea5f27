package users

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"dxp/fault"
	"dxp/internal/exchange"
	slow "dxp/internal/password"
)

// The bounds of a password, in characters.
const (
	MinPassword = 10
	MaxPassword = 256
)

// A hash is Argon2id in its usual written form, so that its costs can be raised.
const (
	hashPrefix = "$argon2id$v=19$"
	hashCosts  = "m=%d,t=%d,p=1"

	maxWaiting = 32
	// resetTime is how long after a link has signed somebody in they need not know their password.
	resetTime = 15 * time.Minute
)

var errBusy = fault.New(fault.Unavailable, "too many people are signing in at once: try again in a moment")

func (s *Service) derive(ctx context.Context, password, salt string, memory, passes uint32) (string, error) {
	key, err := s.hasher.Hash(ctx, password, []byte(salt), memory, passes)
	if err != nil {
		return "", err
	}
	encode := base64.RawStdEncoding.EncodeToString
	return hashPrefix + fmt.Sprintf(hashCosts, memory, passes) + "$" + encode([]byte(salt)) + "$" + encode(key), nil
}

// matches takes as long for somebody who has no password.
func (s *Service) matches(ctx context.Context, password, hash string) error {
	memory, passes, salt := uint32(slow.Memory), uint32(slow.Passes), []byte(rand.Text())
	if parts := strings.Split(strings.TrimPrefix(hash, hashPrefix), "$"); len(parts) == 3 {
		_, err := fmt.Sscanf(parts[0], hashCosts, &memory, &passes)
		if err == nil {
			salt, err = base64.RawStdEncoding.DecodeString(parts[1])
		}
		if err != nil {
			return fmt.Errorf("read the stored password: %w", err)
		}
	}
	derived, err := s.derive(ctx, password, string(salt), memory, passes)
	if err == nil && subtle.ConstantTimeCompare([]byte(derived), []byte(hash)) != 1 {
		return ErrWrongPassword
	}
	return err
}

// CheckPassword says why a user may not have a password.
func CheckPassword(name, password string) error {
	switch length := utf8.RuneCountInString(password); {
	case length < MinPassword || length > MaxPassword:
		return fault.New(fault.Invalid, "a password has %d to %d characters: a few words make a good one", MinPassword, MaxPassword)
	case strings.EqualFold(name, password):
		return fault.New(fault.Invalid, "a password must differ from the name")
	}
	return nil
}

// attempt runs a check of a password, unless too many have failed or are waiting.
func (s *Service) attempt(name, password, from string, check func() error) error {
	if !s.waiting.TryAcquire(1) {
		return errBusy
	}
	defer s.waiting.Release(1)
	succeeded, err := s.brake.attempt(s.x.Now(), name, from)
	if err != nil {
		return err
	}
	// An LDAP server takes an empty password as an anonymous bind, which succeeds.
	if name == "" || password == "" || len(name)+len(password) > 8*MaxPassword {
		return ErrWrongPassword
	}
	if err = check(); err == nil {
		succeeded()
	}
	return err
}

// SignIn checks a password, here or with the LDAP directories, and returns the token of a sign-in.
// The error is ErrWrongPassword, ErrDisabled, ErrNoRole, or one that is fault.Unavailable.
func (s *Service) SignIn(ctx context.Context, name, password, from string) (token string, err error) {
	u, known := s.x.User(name)
	defer func() { s.record(&err, &name, from, cmp.Or(u.Directory, "password")) }()
	err = s.attempt(name, password, from, func() error {
		err := s.matches(ctx, password, u.PasswordHash)
		if errors.Is(err, ErrWrongPassword) && (!known || u.Directory != "") {
			u, err = s.askLDAP(ctx, name, password)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	name = u.Name
	return s.issue(u, grant{})
}

// SetPassword has an administrator give a user a password, which ends that user's sign-ins.
func (s *Service) SetPassword(ctx context.Context, by *exchange.Session, name, password string) error {
	return s.setPassword(ctx, by, exchange.Administer, name, password)
}

func (s *Service) setPassword(ctx context.Context, by *exchange.Session, needed exchange.Right, name, password string) error {
	if err := cmp.Or(by.Require(needed), CheckPassword(name, password)); err != nil {
		by.Record(&err, "user.password", name)
		return err
	}
	hash, err := s.derive(ctx, password, rand.Text(), slow.Memory, slow.Passes)
	if err != nil {
		return err
	}
	return by.SetPasswordHash(name, hash)
}

// NeedsCurrent reports whether ChangePassword needs the current password of a sign-in's user.
func (s *Service) NeedsCurrent(token string) bool {
	g, _ := s.find(hashOf(token))
	u, _ := s.x.User(g.User)
	return u.HasPassword && (!g.ByLink || s.x.Now().Sub(g.Started) > resetTime)
}

// ChangePassword changes a signed-in user's own password. That ends all their sign-ins, so it
// returns the token of a new one.
func (s *Service) ChangePassword(ctx context.Context, token, from, current, password string) (string, error) {
	session, err := s.Resume(token, from)
	if err != nil {
		return "", err
	}
	u, _ := s.x.User(session.Name())
	if s.NeedsCurrent(token) {
		if err := s.attempt(u.Name, current, from, func() error { return s.matches(ctx, current, u.PasswordHash) }); err != nil {
			session.Record(&err, "user.password", u.Name)
			return "", err
		}
	}
	if err := s.setPassword(ctx, session, exchange.View, u.Name, password); err != nil {
		return "", err
	}
	u, _ = s.x.User(u.Name)
	return s.issue(u, grant{})
}
