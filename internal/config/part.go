package config

import (
	"cmp"
	"maps"
	"slices"

	"dxp/message"
)

// PartFor returns what a gateway and those below it need, and nothing else: their apps, the
// destinations that these may use, and the work that runs there. It also keeps the named queues.
func (s State) PartFor(gateway string, queues []string) State {
	d := s.Document()
	below := map[string]bool{}
	for name := range d.Gateways {
		below[name] = slices.Contains(d.Ancestry(name), gateway)
	}
	part := d.workOn(func(node string) bool { return below[node] })
	part.Gateways = only(d.Gateways, func(name string, _ Gateway) bool { return below[name] })
	part.Apps = only(d.Apps, func(_ string, app App) bool {
		return slices.ContainsFunc(app.Gateways, func(node string) bool { return below[node] })
	})

	var patterns []string
	for _, app := range part.Apps {
		patterns = append(append(patterns, app.Send...), app.Receive...)
	}
	patterns = append(patterns, part.workersSend()...)
	slices.Sort(patterns)
	patterns = slices.Compact(patterns)
	usable := func(kind message.DestinationKind, name string) bool {
		return listed(patterns, message.Destination{Kind: kind, Name: name})
	}
	needed := func(name string) bool {
		return below[d.HomeOf(name)] || slices.Contains(queues, name) || usable(message.Queue, name)
	}
	part.Queues = only(d.Queues, func(name string, _ Queue) bool { return needed(name) })
	part.Subscriptions = only(d.Subscriptions, func(name string, _ Subscription) bool { return needed(name) })
	part.Types = only(d.AllTypes(), func(name string, _ Type) bool { return usable(message.Type, name) })
	part.Topics = only(d.Topics, func(name string, _ Topic) bool {
		for _, sub := range part.AllSubscriptions() {
			if pattern, _ := sub.Pattern(); below[sub.Home] && pattern.Matches(message.Destination{Kind: message.Topic, Name: name}) {
				return true
			}
		}
		return usable(message.Topic, name)
	})
	part.Correspondents = d.correspondentsOf(part)
	return State{doc: part}
}

// RunBy returns the document with only the work that runs on one node.
func (d *Document) RunBy(node string) *Document {
	if len(d.Gateways) == 0 {
		return d
	}
	local := d.workOn(func(other string) bool { return other == node })
	local.Queues, local.Topics, local.Subscriptions, local.Types = d.Queues, d.Topics, d.Subscriptions, d.Types
	local.Apps, local.Gateways = d.Apps, d.Gateways
	return local
}

// workOn returns the workers of some nodes, with the databases and formats that they use. One that
// reads a queue runs where that lives. A section that is not named here stays on the hub.
func (d *Document) workOn(chosen func(node string) bool) *Document {
	work := &Document{}
	if chosen(Hub) {
		*work = *d
	}
	at := func(home string) bool { return chosen(cmp.Or(home, Hub)) }
	beside := func(from, home string) bool {
		if to, err := message.ParseDestination(from); err == nil && to.Kind == message.Queue {
			return chosen(d.HomeOf(to.Name))
		}
		return at(home)
	}
	work.Folders = only(d.Folders, func(_ string, f Folder) bool { return beside(f.From, f.Home) })
	work.Publications = only(d.Publications, func(_ string, p Publication) bool { return beside(p.From, p.Home) })
	work.Collections = only(d.Collections, func(_ string, c Collection) bool { return at(c.Home) })
	work.Loads = only(d.Loads, func(_ string, l Load) bool { return beside(l.Queue, "") })
	work.Bridges = only(d.Bridges, func(_ string, b Bridge) bool { return beside(b.From, b.Home) })
	work.Adapters = only(d.Adapters, func(_ string, a Adapter) bool { return beside(a.From, a.Home) })
	work.Polls = only(d.Polls, func(_ string, p Poll) bool { return at(p.Home) })
	if chosen(Hub) {
		return work
	}

	databases, formats := map[string]bool{}, map[string]bool{}
	for _, l := range work.Loads {
		databases[l.Database] = true
		for name := l.Format; name != "" && !formats[name]; name = d.Formats[name].Extends {
			formats[name] = true
		}
	}
	for _, p := range work.Polls {
		databases[p.Database] = true
	}
	for _, a := range work.Adapters {
		if a.SQL != nil {
			databases[a.SQL.Database] = true
		}
	}
	work.Databases = only(d.Databases, func(name, _ string) bool { return databases[name] })
	work.Formats = maps.Clone(d.Formats)
	for name := range work.Formats {
		if !formats[name] {
			delete(work.Formats, name)
		}
	}
	return work
}

// workersSend returns where the workers that are no app send to.
func (d *Document) workersSend() (destinations []string) {
	for _, f := range d.Folders {
		destinations = append(destinations, f.To)
	}
	for _, c := range d.Collections {
		destinations = append(destinations, c.To)
	}
	for _, b := range d.Bridges {
		destinations = append(destinations, b.To)
	}
	return destinations
}

// RightsOf returns what a gateway may send under names of its own: all that its apps and its
// workers may.
func (d *Document) RightsOf(gateway string) App {
	rights := App{Send: d.RunBy(gateway).workersSend()}
	for _, app := range d.Apps {
		if slices.Contains(app.Gateways, gateway) {
			rights.Send = append(rights.Send, app.Send...)
		}
	}
	return rights
}

func only[T any](entries map[string]T, keep func(string, T) bool) map[string]T {
	kept := map[string]T{}
	for name, entry := range entries {
		if keep(name, entry) {
			kept[name] = entry
		}
	}
	return kept
}

// runsAs checks that a worker's app is admitted on the node where the worker runs.
func (c checker) runsAs(at path, app, node string) {
	if account, known := c.doc.Apps[app]; known && !account.AdmittedAt(cmp.Or(node, Hub)) {
		c.at(at, "this runs on the gateway %s, which the app %s does not list: add it to the app's gateways", node, quote(app))
	}
}

// homes checks where the workers run.
func (c checker) homes() {
	d := c.doc
	nodeOf := func(at path, from, home string) string {
		c.home(at.to("home"), home)
		to, err := message.ParseDestination(from)
		if err != nil || to.Kind != message.Queue {
			return home
		}
		if home != "" && home != d.HomeOf(to.Name) {
			c.at(at.to("home"), "this reads %s, so it runs where that lives, on %s: remove home", to, d.HomeOf(to.Name))
		}
		return d.HomeOf(to.Name)
	}
	for name, f := range sorted(d.Folders) {
		at := path{"folders", name}
		c.runsAs(at, f.App, nodeOf(at, f.From, f.Home))
	}
	for name, p := range sorted(d.Publications) {
		nodeOf(path{"publications", name}, p.From, p.Home)
	}
	for name, collection := range sorted(d.Collections) {
		at := path{"collections", name}
		c.runsAs(at, collection.App, nodeOf(at, "", collection.Home))
	}
	for name, b := range sorted(d.Bridges) {
		nodeOf(path{"bridges", name}, b.From, b.Home)
	}
	for name, a := range sorted(d.Adapters) {
		at := path{"adapters", name}
		c.runsAs(at, a.App, nodeOf(at, a.From, a.Home))
	}
	for name, p := range sorted(d.Polls) {
		at := path{"polls", name}
		c.runsAs(at, p.App, nodeOf(at, "", p.Home))
	}
}
