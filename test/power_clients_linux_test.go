//go:build peers

package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"dxp/bench/launch"
	"dxp/internal/powertest"
)

// Here the hub keeps its power, and the disk that its files go to or come from loses it.

func (h *hub) putSome(queue string, count int) (bodies []string) {
	args := []string{"put", queue}
	for i := range count {
		bodies = append(bodies, string(noise(uint64(i), 100+i%3/2*(300<<10)))) // some are large
		args = append(args, h.write(fmt.Sprint("file-", i), bodies[i]))
	}
	h.dxp(args...).ok()
	return bodies
}

// saved counts the bodies that are whole files with proper names.
func saved(files map[string]string, bodies []string) (count int) {
	for name, content := range files {
		if !strings.Contains(name, "/.") && slices.Contains(bodies, content) {
			count++
		}
	}
	return count
}

func TestTheHubLetsGoOfAFileOnlyOnceItsCopyIsOnDisk(t *testing.T) {
	const config = `
queues: {get: {}, publish: {}, keep: {keep: 1s, archive: disk/archive/of/hub}}
publications: {out: {from: publish, to: ["file:disk/out/new"], name: "{time:%Y/%m}/{base}"}}
`
	for _, c := range []struct {
		queue string
		lies  bool
	}{{"get", false}, {"get", true}, {"publish", false}, {"keep", false}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			disk := powertest.Mount(t, s.path("disk"))
			h := s.serve(config)
			held := h.waiting
			if c.queue == "keep" {
				held = func() int { return h.waiting() + h.keptFiles() }
			}
			h.dxp("queue", "pause", c.queue).ok()
			bodies := h.putSome(c.queue, 3)

			var lost atomic.Bool
			look := func() {
				still := held() // first, as the disk only gains
				lost.CompareAndSwap(false, still+saved(disk.Cut(nil).Files(), bodies) < len(bodies))
			}
			disk.OnSync(func(path string) bool {
				time.Sleep(slowSync)
				look()
				return !c.lies || path != "got/here"
			})
			h.dxp("queue", "resume", c.queue).ok()
			switch c.queue {
			case "get":
				h.dxp("get", "get", "disk/got/here", "--count", "3").ok()
			case "keep":
				h.dxp("get", "keep", "elsewhere", "--count", "3").ok()
				h.await("they are copied out", func() bool { return len(disk.Cut(nil).Files()) > 0 })
			}
			h.await("the hub has let go", func() bool { return held() == 0 })
			look()
			equal(t, lost.Load(), c.lies)
			disk.OnSync(nil)
		})
	}
}

// So many share one syncfs, but only on a file system that is known to honour it.
func TestManyFilesAreOnARealDiskWhenTheHubLetsGo(t *testing.T) {
	for _, queue := range []string{"get", "publish"} {
		t.Run(queue, func(t *testing.T) { saveManyAndCut(t, queue) })
	}
}

func saveManyAndCut(t *testing.T, queue string) {
	t.Parallel()
	h := startHub(t, `{queues: {get: {}, publish: {}}, publications: {out: {from: publish, to: ["file:disk/got"]}}}`)
	run := func(args ...string) {
		_, err := launch.Output(exec.Command(args[0], args[1:]...))
		must(t, err)
	}
	mount := func(image, dir string) {
		must(t, os.Mkdir(h.path(dir), 0o700))
		run("mount", "-o", "loop,commit=600", h.path(image), h.path(dir))
		t.Cleanup(func() { must(t, syscall.Unmount(h.path(dir), syscall.MNT_DETACH)) })
	}
	run("mkfs.ext4", "-q", h.path("device"), "16M")
	mount("device", "disk")
	const count = 300
	var bodies []string
	for i := range count {
		bodies = append(bodies, fmt.Sprint("body ", i))
	}
	h.dxp("queue", "pause", queue).ok()
	h.dxp("send", queue, "--lines").input(strings.Join(bodies, "\n")).ok()
	h.dxp("queue", "resume", queue).ok()
	if queue == "get" {
		h.dxp("get", queue, "disk/got", "--count", fmt.Sprint(count)).ok()
	}
	h.await("the hub has let go", func() bool { return h.waiting() == 0 })
	h.write("disk/got/unsynced", "this must be lost")
	h.write("cut", h.read("device")) // what has reached the device

	mount("cut", "after")
	after := tree(t, h.path("after"))
	equal(t, saved(after, bodies), count)
	equal(t, after[h.path("after/got/unsynced")], "")
}

func TestAnAgentThatLosesPowerAtAnySyncSendsEachFileOnce(t *testing.T) {
	t.Parallel()
	h := startHub(t, "queues: {in: {}}")
	luck, names := rand.New(rand.NewPCG(*seed, 0)), []string{"a", "b", "sub/c"}
	for fatal, ended := 1, false; !ended; fatal++ {
		dir := fmt.Sprint("disk-", fatal)
		disk := powertest.Mount(t, h.path(dir))
		for _, name := range names {
			h.write(dir+"/out/"+name, dir+name)
		}
		for _, name := range append([]string{"..", ".", "sub"}, names...) {
			file, err := os.Open(h.path(dir + "/out/" + name))
			must(t, err)
			must(t, file.Sync())
			must(t, file.Close())
		}
		args := []string{"agent", dir + "/out", "--to", "in", "--state", dir + "/state", "--once", "--settle", "1ms", "--delete"}
		agent := h.dxp(args...)
		var mu sync.Mutex
		var image *powertest.Image
		syncs := 0
		disk.OnSync(func(string) bool {
			time.Sleep(slowSync) // for a send that does not wait
			mu.Lock()
			defer mu.Unlock()
			if syncs++; syncs == fatal {
				_ = agent.Process.Kill() // it is in this call
				image = disk.Cut([]*rand.Rand{nil, luck}[fatal%2])
			}
			return true
		})
		mu.Lock()
		err := agent.Start()
		mu.Unlock()
		must(t, err)
		ended = agent.Wait() == nil
		mu.Lock()
		if ended {
			image = disk.Cut(nil)
		}
		mu.Unlock()
		if image == nil {
			t.Fatalf("the agent has failed before sync %d", fatal)
		}
		disk = disk.Reboot(t, image) // to an agent that deletes, a file with another inode is a new one
		h.dxp(args...).ok()
		disk.Unplug()
		if got := h.waiting(); got != fatal*len(names) {
			t.Fatalf("seed %d: after a cut at sync %d, the hub has got %d files", *seed, fatal, got-(fatal-1)*len(names))
		}
	}
}

func TestWhatACommandHasWrittenIsOnDiskWhenItEnds(t *testing.T) {
	t.Parallel()
	h := startHub(t, storing)
	large := h.storeSecrets()
	disk := powertest.Mount(t, h.path("disk"))
	after := func(args ...string) *site {
		h.dxp(args...).ok()
		s := newSite(t)
		must(t, disk.Cut(nil).Save(s.Dir))
		return s
	}
	equal(t, after("data-key", "disk/data.key").read("data.key"), h.read("disk/data.key"))
	equal(t, after("key", marker+"-app", "--out", "disk/app.json").read("app.json"), h.read("disk/app.json"))
	contains(t, after("backup", "disk/backup").dxp("restore", "backup", "--verify").ok(), "It is sound")
	for _, s := range []*site{
		after("restore", "disk/backup", "--data", "disk/dxp-data"),
		after("check", "--data", "disk/dxp-data", "--salvage", "disk/new/dxp-data").below("new"),
	} {
		restored := &hub{site: s}
		restored.restart()
		t.Cleanup(func() { restored.Kill() })
		restored.checkSecrets(large)
	}
}

func (s *site) below(dir string) *site {
	return &site{launch.Site{Program: s.Program, Dir: s.path(dir)}, s.t}
}
