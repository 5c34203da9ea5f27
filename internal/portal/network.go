package portal

import (
	"time"

	pb "dxp/proto/dxp/v1"
)

func networkRoutes() []route {
	return []route{
		{"GET /network", view, showNetwork},
		{"POST /network/switch", administer, switchMember},
		{"GET /network/agents", view, listAgents},
		{"GET /network/resend", operate, showResend},
		{"POST /network/resend", operate, askResend},
		{"GET /transfers", view, showTransfers},
	}
}

// linkRow is a node, and its link to its parent.
type linkRow struct {
	*pb.Route
	State       badge
	Heard       time.Time
	Delay, Skew time.Duration
}

// links returns the gateways, parents first.
func (v *visit) links() (rows []linkRow) {
	for _, r := range v.Links.Routes() {
		if r.GetParent() == "" && v.Exchange.Gateway == "" {
			continue // the hub has no link
		}
		row := linkRow{Route: r, State: badge{"bad", v.t("Offline")}, Delay: time.Duration(r.GetDelayNanos()), Skew: time.Duration(r.GetSkewNanos())}
		if r.SilentNanos != nil {
			row.Heard = v.Exchange.Now().Add(-time.Duration(r.GetSilentNanos()))
		}
		if r.GetOnline() {
			row.State = badge{"good", v.t("Online")}
		} else if r.GetClosed() {
			row.State = badge{"", v.t("Outside its hours")}
		}
		rows = append(rows, row)
	}
	return rows
}

func showNetwork(v *visit) error {
	report, err := v.Report(v.session)
	if err != nil {
		return err
	}
	var members []Member
	if v.Members != nil {
		members = v.Members()
	}
	links, pages := paged(v, v.links())
	return v.show("network", map[string]any{"Links": links, "Pager": pages, "Members": members, "Report": report})
}

func switchMember(v *visit) error {
	to := v.Value("to")
	if v.Switch == nil {
		return v.redirect("/network")
	} else if !v.confirmed() {
		return v.confirm(confirmation{
			Title: v.t("Hand over to %s?", to), Button: v.t("Hand over"), Back: "/network",
			Text: v.t("Every connection is cut, and clients come back by themselves. Messages that are not persistent are lost."),
		})
	}
	if err := v.Switch(v.session, to); err != nil {
		return err
	}
	return v.show("switched", to)
}

func showTransfers(v *visit) error {
	report, err := v.Report(v.session)
	if err != nil {
		return err
	}
	var crossing []linkRow
	for _, r := range v.links() {
		if r.GetUp().GetMessages()+r.GetDown().GetMessages() > 0 {
			crossing = append(crossing, r)
		}
	}
	uploads, pages := paged(v, report.Uploads)
	return v.show("transfers", map[string]any{"Uploads": uploads, "Pager": pages, "Links": crossing, "Workers": report.Transfers})
}
