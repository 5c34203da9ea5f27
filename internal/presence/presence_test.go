package presence_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/ncruces/go-sqlite3/driver" // for database/sql

	"dxp/client"
	"dxp/fault"
	"dxp/internal/agent"
	"dxp/internal/expect"
	"dxp/internal/nettest"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/presence"
)

const sites = `
gateways: {east: {}, station: {parent: east}}
queues: {surface: {}, closed: {}}
apps:
  logger: {gateways: [station], send: [surface], watch: {out: {to: surface, settle: 0s, move_to: sent}}}
  office: {send: [surface]}
databases: {main: "sqlite:main.db"}
formats: {hourly: {type: csv, fields: {hour: {}, temp: {}}}}
loads:
  all: {queue: surface, format: hourly, database: main, table: readings, append: true}
  latest: {queue: surface, format: hourly, database: main, table: latest, key: [hour]}
`

var must = expect.NoError

func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		must(t, <-result)
	})
	t.Cleanup(stop)
	return stop
}

func awaitState(t *testing.T, n *nodetest.Node, state presence.State) (listed presence.Agent) {
	t.Helper()
	nodetest.Await(t, "the agent is "+string(state), func() bool {
		all := n.Agents.Agents()
		if len(all) == 1 {
			listed = all[0]
		}
		return listed.State == state
	})
	return listed
}

func TestAnAgentIsListedWithItsTroubleAndRememberedAcrossARestart(t *testing.T) {
	t.Parallel()
	hub := nodetest.Start(t, sites, func(o *node.Options) { o.Now = func() time.Time { return time.Now().Add(-time.Hour) } })
	options, c := agent.Options{Dir: t.TempDir(), State: t.TempDir(), To: "closed"}, nodetest.Dial(t, hub.Profile(t, "office"))
	must(t, os.WriteFile(filepath.Join(options.Dir, "a"), []byte("a"), 0o600))
	stop := background(t, func(ctx context.Context) error {
		_, err := agent.Run(ctx, c, options)
		return err
	})
	nodetest.Await(t, "it reports the refusal", func() bool { return strings.Contains(awaitState(t, hub, presence.Online).Trouble, "closed") })
	stop()
	before := awaitState(t, hub, presence.Offline)
	if before.App != "office" || before.Node != "hub" || before.Backlog != 1 || before.Version == "" ||
		!strings.HasPrefix(before.Address, "127.0.0.1:") || before.SkewSeconds < 3000 || before.SkewSeconds > 3601 {
		t.Errorf("it is listed as %+v", before)
	}

	hub.Restart(t)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, hub.Admin.URLs[0]+"/v1/agents", nil)
	must(t, err)
	request.SetBasicAuth(hub.Admin.Name, hub.Admin.Secret)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	var after struct{ Agents []presence.Agent }
	if must(t, json.NewDecoder(response.Body).Decode(&after)); len(after.Agents) != 1 || after.Agents[0] != before {
		t.Errorf("after a restart it is %+v, and was %+v", after, before)
	}

	admin, day := hub.Exchange.System(), presence.Period{From: time.Now().Add(-24 * time.Hour), Until: time.Now()}
	for code, ask := range map[fault.Code]func() (presence.Resend, error){
		fault.Forbidden: func() (presence.Resend, error) {
			return hub.Agents.AskResend(t.Context(), hub.Exchange.As("office"), "office", day)
		},
		fault.NotFound: func() (presence.Resend, error) { return hub.Agents.AskResend(t.Context(), admin, "nobody", day) },
		fault.Invalid: func() (presence.Resend, error) {
			return hub.Agents.AskResend(t.Context(), admin, "office", presence.Period{})
		},
		"": func() (presence.Resend, error) { return hub.Agents.AskResend(t.Context(), admin, "office", day) },
	} {
		if _, err := ask(); fault.CodeOf(err) != code {
			t.Errorf("got %v, want %q", err, code)
		}
	}
	count, err := hub.Agents.Forget(t.Context(), admin, "office")
	must(t, err)
	if hub.Restart(t); count != 1 || len(hub.Agents.Agents())+len(hub.Agents.Resends()) > 0 {
		t.Errorf("%d are forgotten, and there remain %v and %v", count, hub.Agents.Agents(), hub.Agents.Resends())
	}
}

func TestAResendWaitsBehindTwoGatewaysAndChangesNoRow(t *testing.T) {
	t.Parallel()
	hub := nodetest.Start(t, sites)
	east := hub.StartGateway(t, "east", hub, nettest.Link{})
	station := hub.StartGateway(t, "station", east.Node, nettest.Link{})
	at, c := agent.Station{Root: t.TempDir(), State: t.TempDir(), MayClear: true}, nodetest.Dial(t, station.Profile(t, "logger"))
	manage := func(ctx context.Context) error { return agent.Manage(ctx, c, at) }
	loaded := func(files int64) {
		t.Helper()
		nodetest.Await(t, "the loads have had the files", func() bool {
			status, err := hub.Exchange.System().Status()
			must(t, err)
			for _, q := range status.Queues {
				if q.Name == "surface" {
					return q.Acknowledged == files
				}
			}
			return false
		})
	}
	stop := background(t, manage)
	for i, moved := range []string{"a.csv", "a.1.csv"} { // the second corrects the first
		draft := filepath.Join(at.Root, "a.part")
		must(t, os.WriteFile(draft, fmt.Appendf(nil, "hour,temp\n1,%d\n", i), 0o600))
		must(t, os.Rename(draft, filepath.Join(at.Root, "a.csv")))
		nodetest.Await(t, "it is moved", func() bool {
			_, err := os.Stat(filepath.Join(at.Root, "sent", moved))
			return err == nil
		})
	}
	loaded(2)
	if listed := awaitState(t, hub, presence.Online); listed.Node != "station" || !listed.Managed {
		t.Errorf("it is listed as %+v", listed)
	}
	stop()
	awaitState(t, hub, presence.Offline)

	east.Line.Cut()
	awaitState(t, hub, presence.Unknown)
	_, err := hub.Agents.AskResend(t.Context(), hub.Exchange.System(), "logger", presence.Period{From: time.Unix(1, 0), Until: time.Now().Add(time.Hour), Pattern: "a.csv"})
	must(t, err)
	east.Line.Mend()
	nodetest.Await(t, "the station's gateway has it", func() bool { return len(station.Agents.Resends()) == 1 })
	station.Line.Cut()
	station.Restart(t)
	background(t, manage)
	nodetest.Await(t, "it is done without the hub", func() bool { return station.Exchange.Backlog("parent").Messages == 1 })
	station.Line.Mend()
	loaded(3)
	nodetest.Await(t, "every node knows that it is done", func() bool { return hub.Agents.Resends()[0].Files == 1 && len(station.Agents.Resends()) == 0 })

	db, err := sql.Open("sqlite3", filepath.Join(filepath.Dir(hub.Options.Dir), "main.db"))
	must(t, err)
	defer func() { _ = db.Close() }()
	var rows, temp string
	if must(t, db.QueryRow("SELECT (SELECT count(*) FROM readings), temp FROM latest").Scan(&rows, &temp)); rows != "2" || temp != "1" {
		t.Errorf("there are %s rows, and the latest temperature is %s", rows, temp)
	}
}

func TestAGatewayReportsOnlyTheAppsThatListIt(t *testing.T) {
	t.Parallel()
	hub := nodetest.Start(t, sites)
	east := hub.StartGateway(t, "east", hub, nettest.Link{})
	news := `{"agents": [{"app": "office", "node": "east", "id": "a"}, {"app": "office", "node": "hub", "id": "b"}, {"app": "logger", "node": "station", "id": "c"}]}`
	nodetest.Await(t, "the hub answers", func() bool {
		_, err := east.Links.Ask(t.Context(), "hub", "agents", []byte(news))
		return err == nil
	})
	if listed := hub.Agents.Agents(); len(listed) != 1 || listed[0].ID != "c" {
		t.Errorf("the hub lists %+v", listed)
	}
	reports := make(chan client.AgentReport, 1)
	reports <- client.AgentReport{}
	if err := hub.Client(t).Attend(t.Context(), reports, func(client.AgentOrders) {}); fault.CodeOf(err) != fault.Invalid {
		t.Errorf("a report without an id gave %v", err)
	}
}
