package users

import (
	"crypto/tls"
	"maps"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/config"
	"dxp/internal/exchange"
)

// directoryTime bounds a conversation with a directory.
const directoryTime = 10 * time.Second

// ErrNoRole is for a person whom a directory knows, in none of the groups that have a role.
var ErrNoRole = fault.New(fault.Forbidden, "none of your groups has a role here: ask an administrator")

// person is who a directory says that somebody is.
type person struct {
	name, subject string
	isMember      func(group string) bool
}

func (s *Service) directories(wanted func(config.Directory) bool) (names []string, all map[string]config.Directory) {
	doc, _ := s.x.Config()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(doc.Directories)), func(name string) bool { return !wanted(doc.Directories[name]) }), doc.Directories
}

func (s *Service) admit(name string, d config.Directory, p person) (exchange.User, error) {
	role, bodies := d.Grants(p.isMember)
	if role == "" {
		s.x.Log.Info("a person in no listed group tried to sign in", "directory", name, "name", p.name)
		return exchange.User{}, ErrNoRole
	}
	return s.x.AdmitUser(exchange.User{Name: p.name, Role: role, Bodies: bodies, Directory: name, Subject: p.subject})
}

// unreachable tells the node's log why, and a stranger only that.
func (s *Service) unreachable(name, secret string, why error) error {
	s.x.Log.Warn("cannot ask a directory", "directory", name, "error", config.Screen(secret)(why.Error()))
	return fault.New(fault.Unavailable, "the directory %s cannot be asked now: try again, or have an administrator look at the node's log", name)
}

func trusting(d config.Directory) (*tls.Config, error) {
	roots, err := auth.ReadRoots(d.CA)
	return &tls.Config{RootCAs: roots}, err
}
