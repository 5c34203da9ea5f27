package config

import (
	"strings"
	"time"

	"dxp/internal/disk"
)

// Forever is the Age of a retention that only a size bounds.
const Forever = 36500 * day

// Keeping is the settings by which a queue keeps what has been delivered.
type Keeping struct {
	Keep     *Duration `yaml:"keep"`
	KeepSize Size      `yaml:"keep_size"`
	Archive  string    `yaml:"archive"` // a folder; absolute once parsed
}

// Keeps reports whether acknowledged messages are kept, if only on their way to the archive folder.
func (k Keeping) Keeps() bool { return k.Keep.or(Forever) > 0 && k != Keeping{} || k.Archive != "" }

// Retention says how long a queue's delivered messages stay, and where they go then.
type Retention struct {
	Age    time.Duration
	Size   int64  // 0 for no limit
	Folder string // "" for nowhere
}

// Retentions returns the retention of each queue that has settings for it. One that gives no age
// has its load's, or else none if it gives a size.
func (d *Document) Retentions() map[string]Retention {
	loaded := map[string]time.Duration{}
	for _, load := range d.Loads {
		loaded[load.Queue] = load.Retention()
	}
	all := map[string]Retention{}
	for name, q := range d.AllReadable() {
		age := loaded[name]
		if age == 0 && q.KeepSize > 0 {
			age = Forever
		}
		if q.Keeping != (Keeping{}) {
			all[name] = Retention{Age: q.Keep.or(age), Size: int64(q.KeepSize), Folder: q.Archive}
		}
	}
	return all
}

// CopyFolders returns the folders on the hub's machine that take archives and backups.
func (d *Document) CopyFolders() (dirs []string) {
	for name, r := range sorted(d.Retentions()) {
		if r.Folder != "" && d.HomeOf(name) == Hub {
			dirs = append(dirs, r.Folder)
		}
	}
	for _, b := range sorted(d.Backups) {
		dirs = append(dirs, b.Path)
	}
	return dirs
}

// placeStorage makes the folders of archives and backups absolute.
func (src Source) placeStorage(doc *Document, found *problems) {
	place := func(folder *string, at ...string) {
		if *folder != "" {
			*folder = src.absolute(*folder, at, found)
		}
	}
	for name, q := range sorted(doc.Queues) {
		place(&q.Archive, "queues", name, "archive")
		doc.Queues[name] = q
	}
	for name, s := range sorted(doc.Subscriptions) {
		place(&s.Archive, "subscriptions", name, "archive")
		doc.Subscriptions[name] = s
	}
	for name, b := range sorted(doc.Backups) {
		place(&b.Path, "backups", name, "path")
		doc.Backups[name] = b
	}
}

func (c checker) keeping(at path, k Keeping) {
	if k == (Keeping{}) {
		return
	}
	if at[0] != "queues" && at[0] != "subscriptions" {
		c.at(at, "keep, keep_size and archive are for queues and subscriptions: declare a subscription that has them")
		return
	}
	c.outputFolder(at.to("archive"), k.Archive)
	for name, load := range sorted(c.doc.Loads) {
		if load.Queue == at[1] && load.Keep != nil && k.Keep != nil {
			c.at(at.to("keep"), "the load %s says too how long this queue's files are kept: remove one keep", quote(name))
		}
	}
}

// outputFolder checks a folder that the node writes into.
func (c checker) outputFolder(at path, folder string) {
	for name, watched := range sorted(c.doc.Folders) {
		if _, within := disk.Relative(watched.Path, folder); within && folder != "" && watched.To != "" {
			c.at(at, "it lies in the watched folder %s, so all that is written there would be sent: choose another", quote(name))
		}
	}
	if strings.Contains(folder, "${") {
		c.at(at, "variables are filled in only in URLs: write the path")
	}
}
