package users_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/audit"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/load"
	"dxp/internal/monitor"
	"dxp/internal/nodetest"
	"dxp/internal/presence"
	"dxp/message"
)

func (r rig) login(u exchange.User) *exchange.Session {
	must(r.t, r.admin().AddUser(u))
	return got(r.Exchange.Login(u.Name, r.Profile(r.t, u.Name).Secret))(r.t)
}

func TestAViewerKeepsNoFilesAndRunsNoAgent(t *testing.T) {
	t.Parallel()
	r := start(t, "{}")
	viewer, operator := r.login(exchange.User{Name: "wu", Role: config.Viewer}), r.login(exchange.User{Name: "li", Role: config.Operator})
	refused(t, r.Files.View(viewer).Mkdir(t.Context(), "/home/x"), fault.Forbidden, "operator")
	must(t, r.Files.View(operator).Mkdir(t.Context(), "/home/x"))
	refused(t, r.Agents.Visit(viewer, here).Report(presence.Report{ID: "1"}, time.Time{}, nil), fault.Forbidden, "operator")
	equal(t, len(r.Agents.Agents()), 0)
}

func TestDeletingAnAppsSubscriptionIsAudited(t *testing.T) {
	t.Parallel()
	r := start(t, "topics: {t: {}}\napps: {erp: {receive: [topic/t]}}")
	got(r.Exchange.As("erp").Open(t.Context(), exchange.Source{Destination: "topic/t", Subscription: "s", Durable: true}))(t).Close()
	queue := got(r.admin().Status())(t).Queues[0].Name
	refused(t, r.login(exchange.User{Name: "wu", Role: config.Viewer}).Unsubscribe(t.Context(), queue, false), fault.Forbidden, "operator")
	must(t, r.login(exchange.User{Name: "li", Role: config.Operator}).Unsubscribe(t.Context(), queue, false))
	var seen []string
	for _, e := range entries(t, r.Exchange, audit.Filter{Action: "subscription.delete", Text: queue}) {
		seen = append(seen, e.Who+" "+e.Outcome)
	}
	equal(t, seen, []string{"li done", "wu refused"})
}

func TestAReasonQuotesABodyOnlyToThoseWhoMayReadIt(t *testing.T) {
	t.Parallel()
	const loading = `
queues: {q: {}}
databases: {d: "sqlite:d.db"}
formats: {f: {fields: {n: {type: %s}}}}
loads: {l: {queue: q, format: f, database: d, table: t, append: true}}
`
	r := start(t, fmt.Sprintf(loading, "int, missing: [private-1]"))
	got(r.admin().Send(t.Context(), "q", &message.Message{Body: []byte("n\nprivate-1\n")}))(t)
	dead := got(r.admin().Send(t.Context(), "q", &message.Message{Body: []byte("n\nprivate-2\n")}))(t)
	nodetest.Await(t, "one file is kept, and one is a dead letter", func() bool {
		q := got(r.admin().Status())(t).Queues[0]
		return q.Acknowledged == 1 && q.Dead == 1
	})
	got(r.admin().Apply(t.Context(), config.Source{Path: r.Options.Apply.Path, Text: fmt.Appendf(nil, loading, "int")}, exchange.ApplyOptions{}))(t)
	for _, bodies := range []bool{false, true} {
		s := r.login(exchange.User{Name: fmt.Sprint("li-", bodies), Role: config.Operator, Bodies: bodies})
		for place, shown := range map[string]any{
			"dead letters": got(s.DeadLetters(t.Context(), exchange.DeadFilter{}))(t)[0].Reason,
			"timeline":     got(r.Monitor.Trace(t.Context(), s, dead.String()))(t),
			"search":       got(r.Monitor.Search(t.Context(), s, monitor.Search{Kind: "failed"}))(t).Events,
			"reload":       got(r.Loads.As(s).Reload(t.Context(), load.ReloadRequest{Load: "l", DryRun: true}))(t),
		} {
			if text := fmt.Sprint(shown); strings.Contains(text, "private") != bodies {
				t.Errorf("with bodies %v, the %s: %s", bodies, place, text)
			}
		}
	}
}
