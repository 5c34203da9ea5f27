package portal

import (
	"fmt"
	"slices"
	"strings"

	"dxp/internal/config"
	"dxp/message"
)

// gridColumns is how many destinations the grid shows at once.
const gridColumns = 10

func gridRoutes() []route {
	return []route{{"GET /apps/grid", view, showGrid}, {"POST /apps/grid", administer, saveGrid}}
}

// permit is one box of the grid.
type permit struct {
	Key       string // the numbers of its row and column
	Possible  bool
	Granted   bool
	ByPattern bool // so one box cannot take it away
}

type gridRow struct {
	Name  string
	Cells []struct{ Send, Receive permit }
}

func permitOf(list []string, d message.Destination) permit {
	patterns := slices.DeleteFunc(slices.Clone(list), func(item string) bool { return !strings.Contains(item, "*") })
	return permit{Possible: true, Granted: config.App{Send: list}.MaySend(d), ByPattern: config.App{Send: patterns}.MaySend(d)}
}

func destinationsOf(doc *config.Document) (all []message.Destination) {
	add := func(kind message.DestinationKind, names []string) {
		for _, name := range names {
			all = append(all, message.Destination{Kind: kind, Name: name})
		}
	}
	add(message.Queue, sortedNames(doc.Queues))
	add(message.Queue, sortedNames(doc.Subscriptions))
	add(message.Topic, sortedNames(doc.Topics))
	add(message.Type, sortedNames(doc.AllTypes()))
	return all
}

func showGrid(v *visit) error {
	doc, base, err := v.document()
	if err != nil {
		return err
	}
	page := struct {
		listing[gridRow]
		Base    int
		Columns []message.Destination
		Across  pager
	}{Base: base}
	all := destinationsOf(doc)
	names := filtered(v, sortedNames(doc.Apps), func(name string) string { return name })
	page.Pager, page.Any = names.Pager, names.Any && len(all) > 0

	all = slices.DeleteFunc(all, func(d message.Destination) bool { return !contains(d.String(), v.Value("to")) })
	first := max(0, min(v.number("skip"), len(all)-1))
	page.Across = pager{From: first + 1, To: min(first+gridColumns, len(all)), Total: len(all)}
	if page.Columns = all[first:page.Across.To]; first > 0 {
		page.Across.Previous = v.With("skip", max(first-gridColumns, 0), "page", v.Value("page"))
	}
	if page.Across.To < len(all) {
		page.Across.Next = v.With("skip", page.Across.To, "page", v.Value("page"))
	}
	for i, name := range names.Rows {
		row := gridRow{Name: name}
		for j, d := range page.Columns {
			send, receive := permitOf(doc.Apps[name].Send, d), permitOf(doc.Apps[name].Receive, d)
			_, isSubscription := doc.Subscriptions[d.Name]
			send.Key, receive.Key, send.Possible = gridKey(i, j), gridKey(i, j), d.Kind != message.Queue || !isSubscription
			row.Cells = append(row.Cells, struct{ Send, Receive permit }{send, receive})
		}
		page.Rows = append(page.Rows, row)
	}
	return v.show("grid", page)
}

func gridKey(row, column int) string { return fmt.Sprint(row, "-", column) }

// saveGrid changes only the boxes that the form has shown.
func saveGrid(v *visit) error {
	doc, _, err := v.document()
	if err != nil {
		return err
	}
	form := v.r.PostForm
	var edits []config.Edit
	for i, name := range form["app"][:min(len(form["app"]), pageSize)] {
		old, known := doc.Apps[name]
		if !known {
			return v.again(v.missing(name), showGrid)
		}
		app := old
		for j, column := range form["column"][:min(len(form["column"]), gridColumns)] {
			d, err := message.ParseDestination(column)
			if err != nil {
				return err
			}
			app.Send, app.Receive = setPermit(app.Send, d, v.Ticked("send", gridKey(i, j))), setPermit(app.Receive, d, v.Ticked("receive", gridKey(i, j)))
		}
		if !slices.Equal(app.Send, old.Send) || !slices.Equal(app.Receive, old.Receive) {
			edits = append(edits, config.Edit{Section: "apps", Name: name, Value: app})
		}
	}
	if err := v.edit(edits...); err != nil {
		return v.again(err, showGrid)
	}
	return v.done(v.r.URL.RequestURI(), v.t("%s app[s] changed.", len(edits)))
}

func setPermit(list []string, d message.Destination, wanted bool) []string {
	if p := permitOf(list, d); p.ByPattern || p.Granted == wanted {
		return list
	} else if wanted {
		return append(slices.Clone(list), d.String())
	}
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return config.App{Send: []string{item}}.MaySend(d) })
}
