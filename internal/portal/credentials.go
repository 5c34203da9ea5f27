package portal

import (
	"encoding/base64"
	"html/template"
	"slices"
	"strings"

	"dxp/internal/registry"
	"dxp/message"
)

func credentialRoutes() []route {
	return []route{
		{"GET /apps/gateways", administer, listGatewayCredentials},
		{"POST /apps/issue", administer, issueCredential},
		{"POST /apps/revoke", administer, revokeCredential},
	}
}

// credentialList is the part "credentials". Its Name is "" for a visitor who may not see it.
type credentialList struct {
	Name           string
	Items          []registry.Item
	MayChange, TLS bool
}

func (v *visit) credentialsOf(name string) (list credentialList, err error) {
	if !v.May(administer) {
		return list, nil
	}
	list = credentialList{Name: name, MayChange: v.OnHub(), TLS: v.Enrols()}
	list.Items, err = v.Registry.List(v.session, name)
	slices.Reverse(list.Items)
	return list, err
}

// Enrols reports whether the node has the TLS that a token needs.
func (v *visit) Enrols() bool { return strings.HasPrefix(v.Reach().URLs[0], "https:") }

func (v *visit) usableCredentials(name string) (int, error) {
	items, err := v.Registry.List(v.session, name)
	return len(slices.DeleteFunc(items, func(item registry.Item) bool { return item.State == registry.Ended || item.State == registry.Revoked })), err
}

// accountPage returns the page with the credentials of an app, a user or a gateway.
func (v *visit) accountPage(name string) (path string, show func(*visit) error) {
	doc, _ := v.Exchange.Config()
	if _, isUser := v.Exchange.User(name); isUser {
		return userPage(name), showUser
	} else if _, isGateway := doc.Gateways[name]; isGateway {
		return address("/apps/gateways", "q", name), listGatewayCredentials
	}
	return appPage(name), showApp
}

func listGatewayCredentials(v *visit) error {
	doc, _, err := v.document()
	if err != nil {
		return err
	}
	names := filtered(v, sortedNames(doc.Gateways), func(name string) string { return name })
	page := listing[credentialList]{Pager: names.Pager, Any: names.Any}
	for _, name := range names.Rows {
		list, err := v.credentialsOf(name)
		if err != nil {
			return err
		}
		page.Rows = append(page.Rows, list)
	}
	return v.show("gateway-credentials", page)
}

// issueCredential answers the form itself, so that the secret is in no address, cookie or cache.
func issueCredential(v *visit) (err error) {
	name := v.Value("name")
	page := struct {
		Name, Text, File, Warning, Back, Use string
		Download                             template.URL
		Token                                bool
	}{Name: name, Token: v.Value("kind") == "token", File: name + ".json"}
	if order := (registry.Order{Name: name}); page.Token {
		page.Text, err = v.Registry.NewToken(v.session, order)
		page.Use, page.File = "dxp enrol "+shellWord(name+".token")+" --out "+shellWord(page.File)+"\n", name+".token"
	} else {
		profile, warning, refusal := v.Registry.NewProfile(v.session, order)
		page.Text, page.Warning, err = string(profile.JSON()), warning, refusal
	}
	var show func(*visit) error
	if page.Back, show = v.accountPage(name); err != nil {
		return v.again(err, show)
	}
	page.Use += v.firstCommand(name) + " " + shellWord(name+".json")
	page.Download = template.URL("data:application/octet-stream;base64," + base64.StdEncoding.EncodeToString([]byte(page.Text)))
	return v.show("credential", page)
}

// firstCommand is what the account would run, up to the name of its profile.
func (v *visit) firstCommand(name string) string {
	doc, _ := v.Exchange.Config()
	if _, isGateway := doc.Gateways[name]; isGateway {
		return "dxp serve --parent"
	}
	for _, item := range doc.Apps[name].Send {
		if to, err := message.ParseDestination(item); err == nil && to.Kind != message.Type {
			return "dxp agent ./outbox --to " + shellWord(to.String()) + " --profile"
		}
	}
	return "dxp status --profile"
}

// shellWord keeps a name one word, and no command, when it is pasted into a shell.
func shellWord(text string) string {
	if !strings.ContainsAny(text, " !\"#$&'();<>?[]^`{|}~") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func revokeCredential(v *visit) error {
	name, id := v.Value("name"), v.Value("id")
	back, show := v.accountPage(name)
	if !v.confirmed() {
		return v.confirm(confirmation{
			Title: v.t("Revoke the credential %s?", id), Button: v.t("Revoke"), Back: back,
			Text: v.t("Whatever uses it as %s is cut off at once, and needs a new one. Its messages stay.", name),
		})
	}
	if err := v.session.Revoke(name, id); err != nil {
		return v.again(err, show)
	}
	return v.done(back, v.t("%s has been revoked.", id))
}
