package rest

import (
	"net/http"

	"dxp/internal/presence"
)

type agentList struct {
	Agents  []presence.Agent  `json:"agents"`
	Resends []presence.Resend `json:"resends"`
}

func agentRoutes() []route {
	return []route{
		{method: http.MethodGet, path: "/v1/agents", id: "listAgents", admin: true, out: agentList{}, serve: listAgents,
			summary: "List the agents of this node and of the gateways below it, and the resends"},
		{method: http.MethodPost, path: "/v1/agents/{app}/resend", id: "askResend", admin: true, out: presence.Resend{}, serve: askResend,
			summary: "Have an app's agents send the files of a period again",
			params:  []param{{"from", aTime, "Modified at or after; required"}, {"until", aTime, "Modified before; required"}, {"pattern", aText, "Only files that match"}}},
		{method: http.MethodPost, path: "/v1/agents/{app}/forget", id: "forgetAgents", admin: true, out: changed{}, serve: forgetAgents,
			summary: "Take an app's agents that are not online off the list"},
	}
}

func listAgents(c *call) error {
	return c.answer(agentList{c.Agents.Agents(), c.Agents.Resends()}, nil)
}

func askResend(c *call) error {
	period := presence.Period{From: c.time("from"), Until: c.time("until"), Pattern: c.text("pattern")}
	return c.answer(c.Agents.AskResend(c.r.Context(), c.session, c.r.PathValue("app"), period))
}

func forgetAgents(c *call) error {
	return c.count(c.Agents.Forget(c.r.Context(), c.session, c.r.PathValue("app")))
}
