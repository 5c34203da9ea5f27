package portal

import (
	"cmp"
	"slices"
	"strconv"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/message"
)

func queueRoutes() []route {
	return []route{
		{"GET /queues", view, listQueues},
		{"GET /queues/topics", view, listTopics},
		{"GET /queues/requests", view, listRequestTypes},
		{"GET /queues/new", administer, showNewQueue},
		{"POST /queues/new", administer, addQueue},
		{"GET /queues/browse", view, browseQueue},
		{"POST /queues/pause", operate, pauseQueue},
		{"POST /queues/purge", operate, purgeQueue},
	}
}

func queuePage(name string) string { return address("/queues/browse", "name", name) }

func backlog(q exchange.QueueStatus) int64 { return int64(q.Ready + q.Held + q.Waiting) }

var queueOrders = map[string]func(exchange.QueueStatus) int64{
	"messages": backlog,
	"oldest":   func(q exchange.QueueStatus) int64 { return int64(q.OldestAge) },
	"dead":     func(q exchange.QueueStatus) int64 { return int64(q.Dead) },
}

func listQueues(v *visit) error {
	status, err := v.session.Status()
	if err != nil {
		return err
	}
	if most := queueOrders[v.Value("by")]; most != nil {
		slices.SortStableFunc(status.Queues, func(a, b exchange.QueueStatus) int { return cmp.Compare(most(b), most(a)) })
	}
	return v.show("queues", filtered(v, status.Queues, func(q exchange.QueueStatus) string { return q.Name }))
}

func listTopics(v *visit) error {
	status, err := v.session.Status()
	if err != nil {
		return err
	}
	return v.show("topics", filtered(v, status.Topics, func(t exchange.TopicStatus) string { return t.Name }))
}

func listRequestTypes(v *visit) error {
	status, err := v.session.Status()
	if err != nil {
		return err
	}
	return v.show("requests", filtered(v, status.Types, func(t exchange.TypeStatus) string { return t.Name }))
}

func showNewQueue(v *visit) error {
	doc, _ := v.Exchange.Config()
	return v.show("queue-new", doc)
}

func addQueue(v *visit) error {
	name, section, page := v.Value("name"), "queues", queuePage(v.Value("name"))
	if v.Value("kind") == "topic" {
		section, page = "topics", address("/queues/topics", "q", name)
	}
	settings := v.settings("max_deliveries", "max_size", "keep", "home")
	if n, err := strconv.Atoi(v.Value("max_deliveries")); err == nil {
		settings["max_deliveries"] = n
	}
	if err := v.addEntry(section, name, settings); err != nil {
		return v.again(err, showNewQueue)
	}
	return v.done(page, v.t("%s has been added.", name))
}

// waiting is a message in a queue, without its body.
type waiting struct {
	message.Message
	Seq   uint64
	Bytes int64
}

func browseQueue(v *visit) error {
	status, err := v.session.Status()
	if err != nil {
		return err
	}
	name := v.Value("name")
	i := slices.IndexFunc(status.Queues, func(q exchange.QueueStatus) bool { return q.Name == name })
	if i < 0 {
		return fault.New(fault.NotFound, "%s", v.t("This node has no queue %s.", name))
	}
	page := struct {
		exchange.QueueStatus
		Declared bool
		Messages []waiting
		Pager    pager
		Charts   []chart
	}{QueueStatus: status.Queues[i], Charts: v.charts(name)}
	doc, _ := v.Exchange.Config()
	if _, page.Declared = doc.Readable(name); !page.Declared {
		return v.show("queue", page)
	}
	after, _ := strconv.ParseUint(v.Value("after"), 10, 64) // without it, the list starts at the oldest
	seqs, err := v.session.Following(name, after, pageSize+1)
	if err != nil {
		return err
	}
	if len(seqs) > pageSize {
		seqs = seqs[:pageSize]
		page.Pager.Next = v.With("after", seqs[pageSize-1])
	}
	err = v.session.Peek(name, seqs, func(seq uint64, m *message.Message) {
		page.Messages = append(page.Messages, withoutBody(seq, *m))
	})
	if err != nil {
		return err
	}
	return v.show("queue", page)
}

func withoutBody(seq uint64, m message.Message) waiting {
	bytes := max(m.Size(), int64(len(m.Flat())))
	m.Body, m.Map, m.Stream = nil, nil, nil
	return waiting{m, seq, bytes}
}

func pauseQueue(v *visit) error {
	name, pause := v.Value("name"), v.Value("paused") == "yes"
	notice := v.t("%s delivers again.", name)
	if pause {
		notice = v.t("%s is paused. It still takes messages.", name)
	}
	if err := v.session.Pause(name, pause); err != nil {
		return err
	}
	return v.done(queuePage(name), notice)
}

func purgeQueue(v *visit) error {
	name, selector := v.Value("name"), v.Value("selector")
	if !v.confirmed() {
		n, err := v.session.CountIdle(v.ctx, name, selector)
		if err != nil {
			return v.again(err, browseQueue)
		} else if n == 0 {
			return v.done(queuePage(name), v.t("There is nothing to remove."))
		}
		question := confirmation{
			Title: v.t("Purge %s?", name), Button: v.t("Remove %s message[s]", n), Back: queuePage(name),
			Text: v.t("This removes %s message[s] from %s for good, and any like them that arrive meanwhile. Dead letters stay, and so does what a consumer holds.", n, name),
		}
		if selector != "" {
			question.Items = []string{selector}
		}
		return v.confirm(question)
	}
	n, err := v.session.Purge(v.ctx, name, selector)
	if err != nil {
		return err
	}
	return v.done(queuePage(name), v.t("%s message[s] removed.", n))
}
