package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"dxp/internal/monitor/nametime"
	"dxp/internal/schedule"
	"dxp/message"
)

const (
	defaultTraceKeep = 30 * day
	defaultTraceSize = 4 << 30
)

// Trace says how long the hub keeps the trace, and where it sends it as records.
type Trace struct {
	Keep     Duration `yaml:"keep"`
	KeepSize Size     `yaml:"keep_size"`
	To       string   `yaml:"to"` // a queue or a topic
}

// Retention returns the settings, or their defaults.
func (t Trace) Retention() Retention {
	return Retention{Age: cmp.Or(time.Duration(t.Keep), defaultTraceKeep), Size: cmp.Or(int64(t.KeepSize), defaultTraceSize)}
}

// What an expectation can go by, to find a file's slot.
const (
	ByData    = "data"
	ByName    = "name"
	ByArrival = "arrival"
)

// Expectation says who must deliver to a queue, and by when.
type Expectation struct {
	Queue    string   `yaml:"queue"`
	From     []string `yaml:"from"`  // patterns of apps; with none, those that may send to the queue
	Files    []string `yaml:"files"` // as for a load
	Schedule string   `yaml:"schedule"`
	Zone     string   `yaml:"zone"`
	Within   Duration `yaml:"within"`
	// By is the first thing to go by. Those after it are for a file that lacks it.
	By       string `yaml:"by"`
	NameTime string `yaml:"name_time"`
	NameZone string `yaml:"name_zone"`
	// Shift is added to the time in a file's data or name, and Early to that of its arrival.
	Shift Duration `yaml:"shift"`
	Early Duration `yaml:"early"`
}

// QueueName returns the bare name of its queue.
func (e Expectation) QueueName() string {
	return strings.TrimPrefix(e.Queue, string(message.Queue)+"/")
}

// Takes reports whether a file of its queue counts.
func (e Expectation) Takes(name string) bool { return Load{Files: e.Files}.Takes(name) }

// StationsOf returns the senders that an expectation awaits, in order.
func (d *Document) StationsOf(e Expectation) (stations []string) {
	for name, app := range d.Apps {
		if slices.ContainsFunc(e.From, func(pattern string) bool { return Matches(pattern, name) }) ||
			len(e.From) == 0 && app.MaySend(message.Destination{Kind: message.Queue, Name: e.QueueName()}) {
			stations = append(stations, name)
		}
	}
	for _, name := range e.From {
		if !strings.Contains(name, "*") {
			stations = append(stations, name)
		}
	}
	slices.Sort(stations)
	return slices.Compact(stations)
}

func (c checker) monitoring() {
	checkSection(c, "expectations", c.doc.Expectations, c.expectation)
	if to := c.doc.Trace.To; to != "" {
		c.destination(path{"trace", "to"}, to, c.doc.Queues)
	}
}

func (c checker) expectation(at path, e Expectation) {
	if c.required(at, "queue", e.Queue) {
		reference(c, at.to("queue"), "queue", e.QueueName(), c.readable)
	}
	for i, name := range e.From {
		// The node's own workers send under names with a colon, and a gateway's administrator under the gateway's.
		if _, isGateway := c.doc.Gateways[name]; !strings.ContainsAny(name, "*:") && name != Admin && !isGateway {
			reference(c, at.to("from").item(i), "app", name, c.doc.Apps)
		}
	}
	c.filePatterns(at.to("files"), e.Files)
	if _, err := schedule.Zone(e.Zone); err != nil {
		c.at(at.to("zone"), "%v", err)
	} else if c.required(at, "schedule", e.Schedule) {
		if slots, err := schedule.Parse(e.Schedule, e.Zone); err != nil {
			c.at(at.to("schedule"), "%v", err)
		} else if first := slots.Next(time.Unix(0, 0)); first.Nanosecond() != 0 || slots.Next(first).Nanosecond() != 0 {
			c.at(at.to("schedule"), "slots are whole seconds apart: write an interval such as @every 5s")
		}
	}
	if e.Within == 0 {
		c.required(at, "within", "")
	}
	if !slices.Contains([]string{"", ByData, ByName, ByArrival}, e.By) {
		c.unknown(at.to("by"), "value", e.By, []string{ByArrival, ByData, ByName})
	}
	if e.NameTime != "" {
		if _, err := nametime.Compile(e.NameTime); err != nil {
			c.at(at.to("name_time"), "%v", err)
		}
	}
	if _, err := schedule.Zone(e.NameZone); err != nil {
		c.at(at.to("name_zone"), "%v", err)
	}
}
