//go:build peers

package test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dxp/bench/launch"
	"dxp/test/manual"
)

// play runs a scene as root on a machine of its own, so that samples can have their real paths and ports.
func play(t *testing.T, script string) (string, error) {
	t.Helper()
	checkout, err := filepath.Abs("..")
	must(t, err)
	folders, err := launch.Output(exec.CommandContext(t.Context(), "go", "env", "GOROOT", "GOCACHE", "GOMODCACHE"))
	must(t, err)
	golang := lines(string(folders))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute) // some build dxp, perhaps with an empty cache
	defer cancel()
	cmd := exec.CommandContext(ctx, "unshare", "--mount", "--net", "--uts", "--ipc", "--pid", "--fork", "--kill-child",
		"bash", filepath.Join("manual", "machine.sh"), t.TempDir(), program)
	cmd.Stdin = strings.NewReader(script)
	cmd.Env = []string{
		"PATH=" + filepath.Join(golang[0], "bin") + ":/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8", "CHECKOUT=" + checkout,
		"GOROOT=" + golang[0], "GOCACHE=" + golang[1], "GOMODCACHE=" + golang[2],
	}
	for _, name := range []string{"DXP_TEST_GRPCURL", "DXP_TEST_STOMP_PYTHON", "DXP_TEST_ZEEP_PYTHON"} {
		if path := os.Getenv(name); path != "" {
			cmd.Env = append(cmd.Env, name+"="+path)
		}
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestTheManualsSamplesRun(t *testing.T) {
	pages, err := manual.Read("..")
	must(t, err)
	for _, page := range pages {
		scenes, err := page.Scenes(os.DirFS(filepath.Join("manual", "scenes")))
		if err != nil {
			t.Error(err)
			continue
		}
		for _, scene := range scenes {
			t.Run(scene.Name, func(t *testing.T) {
				t.Parallel()
				if out, err := play(t, scene.Script); err != nil {
					t.Errorf("%v\n%s", err, out)
				}
			})
		}
	}
}

func TestAWrongSampleFailsItsScene(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "wrong.sh"), []byte("hub 'queues: {orders: {}}'\nsample 'dxp'\n"), 0o600))
	for source, want := range map[string]string{
		"sh\ndxp send ordres a && dxp status\ndxp status":   "ordres",
		"sh\ndxp serve --apply absent.yaml":                 "absent.yaml",
		"console\n$ dxp receive orders --browse\nsomething": "-something",
	} {
		scenes, err := manual.Parse("wrong.md", []byte("```"+source+"\n```")).Scenes(os.DirFS(dir))
		must(t, err)
		out, err := play(t, scenes[0].Script)
		equal(t, err != nil, true)
		contains(t, out, "wrong.md:1", want)
	}
}
