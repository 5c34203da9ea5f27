package config

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"dxp/message"
)

// alertKinds are the built-in rules, each with the thresholds that it takes.
var alertKinds = map[string][]string{
	"missing": {"count"}, "late": nil, "overdue": {"count"},
	"backlog": {"depth", "age"}, "link-backlog": {"depth", "age"}, "dead-letters": {"count"}, "rejects": {"count", "quiet"},
	"gateway-offline": nil, "agent-offline": nil, "agent-failing": nil,
	"load-failing": nil, "target-failing": nil, "adapter-failing": nil, "bridge-failing": nil,
	"backup-failing": nil, "archive-failing": nil, "channel-failing": nil,
	"disk-low": {"free"}, "disk-full": nil, "certificate": {"before"}, "no-standby": nil, "member-away": nil,
}

// AlertKinds returns the names of the built-in rules, in order.
func AlertKinds() []string { return slices.Sorted(maps.Keys(alertKinds)) }

var severities = []string{"warning", "critical"}

// Alert adjusts the built-in rule of its name or, with Kind and For, that rule for some subjects.
// What it leaves out stays as it is.
type Alert struct {
	Kind     string    `yaml:"kind"`
	For      []string  `yaml:"for"` // patterns of subjects
	Enabled  *bool     `yaml:"enabled"`
	Severity string    `yaml:"severity"`
	After    *Duration `yaml:"after"` // how long the trouble must last

	// For Depth and Age, 0 is no limit.
	Depth  *int      `yaml:"depth"`
	Age    *Duration `yaml:"age"`
	Count  *int      `yaml:"count"`
	Quiet  Duration  `yaml:"quiet"`
	Free   Size      `yaml:"free"`
	Before Duration  `yaml:"before"`
}

// Covers reports whether For has a subject, or the part of it before its first slash.
func (a Alert) Covers(subject string) bool {
	first, _, _ := strings.Cut(subject, "/")
	return slices.ContainsFunc(a.For, func(pattern string) bool {
		pattern = queueNamed(pattern).Name
		return Matches(pattern, subject) || Matches(pattern, first)
	})
}

// The types of Channel.
const (
	MailChannel     = "mail"
	JSONChannel     = "json"
	DingTalkChannel = "dingtalk"
	WeComChannel    = "wecom"
	SlackChannel    = "slack"
)

const defaultGather = 10 * time.Second

var channelForms = urlForms{[]string{"mailto", "http", "https"}, "write mailto:ADDRESS, an https:// URL, or a ${VARIABLE} that holds one"}

// Channel is somewhere that the hub sends alerts.
type Channel struct {
	To      string            `yaml:"to"` // as it was written; see Address
	Type    string            `yaml:"type"`
	Secret  string            `yaml:"secret"` // signs what is posted
	Headers map[string]string `yaml:"headers"`
	Mail    MailRelay         `yaml:"mail"`
	CA      string            `yaml:"ca"` // a PEM file, absolute once parsed
	Plain   bool              `yaml:"plain"`

	Language string    `yaml:"language"`
	Alerts   []string  `yaml:"alerts"`   // kinds, or patterns of names; with none, all
	Severity string    `yaml:"severity"` // the lowest
	Gather   *Duration `yaml:"gather"`
}

// MailRelay says how a channel's mail is sent.
type MailRelay struct {
	Server string `yaml:"server"` // as it was written; see Channel.MailServer
	From   string `yaml:"from"`
}

// Shape returns the channel's type, which may go without saying.
func (ch Channel) Shape() string {
	if strings.HasPrefix(ch.To, "mailto:") || ch.Mail != (MailRelay{}) {
		return cmp.Or(ch.Type, MailChannel)
	}
	return cmp.Or(ch.Type, JSONChannel)
}

// Trust returns how the channel's server is known.
func (ch Channel) Trust() Trust { return Trust{CA: ch.CA, Plain: ch.Plain} }

// Address returns To with its variables filled in. It holds secrets, and an error does not.
func (ch Channel) Address() (*url.URL, error) { return channelForms.locate(ch.To, ch.Trust()) }

// MailServer is Address for the mail server.
func (ch Channel) MailServer() (*url.URL, error) {
	return mailServers.locate(ch.Mail.Server, ch.Trust())
}

// Secrets returns the settings that may hold some, for Screen.
func (ch Channel) Secrets() []string {
	return slices.AppendSeq([]string{ch.To, ch.Secret, ch.Mail.Server}, maps.Values(ch.Headers))
}

// GatherTime returns how long the channel waits for further news before it sends what it has.
func (ch Channel) GatherTime() time.Duration { return ch.Gather.or(defaultGather) }

func (src Source) placeChannels(doc *Document, found *problems) {
	for name, ch := range sorted(doc.Channels) {
		if ch.CA != "" {
			ch.CA = src.absolute(ch.CA, path{"channels", name, "ca"}, found)
			doc.Channels[name] = ch
		}
	}
}

// resolveChannels makes sure that the node can fill in the variables of the file's channels.
func (d *Document) resolveChannels(file *Document, found *problems) {
	for name := range sorted(file.Channels) {
		at, ch := path{"channels", name}, d.Channels[name]
		if _, err := Expand(strings.Join(ch.Secrets(), " ")); err != nil {
			found.at(at, "%v", err)
		} else if checkWrittenURL(ch.To, channelForms.check) != nil {
			continue // check reports it
		} else if to, err := ch.Address(); err != nil {
			found.at(at.to("to"), "%v", err)
		} else if (to.Scheme == "mailto") != (ch.Shape() == MailChannel) {
			found.at(at.to("to"), "mail goes to mailto:ADDRESS, and the other types to a URL")
		} else if _, err := ch.MailServer(); err != nil && checkWrittenURL(ch.Mail.Server, mailServers.check) == nil {
			found.at(at.to("mail", "server"), "%v", err)
		}
	}
}

func (c checker) alerting() {
	checkSection(c, "alerts", c.doc.Alerts, c.alert)
	checkSection(c, "channels", c.doc.Channels, c.channel)
}

func (c checker) alert(at path, a Alert) {
	kind := cmp.Or(a.Kind, at[1])
	thresholds, known := alertKinds[kind]
	_, builtIn := alertKinds[at[1]]
	switch {
	case c.wasMisread(at):
		return
	case !known && a.Kind == "" && len(a.For) > 0:
		c.required(at, "kind", "")
		return
	case !known:
		c.unknown(at.to("kind"), "alert", kind, AlertKinds())
		return
	case builtIn && (kind != at[1] || len(a.For) > 0):
		c.at(at, "this name is that of the rule for every subject: give a rule with kind and for a name of its own")
	case !builtIn:
		c.required(at, "for", strings.Join(a.For, ""))
	}
	given := map[string]bool{"depth": a.Depth != nil, "age": a.Age != nil, "count": a.Count != nil, "quiet": a.Quiet != 0, "free": a.Free != 0, "before": a.Before != 0}
	for key, set := range sorted(given) {
		if set && !slices.Contains(thresholds, key) {
			c.at(at.to(key), "%s has no such threshold: it takes %s", kind, strings.Join(append([]string{"enabled", "severity", "after"}, thresholds...), ", "))
		}
	}
	if a.Count != nil && *a.Count == 0 {
		c.at(at.to("count"), "must be at least 1: to switch the alert off, write enabled: false")
	}
	for i, subject := range a.For {
		// The node's own queues have a colon, and those that apps create need not exist yet.
		if (kind == "backlog" || kind == "dead-letters") && !strings.ContainsAny(subject, "*:") && !c.mayBeCreated(queueNamed(subject)) {
			reference(c, at.to("for").item(i), "queue", queueNamed(subject).Name, c.readable)
		}
	}
	c.oneOf(at.to("severity"), a.Severity, severities...)
}

func queueNamed(text string) message.Destination {
	return message.Destination{Kind: message.Queue, Name: strings.TrimPrefix(text, string(message.Queue)+"/")}
}

func (c checker) oneOf(at path, text string, choices ...string) {
	if text != "" && !slices.Contains(choices, text) {
		c.at(at, "%s is none of %s", quote(text), strings.Join(choices, ", "))
	}
}

func (c checker) channel(at path, ch Channel) {
	shape := ch.Shape()
	if c.required(at, "to", ch.To) {
		c.url(at.to("to"), ch.To, channelForms, Trust{})
	}
	c.oneOf(at.to("type"), ch.Type, MailChannel, JSONChannel, DingTalkChannel, WeComChannel, SlackChannel)
	c.oneOf(at.to("language"), ch.Language, "en", "zh")
	c.oneOf(at.to("severity"), ch.Severity, severities...)
	c.onlyVariable(at.to("secret"), ch.Secret)
	c.headers(at, ch.Headers)
	if shape == MailChannel {
		c.mail(at, Mail{Server: ch.Mail.Server, From: ch.Mail.From})
	}
	// Whoever reads the configuration could otherwise write to the chat, or send mail as the node.
	isChat := shape == DingTalkChannel || shape == WeComChannel || shape == SlackChannel
	if u, err := url.Parse(ch.To); isChat && err == nil && u.Host != "" && !OnThisMachine(u) && !variable.MatchString(ch.To) {
		c.at(at.to("to"), "this URL is a secret: write it, or its token, as ${VARIABLE}")
	}
	for _, written := range []string{ch.To, ch.Mail.Server} {
		if HidePasswords(written) != written {
			c.at(at, "write a password as ${VARIABLE}, and set that in the node's environment")
		}
	}
	if ch.Secret != "" && shape != JSONChannel && shape != DingTalkChannel {
		c.at(at.to("secret"), "only json and dingtalk are signed: remove this")
	}
	for i, pattern := range ch.Alerts {
		if _, known := alertKinds[pattern]; !known && !strings.ContainsAny(pattern, "*/") {
			c.unknown(at.to("alerts").item(i), "alert", pattern, AlertKinds())
		}
	}
}
