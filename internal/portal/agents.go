package portal

import (
	"slices"
	"time"

	"dxp/internal/presence"
)

func listAgents(v *visit) error {
	agents := v.Agents.Agents()
	trouble := func(a presence.Agent) int {
		if a.State != presence.Online || a.Trouble != "" {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(agents, func(a, b presence.Agent) int { return trouble(b) - trouble(a) })
	return v.show("agents", filtered(v, agents, func(a presence.Agent) string { return a.App + " " + a.Host }))
}

func showResend(v *visit) error {
	return v.show("resend", slices.DeleteFunc(v.Agents.Resends(), func(r presence.Resend) bool { return r.App != v.Value("app") }))
}

func askResend(v *visit) (err error) {
	period := presence.Period{Pattern: v.Value("pattern")}
	if period.From, err = v.moment("from", time.Local); err == nil {
		period.Until, err = v.moment("until", time.Local)
	}
	if err == nil {
		_, err = v.Agents.AskResend(v.ctx, v.session, v.Value("app"), period)
	}
	if err != nil {
		return v.again(err, showResend)
	}
	return v.done(address("/network/resend", "app", v.Value("app")), v.t("The agent will do it when it is next reached."))
}
