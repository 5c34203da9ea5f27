package alert_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/agent"
	"dxp/internal/alert"
	"dxp/internal/audit"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/nettest"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/supervise"
	"dxp/message"
)

func send(t *testing.T, s *exchange.Session, to string, m message.Message) message.ID {
	t.Helper()
	id, err := s.Send(t.Context(), to, &m)
	must(t, err)
	return id
}

// bury makes a dead letter.
func bury(t *testing.T, n *node.Node, queue string) {
	t.Helper()
	s := n.Exchange.System()
	send(t, s, queue, message.Message{})
	leased, err := s.Lease(t.Context(), exchange.Source{Destination: queue}, 1, 10*time.Second, 0)
	must(t, err)
	must(t, s.SettleLeased(t.Context(), exchange.Reject, "bad", leased[0].Receipt))
}

func dropDead(t *testing.T, n *node.Node, queue string) {
	t.Helper()
	_, err := n.Exchange.System().DropDead(exchange.DeadFilter{Queue: queue})
	must(t, err)
}

func TestAnAlertIsSentOnceAcrossRestarts(t *testing.T) {
	r := start(t, "queues: {orders: {}}", "")
	r.refuse(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "come back later", http.StatusServiceUnavailable)
	})
	bury(t, r.hub.Node, "orders")
	first := r.await("dead-letters/orders firing")[0]
	nodetest.Await(t, "the channel fails", func() bool { return strings.Contains(r.list(alert.Query{}).Channels[0].Error, "come back later") })

	r.hub.Restart(t)
	r.refusal.Store(nil)
	r.await("dead-letters/orders firing")
	r.wantNews("dead-letters/orders firing")
	r.hub.Restart(t)
	if again := r.await("dead-letters/orders firing")[0]; again != first {
		t.Errorf("got %+v, want %+v", again, first)
	}
	dropDead(t, r.hub.Node, "orders")
	r.await()
	r.wantNews("dead-letters/orders resolved")
	if len(r.list(alert.Query{}).Alerts) != 0 || r.list(alert.Query{All: true}).Alerts[0].ID != first.ID {
		t.Error("it is not just in the history")
	}
}

func TestAcknowledgeAndSilence(t *testing.T) {
	r := start(t, "queues: {a: {}, b: {}}\napps: {erp: {}}", "")
	x := r.hub.Exchange
	must(t, x.System().AddUser(exchange.User{Name: "vera", Role: config.Viewer}))
	must(t, x.System().AddUser(exchange.User{Name: "otto", Role: config.Operator}))
	viewer, operator, m := x.AsUser("vera", func() error { return nil }), x.AsUser("otto", func() error { return nil }), r.hub.Alerts

	_, err := m.Silence(operator, "*/b", time.Hour, "rebuilding")
	must(t, err)
	short, err := m.Silence(operator, "dead-letters/a", time.Hour, "")
	must(t, err)
	must(t, m.Unsilence(operator, short.ID))
	bury(t, r.hub.Node, "a")
	bury(t, r.hub.Node, "b")
	id := fmt.Sprint(r.await("dead-letters/a firing", "dead-letters/b silenced")[0].ID)

	_, err = m.Acknowledge(viewer, id, "")
	refused(t, err, fault.Forbidden, "takes an operator")
	_, err = m.List(x.As("erp"), alert.Query{})
	refused(t, err, fault.Forbidden, "may not administer")
	_, err = m.Acknowledge(operator, "backlog", "")
	refused(t, err, fault.NotFound, "no open alert")
	_, err = m.Silence(operator, "orders", time.Hour, "")
	refused(t, err, fault.Invalid, "can match no alert")
	_, err = m.Silence(operator, id, 0, "")
	refused(t, err, fault.Invalid, "say how long")
	_, err = m.Acknowledge(operator, id, "looking")
	must(t, err)

	r.hub.Restart(t)
	if a := r.await("dead-letters/a acknowledged", "dead-letters/b silenced")[0]; a.AcknowledgedBy != "otto" || a.Note != "looking" {
		t.Errorf("got %+v", a)
	}
	r.wantNews("dead-letters/a firing")
	r.pass(time.Hour)
	r.await("dead-letters/b firing", "dead-letters/a acknowledged")
	r.wantNews("dead-letters/b firing")

	var record []string
	must(t, r.hub.Exchange.System().SearchAudit(t.Context(), audit.Filter{Action: "alert"}, func(e audit.Entry) error {
		record = append(record, strings.Join([]string{e.Who, e.Action, e.Target, e.Outcome}, " "))
		return nil
	}))
	contains(t, strings.Join(record, "\n"), "otto alert.acknowledge "+id+" done", "vera alert.acknowledge "+id+" refused", "otto alert.silence */b done", "otto alert.unsilence")
}

func TestAnOverdueRequestResolvesWithItsReply(t *testing.T) {
	r := start(t, "types: {quote: {reply_within: 50ms}}\napps: {shop: {send: type/quote}, erp: {receive: type/quote}}", "")
	send(t, r.hub.Exchange.As("shop"), "type/quote", message.Message{})
	r.await("overdue/quote firing")
	r.hub.Restart(t)
	r.await("overdue/quote firing")
	erp := r.hub.Exchange.As("erp")
	leased, err := erp.Lease(t.Context(), exchange.Source{Destination: "type/quote"}, 1, 10*time.Second, 0)
	must(t, err)
	send(t, erp, leased[0].Message.ReplyTo, message.Message{})
	r.await()
	r.wantNews("overdue/quote firing", "overdue/quote resolved")
}

func TestAFailingDatabaseHidesItsBacklog(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "data.db")
	must(t, os.Mkdir(obstacle, 0o700))
	r := start(t, fmt.Sprintf(`
queues: {obs: {}}
databases: {db: %q}
formats: {f: {type: csv, fields: {n: {type: int}}}}
loads: {surface: {queue: obs, database: db, format: f, table: obs, append: true}}`, "sqlite:"+obstacle), "load-failing: {after: 0s}")
	send(t, r.hub.Exchange.System(), "obs", message.Message{Body: []byte("n\n1\n2\n3\nfour\n"), File: &message.File{Name: "a.csv"}})
	r.await("load-failing/surface firing")
	r.pass(time.Hour)
	r.pass(time.Minute)
	r.await("load-failing/surface firing", "backlog/obs hidden")

	must(t, os.Remove(obstacle))
	r.await("load-failing/surface firing", "rejects/surface firing", "backlog/obs hidden")
	r.pass(time.Minute)
	contains(t, r.await("rejects/surface firing")[0].Summary, "rejected 1 row,")
	r.wantNews("load-failing/surface firing", "load-failing/surface resolved", "rejects/surface firing")
}

func TestFailingWorkers(t *testing.T) {
	closed, obstacle := nodetest.FreeAddress(t), filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(obstacle, nil, 0o600))
	r := start(t, fmt.Sprintf(`
queues: {a: {}, b: {}, c: {}}
apps: {erp: {receive: b}}
publications: {out: {from: a, to: "http://%[1]s/#web"}}
adapters: {call: {app: erp, from: b, http: {url: "http://%[1]s/"}}}
bridges: {far: {url: "amqp://%[1]s", from: c, push: there}}
backups: {often: {path: %[2]q, schedule: "@every 1s"}}`, closed, filepath.Join(obstacle, "backups")),
		"target-failing: {after: 0s}, adapter-failing: {after: 0s}, bridge-failing: {after: 0s}")
	for _, queue := range []string{"a", "b"} {
		send(t, r.hub.Exchange.System(), queue, message.Message{Body: []byte("{}")})
	}
	all := []string{"backup-failing/often firing", "adapter-failing/call firing", "bridge-failing/far firing", "target-failing/out@web firing"}
	r.await(all...)
	r.hub.Restart(t)
	r.pass(time.Minute)
	r.await(all...)
	r.wantNews(all...)
}

func TestTheHubAlertsForItsGateways(t *testing.T) {
	r := start(t, "gateways: {east: {}, hill: {parent: east}}\nqueues: {local: {home: hill}}", "gateway-offline: {after: 5s}")
	east := r.hub.StartGateway(t, "east", r.hub, nettest.Link{}, r.set)
	hill := r.hub.StartGateway(t, "hill", east.Node, nettest.Link{}, r.set)
	bury(t, hill.Node.Node, "local")
	contains(t, r.await("dead-letters/local@hill firing")[0].Summary, "On hill: Queue local has 1 dead letter")
	if listing, err := hill.Alerts.List(hill.Exchange.System(), alert.Query{}); err != nil || !listing.AtHub {
		t.Errorf("the gateway lists %+v, %v", listing, err)
	}

	east.Line.Cut()
	if cause := r.awaitAfter(5*time.Second, "gateway-offline/east firing", "gateway-offline/hill hidden", "dead-letters/local@hill hidden")[0]; cause.Symptoms != 2 {
		t.Errorf("got %+v", cause)
	}
	dropDead(t, hill.Node.Node, "local")
	east.Line.Mend()
	nodetest.Await(t, "the link is back", func() bool {
		_, err := r.hub.Links.Ask(t.Context(), "hill", "reading", nil)
		return err == nil && r.hub.Links.Routes()[2].GetOnline()
	})
	r.pass(10 * time.Second)
	r.await()
	r.wantNews("dead-letters/local@hill firing", "gateway-offline/east firing", "gateway-offline/east resolved", "dead-letters/local@hill resolved")
}

// awaitAfter is await once the first gateway has been offline for a time.
func (r *rig) awaitAfter(length time.Duration, want ...string) []alert.Alert {
	r.Helper()
	nodetest.Await(r, "the link is down", func() bool { return !r.hub.Links.Routes()[1].GetOnline() })
	r.pass(length)
	return r.await(want...)
}

func TestMissingDataAndAnOfflineAgent(t *testing.T) {
	r := start(t, `
queues: {obs: {}}
apps: {s1: {send: obs}, s2: {send: obs}}
expectations: {hourly: {queue: obs, schedule: "@every 1h", within: 59m}}`, "backlog: {enabled: false}, late: {enabled: false}")
	run := func(ctx context.Context, app string, once bool) {
		options := agent.Options{Dir: t.TempDir(), To: "obs", State: t.TempDir(), Once: once, Log: slog.New(slog.DiscardHandler)}
		if _, err := agent.Run(ctx, nodetest.Dial(t, r.hub.Profile(t, app)), options); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	}
	run(t.Context(), "s2", true)
	stop := supervise.Go(func(ctx context.Context) { run(ctx, "s1", false) })
	nodetest.Await(t, "the agent is listed", func() bool { return len(r.hub.Agents.Agents()) == 1 })
	stop()
	nodetest.Await(t, "the agent is away", func() bool { return r.hub.Agents.Agents()[0].State == "offline" })
	r.pass(3 * time.Hour)
	away := "agent-offline/s1/" + r.hub.Agents.Agents()[0].Host
	r.await("missing/hourly/s2 firing", away+" firing", "missing/hourly/s1 hidden")
	r.hub.Restart(t)
	r.await("missing/hourly/s2 firing", away+" firing", "missing/hourly/s1 hidden")
	r.wantNews("missing/hourly/s2 firing", away+" firing")

	if hidden := r.list(alert.Query{Cause: away, Language: alert.Chinese}).Alerts; len(hidden) != 1 || !strings.Contains(hidden[0].Summary, "缺报") {
		t.Errorf("the agent hides %+v", hidden)
	}
}

func TestACertificateNearItsEnd(t *testing.T) {
	r := start(t, "apps: {erp: {}}", "")
	order := func() {
		_, err := r.hub.Exchange.System().NewCertificate("erp", false)
		must(t, err)
	}
	order()
	r.await()
	r.pass(time.Until(r.hub.Metrics.Certificates()["erp/certificate"].Ends) - 24*time.Hour)
	r.await("certificate/erp/certificate firing")
	order()
	r.await()
}

func TestATakeoverRepeatsNothing(t *testing.T) {
	t.Parallel()
	r := &rig{T: t, hook: newHook(t)}
	cluster := nodetest.StartCluster(t, "queues: {orders: {}}"+r.settings("member-away: {enabled: false}, no-standby: {enabled: false}"))
	r.active = func() *node.Node {
		_, n := cluster.Active()
		return n
	}
	bury(t, r.active(), "orders")
	before := r.await("dead-letters/orders firing")
	first, _ := cluster.Active()
	first.Stop()
	if after := r.await("dead-letters/orders firing"); !slices.Equal(before, after) {
		t.Errorf("got %+v, want %+v", after, before)
	}
	_, err := r.active().Exchange.System().Apply(t.Context(), config.Source{Path: "more.yaml", Text: []byte("alerts: {away: {kind: member-away, for: '*', after: 0s}}")}, exchange.ApplyOptions{})
	must(t, err)
	nodetest.Await(t, "the member is missed", func() bool { return len(r.list(alert.Query{Pattern: "member-away"}).Alerts) > 0 })
	if first := string((<-r.posts).body); !strings.Contains(first, "dead-letters") || strings.Contains(string((<-r.posts).body), "dead-letters") {
		t.Error("the dead letter was not told just once")
	}
}
