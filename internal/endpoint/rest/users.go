package rest

import (
	"net/http"

	"dxp/internal/audit"
	"dxp/internal/config"
	"dxp/internal/exchange"
)

// maxPasswordBody is far above any password, which the core bounds.
const maxPasswordBody = 16 << 10

func userRoutes() []route {
	const get, post = http.MethodGet, http.MethodPost
	role, bodies := param{"role", aText, "viewer, operator or administrator"}, param{"bodies", aFlag, "The user may read the contents of messages"}
	return byRole([]route{
		{method: get, path: "/v1/users", id: "listUsers", summary: "List the users", out: userList{}, serve: listUsers},
		{method: post, path: "/v1/users/{user}", id: "addUser", summary: "Add a user", params: []param{role, bodies}, serve: addUser},
		{method: http.MethodPatch, path: "/v1/users/{user}", id: "changeUser", summary: "Change a user, which ends their sign-ins", serve: changeUser,
			params: []param{role, bodies, {"disabled", aFlag, "The user cannot get in by any door"}}},
		{method: http.MethodDelete, path: "/v1/users/{user}", id: "removeUser", summary: "Remove a user with their keys",
			serve: func(c *call) error { return c.done(c.session.RemoveUser(c.r.PathValue("user"))) }},
		{method: post, path: "/v1/users/{user}/password", id: "setPassword", summary: "Give a user a password", in: newPassword{}, serve: setPassword},
		{method: post, path: "/v1/users/{user}/link", id: "newSignInLink", summary: "Make a link that signs a user in once", out: signInLink{}, serve: newLink},

		{method: get, path: "/v1/audit", id: "searchAudit", summary: "List entries of the audit log, the newest first", out: auditEntries{}, serve: searchAudit,
			params: []param{
				{"who", aText, "Only this account's"}, {"action", aText, "An action, or its start"}, {"outcome", aText, "done, refused or failed"},
				{"text", aText, "In the target, detail, reason or address"}, {"since", aTime, "At or after"},
				{"before", aNumber, "Only entries with a lower number"}, limitParam,
			}},
		{method: get, path: "/v1/audit/verify", id: "verifyAudit", summary: "Check the audit log's chain, and give its head", out: audit.Head{}, serve: verifyAudit,
			params: []param{{"head", manyTexts, "A head that was noted earlier, as NUMBER:HASH"}}},

		{method: get, path: "/v1/config/versions", id: "listVersions", summary: "List the versions of the configuration, the live one first", out: versionList{}, serve: listVersions},
		{method: get, path: "/v1/config/diff", id: "diffVersions", summary: "Say what differs between two versions", out: differences{}, serve: diffVersions,
			params: []param{{"from", aNumber, "The default is the version before to"}, {"to", aNumber, "The default is the live version"}}},
		{method: post, path: "/v1/config/rollback", id: "rollBack", summary: "Make a new version that is like an earlier one", out: differences{}, serve: rollBack,
			params: []param{{"to", aNumber, "The earlier version; required"}, dryRunParam, baseParam}},
		{method: http.MethodPut, path: "/v1/config/{section}/{entry}", id: "setEntry", summary: "Set one entry, from its settings as YAML or JSON",
			in: yamlText, out: differences{}, params: []param{dryRunParam, baseParam}, serve: setEntry},
		{method: http.MethodDelete, path: "/v1/config/{section}/{entry}", id: "removeEntry", summary: "Remove one entry",
			out: differences{}, params: []param{dryRunParam, baseParam}, serve: func(c *call) error { return c.edit(nil) }},
	})
}

// byRole marks administration for which the core checks the user's role.
func byRole(routes []route) []route {
	for i := range routes {
		routes[i].admin, routes[i].needs = true, exchange.View
	}
	return routes
}

var (
	dryRunParam = param{"dry_run", aFlag, "Only say what would change"}
	baseParam   = param{"base", aNumber, "Refuse if what this changes has changed since that version"}
)

// optional returns nil for a parameter that is not given.
func optional[T any](c *call, name string, read func(string) T) *T {
	if !c.values.Has(name) {
		return nil
	}
	return new(read(name))
}

type userList struct {
	Users []user `json:"users"`
}

type user struct {
	Name        string      `json:"name"`
	Role        config.Role `json:"role"`
	Bodies      bool        `json:"bodies"`
	Disabled    bool        `json:"disabled"`
	Directory   string      `json:"directory,omitempty"`
	HasPassword bool        `json:"has_password"`
}

func listUsers(c *call) error {
	all, err := c.session.Users()
	return c.answer(userList{each(all, func(u *exchange.User) user {
		return user{u.Name, u.Role, u.Bodies, u.Disabled, u.Directory, u.HasPassword}
	})}, err)
}

func addUser(c *call) error {
	return c.done(c.session.AddUser(exchange.User{Name: c.r.PathValue("user"), Role: config.Role(c.text("role")), Bodies: c.flag("bodies")}))
}

func changeUser(c *call) error {
	return c.done(c.session.ChangeUser(c.r.PathValue("user"), exchange.UserChange{
		Role: config.Role(c.text("role")), Bodies: optional(c, "bodies", c.flag), Disabled: optional(c, "disabled", c.flag),
	}))
}

type newPassword struct {
	Password string `json:"password"`
}

func setPassword(c *call) error {
	var given newPassword
	if err := c.readJSON(maxPasswordBody, &given); err != nil {
		return err
	}
	return c.done(c.Users.SetPassword(c.r.Context(), c.session, c.r.PathValue("user"), given.Password))
}

type signInLink struct {
	URL string `json:"url"`
}

func newLink(c *call) error {
	path, err := c.Users.NewLink(c.session, c.r.PathValue("user"))
	return c.answer(signInLink{c.Users.Origin() + path}, err)
}

type auditEntries struct {
	Entries []audit.Entry `json:"entries"`
}

func searchAudit(c *call) (err error) {
	filter := audit.Filter{
		Who: c.text("who"), Action: c.text("action"), Outcome: c.text("outcome"), Text: c.text("text"), Since: c.time("since"), Before: uint64(c.number("before")),
	}
	if filter.Limit, err = c.limit(); err != nil {
		return err
	}
	found := []audit.Entry{}
	err = c.session.SearchAudit(c.r.Context(), filter, func(e audit.Entry) error {
		found = append(found, e)
		return nil
	})
	return c.answer(auditEntries{found}, err)
}

func verifyAudit(c *call) error {
	known, err := audit.ParseHeads(c.values["head"])
	if err != nil {
		return err
	}
	return c.answer(c.session.VerifyAudit(c.r.Context(), known...))
}

type versionList struct {
	Versions []exchange.Version `json:"versions"`
}

func listVersions(c *call) error {
	versions, err := c.session.History()
	return c.answer(versionList{append([]exchange.Version{}, versions...)}, err)
}

type differences struct {
	Differences []config.Difference `json:"differences"`
}

func (c *call) differences(all []config.Difference, err error) error {
	return c.answer(differences{append([]config.Difference{}, all...)}, err)
}

func diffVersions(c *call) error {
	return c.differences(c.session.Diff(optional(c, "from", c.number), optional(c, "to", c.number)))
}

func (c *call) editOptions() exchange.EditOptions {
	return exchange.EditOptions{DryRun: c.flag("dry_run"), Base: optional(c, "base", c.number)}
}

func rollBack(c *call) error {
	return c.differences(c.session.RollBack(c.editOptions(), c.number("to")))
}

func setEntry(c *call) error {
	text, err := c.readAll(maxJSON)
	if err != nil {
		return err
	}
	return c.edit(config.YAML(text))
}

func (c *call) edit(value any) error {
	return c.differences(c.session.Edit(c.editOptions(), config.Edit{Section: c.r.PathValue("section"), Name: c.r.PathValue("entry"), Value: value}))
}
