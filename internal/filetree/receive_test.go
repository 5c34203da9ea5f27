package filetree

import (
	"strings"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/message"
)

// waiting lists after the pause that lets a queue be walked again.
func (r *rig) waiting(folder string) string {
	r.t.Helper()
	in := r.tree.inbox("in")
	in.reviewed = time.Time{}
	in.mu.Unlock()
	return r.list("/receive/in" + folder)
}

func TestOnlyDeletingAcknowledges(t *testing.T) {
	plainAndEncrypted(t, func(r *rig) {
		large := string(noise(1, 300_000))
		r.send("a", "1")
		r.send("day/1/b", large)
		for range 20 {
			equal(r.t, r.list("/receive/in"), "a day/")
			equal(r.t, r.get("/receive/in/a"), "1")
		}
		equal(r.t, r.get("/receive/in/day/1/b"), large)
		refused(r.t, r.Rmdir(r.ctx, "/receive/in/day"), fault.Conflict, "not empty")
		refused(r.t, r.Rename(r.ctx, "/receive/in/a", "/home/a"), fault.Forbidden, "read and deleted")
		refused(r.t, errorOf(r.Create(r.ctx, "/receive/in/c", replace)), fault.Forbidden, "read and deleted")
		must(r.t, r.Remove(r.ctx, "/receive/in/day/1/b"))
		must(r.t, r.Rmdir(r.ctx, "/receive/in/day/1"))
		equal(r.t, r.list("/receive/in"), "a")
		r.restart()
		r.wantSent("a=1") // as a first delivery
	})
}

func TestFilesOfOneNameAreToldApart(t *testing.T) {
	r := newRig(t, "")
	r.send("a.csv", "1")
	second := "a." + r.send("a.csv", "2").String() + ".csv"
	impostor := marked(second, r.send(second, "3"))
	file := marked("d", r.send("d", "4"))
	r.send("d/e", "5")
	want := map[string]string{"a.csv": "1", second: "2", impostor: "3", file: "4"}
	equal(t, len(strings.Fields(r.list("/receive/in"))), 5)
	for _, name := range []string{"a.csv", second, impostor, file} {
		equal(t, r.get("/receive/in/"+name), want[name])
		must(t, r.Remove(r.ctx, "/receive/in/"+name))
	}
	equal(t, r.list("/receive/in"), "d/")
}

func TestADeleteNeverTakesAFileThatWasNotRead(t *testing.T) {
	r := newRig(t, "")
	r.send("a", "1")
	r.send("a", "2")
	other := r.login("alice")
	equal(t, r.get("/receive/in/a"), "1")
	equal(t, get(t, other, "/receive/in/a"), "1")
	must(t, r.Remove(r.ctx, "/receive/in/a"))
	refused(t, other.Remove(r.ctx, "/receive/in/a"), fault.NotFound, "another consumer")
	equal(t, r.list("/receive/in"), "a")
	equal(t, get(t, other, "/receive/in/a"), "2")
}

func TestEveryMessageHasASafeName(t *testing.T) {
	r := newRig(t, "")
	for extension, m := range map[string]*message.Message{
		".txt":  {Kind: message.Text, Body: []byte(`{"a":1}`)},
		".bin":  {Body: []byte(`{"a":1}`), NonPersistent: true},
		".json": {Kind: message.Map, Map: map[string]any{"a": 1}},
	} {
		id, err := r.x.System().Send(r.ctx, "in", m)
		must(t, err)
		equal(t, r.waiting(""), id.String()+extension)
		equal(t, r.get("/receive/in/"+id.String()+extension), `{"a":1}`)
		must(t, r.Remove(r.ctx, "/receive/in/"+id.String()+extension))
	}
	for _, name := range []string{"a\xfe", "a\xff", "b\r\nc", `..\d`} {
		r.send(name, name)
	}
	equal(t, r.waiting(""), "..%5Cd a%FE a%FF b%0D%0Ac")
	equal(t, r.get("/receive/in/a%FF"), "a\xff")
}

func TestOnlyWhatCouldBeDeliveredIsListed(t *testing.T) {
	r := newRig(t, "")
	held := r.send("held", "")
	c, err := r.x.System().Consume("in")
	must(t, err)
	defer c.Close()
	c.Grant(1)
	must(t, errorOf(c.Next(r.ctx)))
	for name, m := range map[string]*message.Message{"late": {Delay: time.Hour}, "brief": {TTL: time.Hour}} {
		m.File = &message.File{Name: name}
		must(t, errorOf(r.x.System().Send(r.ctx, "in", m)))
	}
	equal(t, r.waiting(""), "brief")
	refused(t, r.Remove(r.ctx, "/receive/in/held"), fault.NotFound, "")
	c.Reject("no", held.Seq)
	must(t, c.Flush(r.ctx))
	r.pass(2 * time.Hour)
	equal(t, r.waiting(""), "late")
	must(t, errorOf(r.x.System().RetryDead(exchange.DeadFilter{IDs: []message.ID{held}})))
	equal(t, r.waiting(""), "held late")
	must(t, r.x.System().Pause("in", true))
	equal(t, r.waiting(""), "")
}

func TestADeepNameMakesOnlySoManyFolders(t *testing.T) {
	r := newRig(t, "")
	folders := strings.Repeat("d/", maxDepth)
	r.send(folders+"e/f/a.csv", "1")
	equal(t, r.get("/receive/in/"+folders+"e%2Ff%2Fa.csv"), "1")
}
