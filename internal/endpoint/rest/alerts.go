package rest

import (
	"net/http"
	"strconv"

	"dxp/fault"
	"dxp/internal/alert"
)

func alertRoutes() []route {
	pattern := param{"pattern", aText, "An id, a kind, or a name in which * matches any run of characters"}
	note := param{"note", aText, "Shown with it"}
	return byRole([]route{
		{method: http.MethodGet, path: "/v1/alerts", id: "listAlerts", out: alert.Listing{}, serve: listAlerts,
			summary: "List the open alerts, the silences and the channels",
			params: []param{
				{"all", aFlag, "Add the hidden and the resolved ones"}, pattern, {"cause", aText, "Only those that the alert with this name hides"},
				{"language", aText, "en or zh"}, {"offset", aNumber, "How many to pass over"}, {"limit", aNumber, "The default is 500"},
			}},
		{method: http.MethodPost, path: "/v1/alerts/acknowledge", id: "acknowledgeAlerts", out: changed{}, serve: acknowledgeAlerts,
			summary: "Say that an operator is seeing to some alerts", params: []param{pattern, note}},
		{method: http.MethodPost, path: "/v1/silences", id: "silenceAlerts", out: alert.Silence{}, serve: silenceAlerts,
			summary: "As an operator, keep some alerts from being sent for a time", params: []param{pattern, {"for", aDuration, "How long; required"}, note}},
		{method: http.MethodDelete, path: "/v1/silences/{id}", id: "endSilence", serve: endSilence,
			summary: "As an operator, end a silence early"},
		{method: http.MethodPost, path: "/v1/channels/{name}/test", id: "testChannel", serve: testChannel,
			summary: "As an operator, send a test to a channel for alerts"},
	})
}

func listAlerts(c *call) error {
	return c.answer(c.Alerts.List(c.session, alert.Query{
		All: c.flag("all"), Pattern: c.text("pattern"), Cause: c.text("cause"), Language: alert.Language(c.text("language")),
		Offset: c.number("offset"), Limit: c.number("limit"),
	}))
}

func acknowledgeAlerts(c *call) error {
	return c.count(c.Alerts.Acknowledge(c.session, c.text("pattern"), c.text("note")))
}

func silenceAlerts(c *call) error {
	return c.answer(c.Alerts.Silence(c.session, c.text("pattern"), c.duration("for"), c.text("note")))
}

func endSilence(c *call) error {
	id, err := strconv.ParseUint(c.r.PathValue("id"), 10, 64)
	if err != nil {
		return fault.New(fault.Invalid, "a silence's id is a number, unlike %.100q", c.r.PathValue("id"))
	}
	return c.done(c.Alerts.Unsilence(c.session, id))
}

func testChannel(c *call) error {
	ctx, cancel := c.patient()
	defer cancel()
	return c.done(c.Alerts.Test(ctx, c.session, c.r.PathValue("name")))
}
