package users

import (
	"cmp"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
)

const (
	// LinkPath is where the portal takes a link, as LinkPath?code=CODE. That page should only offer a
	// button that calls SignInByLink, since mail and chat programs fetch the links that they see.
	LinkPath = "/sign-in/link"
	// LinkLife is how long a link may wait to be used.
	LinkLife = 24 * time.Hour
)

// ErrLinkSpent is for a link that is used, old, replaced or wrong.
var ErrLinkSpent = fault.New(fault.Unauthenticated, "this link has been used or has expired: get another with 'dxp user link'")

// ErrDisabled is told only to somebody who has proved who they are.
var ErrDisabled = fault.New(fault.Forbidden, "this user is disabled: ask an administrator")

// NewLink returns the path and query of a link that signs a user in once, and lets them choose a
// password. It replaces their earlier link.
func (s *Service) NewLink(by *exchange.Session, name string) (link string, err error) {
	defer by.Record(&err, "user.link", name)
	u, err := by.FindUser(name)
	if err = cmp.Or(err, u.CheckLocal()); err != nil {
		return "", err
	}
	return s.newLink(name)
}

func (s *Service) newLink(name string) (string, error) {
	u, _ := s.x.User(name)
	code, err := s.issue(u, grant{Link: true})
	if err != nil {
		return "", err
	}
	return LinkPath + "?code=" + code, nil
}

// FirstLink is NewLink for the built-in administrator, at the node's start. It returns "" once an
// administrator has another way in.
func (s *Service) FirstLink() (string, error) {
	all, err := s.x.System().Users()
	for _, u := range all {
		if u.Role == config.Administrator && !u.Disabled && (u.HasPassword || u.Directory != "") {
			return "", nil
		}
	}
	if err != nil {
		return "", err
	}
	return s.newLink(config.Admin)
}

// SignInByLink spends the code of a link, and returns the token of a sign-in.
func (s *Service) SignInByLink(code, from string) (token string, err error) {
	g, found, err := s.spend(code, true)
	defer s.record(&err, &g.User, from, "link")
	if err != nil || !found {
		return "", cmp.Or(err, ErrLinkSpent)
	}
	u, _ := s.x.User(g.User)
	u.Stamp = g.Stamp
	return s.issue(u, grant{ByLink: true})
}
