// Package soap is the SOAP 1.1 and 1.2 web service, and its WSDL.
package soap

import (
	"context"
	"io"
	"mime"
	"net/http"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/endpoint"
	"dxp/internal/exchange"
)

// Limits on a request.
const (
	maxEnvelope = 16 << 20
	// maxHead is how much is read of a caller that has not logged in.
	maxHead = 64 << 10
	// uploadTime is how long the body of an envelope may take to arrive.
	uploadTime = 10 * time.Minute
)

var (
	errTooLarge = &refusal{status: http.StatusRequestEntityTooLarge, error: fault.New(fault.TooLarge,
		"an envelope is limited to %d MiB, and its header to %d KiB: send larger files with REST or 'dxp put'", maxEnvelope>>20, maxHead>>10)}
	errAnonymous = &refusal{status: http.StatusUnauthorized, error: fault.New(fault.Unauthenticated,
		"give a profile's name and secret, by HTTP Basic or in a WS-Security UsernameToken")}
	errMediaType = &refusal{status: http.StatusUnsupportedMediaType, error: invalid(
		"the Content-Type must be text/xml for SOAP 1.1 or application/soap+xml for SOAP 1.2; attachments and MTOM are not taken")}
	errCompressed = &refusal{status: http.StatusUnsupportedMediaType, error: invalid("send the envelope without a Content-Encoding")}
	errCrossSite  = &refusal{status: http.StatusForbidden, error: fault.New(fault.Forbidden, "a page of another site may not call this service")}
)

type server struct {
	exchange *exchange.Exchange
	origins  http.CrossOriginProtection
}

// NewHandler returns the service: a POST is a call, and a GET returns the WSDL.
func NewHandler(x *exchange.Exchange) http.Handler { return &server{exchange: x} }

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		serveWSDL(w, r)
	case http.MethodPost:
		e := &envelope{version: soap11}
		if err := s.call(w, r, e); err != nil {
			e.version.fault(w, err)
		}
	default:
		w.Header().Set("Allow", "GET, HEAD, POST")
		soap11.fault(w, &refusal{status: http.StatusMethodNotAllowed, error: invalid("POST an envelope, or GET the WSDL")})
	}
}

// call leaves in e the version to answer in: the envelope's, or until that is known the media type's.
func (s *server) call(w http.ResponseWriter, r *http.Request, e *envelope) error {
	// A writer that is not a connection has no deadlines to set.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(endpoint.LoginTime))
	label, err := s.admit(r, e)
	if err != nil {
		return err
	}
	content := &meter{content: r.Body, limit: maxHead}
	if e.scanner, err = scanBytes(content, label); err != nil {
		return err
	}
	if err := e.readHead(); err != nil {
		return err
	}
	session, err := s.login(r, e.token)
	if err != nil {
		return err
	}
	content.limit = maxEnvelope
	_ = connection.SetReadDeadline(time.Now().Add(uploadTime))
	request, err := e.readBody()
	if err != nil {
		return err
	}
	_ = connection.SetReadDeadline(time.Time{})
	ctx, session := joinTrace(w, r, session)
	return perform(ctx, session, request, func(content func(*writer)) {
		e.version.respond(w, http.StatusOK, "", func(w *writer) {
			w.element(request.name.Local+"Response", func() { content(w) })
		})
	})
}

// admit judges a request by its HTTP header, and returns its charset. A page of another site
// is kept out twice: by its origin, and because a browser asks before it sends these media types.
func (s *server) admit(r *http.Request, e *envelope) (label string, err error) {
	mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // clients often leave the action unquoted
	known := slices.IndexFunc(versions, func(v *version) bool { return v.mediaType == mediaType })
	if known < 0 {
		return "", errMediaType
	}
	e.version = versions[known]
	switch coding := r.Header.Get("Content-Encoding"); {
	case s.origins.Check(r) != nil:
		return "", errCrossSite
	case coding != "" && coding != "identity":
		return "", errCompressed
	case r.ContentLength > maxEnvelope:
		return "", errTooLarge
	}
	return parameters["charset"], nil
}

// login prefers the token, as HTTP's credentials may be meant for a proxy on the way.
func (s *server) login(r *http.Request, token *credentials) (*exchange.Session, error) {
	caller := endpoint.CallerOf(s.exchange, r)
	if token != nil {
		return caller.Login(token.name, token.secret)
	}
	name, secret, given := r.BasicAuth()
	if !given && caller.Claim() == "" {
		return nil, errAnonymous
	}
	session, err := caller.Login(name, secret)
	if err != nil {
		return nil, &refusal{status: http.StatusUnauthorized, error: err}
	}
	return session, nil
}

// perform runs an operation only if all of its request was understood.
func perform(ctx context.Context, session *exchange.Session, request *element, respond responder) error {
	known := slices.IndexFunc(operations, func(o operation) bool { return o.Name == request.name.Local })
	if known < 0 || request.name.Space != namespace {
		return invalid("there is no operation <%.100s> of %.200q; the namespace %s has %s", request.name.Local, request.name.Space, namespace, operationNames())
	}
	run := operations[known].read(request)
	if err := request.check(); err != nil {
		return err
	}
	return run(ctx, session, respond)
}

// meter is a reader with a limit that can be raised.
type meter struct {
	content     io.Reader
	read, limit int
}

func (m *meter) Read(p []byte) (int, error) {
	if m.read > m.limit {
		return 0, errTooLarge
	}
	n, err := m.content.Read(p[:min(len(p), m.limit+1-m.read)])
	if m.read += n; m.read > m.limit {
		return n, nil // the next read fails, unless the limit has been raised
	}
	return n, err
}
