//go:build peers

package users_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
)

const ldapAdmin = "cn=admin,dc=example,dc=org"

// fillDirectory adds people and groups below a base of their own.
func fillDirectory(t *testing.T) (conn *ldap.Conn, base string) {
	if os.Getenv("DXP_TEST_LDAPS") == "" {
		t.Fatal(`this test needs OpenLDAP: eval "$(scripts/peers start slapd)"`)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(got(os.ReadFile(os.Getenv("DXP_TEST_LDAP_CA")))(t))
	conn = got(ldap.DialURL(os.Getenv("DXP_TEST_LDAPS"), ldap.DialWithTLSConfig(&tls.Config{RootCAs: roots})))(t)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.Bind(ldapAdmin, os.Getenv("DXP_TEST_LDAP_PASSWORD")))
	base = "ou=" + rand.Text() + ",dc=example,dc=org"
	add := func(dn string, pairs ...string) {
		request := ldap.NewAddRequest(dn, nil)
		for i := 0; i < len(pairs); i += 2 {
			request.Attribute(pairs[i], []string{pairs[i+1]})
		}
		must(t, conn.Add(request))
	}
	add(base, "objectClass", "organizationalUnit")
	add("ou=other,"+base, "objectClass", "organizationalUnit")
	for cn, uid := range map[string]string{`Li (ops)`: "li", "wu": "wu", "namesake": "admin", "local": "local"} {
		add("cn="+cn+","+base, "objectClass", "inetOrgPerson", "sn", uid, "uid", uid, "userPassword", password)
	}
	for group, member := range map[string]string{"cn=ops": "Li (ops)", "cn=data": "Li (ops)", "cn=ops,ou=other": "wu", "cn=admins": "namesake", "cn=staff": "local"} {
		add(group+","+base, "objectClass", "groupOfNames", "member", "cn="+member+","+base)
	}
	return conn, base
}

func TestLDAP(t *testing.T) {
	for variable, searchGroups := range map[string]bool{"DXP_TEST_LDAP": false, "DXP_TEST_LDAPS": true} {
		t.Run(variable, func(t *testing.T) {
			t.Parallel()
			conn, base := fillDirectory(t)
			var groups string
			if searchGroups {
				groups = fmt.Sprintf(", group_base: %q", base)
			}
			r := start(t, fmt.Sprintf(`
directories:
  corp:
    ldap: {url: %q, bind_dn: %q, bind_password: "${DXP_TEST_LDAP_PASSWORD}", base: %q%s}
    ca: %q
    viewers: "cn=staff,%[3]s"
    operators: "CN=Ops, %[3]s"
    administrators: "cn=admins,%[3]s"
    bodies: "cn=data,%[3]s"
`, os.Getenv(variable), ldapAdmin, base, groups, os.Getenv("DXP_TEST_LDAP_CA")))
			try := func(name, guess string) error { return failure(r.Users.SignIn(t.Context(), name, guess, here)) }
			token := r.signIn("LI")
			equal(t, r.who(token), "li operator true")
			refused(t, try("li", "wrong"), fault.Unauthenticated, "wrong")
			refused(t, try("li", ""), fault.Unauthenticated, "wrong")
			for _, name := range []string{"nobody", "l*", "*", "li)(uid=*", `l\69`, "li\x00"} {
				refused(t, try(name, password), fault.Unauthenticated, "wrong")
			}
			refused(t, try("wu", password), fault.Forbidden, "none of your groups")
			refused(t, try("admin", password), fault.Unauthenticated, "wrong")
			refused(t, try("Admin", password), fault.Conflict, "taken")
			must(t, r.admin().AddUser(exchange.User{Name: "local", Role: config.Administrator}))
			refused(t, try("local", password), fault.Unauthenticated, "wrong")

			must(t, conn.Del(ldap.NewDelRequest("cn=data,"+base, nil)))
			equal(t, []string{r.who(r.signIn("li")), r.who(token)}, []string{"li operator false", "nobody"})

			doc, _ := r.Exchange.Config()
			corp := doc.Directories["corp"]
			corp.CA = ""
			got(r.admin().Edit(exchange.EditOptions{}, config.Edit{Section: "directories", Name: "corp", Value: corp}))(t)
			refused(t, try("li", password), fault.Unavailable, "cannot be asked")
		})
	}
}
