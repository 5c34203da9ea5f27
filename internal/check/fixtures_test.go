package check_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/internal/agent"
	"dxp/internal/check"
	"dxp/internal/nodetest"
)

func fixtures(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/*/*.zip")
	if must(t, err); len(paths) < 2 {
		t.Fatalf("the fixtures are only %v", paths)
	}
	return paths
}

// If this fails, the build cannot read what users have stored. Mend the build, never the fixtures.
func TestTheFixturesOfEveryVersionOpenWhole(t *testing.T) {
	if *makeVersion != "" {
		t.Run("make", func(t *testing.T) { makeFixtures(t, filepath.Join("testdata", *makeVersion)) })
	}
	for _, path := range fixtures(t) {
		t.Run(filepath.ToSlash(path), func(t *testing.T) {
			t.Parallel()
			f := unpack(t, path)
			salvaged, restored := filepath.Join(f.root, "salvaged"), filepath.Join(f.root, "restored")
			report, err := check.Run(t.Context(), f.data, f.key, salvaged)
			if must(t, err); len(report.Damage) > 0 || report.Messages == 0 || report.Kept == 0 {
				t.Errorf("the check says %+v", report)
			}
			restore(t, filepath.Join(f.root, "backup"), f.key, restored)
			must(t, f.wantWhole(t, salvaged, f.Probes).Stop())
			must(t, f.wantWhole(t, restored, f.Probes[:f.InBackup]).Stop())

			r := f.wantWhole(t, f.data, f.Probes)
			if had, err := f.finishUpload(r); err != nil || had != len(uploadStart) {
				t.Errorf("the upload had %d bytes: %v", had, err)
			}
			f.wantAgentToGoOn(t, r)
			if logged := r.stop(); logged != "" {
				t.Error(logged)
			}
		})
	}
}

func (f *fixture) wantWhole(t *testing.T, dir string, probes []probe) *rig {
	r, err := f.start(t, dir)
	must(t, err)
	for _, p := range probes {
		if err := r.probe(p); err != nil {
			t.Errorf("in %s, %v", filepath.Base(dir), err)
		}
	}
	if _, err := r.Exchange.Login("station", f.Station); err != nil || r.Exchange.Authority().Certificate() != f.CA {
		t.Errorf("%s has another CA, or has lost an account: %v", filepath.Base(dir), err)
	}
	if later, err := r.read("/v1/browse/queue/later"); err != nil || strings.Contains(string(later), "delayed") {
		t.Errorf("in %s, a delay has ended: %s %v", filepath.Base(dir), later, err)
	}
	if _, again, err := r.request("station", f.Station, "POST", "/v1/send/queue/work?key=low-early", ""); !strings.Contains(string(again), `"repeat":true`) {
		t.Errorf("%s has forgotten a key: %s %v", filepath.Base(dir), again, err)
	}
	return r
}

// wantAgentToGoOn moves the state to another watched folder, as the one that it names is gone.
func (f *fixture) wantAgentToGoOn(t *testing.T, r *rig) {
	state := filepath.Join(f.root, "agent")
	must(t, agent.CheckState(state))
	records, err := agent.ExportState(state)
	must(t, err)
	options := agentOptions(t, state, "second line\n")
	must(t, os.WriteFile(filepath.Join(options.Dir, "new.csv"), []byte("a new file"), 0o600))
	must(t, agent.ImportState(options, records))
	_, err = agent.Run(t.Context(), nodetest.Dial(t, r.stationProfile(f.Station)), options)
	must(t, err)
	logs, err := r.read("/v1/browse/queue/logs")
	must(t, err)
	for _, sent := range []string{"1,2", "first line", "second line", "a new file"} {
		if times := strings.Count(string(logs), sent); times != 1 {
			t.Errorf("the agents have sent %q %d times: %s", sent, times, logs)
		}
	}
}
