// Package config reads, checks, merges and writes the one document that says what a node does.
package config

import (
	"slices"
	"strings"

	"dxp/internal/convert"
	"dxp/message"
)

// Admin is the name of the built-in account, which no app may take.
const Admin = "admin"

// Document is a whole configuration: sections of named entries. Treat it as read-only.
// A yaml tag is all that a new setting needs to be read, spell-checked, merged and exported.
type Document struct {
	Queues        map[string]Queue          `yaml:"queues"`
	Topics        map[string]Topic          `yaml:"topics"`
	Subscriptions map[string]Subscription   `yaml:"subscriptions"`
	Types         map[string]Type           `yaml:"types"`
	Gateways      map[string]Gateway        `yaml:"gateways"`
	Apps          map[string]App            `yaml:"apps"`
	Folders       map[string]Folder         `yaml:"folders"`
	Databases     map[string]string         `yaml:"databases"`
	Formats       map[string]convert.Format `yaml:"formats"`
	Loads         map[string]Load           `yaml:"loads"`
	Bridges       map[string]Bridge         `yaml:"bridges"`
	Adapters      map[string]Adapter        `yaml:"adapters"`
	Polls         map[string]Poll           `yaml:"polls"`
	Publications  map[string]Publication    `yaml:"publications"`
	Collections   map[string]Collection     `yaml:"collections"`
	Backups       map[string]Backup         `yaml:"backups"`
	Expectations  map[string]Expectation    `yaml:"expectations"`
	Alerts        map[string]Alert          `yaml:"alerts"`
	Channels      map[string]Channel        `yaml:"channels"`
	// Trace is the one section whose entries are plain settings.
	Trace Trace `yaml:"trace"`

	Correspondents map[string]Correspondent `yaml:"correspondents"`
	Directories    map[string]Directory     `yaml:"directories"`
}

// App is an account. Its lists hold destinations, in which * matches any run of characters.
type App struct {
	Send    []string `yaml:"send"`
	Receive []string `yaml:"receive"`
	// Create lists the queues and topics that come to be when the app first uses them.
	Create []string `yaml:"create"`
	Files  Files    `yaml:"files"`
	// Gateways admit the app, besides the hub. Its requests wait on the first until it takes them elsewhere.
	Gateways []string `yaml:"gateways"`
	From     Networks `yaml:"from"`
	// PublicKeys check its signatures, and are what others encrypt to.
	PublicKeys []string `yaml:"public_keys"`
	// Watch is what its managed agents ship.
	Watch map[string]Watch `yaml:"watch"`
}

// MayCreate reports whether the app is listed to create d.
func (a App) MayCreate(d message.Destination) bool { return listed(a.Create, d) }

// MaySend reports whether the app is listed to send to d.
func (a App) MaySend(d message.Destination) bool { return listed(a.Send, d) }

// MayReceive reports whether the app is listed to receive from d.
func (a App) MayReceive(d message.Destination) bool { return listed(a.Receive, d) }

func listed(patterns []string, d message.Destination) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		kind, name := splitPattern(pattern)
		return Matches(kind, string(d.Kind)) && Matches(name, d.Name)
	})
}

// splitPattern splits an entry of a send or receive list. A bare name is a queue.
func splitPattern(pattern string) (kind, name string) {
	if kind, name, found := strings.Cut(pattern, "/"); found {
		return kind, name
	}
	return string(message.Queue), pattern
}

// Matches compares text with a pattern whose only special character is *.
// Names may hold ? and [, which rules out path.Match.
func Matches(pattern, text string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return prefix == text
	}
	text, found := strings.CutPrefix(text, prefix)
	for found {
		var part string
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, part)
		}
		_, text, found = strings.Cut(text, part)
	}
	return false
}
