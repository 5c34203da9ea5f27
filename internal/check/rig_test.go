package check_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dxp/client"
	"dxp/internal/agent"
	"dxp/internal/backup"
	"dxp/internal/exchange"
	"dxp/internal/node"
	"dxp/internal/vault"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// manifest says what a fixture holds.
type manifest struct {
	Made        time.Time
	Station, CA string // an app's secret, and the node's certificate
	Upload      string // the path of an unfinished one
	Probes      []probe
	InBackup    int // how many of the probes are from before the backup
}

// probe is a question over REST, or a file of the station's, and its answer.
type probe struct {
	Of      string `json:",omitempty"` // the ids or the name by which a check would tell of its loss
	Path    string
	SHA256  string   `json:",omitempty"`
	InOrder []string `json:",omitempty"`
}

// fixture is one that has been unpacked.
type fixture struct {
	manifest
	root, data string
	key        *vault.Vault
}

func unpack(t *testing.T, path string) *fixture {
	t.Helper()
	packed, err := zip.OpenReader(path)
	must(t, err)
	f := &fixture{root: t.TempDir()}
	must(t, errors.Join(os.CopyFS(f.root, packed), packed.Close()))
	text, err := os.ReadFile(filepath.Join(f.root, "manifest.json"))
	must(t, errors.Join(err, json.Unmarshal(text, &f.manifest)))
	f.data, f.key = filepath.Join(f.root, "data"), keyIn(t, f.root)
	return f
}

func keyIn(t *testing.T, root string) *vault.Vault {
	key, err := vault.Load(filepath.Join(root, "data.key"))
	if !errors.Is(err, os.ErrNotExist) {
		must(t, err)
	}
	return key
}

func restore(t *testing.T, file string, key *vault.Vault, dir string) {
	in, err := os.Open(file)
	must(t, err)
	_, err = backup.Restore(t.Context(), in, key, backup.Target{Dir: dir, Vault: key})
	must(t, errors.Join(err, in.Close()))
}

// rig is a running node, and the errors that it has logged.
type rig struct {
	*node.Node
	t *testing.T

	mu     sync.Mutex
	logged strings.Builder
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logged.Write(line)
}

// start starts a node on a folder, with a clock that goes on from when the fixture was made.
func (f *fixture) start(t *testing.T, dir string) (*rig, error) {
	if ballast, err := os.Create(filepath.Join(dir, "journal", "ballast")); err == nil { // a sparse one saves time
		must(t, errors.Join(ballast.Truncate(32<<20), ballast.Close()))
	}
	r, since := &rig{t: t}, time.Since(f.Made)
	var err error
	r.Node, err = node.Start(node.Options{Listen: "127.0.0.1:0", Options: exchange.Options{
		Dir: dir, Vault: f.key, Trace: true, Now: func() time.Time { return time.Now().Add(-since) },
		Log: slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelError})),
	}})
	return r, err
}

func (r *rig) stop() (logged string) {
	must(r.t, r.Stop())
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logged.String()
}

// request takes the header as names and values in turn.
func (r *rig) request(as, secret, method, path, body string, header ...string) (http.Header, []byte, error) {
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.Admin.URLs[0]+path, strings.NewReader(body))
	must(r.t, err)
	request.SetBasicAuth(as, secret)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, nil, err
	}
	text, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return response.Header, text, errors.Join(err, response.Body.Close())
}

var errWrongBytes = errors.New("wrong bytes were delivered")

func (r *rig) read(path string) ([]byte, error) {
	if !strings.HasPrefix(path, "/home/") {
		_, text, err := r.request(r.Admin.Name, r.Admin.Secret, "GET", path, "")
		return text, err
	}
	file, err := r.Files.View(r.Exchange.As("station")).Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.NewSectionReader(file, 0, file.Info().Size))
	return content, errors.Join(err, file.Close())
}

func (r *rig) probe(p probe) error {
	got, err := r.read(p.Path)
	if err != nil {
		return fmt.Errorf("%s: %w", p.Path, err)
	} else if p.SHA256 != "" && digest(string(got)) != p.SHA256 {
		return fmt.Errorf("%s: %w", p.Path, errWrongBytes)
	}
	rest := string(got)
	for _, part := range p.InOrder {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			return fmt.Errorf("%s lacks %q: %.1000s", p.Path, part, got)
		}
	}
	return nil
}

const uploadStart, uploadRest = "the start of an upload, which a node has had for long", ", and its end"

func tusPatch(offset int) []string {
	return []string{"Tus-Resumable", "1.0.0", "Upload-Offset", fmt.Sprint(offset), "Content-Type", "application/offset+octet-stream"}
}

// finishUpload sends what the node says that it lacks, and returns how much it had.
func (f *fixture) finishUpload(r *rig) (had int, _ error) {
	header, _, err := r.request("station", f.Station, "HEAD", f.Upload, "", "Tus-Resumable", "1.0.0")
	if err == nil {
		_, _ = fmt.Sscan(header.Get("Upload-Offset"), &had)
		header, _, err = r.request("station", f.Station, "PATCH", f.Upload, (uploadStart + uploadRest)[had:], tusPatch(had)...)
	}
	if err != nil {
		return 0, err
	}
	return had, r.probe(probe{Path: "/v1/messages/" + header.Get("Dxp-Id") + "/body?queue=inbox", SHA256: digest(uploadStart + uploadRest)})
}

func (r *rig) stationProfile(secret string) client.Profile {
	return client.Profile{URLs: r.Admin.URLs, Name: "station", Secret: secret}
}

// agentOptions fills a folder with the files that the fixture's agent has shipped, and with more of its log.
func agentOptions(t *testing.T, state, more string) agent.Options {
	dir := t.TempDir()
	for name, content := range map[string]string{"whole.csv": "a,b\n1,2\n", "followed.log": "first line\n" + more} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return agent.Options{Dir: dir, To: "logs", State: state, Follow: []string{"*.log"}, Once: true, Unlisted: true, Settle: time.Millisecond, Log: slog.New(slog.DiscardHandler)}
}
