package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A package that is not listed here makes every station's program larger, so adding one is a decision.
func TestItLinksNoneOfTheNode(t *testing.T) {
	own := []string{
		"cmd/dxp-agent", "client", "fault", "message", "proto/dxp/v1", "seal",
		"internal/agent", "internal/auth", "internal/boltfile", "internal/bytesize", "internal/command", "internal/disk", "internal/duration",
		"internal/resident", "internal/service", "internal/throttle", "internal/version", "internal/wire",
	}
	modules := []string{
		"filippo.io/", "github.com/bmatcuk/doublestar", "github.com/fsnotify/", "github.com/gofrs/flock", "github.com/klauspost/compress",
		"github.com/planetscale/vtprotobuf", "github.com/spf13/", "go.etcd.io/bbolt", "golang.org/x/", "google.golang.org/",
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output()
	if err != nil || !strings.Contains(string(out), "dxp/internal/agent") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for path := range strings.FieldsSeq(string(out)) {
		name, isOwn := strings.CutPrefix(path, "dxp/")
		if isOwn && !slices.Contains(own, name) || !isOwn && !slices.ContainsFunc(modules, func(m string) bool { return strings.HasPrefix(path, m) }) {
			t.Errorf("it links %s", path)
		}
	}
}
