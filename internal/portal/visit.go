package portal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/exchange"
)

const (
	// maxForm bounds a form with its files, all of which is held in memory.
	maxForm = 16 << 20
	// maxPublicForm is for those who have not signed in.
	maxPublicForm = 16 << 10
	formTime      = 2 * time.Minute
)

// visit is one request. Templates see what is exported.
type visit struct {
	*Server
	speaker
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// session is the user's, or nil before signing in.
	session *exchange.Session
	User    exchange.User
	status  int

	Data            any
	Notice, Problem string
}

func newVisit(s *Server, w http.ResponseWriter, r *http.Request) *visit {
	return &visit{Server: s, speaker: speaker{languageOf(r), s.words}, w: w, r: r, ctx: r.Context(), status: http.StatusOK}
}

func (v *visit) serve(r route) error {
	v.resume()
	posts := v.r.Method == http.MethodPost
	// Every browser says where a form comes from, so one that does not is refused too.
	if posts && (v.sites.Check(v.r) != nil || v.r.Header.Get("Origin")+v.r.Header.Get("Sec-Fetch-Site") == "") {
		return fault.New(fault.Forbidden, "%s", v.t("This form came from another site. Open the portal, and send it from there."))
	}
	if admitted, err := v.admit(r.need); !admitted {
		return err
	}
	if err := v.readForm(r.need); err != nil {
		return err
	}
	return r.serve(v)
}

func (v *visit) readForm(need right) error {
	limit := int64(maxForm)
	if need == anybody {
		limit = maxPublicForm
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	control := http.NewResponseController(v.w)
	_ = control.SetReadDeadline(time.Now().Add(formTime)) // HTTP/1.1 always can
	defer func() { _ = control.SetReadDeadline(time.Time{}) }()
	err := v.r.ParseForm()
	if err == nil {
		err = v.r.ParseMultipartForm(limit)
	}
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return fault.New(fault.TooLarge, "%s", v.t("A form is limited to %s. Use the command line for more.", size(limit)))
	} else if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return fault.New(fault.Invalid, "%v", err)
	}
	return nil
}

// Value returns a field of the form or of the query, without space around it.
func (v *visit) Value(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

// Text returns a text area as it was typed. Browsers send every line break as CR LF.
func (v *visit) Text(name string) string {
	return strings.ReplaceAll(v.r.Form.Get(name), "\r\n", "\n")
}

// number returns 0 for a field that holds none.
func (v *visit) number(name string) int {
	n, _ := strconv.Atoi(v.Value(name))
	return n
}

// With returns the page's address with some of its query replaced, and from its first page on.
func (v *visit) With(pairs ...any) string {
	query := v.r.URL.Query()
	query.Del("page")
	return addressWith(v.r.URL.EscapedPath(), query, pairs)
}

// address returns a path with a query of names and values. An empty value is left out.
func address(path string, pairs ...any) string { return addressWith(path, url.Values{}, pairs) }

func addressWith(path string, query url.Values, pairs []any) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1]))
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// done ends a form that has worked: the browser goes to a page, which shows the notice once.
func (v *visit) done(to, notice string) error {
	v.setCookie(noticeCookie, url.QueryEscape(notice), time.Minute)
	return v.redirect(to)
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

// again shows a form once more, under the reason why it was refused.
func (v *visit) again(why error, page func(*visit) error) error {
	v.Problem, v.status = why.Error(), statusOf(why)
	return page(v)
}

// confirmation says what a form will remove.
type confirmation struct {
	Title, Text string
	Items       []string
	Button      string
	Back        string // where Cancel leads
	Fields      url.Values
}

// confirmed reports whether the form has come by way of confirm.
func (v *visit) confirmed() bool { return v.r.PostForm.Get("confirmed") == "yes" }

// confirm asks before it is too late. Agreeing posts the same form again.
func (v *visit) confirm(c confirmation) error {
	c.Fields = v.r.PostForm
	return v.show("confirm", c)
}

// download starts an answer that the browser saves, and never shows.
func (v *visit) download(name, contentType string) {
	v.w.Header().Set("Content-Type", contentType)
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

func (v *visit) fail(err error) {
	if v.status = statusOf(err); v.status == http.StatusInternalServerError && v.ctx.Err() == nil {
		v.Log.Warn("a page of the portal has failed", "path", v.r.URL.Path, "error", err)
	}
	if v.show("failure", map[string]any{"Status": v.status, "Why": err.Error()}) != nil {
		http.Error(v.w, err.Error(), v.status)
	}
}

func statusOf(err error) int {
	return cmp.Or(map[fault.Code]int{
		fault.Invalid: http.StatusBadRequest, fault.Unauthenticated: http.StatusUnauthorized, fault.Forbidden: http.StatusForbidden,
		fault.NotFound: http.StatusNotFound, fault.Conflict: http.StatusConflict, fault.Refused: http.StatusConflict,
		fault.TooLarge: http.StatusRequestEntityTooLarge, fault.Full: http.StatusInsufficientStorage,
		fault.Unavailable: http.StatusServiceUnavailable, fault.Timeout: http.StatusGatewayTimeout,
	}[fault.CodeOf(err)], http.StatusInternalServerError)
}
