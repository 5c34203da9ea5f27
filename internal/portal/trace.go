package portal

import (
	"time"

	"dxp/fault"
	"dxp/internal/monitor"
	"dxp/message"
)

func traceRoutes() []route { return []route{{"GET /trace", view, showTrace}} }

type tracePage struct {
	Timelines []monitor.Timeline
	Events    []monitor.Event
	Pager     pager
	Kinds     []string
	Asked     bool
}

func showTrace(v *visit) error {
	page := tracePage{Kinds: monitor.Kinds()}
	if err := v.lookUp(&page); fault.CodeOf(err) == fault.Internal {
		return err
	} else if err != nil {
		v.Problem, v.status = err.Error(), statusOf(err)
	}
	return v.show("trace", page)
}

// lookUp takes the search box for an app, a queue, a message or a file, or else for part of a file's name.
func (v *visit) lookUp(page *tracePage) (err error) {
	search := monitor.Search{App: v.Value("app"), Queue: v.Value("queue"), Node: v.Value("node"), Kind: v.Value("kind"), Page: v.Value("page")}
	if search.From, err = v.moment("from", time.Local); err != nil {
		return err
	}
	if search.Until, err = v.moment("until", time.Local); err != nil {
		return err
	}
	text, narrowed := v.Value("q"), search != monitor.Search{}
	page.Asked = text != "" || narrowed
	doc, _ := v.Exchange.Config()
	_, isApp := doc.Apps[text]
	_, isQueue := doc.Readable(text)
	_, notID := message.ParseID(text)
	switch {
	case text == "":
	case isApp && search.App == "":
		search.App = text
	case isQueue && search.Queue == "":
		search.Queue = text
	case notID == nil || !narrowed:
		if page.Timelines, err = v.Monitor.Trace(v.ctx, v.session, text); fault.CodeOf(err) != fault.NotFound {
			return err
		} else if notID == nil {
			return nil
		}
		fallthrough
	default:
		search.Name = around(text)
	}
	found, err := v.Monitor.Search(v.ctx, v.session, search)
	if err != nil {
		return err
	}
	if page.Events = found.Events; found.Next != "" {
		page.Pager.Next = v.With("page", found.Next)
	}
	return nil
}

// momentField is how a browser sends a date with a time.
const momentField = "2006-01-02T15:04"

// moment returns the zero time for an empty field.
func (v *visit) moment(field string, zone *time.Location) (time.Time, error) {
	if v.Value(field) == "" {
		return time.Time{}, nil
	}
	t, err := time.ParseInLocation(momentField, v.Value(field), zone)
	if err != nil {
		return t, fault.New(fault.Invalid, "%s", v.t("Write a time as in %s.", "2026-03-01T08:00"))
	}
	return t, nil
}

// step returns the badge for what has happened to a message, or for where it is.
func (s speaker) step(kind string) badge {
	switch kind {
	case "written":
		return badge{"", s.t("Written")}
	case "accepted":
		return badge{"info", s.t("Accepted")}
	case "waiting":
		return badge{"info", s.t("Waiting")}
	case "forwarded":
		return badge{"info", s.t("Forwarded")}
	case "delivered":
		return badge{"", s.t("Delivered")}
	case "acknowledged":
		return badge{"good", s.t("Acknowledged")}
	case "returned":
		return badge{"warn", s.t("Returned")}
	case "failed":
		return badge{"bad", s.t("Failed")}
	case "retried":
		return badge{"info", s.t("Retried")}
	case "removed":
		return badge{"warn", s.t("Removed")}
	case "moved":
		return badge{"", s.t("Moved")}
	case "loaded":
		return badge{"good", s.t("Loaded")}
	case "published":
		return badge{"good", s.t("Published")}
	case "answered":
		return badge{"good", s.t("Answered")}
	}
	return badge{"", kind}
}
