package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/internal/nodetest"
)

func run(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(io.Discard)
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatalf("dxp %s: %v", strings.Join(args, " "), err)
	}
	return out.String()
}

// Scripts depend on these names.
func TestTheCommandsKeepTheirNamesAndFlags(t *testing.T) {
	for name, flags := range map[string]string{
		"serve": "data apply listen tls amqp stomp ftp sftp advertise parent cluster peers cluster-key witness",
		"apply": "dry-run prune profile url", "export": "profile url", "key": "profile url",
		"send": "lines priority ttl delay -p profile url", "receive": "count wait selector json profile url",
		"request": "timeout all async profile url", "respond": "profile url", "put": "profile url", "get": "count wait profile url",
		"agent": "to state once settle follow profile url", "convert": "config format to", "format suggest": "", "init": "",
		"status": "json profile url", "trace": "json profile url", "alerts": "json profile url",
		"dead list": "json profile url", "dead retry": "profile url", "dead drop": "profile url", "backup": "profile url", "restore": "", "bench": "",
	} {
		cmd, _, err := newRoot().Find(strings.Fields(name))
		if err != nil || cmd.CommandPath() != "dxp "+name || cmd.Example == "" {
			t.Errorf("dxp %s is missing, or has no example: %v", name, err)
			continue
		}
		for flag := range strings.FieldsSeq(flags) {
			letter, short := strings.CutPrefix(flag, "-")
			if short && cmd.Flags().ShorthandLookup(letter) == nil || !short && cmd.Flag(flag) == nil {
				t.Errorf("dxp %s lacks the flag %s", name, flag)
			}
		}
	}
}

const everySection = `
gateways: {coast: {}}
queues: {gauges: {}, invoices: {home: coast}}
topics: {warnings: {}}
subscriptions: {depot-warnings: {topic: warnings}}
apps:
  gauge-0417: {send: [queue/gauges], gateways: [coast]}
  billing: {send: [type/00207, "queue/invoices*"]}
  depot: {receive: [type/00207, queue/depot-warnings]}
databases: {water: "sqlite:levels.db"}
formats:
  levels:
    type: csv
    encoding: gb18030
    missing: ["-9999"]
    decimal: ","
    fields:
      gauge: {from: GAUGE_NO}
      time: {from: [Day, Hour], type: time, layout: "%Y%m%d %H", zone: Asia/Shanghai}
      level: {from: LV, type: float, scale: 0.01}
loads:
  gauges: {queue: gauges, format: levels, database: water, table: levels, key: [gauge, time]}
publications:
  evening: {from: topic/warnings, schedule: "0 19 * * *", zone: Asia/Shanghai, to: ["file:///srv/warnings"]}
expectations:
  levels: {queue: gauges, from: ["gauge-*"], schedule: "0 * * * *", within: 10m}
`

func TestAFileWithEverySectionIsAppliedAndShows(t *testing.T) {
	n := nodetest.Start(t, "{}")
	t.Setenv("DXP_PROFILE", filepath.Join(n.Options.Dir, "admin.json"))
	dir := t.TempDir()
	path, text := filepath.Join(dir, "dxp.yaml"), strings.Replace(everySection, "/srv", "/"+strings.TrimPrefix(filepath.ToSlash(dir), "/"), 1)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if first, again := run(t, "apply", path), run(t, "apply", path); strings.Count(first, "\n") != 13 || again != "" {
		t.Errorf("applying gave\n%sand then\n%s", first, again)
	}
	run(t, "trace", strings.TrimSpace(run(t, "send", "topic/warnings", "high water")))
	for command, want := range map[string]string{"export": "type/00207", "board": "gauge-0417", "status": "Trace: ", "status --json": `"events"`} {
		if out := run(t, strings.Fields(command)...); !strings.Contains(out, want) {
			t.Errorf("dxp %s lacks %q:\n%s", command, want, out)
		}
	}
}
