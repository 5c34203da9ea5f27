package portal

import (
	"slices"
	"strings"
)

// badge is a word in a colour. Tone is good, warn, bad, info or "".
type badge struct{ Tone, Text string }

// state returns the badge for a state that the core names. One that is not listed is shown as it is.
func (s speaker) state(name string) badge {
	switch name {
	case "running":
		return badge{"good", s.t("Running")}
	case "idle":
		return badge{"good", s.t("Idle")}
	case "loading":
		return badge{"info", s.t("Loading")}
	case "starting":
		return badge{"", s.t("Starting")}
	case "connecting":
		return badge{"", s.t("Connecting")}
	case "waiting":
		return badge{"bad", s.t("Held up")}
	case "active":
		return badge{"good", s.t("Active")}
	case "standby":
		return badge{"info", s.t("Standby")}
	case "witness":
		return badge{"", s.t("Witness")}
	case "catching up":
		return badge{"warn", s.t("Catching up")}
	case "away":
		return badge{"bad", s.t("Away")}
	}
	return badge{"", name}
}

// pager leads through a long list. From and To count from 1.
type pager struct {
	From, To, Total int
	Previous, Next  string
}

const pageSize = 50

// paged returns the items of the page that the query names, and the way to the others.
func paged[T any](v *visit, items []T) ([]T, pager) {
	p := v.pager(len(items))
	return items[p.From-1 : p.To], p
}

// offset is where the query's page starts, for a list that the core cuts.
func (v *visit) offset() int { return (max(1, min(v.number("page"), 1<<20)) - 1) * pageSize }

// around makes a pattern of part of a name, unless it is one.
func around(text string) string {
	if text == "" || strings.Contains(text, "*") {
		return text
	}
	return "*" + text + "*"
}

func (v *visit) pager(total int) pager {
	page := max(1, min(v.number("page"), (total+pageSize-1)/pageSize))
	p := pager{From: (page-1)*pageSize + 1, To: min(page*pageSize, total), Total: total}
	if page > 1 {
		p.Previous = v.With("page", page-1)
	}
	if p.To < total {
		p.Next = v.With("page", page+1)
	}
	return p
}

// listing is a page of a list. Any says whether there is something without the filter.
type listing[T any] struct {
	Rows  []T
	Pager pager
	Any   bool
}

// filtered returns the page of those items whose name holds the query's q.
func filtered[T any](v *visit, items []T, name func(T) string) (l listing[T]) {
	l.Any = len(items) > 0
	wanted := v.Value("q")
	l.Rows, l.Pager = paged(v, slices.DeleteFunc(items, func(item T) bool { return !contains(name(item), wanted) }))
	return l
}

// menu is a group of the navigation.
type menu struct {
	Title   string
	Entries []entry
}

type entry struct {
	Path, Icon, Title string
	Current           bool
}

// Opens reports whether the visitor may open the page at a path.
func (v *visit) Opens(path string) bool {
	if path == "/" {
		path += "{$}"
	}
	need, served := v.needs["GET "+path]
	return served && v.May(need)
}

// Menus returns the pages that the visitor may open.
func (v *visit) Menus() (menus []menu) {
	add := func(title string, entries ...entry) {
		m := menu{Title: title}
		for _, e := range entries {
			if v.Opens(e.Path) {
				e.Current = v.r.URL.Path == e.Path || strings.HasPrefix(v.r.URL.Path, e.Path+"/")
				m.Entries = append(m.Entries, e)
			}
		}
		if len(m.Entries) > 0 {
			menus = append(menus, m)
		}
	}
	page := func(name, title string) entry { return entry{Path: "/" + name, Icon: name, Title: title} }
	add(v.t("Watch"), entry{Path: "/", Icon: "overview", Title: v.t("Overview")},
		page("board", v.t("Arrival board")), page("trace", v.t("Trace")), page("alerts", v.t("Alerts")))
	add(v.t("Operate"), page("queues", v.t("Queues and topics")), page("transfers", v.t("Transfers")),
		page("failures", v.t("Failures")), page("network", v.t("Network")))
	add(v.t("Set up"), page("apps", v.t("Apps")), page("loads", v.t("Loads")),
		page("publications", v.t("Publications")), page("configuration", v.t("Configuration")))
	add(v.t("Administer"), page("users", v.t("Users")), page("audit", v.t("Audit log")),
		page("backups", v.t("Backups")), page("logs", v.t("Logs")))
	return menus
}
