package rest

import (
	"cmp"
	"net/http"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/message"
)

const (
	maxSettlement = 256 << 10
	defaultBrowse = 100
)

var (
	selectorParam     = param{"selector", aText, "A JMS selector that chooses among the messages"}
	subscriptionParam = param{"subscription", aText, "For topics: a durable subscription, which is made on first use"}
	holdParam         = param{"hold", aDuration, "How long the messages may go unanswered; the default is 1m, the limit 12h"}
)

func receiveRoutes() []route {
	settling := func(name string, outcome exchange.Outcome, summary string) route {
		return route{method: http.MethodPost, path: "/v1/" + name, id: name, summary: summary, in: settlement{},
			serve: func(c *call) error { return settle(c, outcome) }}
	}
	return []route{
		{method: http.MethodPost, path: "/v1/receive/{kind}/{name}", id: "receive", out: received{}, serve: receive,
			summary: "Take messages, requests, replies or notices, to be answered by receipt",
			params: []param{
				{"max", aNumber, "The most messages; the default is 1, the limit 1000"},
				{"wait", aDuration, "How long to wait for the first; the default is not at all, the limit 5m"},
				holdParam, selectorParam, subscriptionParam,
			}},
		settling("ack", exchange.Ack, "Remove messages that were handled"),
		settling("nack", exchange.Nack, "Have messages delivered again after a back-off, up to the queue's limit"),
		settling("reject", exchange.Reject, "Make messages dead letters"),
		settling("release", exchange.Release, "Return messages as if they had not been delivered"),
		{method: http.MethodGet, path: "/v1/browse/{kind}/{name}", id: "browse", out: received{}, serve: browse,
			summary: "Show the first messages of a queue, and take none",
			params:  []param{{"max", aNumber, "The most messages; the default is 100, the limit 1000"}, selectorParam}},
		{method: http.MethodGet, path: "/v1/receipts/{receipt}/body", id: "getDeliveredBody", out: octets,
			summary: "Download the body of a delivery that is not yet answered",
			serve:   deliveredBody},
		{method: http.MethodGet, path: "/v1/messages/{id}/body", id: "getStoredBody", out: octets, serve: storedBody,
			summary: "Download the body of a waiting message or a dead letter",
			params:  []param{{"queue", aText, "The queue that holds it; required"}}},
		{method: http.MethodDelete, path: "/v1/subscriptions/{subscription}", id: "unsubscribe",
			summary: "Delete a durable subscription, with all that it holds",
			serve: func(c *call) error {
				return c.done(c.session.Unsubscribe(c.r.Context(), c.r.PathValue("subscription"), false))
			}},
	}
}

type received struct {
	Messages []incoming `json:"messages"`
}

func (c *call) source() exchange.Source {
	name := c.text("subscription")
	return exchange.Source{Destination: c.destination(), Selector: c.text("selector"), Subscription: name, Durable: name != "", Shared: name != ""}
}

func receive(c *call) error {
	ctx, cancel := c.patient()
	defer cancel()
	leased, err := c.session.Lease(ctx, c.source(), c.number("max"), c.duration("wait"), c.duration("hold"))
	deliveries := each(leased, deliveryOf)
	c.showTraceOf(deliveries)
	if err = c.answer(received{deliveries}, cmp.Or(err, ctx.Err())); err == nil {
		err = c.control.Flush()
	}
	if err != nil {
		c.session.ReleaseLeased(leased)
	}
	return err
}

func browse(c *call) error {
	source := c.source()
	source.Browse = true
	shown, err := c.session.Lease(c.r.Context(), source, cmp.Or(c.number("max"), defaultBrowse), 0, 0)
	return c.answer(received{each(shown, deliveryOf)}, err)
}

type settlement struct {
	Receipts []string `json:"receipts" minItems:"1" maxItems:"1000" nullable:"false"`
	Reason   string   `json:"reason,omitempty" doc:"Kept with a dead letter"`
}

func settle(c *call, outcome exchange.Outcome) error {
	var s settlement
	if err := c.readJSON(maxSettlement, &s); err != nil {
		return err
	}
	return c.done(c.session.SettleLeased(c.r.Context(), outcome, s.Reason, s.Receipts...))
}

func storedBody(c *call) error {
	id, err := message.ParseID(c.r.PathValue("id"))
	if err != nil {
		return err
	} else if c.text("queue") == "" {
		return fault.New(fault.Invalid, "say which queue holds the message, as ?queue=NAME")
	}
	body, err := c.session.OpenBody(c.text("queue"), id)
	if err != nil {
		return err
	}
	return c.download(id.String(), body)
}

func deliveredBody(c *call) error {
	body, err := c.session.OpenLeased(c.r.PathValue("receipt"))
	if err != nil {
		return err
	}
	return c.download(c.r.PathValue("receipt"), body)
}
