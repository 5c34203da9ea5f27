package filetree

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"dxp/fault"
)

var settle = WriteOptions{Create: true, Truncate: true, Settle: true}

func TestAnUploadIsSentOnceAndStaysVisible(t *testing.T) {
	plainAndEncrypted(t, func(r *rig) {
		large := string(noise(1, 600_000))
		must(r.t, r.Mkdir(r.ctx, "/send/in/day"))
		r.put("/send/in/day/small", "one")
		r.put("/send/in/large", large)
		r.put("/send/in/empty", "")
		r.put("/send/in/empty", "")
		equal(r.t, r.wantSent("day/small=one", "large="+large, "empty=", "empty=")[0].Sender, "alice")
		r.pass(time.Minute)
		r.restart()
		equal(r.t, r.list("/send/in"), "day/ empty large")
		equal(r.t, r.get("/send/in/day/small"), "one")
		equal(r.t, r.get("/send/in/large"), large)
		refused(r.t, errorOf(r.login("bob").Stat("/send/in/large")), fault.NotFound, "")
		r.pass(49 * time.Hour)
		equal(r.t, r.list("/send/in"), "day/")
		equal(r.t, r.stored(), 0)
		r.wantSent()
	})
}

func TestTopicsAndCreatedQueuesTakeUploads(t *testing.T) {
	r := newRig(t, "")
	r.put("/send/news/a", "1")
	equal(t, r.get("/receive/paper/a"), "1")
	refused(t, errorOf(r.Stat("/send/made1")), fault.NotFound, "")
	must(t, r.Mkdir(r.ctx, "/send/made1"))
	r.put("/send/made2/b", "2")
	equal(t, len(r.take("made2")), 1)
	equal(t, r.list("/send"), "in/ made1/ made2/ news/ other/ tiny/")
}

func TestATemporaryNameIsSentByItsRename(t *testing.T) {
	plainAndEncrypted(t, func(r *rig) {
		for i, name := range []string{"x.csv.filepart", "x.csv.part", "X.TMP", ".x.csv"} {
			content := string(noise(byte(i), 1+i*200_000))
			r.put("/send/in/"+name, content)
			r.wantSent()
			equal(r.t, r.tree.Unsent(r.session)[0].Why, "temporary name")
			if i == 2 {
				r.restart()
			}
			must(r.t, r.Rename(r.ctx, "/send/in/"+name, "/send/in/x.csv"))
			r.wantSent("x.csv=" + content)
			equal(r.t, r.list("/send/in"), "x.csv")
		}
		must(r.t, r.Rename(r.ctx, "/send/in/x.csv", "/send/in/y.csv"))
		r.wantSent()
		must(r.t, r.Rename(r.ctx, "/send/in/y.csv", "/send/other/y.csv"))
		equal(r.t, len(r.take("other")), 1)
	})
}

func TestAFolderIsSentByItsRename(t *testing.T) {
	r := newRig(t, `temporary: [staging, "*.uploading"]`)
	for _, folder := range []string{"/send/in/staging", "/home/batch"} {
		must(t, r.Mkdir(r.ctx, folder))
		r.put(folder+"/a.tmp", "1")
		r.put(folder+"/b.uploading", "2")
		r.wantSent()
		refused(t, r.Rename(r.ctx, folder, folder+"/below"), fault.Invalid, "into itself")
		must(t, r.Rename(r.ctx, folder, "/send/in/"+folder[1:5]))
		r.wantSent(folder[1:5] + "/a.tmp=1")
	}
	r.restart()
	equal(t, r.list("/send/in/home"), "a.tmp b.uploading")
}

func TestARenameBeforeTheCloseSendsAtTheClose(t *testing.T) {
	r := newRig(t, "")
	w := r.begin("/send/in/a.part", replace, "12")
	must(t, r.Rename(r.ctx, "/send/in/a.part", "/send/in/a"))
	r.wantSent()
	must(t, errorOf(w.Write([]byte("3"))))
	must(t, w.Close())
	r.wantSent("a=123")
}

func TestABrokenUploadIsNotSentAndResumes(t *testing.T) {
	plainAndEncrypted(t, func(r *rig) {
		for _, size := range []int{1000, 1 << 20} {
			whole, cut := string(noise(2, size)), size*2/5
			for _, options := range []WriteOptions{appendTo, {Truncate: true, Offset: int64(cut)}, {Truncate: true, Offset: int64(cut - 100)}} {
				r.begin("/send/in/big", replace, whole[:cut]).Break()
				if options.Append {
					r.restart()
				}
				r.wantSent()
				equal(r.t, r.size("/send/in/big"), int64(cut))
				unsent := r.tree.Unsent(r.x.System())[0]
				equal(r.t, fmt.Sprint(unsent.Destination, unsent.Name, unsent.Why), "queue/inbigbroke off")
				equal(r.t, len(r.tree.Unsent(r.x.As("bob"))), 0)
				from := int(options.Offset)
				if options.Append {
					from = cut
				}
				r.write("/send/in/big", options, whole[from:])
				r.wantSent("big=" + whole)
			}
		}
		refused(r.t, errorOf(r.Create(r.ctx, "/send/in/big", WriteOptions{Offset: 2 << 20})), fault.Invalid, "ask for its size")
	})
}

func TestACrashLeavesOnlyWhatWasRecorded(t *testing.T) {
	plainAndEncrypted(t, func(r *rig) {
		whole := string(noise(3, checkpointStep+1<<20))
		r.put("/send/in/big", "an earlier one")
		r.put("/send/in/small", "an earlier one")
		r.take("in")
		r.begin("/send/in/small", replace, "new")
		r.begin("/send/in/orphan", replace, whole[:1<<20])
		must(r.t, r.begin("/send/in/big", replace, whole[:checkpointStep+500_000]).awaitCheckpoint())
		r.restart()
		equal(r.t, r.list("/send/in"), "big small")
		equal(r.t, r.stored(), 1)
		equal(r.t, r.size("/send/in/small"), 0)
		equal(r.t, r.size("/send/in/big"), checkpointStep)
		r.write("/send/in/big", appendTo, whole[checkpointStep:])
		r.wantSent("big=" + whole)
	})
}

func TestWhatACutLeftBehindIsNeverSent(t *testing.T) {
	plainAndEncrypted(t, func(r *rig) {
		whole := string(noise(4, 300_000))
		r.put("/send/in/a.part", whole)
		must(r.t, r.begin("/send/in/a.part", appendTo, whole).draft.sync())
		r.restart()
		must(r.t, r.Rename(r.ctx, "/send/in/a.part", "/send/in/a"))
		r.wantSent("a=" + whole)
	})
}

func TestABrokenUploadCannotBeRenamedIntoBeingSent(t *testing.T) {
	r := newRig(t, "abandon: 1h")
	r.begin("/send/in/a.part", replace, string(noise(5, 300_000))).Break()
	r.put("/send/in/b.part", "never renamed")
	r.begin("/home/c", replace, "cut").Break()
	refused(t, r.Rename(r.ctx, "/send/in/a.part", "/send/in/a"), fault.Conflict, "resume it")
	r.write("/send/in/a.part", WriteOptions{Create: true}, "") // as touch does
	refused(t, r.Rename(r.ctx, "/send/in/a.part", "/send/in/a"), fault.Conflict, "resume it")
	r.pass(59 * time.Minute)
	equal(t, r.list("/send/in"), "a.part b.part")
	r.pass(2 * time.Minute)
	equal(t, r.list("/send/in"), "")
	equal(t, r.get("/home/c"), "cut")
	r.wantSent()
}

func TestALaterWriterTakesTheFileOver(t *testing.T) {
	r := newRig(t, "")
	stale := r.begin("/send/in/a", replace, "\x0012")
	r.write("/send/in/a", appendTo, "3")
	refused(t, errorOf(stale.Write([]byte("x"))), fault.Conflict, "taken its file over")
	refused(t, stale.Close(), fault.Conflict, "")
	r.wantSent("a=\x00123")
}

func TestSettling(t *testing.T) {
	r := newRig(t, "settle: 1h")
	r.write("/send/in/a", settle, "cut\n")
	r.write("/send/in/a", WriteOptions{Truncate: true, Offset: 4, Settle: true}, "short")
	r.write("/send/in/withdrawn", settle, "x")
	must(t, r.Remove(r.ctx, "/send/in/withdrawn"))
	r.wantSent()
	r.restart()
	r.pass(2 * time.Hour)
	r.pass(2 * time.Hour)
	r.wantSent("a=cut\nshort")

	r.write("/send/in/b", settle, "first")
	r.write("/send/in/b", settle, "second")
	r.wantSent("b=first")
	r.write("/send/in/c.new", settle, "third")
	must(t, r.Rename(r.ctx, "/send/in/c.new", "/send/in/b"))
	r.wantSent("b=second", "b=third")
}

func TestAFullQueueRefusesOrDelays(t *testing.T) {
	r := newRig(t, "settle: 1h")
	r.put("/send/tiny/a", "1")
	w := r.begin("/send/tiny/b", replace, string(noise(6, 300_000)))
	must(t, w.Sync())
	refused(t, w.Close(), fault.Full, "at its limit")
	equal(t, r.list("/send/tiny"), "a") // or a client that resumes would think it done

	r.write("/send/tiny/c", settle, "3")
	r.write("/send/in/d", settle, "4")
	r.pass(30 * 24 * time.Hour)
	r.wantSent("d=4")
	equal(t, strings.Contains(r.tree.Unsent(r.session)[0].Why, "at its limit"), true)
	equal(t, len(r.take("tiny")), 1)
	r.pass(time.Minute)
	equal(t, string(r.take("tiny")[0].Body), "3")
}

func TestWritesInAnyOrder(t *testing.T) {
	plainAndEncrypted(t, func(r *rig) {
		random := rand.New(rand.NewPCG(1, 2))
		for round, size := range []int{100, 70_000, 2<<20 + 17} {
			whole, step := noise(byte(round), size), size/13+1
			w := r.begin("/send/in/a", replace, string(whole[:step]))
			write := func(from, to int) { must(r.t, errorOf(w.WriteAt(whole[from:to], int64(from)))) }
			for _, i := range random.Perm(12) {
				write((i+1)*step, min((i+2)*step, size))
			}
			must(r.t, w.Sync())
			for range 5 {
				from := random.IntN(size - 10)
				copy(whole[from:], "overwrite")
				write(from, from+9)
			}
			must(r.t, w.Close())
			r.wantSent("a=" + string(whole))
		}
	})
}

func TestAGapOrAShortFileIsIncomplete(t *testing.T) {
	r := newRig(t, "")
	w := r.begin("/send/in/a", replace, "12")
	must(t, errorOf(w.WriteAt([]byte("far"), 1<<40)))
	must(t, errorOf(w.WriteAt([]byte("34"), 2)))
	refused(t, w.Close(), fault.Invalid, "never written")
	equal(t, r.get("/send/in/a"), "1234")

	w = r.begin("/send/in/b", replace, "12")
	must(t, w.Truncate(10))
	refused(t, w.Close(), fault.Invalid, "2 of the 10 bytes")
	r.wantSent()
}

func TestWritingOverAFileSendsNothingOfTheOld(t *testing.T) {
	r := newRig(t, "")
	r.put("/send/in/a", "a long one")
	r.write("/send/in/a", WriteOptions{Create: true}, "short")
	r.wantSent("a=a long one", "a=short")
}

func TestTheClientsTimeIsRecorded(t *testing.T) {
	r := newRig(t, "")
	then := time.Unix(1_000_000_000, 0)
	w := r.begin("/send/in/a", replace, "1")
	must(t, r.SetModified(r.ctx, "/send/in/a", then))
	must(t, w.Close())
	r.put("/send/in/b.part", "2")
	must(t, r.SetModified(r.ctx, "/send/in/b.part", then))
	must(t, r.Rename(r.ctx, "/send/in/b.part", "/send/in/b"))
	must(t, r.SetModified(r.ctx, "/send/in/b", then.Add(time.Hour)))
	must(t, r.SetModified(r.ctx, "/send/in", then))
	for _, m := range r.wantSent("a=1", "b=2") {
		equal(t, m.File.Modified.Unix(), then.Unix())
	}
}

func TestManyConnectionsOfOneAccount(t *testing.T) {
	r := newRig(t, "")
	var uploading sync.WaitGroup
	for i := range 8 {
		uploading.Go(func() {
			for j := range 25 {
				name := fmt.Sprint("/send/in/", i, "-", j)
				r.put(name+".part", name+strings.Repeat("x", 20_000))
				must(t, r.Rename(r.ctx, name+".part", name))
				if j%10 == 0 {
					r.pass(packAge)
				}
			}
		})
	}
	uploading.Wait()
	r.pass(packAge)
	equal(t, r.tree.store.inline.Load(), 0)
	equal(t, r.account.used.Load(), 0)
	taken := r.take("in")
	equal(t, len(taken), 200)
	for _, m := range taken {
		equal(t, string(m.Body), "/send/in/"+m.File.Name+strings.Repeat("x", 20_000))
		equal(t, r.get("/send/in/"+m.File.Name), string(m.Body))
	}
}

func TestNothingIsStoredInTheClearUnderAKey(t *testing.T) {
	plainAndEncrypted(t, func(r *rig) {
		r.put("/home/small", "needle")
		r.put("/send/in/large", strings.Repeat("needle", 50_000))
		r.pass(packAge)
		found := 0
		must(r.t, filepath.WalkDir(filepath.Join(r.dir, Folder), func(name string, _ fs.DirEntry, err error) error {
			if content, _ := os.ReadFile(name); bytes.Contains(content, []byte("needle")) {
				found++
			}
			return err
		}))
		equal(r.t, r.stored(), 2)
		equal(r.t, found == 0, r.vault != nil)
	})
}
