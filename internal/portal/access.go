package portal

import (
	"net/http"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
)

const signInCookie = "dxp_sign_in"

// right is what a route needs. Templates ask for one by its name, as in {{if .May "operate"}}.
type right string

const (
	anybody    right = ""
	view       right = "view"
	operate    right = "operate"
	administer right = "administer"
	readBodies right = "bodies"
)

var coreRights = map[right]exchange.Right{
	view: exchange.View, operate: exchange.Operate, administer: exchange.Administer, readBodies: exchange.ReadBodies,
}

// SignedIn reports whether the visit has a session.
func (v *visit) SignedIn() bool { return v.session != nil }

// May reports whether the visitor has a right.
func (v *visit) May(need right) bool {
	return need == anybody || v.SignedIn() && coreRights[need]&v.User.Rights() != 0
}

// resume finds out who the visitor is, if anybody.
func (v *visit) resume() {
	resume := v.Users.Resume
	if v.refreshing() {
		resume = v.Users.Peek
	}
	if session, err := resume(cookie(v.r, signInCookie), v.r.RemoteAddr); err == nil {
		v.session = session
		v.User, _ = session.User()
	}
}

// admit reports whether the request may go on. If not, it has been answered, or there is an error.
func (v *visit) admit(need right) (admitted bool, err error) {
	if v.May(need) {
		return true, nil
	} else if !v.SignedIn() {
		if back := v.Here(); back != "/" {
			return false, v.redirect(address("/sign-in", "back", back))
		}
		return false, v.redirect("/sign-in")
	}
	if need == readBodies {
		err = fault.New(fault.Forbidden, "%s", v.t("Reading bodies is a right of its own, which an administrator can give you."))
	} else {
		err = fault.New(fault.Forbidden, "%s", v.t("Your role, %s, does not allow this. Ask an administrator.", v.role(v.User.Role)))
	}
	if v.r.Method == http.MethodPost {
		v.session.Record(&err, "portal.form", v.r.URL.Path)
	}
	return false, err
}

func (s speaker) role(r config.Role) string {
	switch r {
	case config.Administrator:
		return s.t("Administrator")
	case config.Operator:
		return s.t("Operator")
	}
	return s.t("Viewer")
}

// Path is that of the page.
func (v *visit) Path() string { return v.r.URL.Path }
