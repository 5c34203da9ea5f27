package portal

import (
	"encoding/json"
	"slices"
	"strings"

	"dxp/internal/config"
)

func appRoutes() []route {
	return []route{
		{"GET /apps", view, listApps},
		{"GET /apps/new", administer, showNewStation},
		{"POST /apps/new", administer, addStation},
		{"GET /apps/app", view, showApp},
		{"POST /apps/app", administer, saveApp},
	}
}

func appPage(name string) string { return address("/apps/app", "name", name) }

type appRow struct {
	Name string
	config.App
	Credentials int
}

func listApps(v *visit) error {
	doc, _, err := v.document()
	if err != nil {
		return err
	}
	names := filtered(v, sortedNames(doc.Apps), func(name string) string { return name })
	page := listing[appRow]{Pager: names.Pager, Any: names.Any}
	for _, name := range names.Rows {
		row := appRow{Name: name, App: doc.Apps[name]}
		if v.May(administer) {
			if row.Credentials, err = v.usableCredentials(name); err != nil {
				return err
			}
		}
		page.Rows = append(page.Rows, row)
	}
	return v.show("apps", page)
}

func showNewStation(v *visit) error {
	doc, base, err := v.document()
	if err != nil {
		return err
	}
	return v.show("app-new", map[string]any{"Base": base, "Queues": sortedNames(doc.Queues), "Gateways": sortedNames(doc.Gateways)})
}

// addStation makes the app, its queue and its expectation in one version, and then its credential.
func addStation(v *visit) error {
	doc, _, err := v.document()
	if err != nil {
		return err
	}
	name, queue := v.Value("name"), strings.TrimPrefix(v.Value("queue"), "queue/")
	var app config.App
	var edits []config.Edit
	if queue != "" {
		app.Send, edits = []string{"queue/" + queue}, withQueue(doc, queue)
	}
	if v.Value("gateway") != "" {
		app.Gateways = []string{v.Value("gateway")}
	}
	if v.Value("schedule") != "" && queue != "" {
		edits = append(edits, v.expecting(doc, name, queue)...)
	}
	if err := v.edit(append(edits, config.Edit{Section: "apps", Name: name, Value: app, New: true})...); err != nil {
		return v.again(err, showNewStation)
	}
	if v.Notice = v.t("%s has been added.", name); v.Value("kind") == "" {
		return v.done(appPage(name), v.Notice)
	}
	return issueCredential(v)
}

// expecting puts a station into the queue's expectation with the form's times, or else into a new one.
func (v *visit) expecting(doc *config.Document, station, queue string) []config.Edit {
	var within config.Duration
	_ = within.UnmarshalText([]byte(v.Value("within"))) // if it is none, the new expectation's check says so
	zone := func(name string) string { return strings.TrimPrefix(name, "UTC") }
	for _, name := range sortedNames(doc.Expectations) {
		e := doc.Expectations[name]
		if e.QueueName() != queue || e.Schedule != v.Value("schedule") || e.Within != within || zone(e.Zone) != zone(v.Value("zone")) {
			continue
		}
		if len(e.From) == 0 || slices.ContainsFunc(e.From, func(pattern string) bool { return config.Matches(pattern, station) }) {
			return nil
		}
		e.From = append(slices.Clone(e.From), station)
		return []config.Edit{{Section: "expectations", Name: name, Value: e}}
	}
	settings := v.settings("schedule", "zone", "within")
	settings["queue"], settings["from"] = queue, []string{station}
	return []config.Edit{{Section: "expectations", Name: freeName(doc.Expectations, queue), Value: asYAML(settings)}}
}

// asYAML leaves it to the configuration to read and check a form's settings.
func asYAML(settings map[string]any) config.YAML {
	text, _ := json.Marshal(settings) // texts, and lists and maps of them, always marshal
	return config.YAML(text)
}

// namedApp returns the app that the page is about, with its document and that one's version.
func (v *visit) namedApp() (app config.App, doc *config.Document, base int, err error) {
	if doc, base, err = v.document(); err != nil {
		return app, nil, 0, err
	}
	app, known := doc.Apps[v.Value("name")]
	if !known {
		err = v.missing(v.Value("name"))
	}
	return app, doc, base, err
}

func showApp(v *visit) error {
	app, doc, base, err := v.namedApp()
	if err != nil {
		return err
	}
	credentials, err := v.credentialsOf(v.Value("name"))
	if err != nil {
		return err
	}
	return v.show("app", map[string]any{"Base": base, "App": app, "Credentials": credentials, "HasGateways": len(doc.Gateways) > 0})
}

func saveApp(v *visit) error {
	app, _, _, err := v.namedApp()
	if err != nil {
		return err
	}
	name := v.Value("name")
	app.Send, app.Receive, app.Gateways, app.From = v.lines("send"), v.lines("receive"), v.lines("gateways"), v.lines("from")
	if err := v.edit(config.Edit{Section: "apps", Name: name, Value: app}); err != nil {
		return v.again(err, showApp)
	}
	return v.done(appPage(name), v.t("%s has been saved.", name))
}
