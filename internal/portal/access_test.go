package portal_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/portal"
	"dxp/internal/portal/portaltest"
)

func TestEveryRouteRefusesThoseWithoutItsRight(t *testing.T) {
	n := start(t, "").Node
	stranger, foreign := portaltest.Visit(t, n), portaltest.Admin(t, n)
	lacking := map[string]*portaltest.Browser{
		"operate":    portaltest.SignIn(t, n, exchange.User{Name: "viewer", Role: config.Viewer, Bodies: true}),
		"administer": portaltest.SignIn(t, n, exchange.User{Name: "operator", Role: config.Operator, Bodies: true}),
		"bodies":     portaltest.SignIn(t, n, exchange.User{Name: "chief", Role: config.Administrator}),
	}
	for pattern, need := range portal.Needs() {
		method, path, _ := strings.Cut(strings.TrimSuffix(pattern, "{$}"), " ")
		if need != "" {
			if page := stranger.Send(method, path, "", nil); page.Request.URL.Path != "/sign-in" {
				t.Errorf("%s has let in a stranger", pattern)
			}
		}
		if b := lacking[need]; b != nil {
			b.Send(method, path, "", nil).Is(http.StatusForbidden).Says("administrator")
		}
		for _, header := range []http.Header{{}, {"Origin": {"http://other.example"}}, {"Sec-Fetch-Site": {"same-site"}}} {
			if foreign.Header = header; method == http.MethodPost {
				foreign.Post(path).Is(http.StatusForbidden).Says("another site")
			}
		}
	}
}

func TestALinkWorksOnceAndAPasswordFromThenOn(t *testing.T) {
	const password = " correct horse 电池 "
	n := start(t, "")
	link, err := n.Users.FirstLink()
	must(t, err)
	b := portaltest.Visit(t, n.Node)
	b.Get(link).Says("This link works once")
	b.Post(link).Says("New password").Lacks("Current password")
	b.Post("/password", "password", password, "repeated", "another").Is(http.StatusBadRequest).Says("differ")
	b.Post("/password", "password", password, "repeated", password).Says("Your password is set", "Overview")
	b.Get("/").Lacks("Your password is set")
	site, _ := url.Parse(b.URL)
	stolen := b.Jar.Cookies(site)
	b.Post("/sign-out").Says("You have signed out")
	b.Jar.SetCookies(site, stolen)
	b.Get("/queues").Says("Sign in")
	b.Post(link).Is(http.StatusUnauthorized).Says("has been used")

	b.Post("/sign-in", "name", "admin", "password", "wrong").Is(http.StatusUnauthorized).Says("is wrong")
	b.Header.Set("X-Forwarded-Proto", "https")
	b.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	answer := b.Post("/sign-in", "name", "admin", "password", password, "back", "/queues?q=a").Is(http.StatusSeeOther)
	if c := answer.Cookies()[0]; !c.HttpOnly || !c.Secure || c.SameSite != http.SameSiteLaxMode || answer.Header.Get("Location") != "/queues?q=a" {
		t.Errorf("signing in gave %v", answer.Header)
	}
	for _, back := range []string{"//other.example", `/\other.example`, "/\t/other.example", "https://other.example/"} {
		if to := b.Post("/preferences", "back", back).Header.Get("Location"); to != "/" {
			t.Errorf("%q leads to %q", back, to)
		}
	}
}

func TestPreferencesLastAndPublicFormsAreSmall(t *testing.T) {
	b := portaltest.Visit(t, start(t, "").Node)
	b.Post("/preferences", "language", "zh-Hans", "theme", "dark", "back", "/sign-in")
	if page := b.Get("/").Says("登录"); !strings.Contains(page.HTML, `<html lang="zh-Hans" data-theme="dark">`) {
		t.Error(page.HTML)
	}
	b.Post("/sign-in", "name", strings.Repeat("x", 20<<10)).Is(http.StatusRequestEntityTooLarge)
	b.Get("/nothing").Is(http.StatusNotFound)
	b.Get("/static/any/..%2Fwords%2Fcommon.txt").Lacks("Skip to")
}
