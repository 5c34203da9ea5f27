package rest

import (
	"net/http"
	"slices"

	"dxp/internal/exchange"
	"dxp/internal/monitor"
	"dxp/internal/monitor/board"
)

const csvText media = "text/csv"

func monitorRoutes() []route {
	queue, node := param{"queue", aText, "Only this queue"}, param{"node", aText, "Only the hub, or this gateway"}
	choice := []param{
		{"expectation", aText, "It may be left out if there is only one"}, {"since", aTime, "The first slot is at or after"}, {"until", aTime, "The slots are before"},
		{"slots", aNumber, "How many slots, or periods"}, {"station", aText, "A name, in which * matches any run of characters"},
		{"trouble", aFlag, "Only stations with a late or missing slot"},
	}
	paged := slices.Concat(choice, []param{{"offset", aNumber, "How many stations to pass over"}, {"limit", aNumber, "At most so many stations; 100 by default"}})
	by := []param{{"by", aText, "day or month"}}
	forViewers := func(path, id, summary string, out any, serve func(*call) error, params []param) route {
		return route{method: http.MethodGet, path: path, id: id, admin: true, needs: exchange.View, summary: summary, out: out, serve: serve, params: params}
	}
	return []route{
		{method: http.MethodGet, path: "/v1/trace", id: "trace", out: monitor.Timelines{}, serve: traceMessage,
			summary: "Show what has happened to a message, or to the newest files with a name", params: []param{{"of", aText, "A message's id or a file's name; required"}}},
		{method: http.MethodGet, path: "/v1/trace/search", id: "searchTrace", out: monitor.Found{}, serve: searchTrace,
			summary: "List events of the trace, newest first", params: []param{
				{"app", aText, "Only this app's"}, queue, node, {"kind", aText, "Such as accepted, loaded or failed"},
				{"name", aText, "A file's name, in which * matches any run of characters"}, {"since", aTime, "At or after"}, {"until", aTime, "Before"},
				{"limit", aNumber, "50 by default, and at most 1000"}, {"page", aText, "The next of the page before"},
			}},
		forViewers("/v1/throughput", "throughput", "Count the messages and bytes that have come in, gone out and failed", monitor.Points{}, throughput,
			[]param{queue, node, {"span", aDuration, "How far back; 1h by default, and at most 24h"}, {"step", aDuration, "Whole minutes"}}),
		forViewers("/v1/expectations", "listStandings", "Say for each expectation who is late or missing now", monitor.Standings{}, listStandings, nil),
		forViewers("/v1/board", "board", "Show the arrival board", board.Page{}, showBoard, paged),
		forViewers("/v1/board/rates", "boardRates", "Count the slots that were on time, late and missing, by day or month", board.Rates{}, showRates, slices.Concat(paged, by)),
		forViewers("/v1/board/export", "exportBoard", "Download the board's cells or, with by, its rates", csvText, exportBoard, slices.Concat(choice, by)),
	}
}

func traceMessage(c *call) error {
	timelines, err := c.Monitor.Trace(c.r.Context(), c.session, c.text("of"))
	return c.answer(monitor.Timelines{Timelines: timelines}, err)
}

func searchTrace(c *call) error {
	return c.answer(c.Monitor.Search(c.r.Context(), c.session, monitor.Search{
		App: c.text("app"), Queue: c.text("queue"), Node: c.text("node"), Kind: c.text("kind"), Name: c.text("name"),
		From: c.time("since"), Until: c.time("until"), Limit: c.number("limit"), Page: c.text("page"),
	}))
}

func throughput(c *call) error {
	chart := monitor.Chart{Queue: c.text("queue"), Node: c.text("node"), Span: c.duration("span"), Step: c.duration("step")}
	return c.answer(monitor.Points{Points: c.Monitor.Throughput(chart)}, nil)
}

func listStandings(c *call) error {
	standings, err := c.Monitor.Standings(c.r.Context())
	return c.answer(monitor.Standings{Expectations: standings}, err)
}

func boardQuery(c *call) board.RatesQuery {
	return board.RatesQuery{By: board.Period(c.text("by")), Query: board.Query{
		Expectation: c.text("expectation"), From: c.time("since"), Until: c.time("until"), Slots: c.number("slots"),
		Station: c.text("station"), Trouble: c.flag("trouble"), Offset: c.number("offset"), Limit: c.number("limit"),
	}}
}

func showBoard(c *call) error { return c.answer(c.Monitor.Board(c.r.Context(), boardQuery(c).Query)) }
func showRates(c *call) error { return c.answer(c.Monitor.Rates(c.r.Context(), boardQuery(c))) }

func exportBoard(c *call) error {
	c.offerDownload()
	c.setType(string(csvText) + "; charset=utf-8")
	if q := boardQuery(c); q.By != "" {
		return c.Monitor.RatesCSV(c.r.Context(), c, q)
	}
	return c.Monitor.BoardCSV(c.r.Context(), c, boardQuery(c).Query)
}
