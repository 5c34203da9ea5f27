// Package rest serves messaging and administration as HTTP and JSON. It translates, and holds no
// rules. One table of routes drives both the server and its OpenAPI document.
package rest

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"dxp/fault"
	"dxp/internal/alert"
	"dxp/internal/archive"
	"dxp/internal/endpoint"
	"dxp/internal/exchange"
	"dxp/internal/metrics"
	"dxp/internal/overview"
	"dxp/internal/registry"
)

const defaultStall = 30 * time.Second

// Server is the REST endpoint of a node.
type Server struct {
	overview.Parts
	Kept     *archive.Store
	Registry *registry.Registry
	Alerts   *alert.Manager
	Metrics  *metrics.Source
	// Stall is how long a client may make no progress with a body. The default is 30 s.
	Stall time.Duration

	sites   http.CrossOriginProtection
	serving sync.RWMutex // read-locked by each request
	life    context.Context
	end     context.CancelFunc
}

// route is an operation, and all that the OpenAPI document says about it.
type route struct {
	method, path string
	id, summary  string
	admin        bool
	needs        exchange.Right // of an admin route, if less than Administer
	creates      bool           // it answers 201
	params       []param
	// in and out are a media type, a value of the type that is sent as JSON, or nil for no body.
	in, out any
	serve   func(*call) error
}

// media is the type of a body that is not JSON.
type media string

const (
	anyBytes media = "*/*"
	octets   media = "application/octet-stream"
)

func routes() []route {
	return slices.Concat(sendRoutes(), tusRoutes(), requestRoutes(), receiveRoutes(), eventRoutes(), adminRoutes(), alertRoutes(), metricRoutes(), monitorRoutes(), byRole(keptRoutes()), userRoutes(), byRole(agentRoutes()))
}

// Mount serves /v1/ and /openapi.json on mux.
func (s *Server) Mount(mux *http.ServeMux) {
	s.Stall = cmp.Or(s.Stall, defaultStall)
	s.life, s.end = context.WithCancel(context.Background())
	paths := map[string]map[string]*route{"/v1/": nil}
	for _, r := range routes() {
		if paths[r.path] == nil {
			paths[r.path] = map[string]*route{}
		}
		paths[r.path][r.method] = &r
	}
	for path, methods := range paths {
		mux.Handle(path, s.handler(func(c *call) error { return c.dispatch(methods) }))
	}
	mux.Handle("/openapi.json", s.handler(serveDocument))
}

// Stop ends the requests in progress, and waits for them. Their connections must be closed first.
func (s *Server) Stop() {
	s.end()
	s.serving.Lock()
	defer s.serving.Unlock()
}

var errStopping = fault.New(fault.Unavailable, "the node is stopping: try again")

func (s *Server) handler(serve func(*call) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.serving.RLock()
		defer s.serving.RUnlock()
		c := newCall(s, w, r)
		err := errStopping
		if s.life.Err() == nil {
			err = serve(c)
		}
		if err != nil {
			c.fail(err)
		}
	}
}

// patient returns a context for a long wait. It ends with the request, or with the server.
func (c *call) patient() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(c.r.Context())
	untie := context.AfterFunc(c.life, cancel)
	return ctx, func() {
		untie()
		cancel()
	}
}

func (c *call) dispatch(methods map[string]*route) error {
	if err := c.login(); err != nil {
		return err
	}
	c.joinTrace()
	route := methods[c.r.Method]
	if len(methods) == 0 {
		return fault.New(fault.NotFound, "there is no route %.200q: /openapi.json lists those that there are", c.r.URL.Path)
	} else if route == nil {
		return c.wrongMethod(slices.Sorted(maps.Keys(methods))...)
	}
	if route.admin {
		if err := c.session.Require(cmp.Or(route.needs, exchange.Administer)); err != nil {
			return err
		}
	}
	if err := c.readParams(route.params); err != nil {
		return err
	}
	// Ignoring it could purge a whole queue for someone who posted a selector as a form.
	if route.in == nil && c.unread {
		if n, err := c.Read(make([]byte, 1)); n > 0 {
			return fault.New(fault.Invalid, "this call takes no body: put its parameters in the URL")
		} else if c.unread {
			return cmp.Or(err, errBrokenOff)
		}
	}
	return route.serve(c)
}

func (c *call) wrongMethod(allowed ...string) error {
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return withStatus(http.StatusMethodNotAllowed, fault.New(fault.Invalid, "this route takes %s", strings.Join(allowed, " or ")))
}

var errOtherSite = fault.New(fault.Forbidden, "a page of another site may not call the node: call it from that site's server")

func (c *call) login() (err error) {
	// Even a GET can take messages, so each request is checked as if it were a POST.
	if c.sites.Check(&http.Request{Method: http.MethodPost, Host: c.r.Host, URL: c.r.URL, Header: c.r.Header}) != nil {
		return errOtherSite
	}
	name, secret, given := c.r.BasicAuth()
	caller := endpoint.CallerOf(c.Exchange, c.r)
	if !given && caller.Claim() == "" {
		return fault.New(fault.Unauthenticated, "give a profile's name and secret by Basic authentication, as in curl -u NAME:SECRET")
	}
	c.session, err = caller.Login(name, secret)
	return err
}

// fromUnknownPage reports whether a browser has left out where a GET comes from, as they do on
// plain HTTP away from loopback.
func (c *call) fromUnknownPage() bool {
	h := c.r.Header
	if !strings.HasPrefix(c.r.UserAgent(), "Mozilla/") || h.Get("Sec-Fetch-Site") != "" || h.Get("Origin") != "" {
		return false
	}
	page, err := url.Parse(c.r.Referer())
	return err != nil || page.Host != c.r.Host
}
