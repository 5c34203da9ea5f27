package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"dxp/internal/schedule"
	"dxp/message"
)

const (
	// Hub is the name of the node that has no parent.
	Hub = "hub"
	// Parent is what a gateway calls the link to its parent.
	Parent = "parent"

	// maxGatewayName leaves room for it in the name of a temporary destination.
	maxGatewayName = 100
	// MaxDepth is the most gateways between the hub and an app.
	MaxDepth = 8
)

// Gateway is a node below the hub, and the link to its parent. The settings hold for both directions.
type Gateway struct {
	Parent string `yaml:"parent"` // another gateway; "" is the hub
	// Bandwidth is in bytes a second.
	Bandwidth Size `yaml:"bandwidth"`
	// Hours are when messages may cross, as wall-clock times in Zone. With none, they always may.
	Hours []Hours `yaml:"hours"`
	Zone  string  `yaml:"zone"`
	// A message that has waited so long, or through so many failures, is a dead letter.
	MaxDelay    Duration `yaml:"max_delay"`
	MaxFailures int      `yaml:"max_failures"`
	// MaxSize is the backlog from which senders wait.
	MaxSize Size     `yaml:"max_size"`
	From    Networks `yaml:"from"`
	// Hosts are the names in its certificate. With none, it gets those that it asks for and no other node has.
	Hosts []string `yaml:"hosts"`
}

// Hours is a part of the day, written as 22:00-06:00.
type Hours string

func (h Hours) minutes() (from, until int, err error) {
	var at [2]int
	start, end, _ := strings.Cut(string(h), "-")
	for i, text := range []string{start, end} {
		clock, err := time.Parse("15:04", strings.Replace(strings.TrimSpace(text), "24:00", "00:00", 1))
		if err != nil {
			return 0, 0, fmt.Errorf("%s is not a part of the day: write two times, such as 22:00-06:00", quote(string(h)))
		}
		at[i] = clock.Hour()*60 + clock.Minute()
	}
	return at[0], at[1], nil
}

// OpenHours returns a function that says whether messages may cross the link at a time.
func (g Gateway) OpenHours() func(time.Time) bool {
	zone, _ := schedule.Zone(g.Zone) // the configuration has been checked
	return func(now time.Time) bool {
		hour, minute, _ := now.In(cmp.Or(zone, time.UTC)).Clock()
		minute += hour * 60
		return len(g.Hours) == 0 || slices.ContainsFunc(g.Hours, func(h Hours) bool {
			from, until, _ := h.minutes()
			if from < until {
				return from <= minute && minute < until
			}
			return from <= minute || minute < until
		})
	}
}

// ParentOf returns the node that a gateway dials.
func (d *Document) ParentOf(gateway string) string { return cmp.Or(d.Gateways[gateway].Parent, Hub) }

// Ancestry returns a node and then each one above it, as far as the document knows them.
func (d *Document) Ancestry(node string) []string {
	line := []string{node}
	for len(line) <= MaxDepth+1 {
		if _, known := d.Gateways[node]; !known {
			break
		}
		node = d.ParentOf(node)
		line = append(line, node)
	}
	return line
}

// HomeOf returns the node on which a queue or a subscription lives.
func (d *Document) HomeOf(queue string) string {
	settings, _ := d.Readable(queue)
	return cmp.Or(settings.Home, Hub)
}

// AdmittedAt reports whether the app may connect to a node. The hub admits every app.
func (a App) AdmittedAt(node string) bool { return node == Hub || slices.Contains(a.Gateways, node) }

func (c checker) gateway(at path, g Gateway) {
	name := at[1]
	_, isApp := c.doc.Apps[name]
	switch {
	case strings.EqualFold(name, Hub) || strings.EqualFold(name, Parent) || strings.EqualFold(name, Admin):
		c.at(at, "the name %s is reserved: choose another", name)
	case isApp:
		c.at(at, "an app has this name too, and both are accounts: rename one")
	case len(name) > maxGatewayName || strings.Contains(name, "@"):
		c.at(at, "a gateway's name has at most %d bytes, and no @", maxGatewayName)
	}
	c.home(at.to("parent"), g.Parent)
	c.networks(at.to("from"), g.From)
	c.hosts(at.to("hosts"), g.Hosts)
	if line := c.doc.Ancestry(name); slices.Contains(line[1:], name) {
		c.at(at.to("parent"), "the gateways form a loop, %s: give one of them another parent", strings.Join(line[:2+slices.Index(line[1:], name)], " → "))
	} else if len(line) > MaxDepth+1 {
		c.at(at.to("parent"), "gateways are nested deeper than the limit of %d", MaxDepth)
	}
	for i, hours := range g.Hours {
		if _, _, err := hours.minutes(); err != nil {
			c.at(at.to("hours").item(i), "%v", err)
		}
	}
	if len(g.Hours) > 0 && c.required(at, "zone", g.Zone) || g.Zone != "" {
		if _, err := schedule.Zone(g.Zone); err != nil {
			c.at(at.to("zone"), "%v", err)
		}
	}
}

// home checks a setting that names a node.
func (c checker) home(at path, node string) {
	if node != "" && node != Hub {
		reference(c, at, "gateway", node, c.doc.Gateways)
	}
}

// homeless refuses a home for what is on every node that uses it.
func (c checker) homeless(at path, q Queue, kind message.DestinationKind) {
	if q.Home != "" {
		c.at(at.to("home"), "a %s has no home, since its messages go to wherever they are wanted: remove this", kind)
	}
}
