package config

import (
	"net/url"
	"slices"
	"strings"
)

// NamePlaceholder stands for what a person typed, in an LDAP filter.
const NamePlaceholder = "{name}"

// Directory is another system that says who somebody is, and the groups of it that have each role.
type Directory struct {
	OIDC *OIDC `yaml:"oidc"`
	LDAP *LDAP `yaml:"ldap"`
	// CA is a file of certificates to trust in place of the system's. It is absolute once parsed.
	CA string `yaml:"ca"`

	Viewers        []string `yaml:"viewers"`
	Operators      []string `yaml:"operators"`
	Administrators []string `yaml:"administrators"`
	Bodies         []string `yaml:"bodies"`
}

// OIDC is an OpenID Connect provider, and the node's registration with it.
type OIDC struct {
	Issuer       string   `yaml:"issuer"`
	ClientID     string   `yaml:"client_id"`
	ClientSecret string   `yaml:"client_secret"`
	Scopes       []string `yaml:"scopes"`
	NameClaim    string   `yaml:"name_claim"`
	GroupsClaim  string   `yaml:"groups_claim"`
	// Redirect is the portal's callback as the provider knows it, if that is not as browsers reach it.
	Redirect string `yaml:"redirect"`
}

// LDAP is an LDAP server or Active Directory.
type LDAP struct {
	URL          string `yaml:"url"`
	BindDN       string `yaml:"bind_dn"`
	BindPassword string `yaml:"bind_password"`
	Base         string `yaml:"base"`
	// NameAttribute holds the name to sign in with: uid by default, sAMAccountName in Active Directory.
	NameAttribute string `yaml:"name_attribute"`
	Filter        string `yaml:"filter"`
	// GroupBase is searched for groups that list the person. Without it, memberOf names them.
	GroupBase string `yaml:"group_base"`
	// Nested has Active Directory follow groups within groups, below GroupBase.
	Nested bool `yaml:"nested"`
}

// Grants returns the highest role that a person's groups have, or "", and whether one may read bodies.
func (d Directory) Grants(isMember func(group string) bool) (role Role, bodies bool) {
	for i, groups := range [][]string{d.Viewers, d.Operators, d.Administrators} {
		if slices.ContainsFunc(groups, isMember) {
			role = Roles()[i]
		}
	}
	return role, slices.ContainsFunc(d.Bodies, isMember)
}

func (src Source) placeDirectories(doc *Document, found *problems) {
	for name, d := range doc.Directories {
		if d.CA != "" {
			d.CA = src.absolute(d.CA, path{"directories", name, "ca"}, found)
			doc.Directories[name] = d
		}
	}
}

// resolveDirectories makes sure that the node can fill in the secrets of the file's directories.
func (d *Document) resolveDirectories(file *Document, found *problems) {
	for name, directory := range sorted(d.Directories) {
		var secrets string
		if directory.OIDC != nil {
			secrets += directory.OIDC.ClientSecret
		}
		if directory.LDAP != nil {
			secrets += directory.LDAP.BindPassword
		}
		_, inFile := file.Directories[name]
		if _, err := Expand(secrets); err != nil && inFile {
			found.at(path{"directories", name}, "%v", err)
		}
	}
}

func (c checker) directory(at path, d Directory) {
	switch {
	case c.wasMisread(at):
		return
	case (d.OIDC == nil) == (d.LDAP == nil):
		c.at(at, "give either oidc or ldap")
	case d.OIDC != nil:
		c.oidc(at.to("oidc"), *d.OIDC)
	default:
		c.ldap(at.to("ldap"), *d.LDAP)
		for _, group := range slices.Concat(d.Viewers, d.Operators, d.Administrators, d.Bodies) {
			if !strings.Contains(group, "=") {
				c.at(at, "write the group %s as its whole DN, in quotes: \"cn=operators,ou=groups,dc=example,dc=org\"", quote(group))
			}
		}
	}
	if len(d.Viewers)+len(d.Operators)+len(d.Administrators) == 0 {
		c.at(at, "nobody could sign in: list a group under viewers, operators or administrators")
	}
}

func (c checker) oidc(at path, o OIDC) {
	if u, err := url.Parse(o.Issuer); err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || !IsLoopback(u.Hostname())) {
		c.at(at.to("issuer"), "give the provider's address, which starts with https://")
	}
	if u, err := url.Parse(o.Redirect); o.Redirect != "" && (err != nil || u.Host == "") {
		c.at(at.to("redirect"), "give a whole address, which starts with https://")
	}
	if o.ClientID == "" {
		c.at(at, "the setting client_id is missing")
	}
	c.onlyVariable(at.to("client_secret"), o.ClientSecret)
}

func (c checker) ldap(at path, l LDAP) {
	if u, err := url.Parse(l.URL); err != nil || u.Host == "" || u.User != nil || u.Scheme != "ldap" && u.Scheme != "ldaps" {
		c.at(at.to("url"), "give the server as ldaps://HOST, or as ldap://HOST for StartTLS")
	}
	if l.Base == "" {
		c.at(at, "the setting base is missing")
	}
	if (l.BindDN == "") != (l.BindPassword == "") {
		c.at(at, "give both bind_dn and bind_password, or neither to search anonymously")
	}
	if l.Filter != "" && (!strings.Contains(l.Filter, NamePlaceholder) || !strings.HasPrefix(l.Filter, "(")) {
		c.at(at.to("filter"), "write a filter in which %s stands for the name, such as (uid=%[1]s)", NamePlaceholder)
	}
	if l.Nested && l.GroupBase == "" {
		c.at(at.to("nested"), "give group_base too")
	}
	c.onlyVariable(at.to("bind_password"), l.BindPassword)
}

func (c checker) onlyVariable(at path, secret string) {
	if variable.FindString(secret) != secret {
		c.at(at, "write this secret as ${VARIABLE}, and set that in the node's environment")
	}
}
