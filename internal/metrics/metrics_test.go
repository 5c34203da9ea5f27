package metrics_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"dxp/client"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/expect"
	"dxp/internal/metrics"
	"dxp/internal/nodetest"
	"dxp/internal/presence"
	"dxp/message"
)

var must = expect.NoError

func scrape(t *testing.T, p client.Profile, status int) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.URLs[0]+"/metrics", nil)
	must(t, err)
	request.SetBasicAuth(p.Name, p.Secret)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	must(t, err)
	if response.StatusCode != status || status == http.StatusOK && (response.Header.Get("Content-Type") != metrics.ContentType || !response.Uncompressed) {
		t.Fatalf("got %s, %v: %.200s", response.Status, response.Header, page)
	}
	return string(page)
}

// busyNode has one of most things.
func busyNode(t *testing.T) *nodetest.Node {
	n := nodetest.Start(t, fmt.Sprintf(`
queues: {obs: {}, orders: {}, out: {}, 气温: {}}
topics: {news: {}}
gateways: {east: {}}
apps: {s1: {send: [obs, type/quote]}, erp: {receive: type/quote}}
databases: {db: "sqlite:data.db"}
formats: {f: {type: csv, fields: {n: {type: int}}}}
loads: {surface: {queue: obs, database: db, format: f, table: obs, append: true}}
publications: {copy: {from: out, to: "file:copies#disk"}}
adapters: {quotes: {app: erp, from: type/quote, http: {url: "http://%[1]s/"}}}
bridges: {far: {url: "amqp://%[1]s", pull: there, to: orders}}
backups: {nightly: {path: backups, schedule: "@every 24h"}}
expectations: {hourly: {queue: obs, schedule: "@every 1h", within: 10m}}
channels: {ops: {to: "http://%[1]s/", alerts: no-standby}}`, nodetest.FreeAddress(t)))
	s := n.Exchange.System()
	for to, m := range map[string]*message.Message{
		"orders": {}, "topic/news": {}, "out": {}, "obs": {Body: []byte("n\n1\n2\nthree\n"), File: &message.File{Name: "a.csv"}},
	} {
		_, err := s.Send(t.Context(), to, m)
		must(t, err)
	}
	must(t, n.Agents.Visit(n.Exchange.As("s1"), "").Report(presence.Report{ID: "a", Backlog: 7}, time.Time{}, nil))
	nodetest.Await(t, "the work is done", func() bool {
		n.Alerts.Check(t.Context())
		page := scrape(t, n.Admin, http.StatusOK)
		return strings.Contains(page, `kind="rejects"`) && strings.Contains(page, `queue="copy@disk"} 1`+"\n# HELP dxp_transfer_failures_total")
	})
	return n
}

func wantLines(t *testing.T, page string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("the page lacks %s", line)
		}
	}
}

// dashboardQueries returns what the dashboard's panels ask.
func dashboardQueries(t *testing.T) (queries []string) {
	text, err := os.ReadFile("../../docs/grafana.json")
	must(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal(text, &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard asks nothing")
	}
	return queries
}

func TestThePage(t *testing.T) {
	t.Parallel()
	n := busyNode(t)
	must(t, n.Exchange.System().AddUser(exchange.User{Name: "prometheus", Role: config.Viewer}))
	scrape(t, client.Profile{URLs: n.Admin.URLs, Name: "prometheus", Secret: "wrong"}, http.StatusUnauthorized)
	scrape(t, n.Profile(t, "s1"), http.StatusForbidden)
	page := scrape(t, n.Profile(t, "prometheus"), http.StatusOK)
	wantLines(t, page,
		`dxp_queue_messages{queue="orders"} 1`, `dxp_queue_accepted_total{queue="气温"} 0`, `dxp_topic_dropped_total{topic="news"} 1`, `dxp_requests_total{type="quote"} 0`,
		`dxp_load_rows_total{load="surface"} 2`, `dxp_load_rejected_rows{load="surface"} 1`, `dxp_bridge_up{bridge="far"} 0`, `dxp_link_up{gateway="east"} 0`,
		`dxp_agents{node="hub",state="online"} 1`, `dxp_agent_backlog_files{node="hub"} 7`, `dxp_board_expected_stations{expectation="hourly"} 1`,
		`dxp_alerts{kind="rejects",severity="warning",state="firing"} 1`, `dxp_backup_up{backup="nightly"} 1`, `dxp_metrics_omitted 0`)

	manual, err := os.ReadFile("../../docs/metrics.md")
	must(t, err)
	for _, family := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(string(manual), "`"+family[1]+"`") {
			t.Errorf("the manual lacks %s", family[1])
		}
	}
	for _, name := range regexp.MustCompile(`\b(dxp|process|go)_\w+`).FindAllString(strings.Join(append(dashboardQueries(t), string(manual)), " "), -1) {
		if !strings.Contains(page, "# TYPE "+name+" ") && (runtime.GOOS == "linux" || !strings.HasPrefix(name, "process_")) {
			t.Errorf("the dashboard or the manual has %s, which does not exist", name)
		}
	}
}

func TestAClusterShowsItsMembers(t *testing.T) {
	t.Parallel()
	_, n := nodetest.StartCluster(t, "").Active()
	nodetest.Await(t, "both stand by", func() bool {
		return strings.Contains(scrape(t, n.Admin, http.StatusOK), "dxp_cluster_members{role=\"active\"} 1\ndxp_cluster_members{role=\"standby\"} 2\n")
	})
}

func large(t testing.TB, queues int) *nodetest.Node {
	var yaml strings.Builder
	yaml.WriteString("expectations: {hourly: {queue: q0, schedule: '@every 1h', within: 10m}}\nqueues:\n")
	for i := range queues {
		_, _ = fmt.Fprintf(&yaml, "  q%d: {}\n", i)
	}
	yaml.WriteString("apps:\n")
	for i := range 2000 {
		_, _ = fmt.Fprintf(&yaml, "  station%d: {send: q0}\n", i)
	}
	return nodetest.Start(t, yaml.String())
}

func TestSeriesAreBounded(t *testing.T) {
	t.Parallel()
	n := large(t, metrics.MaxNames+10)
	_, err := n.Exchange.System().Send(t.Context(), "q999", &message.Message{}) // the last by name
	must(t, err)
	page := scrape(t, n.Admin, http.StatusOK)
	wantLines(t, page, `dxp_queue_messages{queue="q999"} 1`, "dxp_metrics_omitted 10", `dxp_board_expected_stations{expectation="hourly"} 2000`)
	if count := strings.Count(page, "\ndxp_queue_messages{"); count != metrics.MaxNames || strings.Contains(page, "station1") {
		t.Errorf("%d queues have series, or a station has", count)
	}
}

func BenchmarkLargeNode(b *testing.B) {
	n := large(b, 1000)
	b.Run("gather", func(b *testing.B) {
		for b.Loop() {
			_, err := n.Metrics.Gather(b.Context(), n.Exchange.System())
			must(b, err)
		}
	})
	b.Run("look for alerts", func(b *testing.B) {
		for b.Loop() {
			n.Alerts.Check(b.Context())
		}
	})
}
