package test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"testing"
)

// filesBelow returns the files below a folder, by their relative names.
func filesBelow(dir string) map[string]string {
	files, root := map[string]string{}, os.DirFS(dir)
	_ = fs.WalkDir(root, ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			content, _ := fs.ReadFile(root, name)
			files[name] = string(content)
		}
		return nil
	})
	return files
}

func holdsFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := filesBelow(dir)
	if maps.Equal(got, want) {
		return
	}
	for name := range got {
		if content, wanted := want[name]; !wanted || content != got[name] {
			t.Fatalf("%s has a wrong or extra %q", dir, name)
		}
	}
	t.Fatalf("%s has %d files, want %d", dir, len(got), len(want))
}

// someFiles returns many small files and a large one.
func someFiles(count int) map[string]string {
	files := map[string]string{"large.bin": string(noise(1, 3<<20)), "empty": ""}
	for n := range count {
		files[fmt.Sprintf("气温 %d.csv", n)] = string(noise(uint64(n), 100*n%9000))
	}
	return files
}

func (h *hub) putAll(to string, files map[string]string) {
	h.t.Helper()
	args := []string{"put", to}
	for name, content := range files {
		args = append(args, h.write("put/"+name, content))
	}
	h.dxp(args...).ok()
}

// killWhileFilling kills the hub whenever a folder is seen to have gained names, temporary or not.
func (h *hub) killWhileFilling(dir string, kills, count int) {
	h.t.Helper()
	for seen := 0; kills > 0 && seen < count; kills-- {
		h.await("files arrive", func() bool {
			names, _ := os.ReadDir(dir)
			before := seen
			seen = len(names)
			return seen > before || seen >= count
		})
		h.restart()
	}
}

func TestPublishingThroughKills(t *testing.T) {
	t.Parallel()
	h := startHub(t, `
topics: {bulletins: {}}
publications:
  morning: {from: topic/bulletins, schedule: "0 7 29 2 *", zone: Asia/Shanghai, to: ["file:east", "file:west"]}
`)
	files := someFiles(600)
	h.putAll("topic/bulletins", files)
	h.restart()
	equal(t, h.dxp("publish", "morning").ok(), fmt.Sprintln("released", len(files)))
	h.killWhileFilling(h.path("east"), 3, len(files))
	h.awaitEmptyQueues()
	holdsFiles(t, h.path("east"), files)
	holdsFiles(t, h.path("west"), files)
	contains(t, h.dxp("status").ok(), "TRANSFER", "/west", "-02-28T23:00:00Z  running")
	h.dxp("publish", "evening").fails("no publication")
}
