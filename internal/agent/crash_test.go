package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dxp/client"
	"dxp/internal/agent"
	"dxp/message"
)

// childVariable makes the test binary an agent that can be killed.
const childVariable = "DXP_TEST_AGENT"

type child struct {
	Profile client.Profile
	Options agent.Options
}

func TestMain(m *testing.M) {
	var c child
	if json.Unmarshal([]byte(os.Getenv(childVariable)), &c) != nil {
		os.Exit(m.Run())
	}
	fmt.Println()
	_, err := run(context.Background(), c.Profile, c.Options)
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// spawn starts an agent in a process of its own, and returns how to kill it.
func (r *rig) spawn() (kill func()) {
	c := child{r.profile, r.Options}
	c.Options.Log = nil
	settings, err := json.Marshal(c)
	r.must(err)
	var complaint strings.Builder
	cmd := exec.CommandContext(r.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+string(settings)), &complaint
	started, err := cmd.StdoutPipe()
	r.must(err)
	r.must(cmd.Start())
	_, err = started.Read(make([]byte, 1))
	r.must(err)
	return func() {
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); complaint.Len() > 0 {
			r.Fatalf("the agent ended by itself: %s", &complaint)
		}
	}
}

func TestExactlyOnceThroughKills(t *testing.T) {
	r := newFollowRig(t)
	random := rand.New(rand.NewPCG(1, 2))
	log := columns
	r.write("a.dat", log)
	got := r.once()
	var want []string
	for round := range 30 {
		kill := r.spawn()
		for i := range 20 + random.IntN(60) {
			name := fmt.Sprint(round, "-", i)
			content := name
			if i == 10 && round%3 == 0 {
				content += largeContent
			}
			r.put(name, content)
			want = append(want, name+"="+content)
			r.append("a.dat", name+"\n")
			log += name + "\n"
		}
		if round%10 == 5 {
			r.node.Restart(t)
		}
		<-time.After(time.Duration(random.IntN(30_000)) * time.Microsecond) // the moment is the test's input
		kill()
	}
	var files, pieces []message.Message
	for _, m := range append(got, r.once()...) {
		if m.File.Identity == "" {
			files = append(files, m)
		} else {
			pieces = append(pieces, m)
		}
	}
	r.expect(files, want...)
	r.expectStreams(pieces, log)
}

// link is a connection to the node on which answers can be lost and requests held up.
type link struct {
	deaf    atomic.Bool
	budget  atomic.Int64 // bytes to let through before holding; 0 for any number
	holding chan struct{}
	resumed chan struct{}
	hold    func()
}

func newLink() (*link, client.Option) {
	l := &link{holding: make(chan struct{}), resumed: make(chan struct{})}
	l.hold = sync.OnceFunc(func() { close(l.holding) })
	return l, client.WithDialer(func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return linkConn{conn, l}, err
	})
}

type linkConn struct {
	net.Conn
	*link
}

func (c linkConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.deaf.Load() {
			return n, err
		}
	}
}

func (c linkConn) Write(p []byte) (int, error) {
	if c.budget.Load() > 0 && c.budget.Add(-int64(len(p))) <= 0 {
		c.hold()
		<-c.resumed
	}
	return c.Conn.Write(p)
}

func TestALostAcknowledgementRepeatsNothing(t *testing.T) {
	r := newFollowRig(t)
	link, dial := newLink()
	r.write("a.dat", "1\n")
	stop := r.start(dial)
	r.next()
	r.put("first", largeContent)
	r.next() // by now, the piece before it has been answered, and large files have their connection

	link.deaf.Store(true)
	for _, name := range []string{"same", "changed", "large"} {
		content := map[bool]string{false: "A", true: largeContent}[name == "large"]
		r.put(name, content)
		r.expect(r.next(), name+"="+content)
	}
	r.append("a.dat", "2\n")
	r.expect(r.next(), "a.dat=2\n")
	r.must(stop())

	r.node.Restart(t)
	r.put("changed", "B")
	r.append("a.dat", "3\n")
	r.rename("a.dat", "rotated")
	r.expect(r.once(), "changed=B", "a.dat=3\n")
}

// The node has B, though the agent never heard so. A is then news, even if it was shipped before.
func TestAVersionInDoubtIsSuperseded(t *testing.T) {
	r := newRig(t)
	r.put("a", "A")
	r.once()
	link, dial := newLink()
	r.put("first", "0")
	stop := r.start(dial)
	r.next()
	link.deaf.Store(true)
	r.put("a", "B")
	r.expect(r.next(), "a=B")
	r.must(stop())
	r.put("a", "A")
	r.expect(r.once(), "a=A")
}

func TestALargeFileThatChangesOnItsWayIsNotTorn(t *testing.T) {
	r := newRig(t)
	r.Settle = 200 * time.Millisecond
	link, dial := newLink()
	link.budget.Store(1 << 20)
	const size = 16 << 20
	content := make([]byte, size) // which must not shrink, or it would fit the budget
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	r.put("large", string(content))
	stop := r.start(dial)
	<-link.holding
	f, err := os.OpenFile(r.path("large"), os.O_WRONLY, 0)
	r.must(err)
	_, err = f.WriteString(strings.Repeat("B", size))
	r.must(err)
	r.must(f.Close())
	close(link.resumed)
	r.expect(r.next(), "large="+strings.Repeat("B", size))
	r.expect(r.finish(stop))
}
