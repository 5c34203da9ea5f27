package config

import (
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dxp/internal/disk"
	"dxp/message"
)

// Folder is a folder on the node's own machine. With To, the node watches it as dxp agent would.
// With From, the node delivers a queue into it.
type Folder struct {
	Path string `yaml:"path"` // absolute once parsed
	// App, if it is set, is the sender or the receiver, and its rights apply.
	App  string `yaml:"app"`
	Home string `yaml:"home"` // the gateway whose folder it is; "" is the hub

	To string `yaml:"to"` // a destination
	Pickup

	From string `yaml:"from"` // a queue
	Naming
}

// Pickup says which files of a folder are sent, when, and what becomes of them.
type Pickup struct {
	Settle  *Duration `yaml:"settle"` // nil is the agent's default
	Follow  []string  `yaml:"follow"`
	Include []string  `yaml:"include"`
	Exclude []string  `yaml:"exclude"`
	Delete  bool      `yaml:"delete"`
	MoveTo  string    `yaml:"move_to"` // absolute in a parsed Folder; a subfolder in a Collection
}

// SettleOr returns the settle time, or fallback if none is set.
func (p Pickup) SettleOr(fallback time.Duration) time.Duration { return p.Settle.or(fallback) }

func (p Pickup) isSet() bool {
	return p.Settle != nil || len(p.Follow)+len(p.Include)+len(p.Exclude) > 0 || p.Delete || p.MoveTo != ""
}

// Collection fetches the files of a folder on a server, as dxp agent would ship them.
type Collection struct {
	From  string   `yaml:"from"` // as it was written; see Locate
	To    string   `yaml:"to"`   // a destination
	App   string   `yaml:"app"`  // as in a Folder
	Home  string   `yaml:"home"` // the gateway that collects; "" is the hub
	Every Duration `yaml:"every"`
	Pickup
	Trust
}

// Locate returns the folder's URL with its variables filled in. It holds the password, and an error does not.
func (c Collection) Locate() (*url.URL, error) { return serverFolders.locate(c.From, c.Trust) }

// LocalFolders returns every folder on the node's machine that it watches or writes to.
func (d *Document) LocalFolders() (dirs []string) {
	for _, f := range sorted(d.Folders) {
		if dirs = append(dirs, f.Path); f.MoveTo != "" {
			dirs = append(dirs, f.MoveTo)
		}
	}
	for name, p := range sorted(d.Publications) {
		dirs = append(dirs, p.localFolders(name)...)
	}
	return dirs
}

// localFolders leaves out a URL whose variables are not set.
func (p Publication) localFolders(name string) (dirs []string) {
	for _, t := range p.Targets(name) {
		if u, err := p.Locate(t); err == nil && u.Scheme == "file" {
			dirs = append(dirs, LocalPath(u))
		}
	}
	return dirs
}

// placeTransfers makes the paths in a file's folders, collections and publications absolute.
func (src Source) placeTransfers(doc *Document, found *problems) {
	for name, f := range sorted(doc.Folders) {
		for key, dir := range sorted(map[string]*string{"path": &f.Path, "move_to": &f.MoveTo}) {
			if *dir != "" {
				*dir = src.absolute(*dir, path{"folders", name, key}, found)
			}
		}
		doc.Folders[name] = f
	}
	for name, c := range sorted(doc.Collections) {
		src.placeTrust(&c.Trust, path{"collections", name}, found)
		doc.Collections[name] = c
	}
	for name, p := range sorted(doc.Publications) {
		at := path{"publications", name}
		src.placeTrust(&p.Trust, at, found)
		for i, written := range p.To {
			address, _ := cutLabel(written)
			if dir, isFile := strings.CutPrefix(address, "file:"); isFile && !strings.HasPrefix(dir, "/") && !strings.Contains(dir, "${") {
				p.To[i] = FileURL(src.absolute(dir, at.to("to").item(i), found)) + written[len(address):]
			}
		}
		doc.Publications[name] = p
	}
}

// resolveTransfers is resolveDatabases for collections and publications.
func (d *Document) resolveTransfers(file, live *Document, found *problems) {
	for name, c := range sorted(d.Collections) {
		if _, inFile := file.Collections[name]; inFile {
			serverFolders.resolve(&c.From, []string{live.Collections[name].From}, c.Trust, path{"collections", name, "from"}, found)
			d.Collections[name] = c
		}
	}
	for name, p := range sorted(d.Publications) {
		if _, inFile := file.Publications[name]; !inFile {
			continue
		}
		at, stored := path{"publications", name}, live.Publications[name]
		for i := range p.To {
			targetForms.resolve(&p.To[i], stored.To, p.Trust, at.to("to").item(i), found)
		}
		mailServers.resolve(&p.Mail.Server, []string{stored.Mail.Server}, p.Trust, at.to("mail", "server"), found)
		for header, text := range sorted(p.Headers) {
			if _, err := Expand(text); err != nil {
				found.at(at.to("headers", header), "%v", err)
			}
		}
		d.Publications[name] = p
	}
}

// hideTransferPasswords is for a shallow copy of a document.
func (d *Document) hideTransferPasswords() {
	d.Collections, d.Publications = maps.Clone(d.Collections), maps.Clone(d.Publications)
	for name, c := range d.Collections {
		c.From = HidePasswords(c.From)
		d.Collections[name] = c
	}
	for name, p := range d.Publications {
		p.To, p.Mail.Server = slices.Clone(p.To), HidePasswords(p.Mail.Server)
		for i := range p.To {
			p.To[i] = HidePasswords(p.To[i])
		}
		d.Publications[name] = p
	}
}

func (c checker) folder(at path, f Folder) {
	if c.required(at, "path", f.Path) && strings.Contains(f.Path, "${") {
		c.at(at.to("path"), "variables are filled in only in URLs: write the path")
	}
	switch {
	case f.From == "":
		if c.sending(at, f.To, f.App, f.Pickup); f.Naming != (Naming{}) {
			c.at(at, "name and if_exists are for a folder with from: remove them")
		}
		c.noLoop(at, f)
	case f.To != "" || f.isSet():
		c.at(at, "a folder with from is not watched, so it takes only path, app, home, name and if_exists: for both ways, use two folders")
	case strings.HasPrefix(f.From, string(message.Topic)+"/"):
		c.at(at.to("from"), "a folder is filled from a queue: declare a subscription to the topic, and name that")
	default:
		c.destination(at.to("from"), f.From, c.readable)
		c.standIn(at, f.App, "receive", f.From, App.MayReceive)
		c.naming(at, f.Naming)
	}
}

// noLoop refuses a watched folder that is filled from its own destination.
func (c checker) noLoop(at path, watched Folder) {
	to, _ := message.ParseDestination(watched.To) // a bad one has its own problem
	check := func(from string, dirs ...string) {
		d, err := message.ParseDestination(from)
		for _, dir := range dirs {
			if _, inside := disk.Relative(watched.Path, dir); inside && err == nil && d == to {
				c.at(at, "%s is delivered into this folder too, so its files would go round for ever: deliver to another folder", d)
			}
		}
	}
	for _, f := range sorted(c.doc.Folders) {
		check(f.From, f.Path)
	}
	for name, p := range sorted(c.doc.Publications) {
		check(p.From, p.localFolders(name)...)
	}
}

func (c checker) collection(at path, collection Collection) {
	if c.required(at, "from", collection.From) {
		c.url(at.to("from"), collection.From, serverFolders, collection.Trust)
	}
	c.sending(at, collection.To, collection.App, collection.Pickup)
	c.trust(at, collection.Trust)
	if dir := collection.MoveTo; dir != "" && (!filepath.IsLocal(dir) || dir == "." || filepath.ToSlash(filepath.Clean(dir)) != dir) {
		c.at(at.to("move_to"), "write a subfolder of the collected one, such as done")
	}
}

func (c checker) sending(at path, to, app string, p Pickup) {
	if c.required(at, "to", to) {
		c.destination(at.to("to"), to, c.doc.Queues)
		c.standIn(at, app, "send", to, App.MaySend)
	}
	c.pickup(at, p)
}

func (c checker) pickup(at path, p Pickup) {
	if p.Delete && p.MoveTo != "" {
		c.at(at.to("move_to"), "a file that was sent is deleted or moved, not both")
	}
	for key, globs := range sorted(map[string][]string{"follow": p.Follow, "include": p.Include, "exclude": p.Exclude}) {
		c.filePatterns(at.to(key), globs)
	}
}

// standIn checks the app, if any, that an entry acts as.
func (c checker) standIn(at path, name, list, destination string, may func(App, message.Destination) bool) {
	if name == "" {
		return
	}
	reference(c, at.to("app"), "app", name, c.doc.Apps)
	if d, err := message.ParseDestination(destination); err == nil && !may(c.doc.Apps[name], d) {
		c.at(at.to("app"), "the app %s lacks %s in its %s list: add it", quote(name), d, list)
	}
}

// FoldersIn returns those of an export's folders that are on one node, with that machine's paths.
func FoldersIn(export []byte, node string) (map[string]Folder, error) {
	found := &problems{file: "the node's configuration"}
	if found.root = readYAML(export, found); found.root == nil {
		return nil, found.err()
	}
	doc := decodeDocument(found.root, found)
	if _, known := doc.Gateways[node]; !known && node != Hub {
		found.atLine(0, "there is no gateway %s", quote(node))
	}
	return doc.RunBy(node).Folders, found.err()
}
