package portal

import (
	"strconv"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/alert"
	"dxp/internal/duration"
)

func alertRoutes() []route {
	return []route{
		{"GET /alerts", view, listAlerts},
		{"POST /alerts/acknowledge", operate, acknowledgeAlerts},
		{"GET /alerts/silence", operate, showSilence},
		{"POST /alerts/silence", operate, silenceAlerts},
		{"POST /alerts/unsilence", operate, endSilence},
		{"POST /alerts/test", operate, testChannel},
	}
}

func (v *visit) alerts(q alert.Query) (alert.Listing, error) {
	if v.Language == chinese {
		q.Language = alert.Chinese
	}
	return v.Alerts.List(v.session, q)
}

// Firing is the number beside the alerts in the navigation.
func (v *visit) Firing() int { return v.Alerts.Counts().Firing }

func listAlerts(v *visit) error {
	q := alert.Query{All: v.Value("all") != "", Pattern: around(v.Value("q")), Cause: v.Value("cause"), Offset: v.offset(), Limit: pageSize}
	listing, err := v.alerts(q)
	if err != nil {
		return err
	}
	return v.show("alerts", struct {
		alert.Listing
		Pager pager
	}{listing, v.pager(listing.Total)})
}

func acknowledgeAlerts(v *visit) error {
	if len(v.r.PostForm["id"]) == 0 {
		return v.again(fault.New(fault.Invalid, "%s", v.t("Tick at least one first.")), listAlerts)
	}
	total := 0
	for _, id := range v.r.PostForm["id"] {
		n, err := v.Alerts.Acknowledge(v.session, id, v.Value("note"))
		if err != nil && fault.CodeOf(err) != fault.NotFound { // it has resolved meanwhile
			return v.again(err, listAlerts)
		}
		total += n
	}
	return v.done("/alerts", v.t("%s alert[s] acknowledged.", total))
}

func showSilence(v *visit) error {
	return v.show("silence", []time.Duration{time.Hour, 4 * time.Hour, 24 * time.Hour, 7 * 24 * time.Hour, 30 * 24 * time.Hour})
}

func silenceAlerts(v *visit) error {
	length, _ := duration.Parse(v.Value("length")) // the core refuses none
	silence, err := v.Alerts.Silence(v.session, v.Value("pattern"), length, v.Value("note"))
	if err != nil {
		return v.again(err, showSilence)
	}
	return v.done("/alerts", v.t("%s is silenced until %s.", silence.Pattern, moment(silence.Until)))
}

func endSilence(v *visit) error {
	id, _ := strconv.ParseUint(v.Value("id"), 10, 64) // no silence has the ID 0
	if err := v.Alerts.Unsilence(v.session, id); err != nil {
		return v.again(err, listAlerts)
	}
	return v.done("/alerts", v.t("The silence has ended."))
}

func testChannel(v *visit) error {
	if err := v.Alerts.Test(v.ctx, v.session, v.Value("channel")); err != nil {
		return v.again(err, listAlerts)
	}
	return v.done("/alerts", v.t("%s has taken the test.", v.Value("channel")))
}

// alertTone colours an alert only while it asks for attention.
func alertTone(a alert.Alert) string {
	switch {
	case a.State == alert.Resolved:
		return "good"
	case a.State != alert.Firing:
		return ""
	case a.Severity == alert.Critical:
		return "bad"
	}
	return "warn"
}

// alertPage returns where an alert can be looked into.
func alertPage(a alert.Alert) string {
	switch a.Kind {
	case alert.Missing, alert.Late:
		expectation, station, _ := strings.Cut(a.Subject, "/")
		return address("/board", "expectation", expectation, "station", station)
	case alert.Overdue:
		return address("/queues/requests", "q", a.Subject)
	case alert.Backlog, alert.ArchiveFailing:
		return address("/queues", "q", a.Subject)
	case alert.DeadLetters:
		return "/failures"
	case alert.Rejects:
		return "/failures/rows"
	case alert.LoadFailing:
		return "/loads"
	case alert.BackupFailing:
		return "/backups"
	case alert.TargetFailing, alert.LinkBacklog:
		return "/transfers"
	case alert.AgentOffline, alert.AgentFailing:
		return "/network/agents"
	case alert.GatewayOffline, alert.AdapterFailing, alert.BridgeFailing, alert.NoStandby, alert.MemberAway:
		return "/network"
	}
	return address("/alerts", "q", a.Name)
}
