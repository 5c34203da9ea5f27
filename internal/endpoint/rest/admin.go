package rest

import (
	"cmp"
	"net/http"
	"path/filepath"
	"time"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/overview"
	"dxp/internal/registry"
	"dxp/message"
)

const (
	yamlText media = "application/yaml"
	pemText  media = "application/x-pem-file"

	defaultListed = 1000
	maxListed     = 10_000
)

var limitParam = param{"limit", aNumber, "The most entries; the default is 1000, the limit 10000"}

func adminRoutes() []route {
	const get, post = http.MethodGet, http.MethodPost
	revoke := []param{{"revoke_earlier", aFlag, "End the account's earlier secrets and certificates"}}
	deadQueue, deadIDs := param{"queue", aText, "Only this queue's; type/* is the invalid channel"}, param{"id", manyIDs, "Only these messages"}
	deadChoice := []param{deadQueue, deadIDs, {"all", aFlag, "Every dead letter; needed if there is no queue and no id"}}
	all := []route{
		{method: get, path: "/v1/config", id: "exportConfig", summary: "Export the configuration, without secrets", out: yamlText, serve: export},
		{method: post, path: "/v1/config", id: "applyConfig", summary: "Apply a configuration file, all of it or none", in: yamlText, out: applied{}, serve: apply,
			params: []param{
				{"dry_run", aFlag, "Only say what would change"},
				{"prune", aFlag, "Remove what the file does not hold"},
				{"path", aText, "The file's absolute path, where its relative paths start; the default is rest.yaml beside the data folder"},
			}},
		{method: post, path: "/v1/keys/{account}", id: "newProfile", summary: "Make a profile with a new secret", params: revoke, out: client.Profile{}, serve: newProfile},
		{method: post, path: "/v1/certificates/{account}", id: "newCertificate", summary: "Make a client certificate and its key", params: revoke, out: pemText, serve: newCertificate},
		{method: get, path: "/v1/dead", id: "listDead", summary: "List dead letters", params: []param{deadQueue, deadIDs, limitParam}, out: deadLetters{}, serve: listDead},
		{method: post, path: "/v1/dead/retry", id: "retryDead", summary: "Return dead letters to their queues", params: deadChoice, out: changed{},
			serve: func(c *call) error { return changeDead(c, c.session.RetryDead) }},
		{method: post, path: "/v1/dead/drop", id: "dropDead", summary: "Remove dead letters for good", params: deadChoice, out: changed{},
			serve: func(c *call) error { return changeDead(c, c.session.DropDead) }},
		{method: post, path: "/v1/publications/{publication}/run", id: "runPublication", summary: "Run a publication now", out: changed{}, serve: runPublication},
		{method: post, path: "/v1/queues/{queue}/pause", id: "pauseQueue", summary: "Stop a queue's deliveries",
			serve: func(c *call) error { return c.done(c.session.Pause(c.r.PathValue("queue"), true)) }},
		{method: post, path: "/v1/queues/{queue}/resume", id: "resumeQueue", summary: "Start a queue's deliveries again",
			serve: func(c *call) error { return c.done(c.session.Pause(c.r.PathValue("queue"), false)) }},
		{method: post, path: "/v1/queues/{queue}/purge", id: "purgeQueue", summary: "Remove the messages that no consumer holds", out: changed{}, serve: purge,
			params: []param{selectorParam, {"dry_run", aFlag, "Only count them"}}},
		{method: post, path: "/v1/queues/{queue}/move", id: "moveMessages", summary: "Move the messages that no consumer holds", out: changed{}, serve: move,
			params: []param{selectorParam, {"to", aText, "The other queue; required"}}},
	}
	return append(byRole(all), route{method: get, path: "/v1/status", id: "getStatus", out: overview.Report{}, serve: getStatus,
		summary: "Describe the node to a user, and to an app what it may use"})
}

func (c *call) limit() (int, error) {
	if c.number("limit") > maxListed {
		return 0, fault.New(fault.TooLarge, "a list is limited to %d entries: narrow it with the other parameters", maxListed)
	}
	return cmp.Or(c.number("limit"), defaultListed), nil
}

func export(c *call) error {
	yaml, err := c.session.Export()
	if err != nil {
		return err
	}
	return c.respond(http.StatusOK, string(yamlText), yaml)
}

type applied struct {
	Changes []config.Change `json:"changes"`
}

func apply(c *call) error {
	beside, err := filepath.Abs(filepath.Join(c.Exchange.Dir, "..", "rest.yaml"))
	if err != nil {
		return err
	}
	source := config.Source{Path: cmp.Or(c.text("path"), beside)}
	if !filepath.IsAbs(source.Path) {
		return fault.New(fault.Invalid, "path must be absolute on the node, unlike %.200q", source.Path)
	}
	if source.Text, err = c.readAll(maxJSON); err != nil {
		return err
	}
	changes, err := c.session.Apply(c.r.Context(), source, exchange.ApplyOptions{DryRun: c.flag("dry_run"), Prune: c.flag("prune")})
	return c.answer(applied{append([]config.Change{}, changes...)}, err)
}

func newProfile(c *call) error {
	order := registry.Order{Name: c.r.PathValue("account"), Terms: exchange.Terms{RevokeEarlier: c.flag("revoke_earlier")}}
	profile, _, err := c.Registry.NewProfile(c.session, order)
	return c.answer(profile, err)
}

func newCertificate(c *call) error {
	pem, err := c.session.NewCertificate(c.r.PathValue("account"), c.flag("revoke_earlier"))
	if err != nil {
		return err
	}
	return c.respond(http.StatusOK, string(pemText), pem)
}

type changed struct {
	Count int `json:"count"`
}

func (c *call) count(n int, err error) error { return c.answer(changed{n}, err) }

func purge(c *call) error {
	change := c.session.Purge
	if c.flag("dry_run") {
		change = c.session.CountIdle
	}
	return c.count(change(c.r.Context(), c.r.PathValue("queue"), c.text("selector")))
}

func move(c *call) error {
	if c.text("to") == "" {
		return fault.New(fault.Invalid, "say where the messages go, as ?to=QUEUE")
	}
	return c.count(c.session.Move(c.r.Context(), c.r.PathValue("queue"), c.text("to"), c.text("selector")))
}

type deadLetters struct {
	Dead []deadLetter `json:"dead"`
}

type deadLetter struct {
	Header
	Queue      string    `json:"queue"`
	Reason     string    `json:"reason"`
	At         time.Time `json:"at"`
	Deliveries int       `json:"deliveries"`
	Size       int64     `json:"size"`
	BodyURL    string    `json:"body_url"`
}

func (c *call) deadFilter() exchange.DeadFilter {
	return exchange.DeadFilter{Queue: c.text("queue"), IDs: each(c.values["id"], func(text *string) message.ID {
		id, _ := message.ParseID(*text) // readParams has checked it
		return id
	})}
}

func listDead(c *call) (err error) {
	filter := c.deadFilter()
	if filter.Limit, err = c.limit(); err != nil {
		return err
	}
	letters, err := c.session.DeadLetters(c.r.Context(), filter)
	return c.answer(deadLetters{each(letters, func(l *exchange.DeadLetter) deadLetter {
		return deadLetter{headerOf(&l.Message), l.Queue, l.Reason, l.At, l.Deliveries, l.Size, bodyURL(l.Queue, l.Message.ID)}
	})}, err)
}

func changeDead(c *call, change func(exchange.DeadFilter) (int, error)) error {
	filter := c.deadFilter()
	if filter.Queue == "" && len(filter.IDs) == 0 && !c.flag("all") {
		return fault.New(fault.Invalid, "choose dead letters with id or queue, or say all=true")
	}
	return c.count(change(filter))
}

func getStatus(c *call) error { return c.answer(c.Report(c.session)) }

func runPublication(c *call) error {
	count, err := c.Publications.Run(c.r.Context(), c.session, c.r.PathValue("publication"))
	return c.answer(changed{count}, err)
}
