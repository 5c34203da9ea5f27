package config

import (
	"cmp"
	"io/fs"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Watch is a folder that an app's managed agent ships. Path and MoveTo start at the agent's root,
// which only the station knows.
type Watch struct {
	Path string `yaml:"path"` // "" is the root itself
	To   string `yaml:"to"`   // a destination
	Pickup
	Properties map[string]string `yaml:"properties"`
}

func (c checker) watches(app path, watches map[string]Watch) {
	taken := map[[2]string]string{}
	for name, w := range sorted(watches) {
		at := app.to("watch", name)
		if w.To == "" && !c.wasMisread(app) {
			c.at(at, "the setting to is missing")
		} else if w.To != "" {
			c.destination(at.to("to"), w.To, c.doc.Queues)
			c.standIn(at, app[1], "send", w.To, App.MaySend)
		}
		c.pickup(at, w.Pickup)
		for key, dir := range sorted(map[string]string{"path": w.Path, "move_to": w.MoveTo}) {
			if dir != "" && (!fs.ValidPath(dir) || strings.ContainsAny(dir, `\:`)) {
				c.at(at.to(key), "%s is not a folder within the agent's root: write it from there down, with forward slashes, such as out/hourly", quote(dir))
			}
		}
		same := [2]string{cmp.Or(w.Path, "."), strings.TrimPrefix(w.To, "queue/")}
		if other, is := taken[same]; is {
			c.at(at, "%s ships the same folder to the same destination: make one entry of the two", quote(other))
		}
		taken[same] = name
	}
}

// IsFilePattern reports whether an agent can choose files by a pattern.
func IsFilePattern(pattern string) bool {
	return fs.ValidPath(pattern) && doublestar.ValidatePattern(pattern)
}
