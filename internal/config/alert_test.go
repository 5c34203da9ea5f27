package config

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualsAlerts(t *testing.T) {
	page, err := os.ReadFile("../../docs/alerts.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml")
	example, _, _ = strings.Cut(example, "```")
	wantRoundTrip(t, parse(t, example))
	for _, kind := range AlertKinds() {
		if !strings.Contains(string(page), "`"+kind+"`") {
			t.Errorf("the manual lacks %s", kind)
		}
	}
}

func TestBadAlertsAreRefused(t *testing.T) {
	for text, why := range map[string]string{
		`alerts: {backlg: {depth: 1}}`:                                       `"backlog"`,
		`alerts: {backlog: {for: orders}}`:                                   "a name of its own",
		`alerts: {mine: {kind: backlog}}`:                                    "for is missing",
		`alerts: {mine: {for: orders}}`:                                      "kind is missing",
		`alerts: {mine: {kind: backlog, for: ordres}}`:                       `"orders"`,
		`alerts: {disk-low: {depth: 1}}`:                                     "no such threshold",
		`alerts: {rejects: {count: 0}}`:                                      "enabled: false",
		`alerts: {late: {severity: high}}`:                                   "warning, critical",
		`channels: {c: {to: "mailto:a@example.org"}}`:                        "mail.server is missing",
		`channels: {c: {to: "mailto:a@example.org", type: slack}}`:           "mail goes to",
		`channels: {c: {to: "http://example.org/"}}`:                         "unencrypted",
		`channels: {c: {to: "https://example.org/T1/B2/x", type: slack}}`:    "this URL is a secret",
		`channels: {c: {to: "https://me:open@example.org/"}}`:                "write a password as ${VARIABLE}",
		`channels: {c: {to: "https://example.org/", secret: open}}`:          "${VARIABLE}",
		`channels: {c: {to: "${DXP_UNSET_URL}"}}`:                            "lacks ${DXP_UNSET_URL}",
		`channels: {c: {to: "https://example.org/", alerts: [dead-leters]}}`: `"dead-letters"`,
	} {
		_, _, err := State{}.Apply(source("dxp.yaml", "queues: {orders: {}}\n"+text), false)
		wantRefusal(t, err, why)
	}
}
