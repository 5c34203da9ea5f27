// Package portal serves the pages for people. It calls the same operations as the API and the
// commands, and holds no rules.
//
// A subject, such as queues, is three kinds of file:
//
//   - queues.go lists its routes, each with the right that it needs, and has their handlers. A handler
//     gets a visit, and ends in show, confirm, done, again or an error. It works through
//     v.session, which is the user's, so the core checks rights and keeps the audit log.
//   - pages/NAME.html defines "title" and "content", and may define "lead", "crumbs" and "actions".
//     Its dot is the visit, with the handler's value in .Data. pages/layout.html frames it, and every
//     pages/_NAME.html holds parts that all pages may use. The functions are in show.go, and
//     static/portal.css names the components.
//   - words/queues.txt has a line "English | Chinese" for each text. Texts are written in English, as
//     {{t "…"}}, v.t("…") or phrase("…"), with %s for each argument, and [s] or [is/are] where the
//     first number decides. All files are one catalogue.
//
// Every page works with forms alone. The script only refreshes elements that have data-live and an
// id, ticks the boxes named by data-all, copies the element named by data-copy, and submits a
// form when a control with data-submit changes. Package portaltest fetches pages without a browser.
package portal

import (
	"embed"
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/alert"
	"dxp/internal/archive"
	"dxp/internal/backup"
	"dxp/internal/exchange"
	"dxp/internal/link"
	"dxp/internal/overview"
	"dxp/internal/recent"
	"dxp/internal/registry"
)

//go:embed pages/* static words
var files embed.FS

// Server is the portal of a node.
type Server struct {
	overview.Parts
	Alerts   *alert.Manager
	Kept     *archive.Store
	Links    *link.Manager
	Recent   *recent.Log
	Backup   *backup.Source
	Registry *registry.Registry
	// Reach returns a profile without a name and a secret.
	Reach func() client.Profile
	// Members describes the cluster, and Switch hands over. They are nil on a single node.
	Members func() []Member
	Switch  func(by *exchange.Session, to string) error
	Log     *slog.Logger

	sites     http.CrossOriginProtection
	needs     map[string]right // by the route's pattern
	templates sync.Map         // by language and name, parsed at first use
	words     func() catalogue
	edition   func() string
	serving   sync.RWMutex // read-locked by each request
	stopped   bool
}

// Member is one process of a cluster.
type Member struct {
	Name, URL, Role string
	Behind          uint64
	LeadsLog        bool
	Trouble         string
}

// route is a page, or what a form does.
type route struct {
	pattern string // as http.ServeMux takes it
	need    right
	serve   func(*visit) error
}

func routes() []route {
	return slices.Concat(signInRoutes(), preferenceRoutes(), overviewRoutes(), boardRoutes(), traceRoutes(), alertRoutes(),
		queueRoutes(), messageRoutes(), failureRoutes(), networkRoutes(), setupRoutes())
}

// Mount serves the portal at the root of mux.
func (s *Server) Mount(mux *http.ServeMux) {
	s.needs, s.words, s.edition = map[string]right{}, sync.OnceValue(readCatalogue), sync.OnceValue(staticEdition)
	for _, r := range routes() {
		s.needs[r.pattern] = r.need
		mux.Handle(r.pattern, s.handler(r))
	}
	mux.HandleFunc("GET /static/{edition}/{file}", s.serveStatic)
	mux.Handle("/", s.handler(route{need: anybody, serve: func(v *visit) error {
		return fault.New(fault.NotFound, "%s", v.t("There is no such page."))
	}}))
}

// Stop waits for the requests in progress. Their connections must be closed first.
func (s *Server) Stop() {
	s.serving.Lock()
	defer s.serving.Unlock()
	s.stopped = true
}

const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (s *Server) handler(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		s.serving.RLock()
		defer s.serving.RUnlock()
		if s.stopped {
			http.Error(w, "the node is stopping: try again", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		v := newVisit(s, w, request)
		if err := v.serve(r); err != nil {
			v.fail(err)
		}
	}
}
