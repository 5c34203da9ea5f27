package users_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/users"
)

const (
	clientSecret = "s3cret-of-the-client"
	portal       = "https://hub.example"
)

type claims = map[string]any

// provider is an OpenID provider that checks the client, the redirection and PKCE, and takes a code once.
type provider struct {
	*httptest.Server
	t     *testing.T
	key   *ecdsa.PrivateKey
	codes sync.Map
}

type issued struct{ challenge, token string }

func newKey(t *testing.T) *ecdsa.PrivateKey {
	return got(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
}

func startProvider(t *testing.T) (p *provider, ca string) {
	p = &provider{t: t, key: newKey(t)}
	published := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.key.Public(), Algorithm: "ES256"}}}
	p.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		var answer any = published
		switch base := "https://" + r.Host; r.URL.Path {
		case "/.well-known/openid-configuration":
			answer = claims{"issuer": base, "authorization_endpoint": base + "/authorize", "token_endpoint": base + "/token",
				"jwks_uri": base + "/keys", "id_token_signing_alg_values_supported": []string{"ES256"}}
		case "/token":
			id, secret, _ := r.BasicAuth()
			code, known := p.codes.LoadAndDelete(r.FormValue("code"))
			if !known || id != "dxp" || secret != clientSecret || r.FormValue("redirect_uri") != portal+users.CallbackPath ||
				oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != code.(issued).challenge {
				http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
				return
			}
			answer = claims{"access_token": "a", "token_type": "Bearer", "id_token": code.(issued).token}
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(p.Close)
	ca = filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Certificate().Raw}), 0o600))
	return p, ca
}

// approve returns the query with which the provider sends a browser back.
func (p *provider) approve(to string, differing claims) url.Values {
	asked := got(url.Parse(to))(p.t).Query()
	equal(p.t, []string{asked.Get("response_type"), asked.Get("code_challenge_method"), asked.Get("scope")}, []string{"code", "S256", "openid profile email"})
	all := claims{"iss": p.URL, "aud": "dxp", "sub": "1", "exp": time.Now().Add(time.Hour).Unix(), "nonce": asked.Get("nonce"),
		"preferred_username": "li", "groups": []string{"staff", "ops"}}
	maps.Copy(all, differing)
	signer := got(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: p.key}, nil))(p.t)
	code := rand.Text()
	p.codes.Store(code, issued{asked.Get("code_challenge"), got(jwt.Signed(signer).Claims(all).Serialize())(p.t)})
	return url.Values{"code": {code}, "state": {asked.Get("state")}}
}

func TestOIDC(t *testing.T) {
	t.Setenv("TEST_CLIENT_SECRET", clientSecret)
	p, ca := startProvider(t)
	r := start(t, fmt.Sprintf(`
apps: {erp: {}}
directories:
  corp:
    oidc: {issuer: %q, client_id: dxp, client_secret: "${TEST_CLIENT_SECRET}"}
    ca: %q
    viewers: staff
    operators: ops
    bodies: data
  untrusted: {oidc: {issuer: %[1]q, client_id: dxp}, viewers: staff}
`, p.URL, ca))
	equal(t, r.Users.Providers(), "[corp untrusted]")
	_, _, err := r.Users.BeginOIDC(t.Context(), "untrusted", portal)
	refused(t, err, fault.Unavailable, "cannot be asked")

	begin := func(differing claims) (cookie string, query url.Values) {
		to, cookie, err := r.Users.BeginOIDC(t.Context(), "corp", portal)
		must(t, err)
		return cookie, p.approve(to, differing)
	}
	finish := func(cookie string, query url.Values) (string, error) {
		return r.Users.FinishOIDC(t.Context(), cookie, query, here)
	}
	cookie, query := begin(nil)
	first := got(finish(cookie, query))(t)
	equal(t, r.who(first), "li operator false")
	refused(t, failure(finish(cookie, query)), fault.Unauthenticated, "does not prove")

	second := got(finish(begin(claims{"groups": []string{"staff", "data"}, "preferred_username": "renamed"})))(t)
	equal(t, []string{r.who(first), r.who(second)}, []string{"nobody", "li viewer true"})
	refused(t, failure(r.Users.NewLink(r.admin(), "li")), fault.Conflict, "directory corp")
	refused(t, r.Users.SetPassword(t.Context(), r.admin(), "li", password), fault.Conflict, "directory corp")
	refused(t, failure(r.admin().NewSecret("li", false)), fault.Conflict, "directory corp")

	for _, wrong := range []claims{{"nonce": "other"}, {"aud": "other"}, {"iss": "https://other.example"}, {"exp": 1}, {"sub": ""}, {"preferred_username": ""}} {
		refused(t, failure(finish(begin(wrong))), fault.Unauthenticated, "does not prove")
	}
	for _, name := range []string{"admin", "erp", "li"} {
		refused(t, failure(finish(begin(claims{"sub": "2", "preferred_username": name}))), fault.Conflict, "taken")
	}
	refused(t, failure(finish(begin(claims{"sub": "2", "groups": "data"}))), fault.Forbidden, "none of your groups")

	mine, myQuery := begin(nil)
	_, theirs := begin(nil)
	refused(t, failure(finish(mine, theirs)), fault.Unauthenticated, "this browser")
	refused(t, failure(finish("", theirs)), fault.Unauthenticated, "this browser")
	theirs.Set("state", myQuery.Get("state"))
	refused(t, failure(finish(mine, theirs)), fault.Unauthenticated, "does not prove")
	refused(t, failure(finish(mine, url.Values{"state": myQuery["state"], "error": {"access_denied"}})), fault.Unauthenticated, "access_denied")
	r.advance(users.PendingLife + time.Second)
	refused(t, failure(finish(mine, myQuery)), fault.Unauthenticated, "too long")

	genuine := p.key
	p.key = newKey(t)
	refused(t, failure(finish(begin(nil))), fault.Unauthenticated, "does not prove")
	p.key = genuine

	equal(t, r.who(second), "li viewer true")
	doc, _ := r.Exchange.Config()
	corp := doc.Directories["corp"]
	corp.Bodies = nil
	got(r.admin().Edit(exchange.EditOptions{}, config.Edit{Section: "directories", Name: "corp", Value: corp}))(t)
	equal(t, r.who(second), "nobody")
	must(t, r.admin().ChangeUser("li", exchange.UserChange{Disabled: new(true)}))
	refused(t, failure(finish(begin(claims{"preferred_username": "renamed"}))), fault.Forbidden, "disabled")
}

func TestUnsafeDirectoriesAreRefused(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	for settings, want := range map[config.YAML]string{
		`{oidc: {issuer: "http://id.example", client_id: a}, viewers: a}`:                          "https://",
		`{oidc: {issuer: "https://id.example", client_id: a, client_secret: written}, viewers: a}`: "${VARIABLE}",
		`{oidc: {issuer: "https://id.example", client_id: a, client_secret: "${NOT_SET}"}}`:        "lacks ${NOT_SET}",
		`{oidc: {issuer: "https://id.example", client_id: a}}`:                                     "nobody could sign in",
		`{ldap: {url: "ldaps://d.example", base: dc=a}, viewers: staff}`:                           "whole DN",
		`{ldap: {url: "ldaps://d.example", base: dc=a, filter: (uid=li)}, viewers: cn=a}`:          "stands for the name",
		`{ldap: {url: "ldaps://d.example", base: dc=a, bind_dn: cn=a}, viewers: cn=a}`:             "both bind_dn and",
		`{viewers: a}`: "either oidc or ldap",
	} {
		refused(t, failure(r.admin().Edit(exchange.EditOptions{}, config.Edit{Section: "directories", Name: "d", Value: settings})), fault.Invalid, want)
	}
}
