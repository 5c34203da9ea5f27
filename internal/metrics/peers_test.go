//go:build peers

package metrics_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestPromtoolTakesThePageTheDashboardAndTheManual(t *testing.T) {
	program := os.Getenv("DXP_TEST_PROMTOOL")
	if program == "" {
		t.Fatal(`DXP_TEST_PROMTOOL is not set: run eval "$(scripts/peers start promtool)"`)
	}
	check := func(text string, args ...string) {
		t.Helper()
		if args[0] != "metrics" {
			args = append(args, filepath.Join(t.TempDir(), "checked.yaml"))
			must(t, os.WriteFile(args[len(args)-1], []byte(text), 0o600))
		}
		cmd := exec.CommandContext(t.Context(), program, append([]string{"check"}, args...)...)
		cmd.Stdin = strings.NewReader(text)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v: %v\n%s", args, err, out)
		}
	}
	check(scrape(t, busyNode(t).Admin, http.StatusOK), "metrics")

	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range dashboardQueries(t) {
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, strings.ReplaceAll(query, "$__rate_interval", "1m"))
	}
	check(rules, "rules")

	manual, err := os.ReadFile("../../docs/metrics.md")
	must(t, err)
	_, example, _ := strings.Cut(string(manual), "```yaml")
	example, _, _ = strings.Cut(example, "```")
	check(example, "config", "--syntax-only")
}
