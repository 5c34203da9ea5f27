package agent_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"dxp/internal/agent"
	"dxp/internal/nettest"
	"dxp/internal/nodetest"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

func (r *rig) agents() pb.AgentsClient { return pb.NewAgentsClient(r.admin.Conn()) }

func (r *rig) watch(entries string) error {
	text := "queues: {files: {}, other: {}}\napps: {station: {send: [files, other], watch: {" + entries + "}}}"
	_, err := pb.NewAdminClient(r.admin.Conn()).Apply(r.context(), &pb.ApplyRequest{Path: r.node.Options.Apply.Path, Text: []byte(text)})
	return wire.FromStatus(err)
}

func (r *rig) manage(mayClear bool) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	c, result := nodetest.Dial(r.T, r.profile), make(chan error, 1)
	go func() {
		result <- agent.Manage(ctx, c, agent.Station{Root: r.Dir, State: r.State, MayClear: mayClear, Scan: r.Scan, Log: r.Log})
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		r.must(<-result)
	})
	r.Cleanup(stop)
	return stop
}

func (r *rig) awaitTrouble(words string) {
	r.Helper()
	nodetest.Await(r.T, "the agent reports "+words, func() bool {
		listed := r.node.Agents.Agents()
		return len(listed) == 1 && strings.Contains(listed[0].Trouble, words)
	})
}

func TestAManagedAgentFollowsTheHubAndStartsWithoutIt(t *testing.T) {
	r := newRig(t)
	r.put("a/1.csv", "one")
	r.put("a/1.txt", "text")
	r.put("b/2.csv", "two")
	stop := r.manage(false)
	r.awaitTrouble("no folder to ship")
	r.must(r.watch("a: {path: a, to: files, include: ['*.csv'], settle: 0s, properties: {station: '001'}}"))
	got := r.next()
	if r.expect(got, "1.csv=one"); got[0].Properties["station"] != "001" {
		t.Errorf("its properties are %v", got[0].Properties)
	}
	r.must(r.watch("a: {path: a, to: files, settle: 0s}, b: {path: b, to: files, settle: 0s}"))
	r.expect(append(r.next(), r.next()...), "1.txt=text", "2.csv=two")

	stop()
	r.node.Stop()
	r.put("b/3.csv", "three")
	watched := strings.Count(r.logs.String(), "msg=watching")
	r.manage(false)
	nodetest.Await(t, "it watches both folders again", func() bool { return strings.Count(r.logs.String(), "msg=watching") == watched+2 })
	r.node.Options.Apply = nil
	r.node.Restart(t)
	r.expect(r.next(), "3.csv=three")
	r.expect(r.drain("files"))
}

func TestTheHubCannotLeaveTheRootOrClearFilesUnasked(t *testing.T) {
	r := newRig(t)
	for _, path := range []string{"..", "a/../..", "/etc", `a\..`, "C:/data"} {
		r.expectError(r.watch(fmt.Sprintf("a: {path: %q, to: files}", path)), "within the agent's root")
		r.expectError(r.watch(fmt.Sprintf("a: {move_to: %q, to: files}", path)), "within the agent's root")
	}
	r.expectError(r.watch("a: {to: nowhere}"), "nowhere")
	r.expectError(r.watch("a: {to: files}, b: {path: ., to: queue/files}"), "the same folder")

	outside := t.TempDir()
	r.must(os.WriteFile(filepath.Join(outside, "private"), []byte("private"), 0o600))
	r.must(os.Symlink(outside, r.path("link")))
	r.put("in/sub/a", "a")
	stop := r.manage(false)
	r.must(r.watch("a: {path: link, to: files, settle: 0s}"))
	r.awaitTrouble("out of the agent's root")
	r.must(r.watch("a: {path: in, to: files, settle: 0s, delete: true}"))
	r.awaitTrouble("--allow-clearing")
	r.expect(r.drain("files"))
	stop()

	r.must(os.Mkdir(r.path("sent"), 0o755))
	r.must(os.Symlink(outside, r.path("sent/sub")))
	r.must(os.Remove(r.path("in/sub/a"))) // the agent starts with its last orders, which would delete it
	r.must(r.watch("a: {path: in, to: files, settle: 0s, move_to: sent}"))
	r.manage(true)
	nodetest.Await(t, "it has the new orders", func() bool {
		kept, _ := filepath.Glob(filepath.Join(r.State, "*", "folders.json"))
		text, _ := os.ReadFile(kept[0])
		return strings.Contains(string(text), "move_to") && r.node.Agents.Agents()[0].Trouble == ""
	})
	r.put("in/sub/a", "a")
	r.expect(r.next(), "sub/a=a")
	r.awaitTrouble("cannot be moved")
	if found, _ := os.ReadDir(outside); len(found) != 1 {
		t.Errorf("outside the root are %v", found)
	}

	err := agent.Manage(r.context(), r.admin, agent.Station{Root: r.Dir, State: r.State, Secrets: []string{r.path("station.json")}})
	r.expectError(err, "station.json", "inside the root")
}

var march = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func (r *rig) putOn(day int, name, content string) {
	r.put(name, content)
	r.must(os.Chtimes(r.path(name), march, march.AddDate(0, 0, day)))
}

func (r *rig) askResend(fromDay, untilDay int, pattern string) string {
	resend, err := r.agents().AskResend(r.context(), &pb.ResendRequest{
		App: "station", From: wire.ToTime(march.AddDate(0, 0, fromDay)), Until: wire.ToTime(march.AddDate(0, 0, untilDay)), Pattern: pattern,
	})
	r.must(err)
	return resend.GetId()
}

func (r *rig) awaitResent(files int64) {
	r.Helper()
	nodetest.Await(r.T, "the resend is finished", func() bool { return !r.node.Agents.Resends()[0].Finished.IsZero() })
	if got := r.node.Agents.Resends()[0].Files; got != files {
		r.Errorf("it counts %d files, want %d", got, files)
	}
}

func TestAPeriodIsSentAgainOnceAlsoFromWhereFilesWereMoved(t *testing.T) {
	for _, moved := range []bool{false, true} {
		t.Run(fmt.Sprint("moved=", moved), func(t *testing.T) {
			r := newRig(t)
			if moved {
				r.MoveTo = t.TempDir()
			}
			large := strings.Repeat("x", message.MaxInline+1)
			r.putOn(0, "early.csv", "0")
			r.putOn(1, "first.csv", "1")
			r.putOn(2, "sub/large.csv", large)
			r.putOn(2, "other.txt", "2")
			r.putOn(3, "late.csv", "3")
			r.once()

			id := r.askResend(1, 3, "*.csv")
			r.node.Restart(t)
			got := r.once()
			if r.expect(got, "first.csv=1", "sub/large.csv="+large); got[0].Properties[message.ResendProperty] != id {
				t.Errorf("its properties are %v", got[0].Properties)
			}
			r.awaitResent(2)
			r.expect(r.once())
		})
	}
}

func TestAResendThatIsInterruptedSendsEachFileOnce(t *testing.T) {
	r := newRig(t)
	var want []string
	for i := range 200 {
		content := fmt.Sprint(i, strings.Repeat(".", 2000))
		r.putOn(0, fmt.Sprint(i), content)
		want = append(want, fmt.Sprint(i, "=", content))
	}
	r.once()
	r.askResend(0, 1, "")
	line := nettest.Start(t, r.node.Options.Listen, nettest.Link{})
	r.profile.URLs = []string{"http://" + line.Address()}
	for range 3 {
		stalled, stop := line.StallAt(100_000), r.start()
		<-stalled
		line.Cut()
		r.must(stop())
		line.Mend()
	}
	r.expect(r.once(), want...)
	r.awaitResent(200)
}

func TestAFollowedFileIsSentAgainFromItsStart(t *testing.T) {
	r := newRig(t)
	r.Follow = []string{"*.log"}
	r.putOn(0, "old.log", "a\nb\n")
	r.putOn(5, "live.log", "c\nd\n")
	r.start()
	first := append(r.next(), r.next()...)
	nodetest.Await(t, "the agent is listed", func() bool { return len(r.node.Agents.Agents()) == 1 })
	r.askResend(1, 2, "")
	again := r.next()
	if r.expectStreams(again, "c\nd\n"); again[0].File.Identity != first[0].File.Identity && again[0].File.Identity != first[1].File.Identity {
		t.Errorf("it came under another identity, by which no load would know it")
	}
	r.awaitResent(1)
}
