package portal

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"dxp/internal/config"
	"dxp/internal/convert"
	"dxp/internal/convert/builtin"
	"dxp/internal/load"
)

func loadRoutes() []route {
	return []route{
		{"GET /loads", view, listLoads},
		{"GET /loads/new", administer, showNewLoad},
		{"POST /loads/new", administer, addLoad},
		{"GET /loads/reload", operate, showReload},
		{"POST /loads/reload", operate, reloadLoad},
	}
}

type loadRow struct {
	Name string
	config.Load
	Status *load.Status // nil if it runs on a gateway
	Home   string
}

func listLoads(v *visit) error {
	doc, _, err := v.document()
	if err != nil {
		return err
	}
	running := map[string]*load.Status{}
	for _, status := range v.Loads.Status() {
		running[status.Name] = &status
	}
	var rows []loadRow
	for _, name := range sortedNames(doc.Loads) {
		rows = append(rows, loadRow{name, doc.Loads[name], running[name], doc.HomeOf(doc.Loads[name].Queue)})
	}
	return v.show("loads", filtered(v, rows, func(row loadRow) string { return row.Name }))
}

// showNewLoad asks for the format first, as the key is chosen from its fields.
func showNewLoad(v *visit) error {
	doc, _, err := v.document()
	if err != nil {
		return err
	}
	page := struct {
		Own, BuiltIn, Queues, Databases []string
		Columns                         []convert.Column
	}{Own: sortedNames(doc.Formats), BuiltIn: builtin.Names(), Queues: sortedNames(doc.Queues), Databases: sortedNames(doc.Databases)}
	if v.Value("format") != "" {
		converter, err := doc.Converter(v.Value("format"))
		if err != nil {
			return v.missing(v.Value("format"))
		}
		page.Columns = converter.Columns()
	}
	return v.show("load-new", page)
}

// addLoad also makes the queue and the database, if they are new.
func addLoad(v *visit) error {
	doc, _, err := v.document()
	if err != nil {
		return err
	}
	name := v.Value("name")
	l := config.Load{
		Queue: strings.TrimPrefix(v.Value("queue"), "queue/"), Files: strings.Fields(v.Value("files")), Format: v.Value("format"),
		Database: v.Value("database"), Table: cmp.Or(v.Value("table"), name), Key: v.r.PostForm["key"], Append: v.Value("append") != "",
	}
	edits := withQueue(doc, l.Queue)
	if l.Database == "" {
		l.Database = freeName(doc.Databases, "main")
		edits = append(edits, config.Edit{Section: "databases", Name: l.Database, Value: v.Value("url"), New: true})
	}
	if err := v.edit(append(edits, config.Edit{Section: "loads", Name: name, Value: l, New: true})...); err != nil {
		return v.again(err, showNewLoad)
	}
	return v.done("/loads", v.t("%s has been added.", name))
}

func showReload(v *visit) error {
	if !v.RunsLoad(v.Value("name")) {
		return v.missing(v.Value("name"))
	}
	return v.show("reload", nil)
}

// reloadLoad first tries it without effect, to say what would happen.
func reloadLoad(v *visit) error {
	request := load.ReloadRequest{Load: v.Value("name"), Sender: v.Value("sender"), DryRun: !v.confirmed()}
	if days := v.number("days"); days > 0 {
		request.Since = v.Exchange.Now().Add(-time.Duration(min(days, 10_000)) * 24 * time.Hour)
	}
	reports, err := v.Loads.As(v.session).Reload(v.ctx, request)
	if err != nil {
		return v.again(err, showReload)
	}
	r := append(reports, load.ReloadReport{})[0]
	var failures []string
	for _, f := range r.Failures[:min(len(r.Failures), maxItems)] {
		failures = append(failures, f.Name+": "+f.Reason)
	}
	switch loaded := r.Inserted + r.Replaced; {
	case r.Files+r.Failed == 0:
		v.Notice = v.t("No kept file matches, so there is nothing to load again.")
	case !v.confirmed():
		return v.confirm(confirmation{
			Title: v.t("Load %s file[s] again?", r.Files), Button: v.t("Load again"), Back: "/loads",
			Text: v.t("The files are read with the format as it is now. A trial has given this:"),
			Items: slices.Concat([]string{
				v.t("%s row[s] of the earlier run [is/are] removed.", r.Removed), v.t("%s row[s] [is/are] loaded.", loaded),
				v.t("%s row[s] [is/are] rejected, in place of %s.", r.Rejected, r.RejectedBefore),
			}, failures),
		})
	case r.Failed == 0:
		return v.done("/loads", v.t("%s row[s] loaded, and %s rejected.", loaded, r.Rejected))
	default:
		v.Notice, v.Problem = v.t("%s row[s] loaded, and %s rejected.", loaded, r.Rejected), strings.Join(failures, "\n")
	}
	return showReload(v)
}

// RunsLoad reports whether a load runs on this node, rather than on a gateway below it.
func (v *visit) RunsLoad(name string) bool {
	doc, _ := v.Exchange.Config()
	_, runs := doc.Loads[name]
	return runs
}
