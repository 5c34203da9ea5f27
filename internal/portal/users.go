package portal

import (
	"dxp/internal/config"
	"dxp/internal/exchange"
)

func userRoutes() []route {
	return []route{
		{"GET /users", administer, listUsers},
		{"POST /users/new", administer, addUser},
		{"GET /users/user", administer, showUser},
		{"POST /users/user", administer, changeUser},
		{"POST /users/link", administer, issueLink},
		{"POST /users/remove", administer, removeUser},
	}
}

func userPage(name string) string { return address("/users/user", "name", name) }

func listUsers(v *visit) error {
	all, err := v.session.Users()
	if err != nil {
		return err
	}
	doc, _ := v.Exchange.Config()
	return v.show("users", map[string]any{
		"Users": filtered(v, all, func(u exchange.User) string { return u.Name }), "Directories": doc.Directories,
	})
}

func addUser(v *visit) error {
	if err := v.session.AddUser(exchange.User{Name: v.Value("name"), Role: config.Role(v.Value("role")), Bodies: v.Value("bodies") != ""}); err != nil {
		return v.again(err, listUsers)
	}
	v.Notice = v.t("%s has been added.", v.Value("name"))
	return issueLink(v)
}

func showUser(v *visit) error {
	u, err := v.session.FindUser(v.Value("name"))
	if err != nil {
		return err
	}
	var credentials credentialList
	if u.Directory == "" {
		if credentials, err = v.credentialsOf(u.Name); err != nil {
			return err
		}
	}
	return v.show("user", map[string]any{"User": u, "BuiltIn": u.Name == config.Admin, "Credentials": credentials})
}

func changeUser(v *visit) error {
	name, change := v.Value("name"), exchange.UserChange{Role: config.Role(v.Value("role")), Disabled: new(v.Value("disabled") != "")}
	if change.Role != "" { // a directory's user has no such fields
		change.Bodies = new(v.Value("bodies") != "")
	}
	if err := v.session.ChangeUser(name, change); err != nil {
		return v.again(err, showUser)
	}
	return v.done(userPage(name), v.t("%s has been saved.", name))
}

func issueLink(v *visit) error {
	link, err := v.Users.NewLink(v.session, v.Value("name"))
	if err != nil {
		return v.again(err, showUser)
	}
	return v.show("user-link", v.origin()+link)
}

func removeUser(v *visit) error {
	name := v.Value("name")
	u, err := v.session.FindUser(name)
	if err != nil {
		return err
	} else if !v.confirmed() {
		text := v.t("Their password, sign-ins and profiles end at once. What they did stays in the audit log.")
		if u.Directory != "" {
			text = v.t("Their sign-ins end at once, but %s can sign them in again. To keep them out, disable them instead.", u.Directory)
		}
		return v.confirm(confirmation{Title: v.t("Remove %s?", name), Text: text, Button: v.t("Remove"), Back: userPage(name)})
	}
	if err := v.session.RemoveUser(name); err != nil {
		return v.again(err, showUser)
	}
	return v.done("/users", v.t("%s has been removed.", name))
}
