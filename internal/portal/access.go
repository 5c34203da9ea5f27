package portal

import "dxp/fault"

// right is what a route needs. Templates ask for one by its name, as in {{if .May "operate"}}.
type right string

const (
	anybody    right = ""
	view       right = "view"
	operate    right = "operate"
	administer right = "administer"
	readBodies right = "bodies"
)

// visitor is who has signed in.
type visitor struct {
	SignedIn           bool
	UserName, RoleName string
	rights             map[right]bool
}

// May reports whether the visitor has a right.
func (v *visit) May(need right) bool { return need == anybody || v.visitor.rights[need] }

// admit reports whether the request may go on. If not, it has been answered, or there is an error.
func (v *visit) admit(need right) (bool, error) {
	if !v.May(need) {
		return false, fault.New(fault.Unauthenticated, "nobody has signed in")
	}
	return true, nil
}

// record enters a change in the audit log, with its outcome, and returns that.
func (v *visit) record(action, target string, outcome error) error {
	v.Log.Info("changed in the portal", "user", v.UserName, "action", action, "target", target, "error", outcome)
	return outcome
}

// Path is that of the page.
func (v *visit) Path() string { return v.r.URL.Path }
