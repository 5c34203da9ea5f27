package cluster_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"dxp/internal/archive"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/nodetest"
	"dxp/message"
)

// keptItem returns a large message, whose body comes from open.
func keptItem(seq uint64, body string, open func() (io.Reader, error)) []archive.Item {
	m := &message.Message{ID: message.ID{Node: 1, Seq: seq}, Accepted: time.Now(), Blob: &message.Blob{Size: int64(len(body)), SHA256: sha256.Sum256([]byte(body))}}
	return []archive.Item{{Message: m, Open: func() (io.ReadSeekCloser, error) {
		content, err := open()
		return struct {
			io.ReadCloser
			io.Seeker
		}{ReadCloser: io.NopCloser(content)}, err
	}}}
}

// keptOn returns the active member's archive, once that has caught up.
func keptOn(t *testing.T, c *nodetest.Cluster) *archive.Store {
	t.Helper()
	_, n := c.Active()
	must(t, n.Backup.Kept.AwaitWhole(t.Context()))
	return n.Backup.Kept
}

func TestAFileThatWasBeingKeptAtATakeoverIsOnEveryMember(t *testing.T) {
	t.Parallel()
	c := nodetest.StartCluster(t, queues)
	first, _ := c.Active()
	body := content(300_000)
	whole := func() (io.Reader, error) { return strings.NewReader(body), nil }
	must(t, keptOn(t, c).Keep("q", time.Hour, keptItem(1, body, whole)))

	// The body is read for the cluster, and then for the member's own shelf.
	reads := 0
	err := keptOn(t, c).Keep("q", time.Hour, keptItem(2, body, func() (io.Reader, error) {
		if reads++; reads == 1 {
			return whole()
		}
		switchTo(t, c, standbyOf(c))
		return nil, errors.New("deposed")
	}))
	if err == nil {
		t.Fatal("a deposed member has kept a file")
	}
	must(t, keptOn(t, c).Keep("q", time.Hour, keptItem(2, body, whole)))

	switchTo(t, c, first)
	_, n := c.Active()
	(&holdings{t: t, kept: map[message.ID]string{{Node: 1, Seq: 1}: body, {Node: 1, Seq: 2}: body}}).check(n)
}

func TestKeptFilesThatAreGoneLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	c := nodetest.StartCluster(t, keeping)
	first, n := c.Active()
	body := content(1_500_000)
	err := keptOn(t, c).Keep("q", time.Hour, keptItem(1, body, func() (io.Reader, error) {
		return io.MultiReader(bytes.NewReader([]byte(body)), iotest.ErrReader(errors.New("bad sector"))), nil
	}))
	left, listErr := n.Exchange.ClusterFiles(archive.FolderName).List(t.Context())
	if must(t, listErr); err == nil || len(left) > 0 {
		t.Errorf("a body that broke off gave %v, and left %v", err, left)
	}

	must(t, keptOn(t, c).Keep("q", time.Hour, keptItem(2, "a", func() (io.Reader, error) { return strings.NewReader("a"), nil })))
	switchTo(t, c, standbyOf(c))
	_, n = c.Active()
	keepFor := func(age string) {
		_, err := n.Exchange.System().Apply(t.Context(), config.Source{Path: "/later.yaml", Text: []byte(strings.Replace(keeping, "1h", age, 1))}, exchange.ApplyOptions{})
		must(t, err)
	}
	keepFor("1s")
	awaitFiles(t, n, archive.FolderName, func(names map[string]bool) bool { return len(names) == 0 })
	keepFor("1h")
	switchTo(t, c, first)
	entries, err := keptOn(t, c).List(archive.Filter{})
	if must(t, err); len(entries) > 0 {
		t.Errorf("%s is back, after another member has removed it", entries[0].ID)
	}
}

func TestTheNextMemberKnowsThatATusUploadHasEnded(t *testing.T) {
	t.Parallel()
	c := nodetest.StartCluster(t, queues)
	tus := func(method, path, body string, want int, headers ...string) http.Header {
		t.Helper()
		active, n := c.Active()
		request, err := http.NewRequestWithContext(t.Context(), method, active.URL+path, strings.NewReader(body))
		must(t, err)
		request.SetBasicAuth(n.Admin.Name, n.Admin.Secret)
		request.Close = true
		for _, header := range append(headers, "Tus-Resumable: 1.0.0", "Content-Type: application/offset+octet-stream") {
			name, value, _ := strings.Cut(header, ": ")
			request.Header.Set(name, value)
		}
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		if must(t, response.Body.Close()); response.StatusCode != want {
			t.Fatalf("%s gave %s, want %d", method, response.Status, want)
		}
		return response.Header
	}
	begin := func() string {
		return tus("POST", "/v1/uploads/queue/q", "he", http.StatusCreated, "Upload-Length: 5").Get("Location")
	}
	ended, unfinished := begin(), begin()
	id := tus("PATCH", ended, "llo", http.StatusNoContent, "Upload-Offset: 2").Get("Dxp-Id")

	switchTo(t, c, standbyOf(c))
	tus("HEAD", unfinished, "", http.StatusNotFound)
	tus("PATCH", ended, "llo", http.StatusConflict, "Upload-Offset: 2")
	if found := tus("HEAD", ended, "", http.StatusNoContent); found.Get("Dxp-Id") != id || found.Get("Upload-Offset") != "5" || found.Get("Upload-Length") != "5" {
		t.Errorf("got %v, want the whole upload as %s", found, id)
	}
}
