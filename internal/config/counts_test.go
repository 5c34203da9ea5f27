package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestTargetsGatewaysAndAdaptersAreLimited(t *testing.T) {
	for _, c := range []struct {
		limit int
		want  string
		text  func(n int) string
	}{
		{maxTargets, "64 targets", func(n int) string {
			return "queues: {q: {}}\npublications:\n  p:\n    from: queue/q\n    to:\n" + numbered("      - https://h/%d/%d\n", n)
		}},
		{MaxDepth, "nested deeper", func(n int) string { return "gateways:\n  g0: {}\n" + numbered("  g%[2]d: {parent: g%[1]d}\n", n-1) }},
		{maxGatewayName, "100 bytes", func(n int) string { return "gateways: {" + strings.Repeat("g", n) + ": {}}" }},
		{maxConcurrency, "the limit is 256", func(n int) string {
			return fmt.Sprintf("queues: {q: {}}\napps: {a: {receive: [q]}}\nadapters: {a: {app: a, from: q, http: {url: 'https://h/'}, concurrency: %d}}", n)
		}},
	} {
		parse(t, c.text(c.limit))
		_, err := Parse(source("dxp.yaml", c.text(c.limit+1)))
		wantRefusal(t, err, c.want)
	}
}
