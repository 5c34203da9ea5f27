// Package portaltest uses a node's portal as a browser without scripts would.
package portaltest

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/expect"
	"dxp/internal/node"
)

// Browser keeps cookies and follows redirections.
type Browser struct {
	*http.Client
	// URL is the portal's, and Header goes with every request.
	URL    string
	Header http.Header
	t      testing.TB
}

// Visit returns a browser that has not signed in.
func Visit(t testing.TB, n *node.Node) *Browser {
	jar, _ := cookiejar.New(nil) // it cannot fail without options
	b := &Browser{Client: &http.Client{Jar: jar, Transport: &http.Transport{}}, URL: n.Admin.URLs[0], Header: http.Header{"Origin": {n.Admin.URLs[0]}}, t: t}
	t.Cleanup(b.CloseIdleConnections)
	return b
}

// Admin signs in as the built-in administrator.
func Admin(t testing.TB, n *node.Node) *Browser {
	t.Helper()
	link, err := n.Users.NewLink(n.Exchange.System(), config.Admin)
	return enter(t, n, link, err)
}

// SignIn adds a user, and signs in as them.
func SignIn(t testing.TB, n *node.Node, user exchange.User) *Browser {
	t.Helper()
	check(t, n.Exchange.System().AddUser(user))
	link, err := n.Users.NewLink(n.Exchange.System(), user.Name)
	return enter(t, n, link, err)
}

func enter(t testing.TB, n *node.Node, link string, err error) *Browser {
	t.Helper()
	check(t, err)
	b := Visit(t, n)
	b.Post(link).Is(http.StatusOK)
	return b
}

// Get fetches a page.
func (b *Browser) Get(path string) *Page {
	b.t.Helper()
	return b.Send(http.MethodGet, path, "", nil)
}

// Post sends a form of names and values.
func (b *Browser) Post(path string, pairs ...string) *Page {
	b.t.Helper()
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	return b.Send(http.MethodPost, path, "application/x-www-form-urlencoded", strings.NewReader(form.Encode()))
}

// Send makes any request.
func (b *Browser) Send(method, path, contentType string, body io.Reader) *Page {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, b.URL+path, body)
	check(b.t, err)
	request.Header = b.Header.Clone()
	request.Header.Set("Content-Type", contentType)
	response, err := b.Do(request)
	check(b.t, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	check(b.t, err)
	return &Page{Response: response, HTML: string(content), t: b.t}
}

// Page is an answer. Its checks end the test if they fail.
type Page struct {
	*http.Response
	HTML string
	t    testing.TB
}

var tag = regexp.MustCompile(`<[^>]*>`)

// Text returns the words of the page's main part, with one space between them.
func (p *Page) Text() string {
	main := p.HTML[max(0, strings.Index(p.HTML, "<main")):]
	return strings.Join(strings.Fields(html.UnescapeString(tag.ReplaceAllString(main, " "))), " ")
}

// Is checks the status.
func (p *Page) Is(status int) *Page {
	p.t.Helper()
	if p.StatusCode != status {
		p.t.Fatalf("%s has answered %d, not %d: %s", p.Request.URL, p.StatusCode, status, p.Text())
	}
	return p
}

// Says checks that Text holds each of the texts.
func (p *Page) Says(texts ...string) *Page {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.Text(), text) {
			p.t.Fatalf("%s does not say %q: %s", p.Request.URL, text, p.Text())
		}
	}
	return p
}

// Lacks checks that the HTML holds none of the texts.
func (p *Page) Lacks(texts ...string) *Page {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.HTML, text) {
			p.t.Fatalf("%s holds %q: %s", p.Request.URL, text, p.Text())
		}
	}
	return p
}

var link = regexp.MustCompile(`<a [^>]*href="(/[^"]*)"`)

// Links returns the addresses that the page links to on its own site.
func (p *Page) Links() (addresses []string) {
	for _, match := range link.FindAllStringSubmatch(p.HTML, -1) {
		addresses = append(addresses, html.UnescapeString(match[1]))
	}
	return addresses
}

var check = expect.NoError
