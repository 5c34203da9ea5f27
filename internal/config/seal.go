package config

import (
	"slices"

	"dxp/message"
	"dxp/seal"
)

// Correspondent is what a gateway knows of an app that cannot connect to it, but exchanges
// messages with those that can. The hub works it out, and no file may hold it.
type Correspondent struct {
	PublicKeys []string `yaml:"public_keys"`
	// Sends and Receives are its destinations, of those that the gateway knows.
	Sends    []string `yaml:"sends"`
	Receives []string `yaml:"receives"`
}

// PublicKeysOf returns an app's registered keys.
func (d *Document) PublicKeysOf(app string) []string {
	if account, known := d.Apps[app]; known {
		return account.PublicKeys
	}
	return d.Correspondents[app].PublicKeys
}

// DemandsSignature reports whether a destination takes only signed messages.
func (d *Document) DemandsSignature(to message.Destination) bool {
	switch to.Kind {
	case message.Queue:
		return d.Queues[to.Name].Signed
	case message.Topic:
		return d.Topics[to.Name].Signed
	case message.Type:
		return d.Types[to.Name].Signed
	}
	return false
}

// ReceiversOf returns the apps, on any node, that may read what is sent to a destination.
func (d *Document) ReceiversOf(to message.Destination) (apps []string) {
	sources := []message.Destination{to}
	for name, sub := range d.Subscriptions {
		if pattern, _ := sub.Pattern(); to.Kind == message.Topic && pattern.Matches(to) {
			sources = append(sources, message.Destination{Kind: message.Queue, Name: name})
		}
	}
	for name, app := range d.Apps {
		if slices.ContainsFunc(sources, app.MayReceive) {
			apps = append(apps, name)
		}
	}
	for name, other := range d.Correspondents {
		if slices.Contains(other.Receives, to.String()) {
			apps = append(apps, name)
		}
	}
	slices.Sort(apps)
	return apps
}

// correspondentsOf returns the apps outside a gateway's part whose keys those inside may need.
// Receivers without a key are among them, so that a sender does not leave them out unawares.
func (d *Document) correspondentsOf(part *Document) map[string]Correspondent {
	keyed := only(d.Apps, func(_ string, app App) bool { return len(app.PublicKeys) > 0 })
	if len(keyed)+len(d.Correspondents) == 0 {
		return nil
	}
	var destinations []message.Destination
	for name := range sorted(part.Queues) {
		destinations = append(destinations, message.Destination{Kind: message.Queue, Name: name})
	}
	for name := range sorted(part.Topics) {
		destinations = append(destinations, message.Destination{Kind: message.Topic, Name: name})
	}
	for name := range sorted(part.Types) {
		destinations = append(destinations, message.Destination{Kind: message.Type, Name: name})
	}
	found := map[string]Correspondent{}
	note := func(name string, add func(*Correspondent)) {
		if _, inside := part.Apps[name]; !inside {
			c := found[name]
			c.PublicKeys = d.PublicKeysOf(name)
			add(&c)
			found[name] = c
		}
	}
	for _, to := range destinations {
		sends := func(c *Correspondent) { c.Sends = append(c.Sends, to.String()) }
		if part.anyApp(func(app App) bool { return app.MaySend(to) }) {
			for _, name := range d.ReceiversOf(to) {
				note(name, func(c *Correspondent) { c.Receives = append(c.Receives, to.String()) })
			}
		}
		if len(part.ReceiversOf(to)) == 0 {
			continue
		}
		for name, app := range keyed {
			if app.MaySend(to) {
				note(name, sends)
			}
		}
		for name, other := range d.Correspondents {
			if slices.Contains(other.Sends, to.String()) {
				note(name, sends)
			}
		}
	}
	return found
}

func (d *Document) anyApp(chosen func(App) bool) bool {
	for _, app := range d.Apps {
		if chosen(app) {
			return true
		}
	}
	return false
}

func (c checker) seals() {
	owners := map[string]string{}
	for name, app := range sorted(c.doc.Apps) {
		for i, key := range app.PublicKeys {
			at := path{"apps", name}.to("public_keys").item(i)
			if _, err := seal.ParsePublicKey(key); err != nil {
				c.at(at, "%v", err)
			} else if owner, taken := owners[key]; taken {
				c.at(at, "this key is listed for %s already: each app makes its own with 'dxp seal new'", quote(owner))
			}
			owners[key] = name
		}
	}
	for name, sub := range sorted(c.doc.Subscriptions) {
		if sub.Signed {
			c.at(path{"subscriptions", name}.to("signed"), "a subscription takes what its topics have taken: set signed on those")
		}
	}
	for name := range sorted(c.doc.Correspondents) {
		c.at(path{"correspondents", name}, "the hub works out this section for its gateways: remove it, and list keys under apps")
	}
}
