package users

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"

	"dxp/internal/config"
	"dxp/internal/exchange"
)

// inChain is Active Directory's rule that follows groups within groups.
const inChain = "1.2.840.113556.1.4.1941"

var errNotListed = errors.New("the directory has no such person")

// askLDAP tries the directories by name. The first that knows the person decides.
func (s *Service) askLDAP(ctx context.Context, name, password string) (exchange.User, error) {
	names, all := s.directories(func(d config.Directory) bool { return d.LDAP != nil })
	var trouble error
	for _, directory := range names {
		switch p, err := askServer(ctx, all[directory], name, password); {
		case err == nil:
			return s.admit(directory, all[directory], p)
		case errors.Is(err, ErrWrongPassword):
			return exchange.User{}, err
		case !errors.Is(err, errNotListed):
			trouble = s.unreachable(directory, all[directory].LDAP.BindPassword, err)
		}
	}
	return exchange.User{}, cmp.Or(trouble, ErrWrongPassword)
}

func askServer(ctx context.Context, d config.Directory, name, password string) (person, error) {
	ctx, cancel := context.WithTimeout(ctx, directoryTime)
	defer cancel()
	conn, err := connect(ctx, d)
	if err != nil {
		return person{}, err
	}
	defer func() { _ = conn.Close() }()
	l := *d.LDAP
	attribute := cmp.Or(l.NameAttribute, "uid")
	filter := strings.ReplaceAll(cmp.Or(l.Filter, "("+attribute+"="+config.NamePlaceholder+")"), config.NamePlaceholder, ldap.EscapeFilter(name))
	found, err := search(conn, l.Base, filter, attribute, "memberOf", "entryUUID", "objectGUID")
	switch {
	case err != nil:
		return person{}, err
	case len(found) == 0:
		return person{}, errNotListed
	case len(found) > 1:
		return person{}, fmt.Errorf("the filter finds %d entries for one name: narrow it, or the base", len(found))
	}
	entry := found[0]
	groups, err := groupsOf(conn, l, entry, attribute)
	if err != nil {
		return person{}, err
	}
	if err := conn.Bind(entry.DN, password); ldap.IsErrorWithCode(err, ldap.LDAPResultInvalidCredentials) {
		return person{}, ErrWrongPassword
	} else if err != nil {
		return person{}, err
	}
	return person{
		name:    strings.ToLower(cmp.Or(entry.GetEqualFoldAttributeValue(attribute), name)),
		subject: cmp.Or(entry.GetEqualFoldAttributeValue("entryUUID"), hex.EncodeToString(entry.GetEqualFoldRawAttributeValue("objectGUID")), strings.ToLower(entry.DN)),
		isMember: func(group string) bool {
			return slices.ContainsFunc(groups, func(dn string) bool { return sameDN(dn, group) })
		},
	}, nil
}

// connect returns an encrypted connection, bound for searching, which closes when ctx ends.
func connect(ctx context.Context, d config.Directory) (*ldap.Conn, error) {
	address, err := url.Parse(d.LDAP.URL)
	if err != nil {
		return nil, err
	}
	trusted, err := trusting(d)
	if err != nil {
		return nil, err
	}
	secret, err := config.Expand(d.LDAP.BindPassword)
	if err != nil {
		return nil, err
	}
	trusted.ServerName = address.Hostname()
	conn, err := ldap.DialURL(d.LDAP.URL, ldap.DialWithTLSConfig(trusted), ldap.DialWithDialer(&net.Dialer{Timeout: directoryTime}))
	if err != nil {
		return nil, err
	}
	conn.SetTimeout(directoryTime)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if address.Scheme == "ldap" {
		err = conn.StartTLS(trusted)
	}
	if err == nil && d.LDAP.BindDN != "" {
		err = conn.Bind(d.LDAP.BindDN, secret)
	}
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func search(conn *ldap.Conn, base, filter string, attributes ...string) ([]*ldap.Entry, error) {
	result, err := conn.Search(ldap.NewSearchRequest(base, ldap.ScopeWholeSubtree, ldap.NeverDerefAliases, 0, 0, false, filter, attributes, nil))
	if err != nil {
		return nil, err
	}
	return result.Entries, nil
}

// groupsOf returns the DNs of a person's groups.
func groupsOf(conn *ldap.Conn, l config.LDAP, entry *ldap.Entry, attribute string) ([]string, error) {
	if l.GroupBase == "" {
		return entry.GetEqualFoldAttributeValues("memberOf"), nil
	}
	dn := ldap.EscapeFilter(entry.DN)
	filter := fmt.Sprintf("(|(member=%s)(uniqueMember=%[1]s)(memberUid=%s))", dn, ldap.EscapeFilter(entry.GetEqualFoldAttributeValue(attribute)))
	if l.Nested {
		filter = fmt.Sprintf("(member:%s:=%s)", inChain, dn)
	}
	found, err := search(conn, l.GroupBase, filter, "1.1") // which asks for no attribute
	groups := make([]string, len(found))
	for i, group := range found {
		groups[i] = group.DN
	}
	return groups, err
}

// sameDN takes whole names only, since anybody who may make a group elsewhere could give it the same cn.
func sameDN(a, b string) bool {
	first, errFirst := ldap.ParseDN(a)
	second, errSecond := ldap.ParseDN(b)
	return errFirst == nil && errSecond == nil && first.EqualFold(second)
}
