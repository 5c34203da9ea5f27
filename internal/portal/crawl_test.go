package portal_test

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/nettest"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/portal"
	"dxp/internal/portal/portaltest"
)

// crawl follows links from the overview, and returns the pages by address. It visits each path once, and
// again for each name in a query.
func crawl(t *testing.T, b *portaltest.Browser) map[string]*portaltest.Page {
	pages, seen := map[string]*portaltest.Page{}, map[string]bool{"/": true}
	for next := []string{"/"}; len(next) > 0; next = next[1:] {
		page := b.Get(next[0])
		if page.StatusCode != http.StatusOK {
			t.Errorf("%s has answered %s: %s", next[0], page.Status, page.Text())
			continue
		} else if !strings.HasPrefix(page.Header.Get("Content-Type"), "text/html") {
			continue
		}
		pages[next[0]] = page
		for _, link := range page.Links() {
			u, _ := url.Parse(link)
			known, names := len(seen), slices.Collect(maps.Keys(u.Query()))
			if len(names) == 0 {
				seen[u.Path] = true
			}
			for _, name := range names {
				seen[u.Path+"?"+name] = true
			}
			if len(seen) > known {
				next = append(next, link)
			}
		}
	}
	return pages
}

var (
	inline     = regexp.MustCompile(`<style|<script>|<[^>]* (style|on[a-z]+)="|(src|href)="(https?:)?//`)
	slip       = regexp.MustCompile(`%!|ZgotmplZ|&lt;nil&gt;|no value|\w\[s\]`)
	postedForm = regexp.MustCompile(`(?s)<form[^>]*method="post"[^>]*action="([^"]*)".*?</form>`)
)

func checkPages(t *testing.T, pages map[string]*portaltest.Page) {
	t.Helper()
	for address, page := range pages {
		if found := inline.FindString(page.HTML) + slip.FindString(page.HTML); found != "" {
			t.Errorf("%s holds %q", address, found)
		}
		if policy := page.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", address, policy)
		}
	}
}

func TestEveryLinkLeadsToAPageThatTheRoleMayOpen(t *testing.T) {
	d := startDemo(t, 12, 2)
	admin := portaltest.Admin(t, d.Node.Node)
	checkPages(t, crawl(t, admin))

	operator := portaltest.SignIn(t, d.Node.Node, exchange.User{Name: "operator", Role: config.Operator, Bodies: true})
	operator.Header.Set("Accept-Language", "fr, zh-CN;q=0.8, en;q=0.5")
	pages := crawl(t, operator)
	checkPages(t, pages)
	pages["/"].Says("总览", "plateau 离线")

	for address, page := range crawl(t, portaltest.SignIn(t, d.Node.Node, exchange.User{Name: "viewer", Role: config.Viewer})) {
		page.Lacks("rain gauge", "118.00", "n/a")
		for _, form := range postedForm.FindAllStringSubmatch(page.HTML, -1) {
			if need := portal.Needs()["POST "+form[1]]; need != "" && need != "view" && strings.Contains(form[0], "<button") {
				t.Errorf("%s offers a viewer %s", address, form[1])
			}
		}
	}
}

func TestANewNodeSaysWhatToDoFirst(t *testing.T) {
	pages := crawl(t, portaltest.Admin(t, start(t, "").Node))
	checkPages(t, pages)
	for address, advice := range map[string]string{
		"/": "First steps", "/queues": "Add a queue", "/board": "Add an expectation", "/trace": "Send a file",
		"/alerts": "All is well", "/failures": "No dead letters", "/transfers": "No upload", "/network": "No gateways",
	} {
		pages[address].Says(advice)
	}
}

func start(t *testing.T, yaml string) *nodetest.Node {
	return nodetest.Start(t, yaml, func(o *node.Options) { o.Trace = true })
}

func TestAGatewayAndANodeWithoutATraceHaveAnOverview(t *testing.T) {
	untraced := func(o *node.Options) { o.Trace = false }
	hub := nodetest.Start(t, "gateways: {north: {}}", untraced)
	north := hub.StartGateway(t, "north", hub, nettest.Link{}, untraced)
	for _, n := range []*node.Node{hub.Node, north.Node.Node} {
		b := portaltest.Admin(t, n)
		b.Get("/").Is(http.StatusOK).Says("north")
		b.Get("/network").Is(http.StatusOK).Says("hub → north")
		b.Get("/trace").Says("--no-trace")
	}
	portaltest.Admin(t, north.Node.Node).Get("/alerts").Says("The hub has").Lacks("All is well")
}
