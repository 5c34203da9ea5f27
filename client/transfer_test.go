package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/nettest"
	"dxp/internal/nodetest"
	"dxp/message"
)

func noiseOf(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return body
}

func (r *rig) overLine(link nettest.Link, with ...client.Option) (*nettest.Proxy, *client.Client) {
	profile := r.node.Admin
	line := nettest.Start(r, strings.TrimPrefix(profile.URLs[0], "http://"), link)
	profile.URLs = []string{"http://" + line.Address()}
	return line, nodetest.Dial(r, profile, with...)
}

// startPut sends a file on the side.
func startPut(ctx context.Context, c *client.Client, body io.ReaderAt, size int, with ...client.TransferOption) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := c.Put(ctx, "work", &message.Message{File: &message.File{Name: "big"}}, body, int64(size), with...)
		done <- err
	}()
	return done
}

// abandon leaves the node with the first 5 MiB of a body, or nearly.
func (r *rig) abandon(body []byte) {
	line, c := r.overLine(nettest.Link{})
	stalled := line.StallAt(5 << 20)
	ctx, stop := context.WithCancel(r.ctx)
	done := startPut(ctx, c, bytes.NewReader(body), len(body))
	<-stalled
	r.await("the node has a part", func() bool {
		partials, _ := r.node.Exchange.System().Partials()
		return len(partials) == 1 && partials[0].Offset >= 4<<20
	})
	stop()
	<-done
	r.wantStored(0)
}

func (r *rig) wantBodies(want ...[]byte) {
	r.Helper()
	r.wantStored(len(want))
	receiver := r.receive(r.direct, client.ReceiveOptions{})
	for _, body := range want {
		stream, err := r.next(receiver).Open(r.ctx)
		r.must(err)
		got, err := io.ReadAll(stream)
		if r.must(errors.Join(err, stream.Close())); !bytes.Equal(got, body) {
			r.Errorf("got %d other bytes for a body of %d", len(got), len(body))
		}
	}
}

func TestALaterRunResumesAFileButNotAnotherVersionOfIt(t *testing.T) {
	for name, changed := range map[string]bool{"same": false, "changed": true} {
		t.Run(name, func(t *testing.T) {
			r, body := newRig(t), noiseOf(6<<20)
			r.abandon(body) // whose connection the node still takes for alive
			if changed {
				body[1<<20]++
			}
			line, c := r.overLine(nettest.Link{})
			var reports []int64
			r.must(<-startPut(r.ctx, c, bytes.NewReader(body), len(body), client.WithProgress(func(done int64) { reports = append(reports, done) })))
			if resumed := line.Up() < 3<<20; resumed == changed || (reports[0] > 0) != resumed || reports[len(reports)-1] != int64(len(body)) {
				t.Errorf("sent %d bytes, and reported %v", line.Up(), reports)
			}
			r.wantBodies(body)
		})
	}
}

func TestAFileThatChangesOnItsWayIsNotStored(t *testing.T) {
	r, body := newRig(t), noiseOf(2<<20)
	file, err := os.Create(filepath.Join(t.TempDir(), "big"))
	r.must(err)
	defer func() { _ = file.Close() }()
	_, err = file.Write(body)
	r.must(err)
	touch := sync.OnceFunc(func() { _ = os.Chtimes(file.Name(), time.Time{}, time.Now().Add(time.Hour)) })
	r.wantCode(<-startPut(r.ctx, r.direct, file, len(body), client.WithProgress(func(int64) { touch() })), fault.Damaged)
	r.wantCode(<-startPut(r.ctx, r.direct, file, len(body)+1), fault.Invalid)
	r.wantStored(0)
}

func TestTheSameFileFromTwoPlacesAtOnceIsStoredTwice(t *testing.T) {
	r, body := newRig(t), noiseOf(2<<20)
	line, c := r.overLine(nettest.Link{})
	stalled := line.StallAt(1 << 20)
	first := startPut(r.ctx, c, bytes.NewReader(body), len(body))
	<-stalled
	r.must(<-startPut(r.ctx, r.direct, bytes.NewReader(body), len(body)))
	line.Mend()
	r.must(<-first)
	r.wantBodies(body, body)
}

func TestMessagesPassAStalledFileEitherWay(t *testing.T) {
	r, body := newRig(t), noiseOf(2<<20)
	line, c := r.overLine(nettest.Link{})
	stalled := line.StallAt(1 << 20)
	put := startPut(r.ctx, c, bytes.NewReader(body), len(body))
	<-stalled
	receiver := r.receive(c, client.ReceiveOptions{})
	r.send(c, 1)
	r.expect(receiver, 1, 1)
	line.Mend()
	r.must(<-put)

	line, c = r.overLine(nettest.Link{})
	id := r.next(receiver).ID
	stalled = line.StallAt(1 << 20)
	var got bytes.Buffer
	fetched := make(chan error)
	go func() { fetched <- c.Download(r.ctx, "work", id, &got) }()
	<-stalled
	r.send(c, 1)
	r.must(c.Flush(r.ctx))
	line.Cut()
	line.Mend()
	if r.must(<-fetched); !bytes.Equal(got.Bytes(), body) {
		t.Error("the body differs")
	}
}

func TestSaveToKeepsASoundStartAndReplacesAnyOther(t *testing.T) {
	r, body := newRig(t), noiseOf(2<<20)
	r.must(<-startPut(r.ctx, r.direct, bytes.NewReader(body), len(body)))
	line, c := r.overLine(nettest.Link{})
	d := r.next(r.receive(c, client.ReceiveOptions{}))
	for name, c := range map[string]struct {
		start   []byte
		fetched int64 // in MiB
	}{"half": {body[:1<<20], 1}, "wrong half": {body[1<<20:], 3}, "longer": {append(bytes.Clone(body), 1), 0}} {
		path, before := filepath.Join(t.TempDir(), "part"), line.Down()
		r.must(os.WriteFile(path, c.start, 0o600))
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		r.must(err)
		r.must(errors.Join(d.SaveTo(r.ctx, file), file.Close()))
		got, err := os.ReadFile(path)
		if r.must(err); !bytes.Equal(got, body) || (line.Down()-before)>>20 != c.fetched {
			t.Errorf("%s: has %d bytes, and fetched %d", name, len(got), line.Down()-before)
		}
	}
}

func TestTextIsPackedEitherWayUnderALimit(t *testing.T) {
	r, text := newRig(t), bytes.Repeat([]byte("54511,2030-01-01T08:00:00Z,3.5\n"), 40_000)
	line, c := r.overLine(nettest.Link{}, client.WithLimit(1<<20))
	r.must(<-startPut(r.ctx, c, bytes.NewReader(text), len(text)))
	var got bytes.Buffer
	r.must(c.Download(r.ctx, "work", r.next(r.receive(c, client.ReceiveOptions{})).ID, &got))
	// How much is packed depends on the time to spare, but the first piece always is.
	if most := int64(len(text) - 8<<10); !bytes.Equal(got.Bytes(), text) || line.Up() > most || line.Down() > most {
		t.Errorf("%d bytes took %d up and %d down", got.Len(), line.Up(), line.Down())
	}
}
