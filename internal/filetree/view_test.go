package filetree

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"dxp/fault"
)

func TestAnAccountSeesWhatItIsListedFor(t *testing.T) {
	r := newRig(t, "")
	equal(t, r.list("/"), "home/ receive/ send/")
	equal(t, r.list("/receive"), "in/ paper/")
	for _, name := range []string{"/send/secret", "/send/none", "/receive/other/a", "/send/in/../secret/a"} {
		refused(t, errorOf(r.Stat(name)), fault.Forbidden, "may not")
	}
	for _, name := range []string{"/a", "../../etc/passwd", "/home/../../journal/a", "/sendx/in/a"} {
		refused(t, errorOf(r.Create(r.ctx, name, replace)), fault.Forbidden, "files go into")
		refused(t, errorOf(r.Open(name)), fault.NotFound, "")
	}
	refused(t, errorOf(r.Create(r.ctx, "/send/in", replace)), fault.Conflict, "is a folder")
	refused(t, errorOf(r.Create(r.ctx, "/home/a\nb", replace)), fault.Invalid, "control character")
	refused(t, errorOf(r.Create(r.ctx, "/home/"+strings.Repeat("a", maxPath), replace)), fault.TooLarge, "limited")
	refused(t, r.Rmdir(r.ctx, "/send/in"), fault.Forbidden, "configuration")
	r.put("home/../../home/a", "mine")
	refused(t, errorOf(r.login("bob").Open("/home/a")), fault.NotFound, "")
	refused(t, errorOf(r.login("bob").Open("/home/../alice/home/a")), fault.NotFound, "")
}

func TestARevokedKeyEndsAnUpload(t *testing.T) {
	r := newRig(t, "")
	secret, err := r.x.System().NewSecret("alice", false)
	must(t, err)
	session, err := r.x.Login("alice", secret)
	must(t, err)
	r.View = r.tree.View(session)
	w := r.begin("/send/in/a", replace, "1")
	must(t, errorOf(r.x.System().NewSecret("alice", true)))
	refused(t, w.Close(), fault.Unauthenticated, "")
	refused(t, errorOf(r.List("/home")), fault.Unauthenticated, "")
	r.wantSent()
}

func TestFolders(t *testing.T) {
	r := newRig(t, "")
	refused(t, errorOf(r.Create(r.ctx, "/home/d/a", replace)), fault.NotFound, "make it first")
	must(t, r.Mkdir(r.ctx, "/home/d"))
	r.put("/home/d/a", "1")
	refused(t, r.Mkdir(r.ctx, "/home/d"), fault.Conflict, "exists")
	refused(t, r.Mkdir(r.ctx, "/home/d/a/b"), fault.Conflict, "not a folder")
	refused(t, r.Rmdir(r.ctx, "/home/d"), fault.Conflict, "not empty")
	refused(t, r.Remove(r.ctx, "/home/d"), fault.Conflict, "is a folder")
	refused(t, errorOf(r.List("/home/d/a")), fault.Conflict, "not a folder")
	refused(t, errorOf(r.Create(r.ctx, "/home/d/a", WriteOptions{Create: true, Exclusive: true})), fault.Conflict, "exists")
	must(t, r.Remove(r.ctx, "/home/d/a"))
	must(t, r.Rmdir(r.ctx, "/home/d"))
	r.restart()
	equal(t, r.list("/home"), "")
}

func TestAliasesAndTheStartFolder(t *testing.T) {
	r := newRig(t, "start: /data/up, aliases: {/data/up: /send/in/partner, /data/down: /receive/in}")
	equal(t, r.Start(), "/data/up")
	equal(t, r.list("/"), "data/ home/ receive/ send/")
	equal(t, r.list(".."), "down/ up/")
	r.put("a", "1")
	equal(t, r.list("/send/in")+r.list("."), "partner/a")
	equal(t, r.get("../down/partner/a"), "1")

	r.apply(fmt.Sprintf(configuration, "aliases: {/: /send/other}"))
	r.View = r.login("alice")
	r.put("b", "2")
	r.put("/home/c", "3")
	equal(t, r.list("/"), "b")
	equal(t, r.take("other")[0].File.Name, "b")
}

func TestNamesInGBK(t *testing.T) {
	r := newRig(t, "encoding: gbk")
	const gbk = "\xc6\xf8\xce\xc2.csv"
	r.put("/send/in/"+gbk, "1")
	equal(t, r.list("/send/in"), gbk)
	r.send("\U0001F321", "2")
	equal(t, r.list("/receive/in"), gbk+" &#127777;")
	equal(t, r.get("/receive/in/"+gbk)+r.get("/receive/in/&#127777;"), "12")
	refused(t, errorOf(r.Create(r.ctx, "/send/in/\xff.csv", replace)), fault.Invalid, "not in GBK")
	r.UseUTF8()
	equal(t, r.list("/send/in"), "气温.csv")
	r.wantSent("气温.csv=1", "\U0001F321=2")
}

func TestNamesThatAreNotUTF8StayDistinct(t *testing.T) {
	r := newRig(t, "")
	r.put("/send/in/a\xfe", "1")
	r.put("/send/in/a\xff", "2")
	r.restart()
	equal(t, r.list("/send/in"), "a\xfe a\xff")
	r.wantSent("a\xfe=1", "a\xff=2")
}

func TestTheQuotaCountsWhatHasNotBeenSent(t *testing.T) {
	r := newRig(t, "quota: 10")
	r.put("/home/a", "123456")
	r.put("/home/a", "654321")
	for range 3 {
		r.put("/send/in/b", "1234")
	}
	r.restart()
	w, other := r.begin("/send/in/c", replace, "12"), r.begin("/home/d", replace, "12")
	refused(t, errorOf(w.Write([]byte("3"))), fault.Full, "quota of 10B")
	refused(t, w.Close(), fault.Full, "quota")
	must(t, other.Close())
	must(t, r.Remove(r.ctx, "/home/a"))
	r.write("/send/in/c", appendTo, "345")
	r.wantSent("b=1234", "b=1234", "b=1234", "c=12345")
	equal(t, r.account.used.Load(), 2)
}

func TestPacksShrinkUnlessTheyAreHeld(t *testing.T) {
	r := newRig(t, "")
	for i := range 4 {
		r.put(fmt.Sprint("/home/", i), strings.Repeat(fmt.Sprint(i), 1000))
	}
	r.pass(packAge)
	for i := range 3 {
		must(t, r.Remove(r.ctx, fmt.Sprint("/home/", i)))
	}
	release := r.tree.Hold()
	r.pass(packAge)
	equal(t, r.stored(), 2)
	release()
	equal(t, r.stored(), 1)
	equal(t, r.account.find("/home/3").packSize, 1000)
	equal(t, r.get("/home/3"), strings.Repeat("3", 1000))
}

func TestAReaderKeepsItsVersion(t *testing.T) {
	r := newRig(t, "")
	old := string(noise(1, 300_000))
	r.put("/home/a", old)
	file, err := r.Open("/home/a")
	must(t, err)
	r.write("/home/a", appendTo, "more")
	r.put("/home/a", "new")
	content, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<30))
	must(t, err)
	must(t, file.Close())
	equal(t, string(content), old)
}

// Whatever is done to the files in /home, they hold what those of a file system would.
func TestHomeAgainstAModel(t *testing.T) {
	plainAndEncrypted(t, func(r *rig) {
		random, model := rand.New(rand.NewPCG(7, 8)), map[string]string{}
		for step := range 120 {
			name, other := fmt.Sprint("/home/", random.IntN(3)), fmt.Sprint("/home/", random.IntN(3))
			data := string(noise(byte(step), []int{0, 10, 5000, 200_000}[random.IntN(4)]))
			old, there := model[name]
			at := random.IntN(len(old) + 1)
			switch action := random.IntN(8); {
			case action == 0 || !there:
				r.put(name, data)
				model[name] = data
			case action == 1:
				r.write(name, appendTo, data)
				model[name] += data
			case action == 2:
				r.write(name, WriteOptions{Offset: int64(at)}, data)
				model[name] = old[:at] + data + old[min(len(old), at+len(data)):]
			case action == 3:
				r.begin(name, WriteOptions{Truncate: true, Offset: int64(at)}, data).Break()
				model[name] = old[:at] + data
			case action == 4:
				must(r.t, r.Truncate(r.ctx, name, int64(at)))
				model[name] = old[:at]
			case action == 5:
				must(r.t, r.Rename(r.ctx, name, other))
				delete(model, name)
				model[other] = old
			case action == 6:
				w := r.begin(name, WriteOptions{}, data)
				must(r.t, w.Truncate(int64(len(data))))
				must(r.t, w.Close())
				model[name] = data
			default:
				r.pass(time.Minute)
			}
			if step%40 == 39 {
				r.restart()
			}
			var used int64
			for name, content := range model {
				equal(r.t, r.get(name), content)
				used += int64(len(content))
			}
			if equal(r.t, r.account.used.Load(), used); r.t.Failed() {
				r.t.Fatalf("at step %d", step)
			}
		}
		for name := range model {
			must(r.t, r.Remove(r.ctx, name))
		}
		r.pass(time.Minute)
		equal(r.t, r.stored(), 0)
	})
}

func TestATimeNeedsNoWriteOfItsOwnAndIsNotLost(t *testing.T) {
	r := newRig(t, "")
	then := time.Unix(86400, 0)
	timeOf := func(name string) time.Time {
		stored, err := decodeRecord(r.x.Stored(recordPrefix + "alice" + name))
		must(t, err)
		return stored.modified
	}
	for _, name := range []string{"/send/in/a", "/send/in/b", "/send/in/c"} {
		r.put(name, "x")
	}
	r.account.chore.Lock()
	must(t, r.SetModified(r.ctx, "/send/in/a", then))
	must(t, r.Mkdir(r.ctx, "/home/next"))
	equal(t, timeOf("/send/in/a").Equal(then), true)
	must(t, r.SetModified(r.ctx, "/send/in/b", then))
	must(t, r.login("bob").Mkdir(r.ctx, "/home/other"))
	equal(t, timeOf("/send/in/b").Equal(then), false)
	r.account.chore.Unlock()
	r.pass(retimedAge)
	equal(t, timeOf("/send/in/b").Equal(then), true)
	must(t, r.SetModified(r.ctx, "/send/in/c", then))
	r.restart()
	equal(t, timeOf("/send/in/c").Equal(then), true)
}
