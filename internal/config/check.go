package config

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"dxp/message"
)

// reservedPrefix starts the names of the columns and tables that loading adds.
const reservedPrefix = "dxp_"

// checker applies the rules that types alone cannot express.
type checker struct {
	*problems
	doc      *Document
	readable map[string]Queue
	misread  map[[2]string]bool // entries in which a setting may be absent only because it was misspelt
}

func (d *Document) check(found *problems) {
	c := checker{found, d, d.AllReadable(), maps.Clone(found.flawed)}
	checkSection(c, "queues", d.Queues, c.queue)
	checkSection(c, "topics", d.Topics, c.topic)
	checkSection(c, "subscriptions", d.Subscriptions, c.subscription)
	checkSection(c, "types", d.Types, c.requestType)
	checkSection(c, "gateways", d.Gateways, c.gateway)
	checkSection(c, "apps", d.Apps, c.app)
	checkSection(c, "folders", d.Folders, c.folder)
	checkSection(c, "databases", d.Databases, c.database)
	checkSection(c, "formats", d.Formats, c.format)
	checkSection(c, "loads", d.Loads, c.load)
	checkSection(c, "bridges", d.Bridges, c.bridge)
	checkSection(c, "adapters", d.Adapters, c.adapter)
	checkSection(c, "polls", d.Polls, c.poll)
	checkSection(c, "publications", d.Publications, c.publication)
	checkSection(c, "collections", d.Collections, c.collection)
	c.homes()
	c.seals()
	checkSection(c, "backups", d.Backups, c.backup)
	checkSection(c, "directories", d.Directories, c.directory)
	c.noLoadTwice()
	c.monitoring()
	c.alerting()
}

func checkSection[T any](c checker, section string, entries map[string]T, check func(path, T)) {
	for name, entry := range sorted(entries) {
		if err := message.CheckName(name); err != nil {
			c.at(path{section, name}, "%v", err)
		}
		check(path{section, name}, entry)
	}
}

func sorted[T any](entries map[string]T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if !yield(name, entries[name]) {
				return
			}
		}
	}
}

func (c checker) wasMisread(at path) bool { return c.misread[[2]string(at)] }

// required reports whether a setting is there, and notes it if not.
func (c checker) required(entry path, key, text string) bool {
	if text == "" && !c.wasMisread(entry) {
		c.at(entry, "the setting %s is missing", key)
	}
	return text != ""
}

// reference notes a name that entries lacks.
func reference[T any](c checker, at path, kind, name string, entries map[string]T) {
	if _, declared := entries[name]; declared {
		return
	}
	if c.full() {
		c.at(at, "") // only counted
	} else if _, steps := c.locate(path{kind + "s", name}); steps == 2 {
		c.at(at, "the %s %s was removed after this file was last applied: change its entry, or apply with --prune, to bring it back", kind, quote(name))
	} else {
		c.unknown(at, kind, name, slices.Sorted(maps.Keys(entries)))
	}
}

func (c checker) app(at path, app App) {
	c.files(at.to("files"), app)
	c.watches(at, app.Watch)
	c.networks(at.to("from"), app.From)
	if strings.EqualFold(at[1], Admin) {
		c.at(at, "the name %s belongs to the built-in administrator: choose another", Admin)
	}
	for i, gateway := range app.Gateways {
		reference(c, at.to("gateways").item(i), "gateway", gateway, c.doc.Gateways)
	}
	for list, patterns := range sorted(map[string][]string{"send": app.Send, "receive": app.Receive, "create": app.Create}) {
		for i, pattern := range patterns {
			to, err := message.ParseDestination(pattern)
			switch at := at.to(list).item(i); {
			case strings.Contains(pattern, "*"):
				c.pattern(at, pattern)
			case err == nil && to.Kind == message.Type && list != "create": // naming a type declares it
			case err == nil && c.mayBeCreated(to): // it need not exist yet
			case list == "receive":
				c.destination(at, pattern, c.readable)
			default:
				c.destination(at, pattern, c.doc.Queues)
			}
		}
	}
}

func (c checker) mayBeCreated(d message.Destination) bool {
	for _, app := range c.doc.Apps {
		if len(app.Create) > 0 && app.MayCreate(d) {
			return d.Kind == message.Queue || d.Kind == message.Topic
		}
	}
	return false
}

func (c checker) pattern(at path, pattern string) {
	kind, name := splitPattern(pattern)
	if kind == "*" {
		kind = string(message.Queue)
	}
	if _, err := message.ParseDestination(kind + "/" + strings.ReplaceAll(name, "*", "x")); err != nil {
		c.at(at, "%s can match no destination: write a pattern such as queue/orders*", quote(pattern))
	}
}

func (c checker) destination(at path, text string, queues map[string]Queue) {
	switch to, err := message.ParseDestination(text); {
	case err != nil:
		c.at(at, "%v", err)
	case to.Kind == message.Queue:
		reference(c, at, "queue", to.Name, queues)
	case to.Kind == message.Topic:
		reference(c, at, "topic", to.Name, c.doc.Topics)
	default:
		c.at(at, "%s is not a queue or a topic: name one that is declared", quote(text))
	}
}

func (c checker) database(at path, written string) {
	if err := checkWrittenURL(written, checkDatabaseURL); err != nil && !c.wasMisread(at) {
		c.at(at, "%v", err)
	}
}

func (c checker) unreserved(at path, name string) {
	if strings.HasPrefix(strings.ToLower(name), reservedPrefix) {
		c.at(at, "names that start with %s are reserved for what loading adds: choose another", reservedPrefix)
	}
}
