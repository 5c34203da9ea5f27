package users

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/vault"
)

const (
	// CallbackPath is where the portal calls FinishOIDC. Providers must have it registered.
	CallbackPath = "/sign-in/oidc"
	// PendingLife is how long a person may spend at the provider.
	PendingLife = 10 * time.Minute
	// rediscoverAfter is how long a provider's addresses are taken to hold.
	rediscoverAfter = time.Hour
)

// ErrStartAgain is for an answer from a provider that this browser has not just asked for.
var ErrStartAgain = fault.New(fault.Unauthenticated, "this sign-in did not start in this browser, or took too long: start again")

// oidcState holds nothing for a sign-in in progress: the browser carries that, sealed.
type oidcState struct {
	seal      *vault.Vault
	providers *sync.Map // of *provider, by the directory's name
}

func newOIDCState() oidcState {
	var key [vault.KeySize]byte
	_, _ = rand.Read(key[:]) // it never fails
	return oidcState{vault.New(key), &sync.Map{}}
}

type provider struct {
	*oidc.Provider
	client *http.Client
	terms  string
	found  time.Time
}

type pending struct {
	Directory, State, Nonce, Verifier, Redirect string
	Started                                     time.Time
}

// Providers returns the names of the OIDC directories, for a button each.
func (s *Service) Providers() []string {
	names, _ := s.directories(func(d config.Directory) bool { return d.OIDC != nil })
	return names
}

func (s *Service) discover(ctx context.Context, name string, d config.Directory) (*provider, error) {
	if cached, found := s.oidc.providers.Load(name); found {
		if p := cached.(*provider); p.terms == s.terms(name) && s.x.Now().Sub(p.found) < rediscoverAfter {
			return p, nil
		}
	}
	trusted, err := trusting(d)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trusted, DisableKeepAlives: true}
	p := &provider{client: &http.Client{Transport: transport, Timeout: directoryTime}, terms: s.terms(name), found: s.x.Now()}
	if p.Provider, err = oidc.NewProvider(oidc.ClientContext(ctx, p.client), d.OIDC.Issuer); err != nil {
		return nil, err
	}
	s.oidc.providers.Store(name, p)
	return p, nil
}

func (s *Service) oidcClient(ctx context.Context, name, redirect string) (config.Directory, *provider, *oauth2.Config, error) {
	doc, _ := s.x.Config()
	d := doc.Directories[name]
	if d.OIDC == nil {
		return d, nil, nil, fault.New(fault.NotFound, "there is no OIDC directory %.100q", name)
	}
	p, err := s.discover(ctx, name, d)
	secret, unset := config.Expand(d.OIDC.ClientSecret)
	if err = errors.Join(err, unset); err != nil {
		return d, nil, nil, s.unreachable(name, d.OIDC.ClientSecret, err)
	}
	scopes := d.OIDC.Scopes
	if scopes == nil {
		scopes = []string{"profile", "email"}
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	return d, p, &oauth2.Config{
		ClientID: d.OIDC.ClientID, ClientSecret: secret, Endpoint: p.Endpoint(), Scopes: scopes, RedirectURL: cmp.Or(d.OIDC.Redirect, redirect),
	}, nil
}

// BeginOIDC returns where to send a browser that reached the portal at origin, such as
// https://hub:8470, and a value that it must bring back to FinishOIDC in a SameSite=Lax cookie.
func (s *Service) BeginOIDC(ctx context.Context, directory, origin string) (to, cookie string, err error) {
	_, _, client, err := s.oidcClient(ctx, directory, origin+CallbackPath)
	if err != nil {
		return "", "", err
	}
	p := pending{directory, rand.Text(), rand.Text(), oauth2.GenerateVerifier(), client.RedirectURL, s.x.Now()}
	text, err := json.Marshal(p)
	return client.AuthCodeURL(p.State, oidc.Nonce(p.Nonce), oauth2.S256ChallengeOption(p.Verifier)),
		base64.RawURLEncoding.EncodeToString(s.oidc.seal.Seal(text)), err
}

// FinishOIDC takes the query with which the provider sent the browser back, and returns the token of a sign-in.
func (s *Service) FinishOIDC(ctx context.Context, cookie string, query url.Values, from string) (token string, err error) {
	var name string
	p, err := s.readPending(cookie, query.Get("state"))
	defer s.record(&err, &name, from, cmp.Or(p.Directory, "oidc"))
	if err != nil {
		return "", err
	}
	if refusal := query.Get("error"); refusal != "" {
		return "", fault.New(fault.Unauthenticated, "%s has refused the sign-in: %.100s %.200s", p.Directory, refusal, query.Get("error_description"))
	}
	d, issuer, client, err := s.oidcClient(ctx, p.Directory, p.Redirect)
	if err != nil {
		return "", err
	}
	who, err := s.redeem(oidc.ClientContext(ctx, issuer.client), *d.OIDC, issuer, client, p, query.Get("code"))
	if err != nil {
		s.x.Log.Warn("a directory's answer is refused", "directory", p.Directory, "error", config.Screen(d.OIDC.ClientSecret)(err.Error()))
		return "", fault.New(fault.Unauthenticated, "the answer of %s does not prove who you are: start again, or have an administrator look at the node's log", p.Directory)
	}
	u, err := s.admit(p.Directory, d, who)
	if err != nil {
		return "", err
	}
	name = u.Name
	return s.issue(u, grant{})
}

func (s *Service) readPending(cookie, state string) (p pending, err error) {
	text, err := base64.RawURLEncoding.DecodeString(cookie)
	if err == nil {
		text, err = s.oidc.seal.Unseal(text)
	}
	if err != nil || json.Unmarshal(text, &p) != nil || subtle.ConstantTimeCompare([]byte(p.State), []byte(state)) != 1 || s.x.Now().Sub(p.Started) > PendingLife {
		return pending{}, ErrStartAgain
	}
	return p, nil
}

func (s *Service) redeem(ctx context.Context, o config.OIDC, issuer *provider, client *oauth2.Config, p pending, code string) (person, error) {
	tokens, err := client.Exchange(ctx, code, oauth2.VerifierOption(p.Verifier))
	if err != nil {
		return person{}, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	id, err := issuer.Verifier(&oidc.Config{ClientID: o.ClientID, Now: s.x.Now}).Verify(ctx, raw)
	if err != nil {
		return person{}, err
	}
	if id.Nonce != p.Nonce || id.Subject == "" {
		return person{}, errors.New("the ID token has the wrong nonce, or no subject")
	}
	var claims map[string]any
	if err := id.Claims(&claims); err != nil {
		return person{}, err
	}
	nameClaim := cmp.Or(o.NameClaim, "preferred_username")
	name, _ := claims[nameClaim].(string)
	if name == "" {
		return person{}, fmt.Errorf("the ID token has no claim %s: set name_claim or scopes", nameClaim)
	}
	groups := claims[cmp.Or(o.GroupsClaim, "groups")]
	list, isList := groups.([]any)
	if !isList {
		list = []any{groups}
	}
	// A subject is unique only at its issuer.
	return person{name, id.Issuer + " " + id.Subject, func(group string) bool { return slices.Contains(list, any(group)) }}, nil
}
