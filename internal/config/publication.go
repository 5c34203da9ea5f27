package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"dxp/internal/publish/naming"
	"dxp/internal/schedule"
	"dxp/internal/selector"
	"dxp/message"
)

// What to do when a target has a file of the same name.
const (
	KeepBoth = "keep_both"
	Replace  = "replace"
	Refuse   = "refuse"
)

const (
	defaultGiveUp   = 3 * day
	defaultMailSize = 20e6
	maxTargets      = 64
	// A publication's own queues are called NAME@LABEL. That of its subscription has topicLabel.
	labelMark  = "@"
	topicLabel = "topic"
)

var labelAtEnd = regexp.MustCompile(`#([\pL\pN_.-]+)$`)

// Publication delivers the messages of a queue or a topic to targets outside the node.
type Publication struct {
	From     string   `yaml:"from"` // a queue, a topic or a pattern of topics
	Selector string   `yaml:"selector"`
	Schedule string   `yaml:"schedule"`
	Zone     string   `yaml:"zone"`
	To       []string `yaml:"to"`   // as they were written; see Targets
	Home     string   `yaml:"home"` // the gateway that publishes a topic; "" is the hub
	Naming
	Bundle  string            `yaml:"bundle"` // the template of a zip file's name
	Mail    Mail              `yaml:"mail"`
	Headers map[string]string `yaml:"headers"` // for webhooks
	Trust

	MaxDeliveries *int      `yaml:"max_deliveries"`
	Backoff       Duration  `yaml:"backoff"`
	MaxBackoff    Duration  `yaml:"max_backoff"`
	GiveUp        *Duration `yaml:"give_up"`
}

// Naming says what a delivered file is called.
type Naming struct {
	Name     string `yaml:"name"` // a template
	IfExists string `yaml:"if_exists"`
}

// Mail says how a publication's mailto: targets are reached.
type Mail struct {
	Server  string `yaml:"server"` // as it was written; see Publication.MailServer
	From    string `yaml:"from"`
	Subject string `yaml:"subject"` // a template
	MaxSize Size   `yaml:"max_size"`
}

// Limit returns the size of the largest mail, as it is sent.
func (m Mail) Limit() int64 { return cmp.Or(int64(m.MaxSize), defaultMailSize) }

// Target is one of the places that a publication delivers to.
type Target struct {
	URL   string // as it was written, without its label
	Queue string // holds what is yet to get there
}

// Targets returns the targets of the publication with the given name. Without a label, a target is
// known by its URL less the password, so that no edit of the list sends one's backlog to another.
func (p Publication) Targets(name string) []Target {
	targets := make([]Target, len(p.To))
	for i, written := range p.To {
		address, label := cutLabel(written)
		if label == "" {
			kind := "url"
			if scheme, _, _ := strings.Cut(address, ":"); slices.Contains(targetForms.schemes, scheme) {
				kind = scheme
			}
			sum := sha256.Sum256([]byte(passwordInURL.ReplaceAllString(address, "$1$3")))
			label = fmt.Sprintf("%s-%x", kind, sum[:4])
		}
		targets[i] = Target{address, name + labelMark + label}
	}
	return targets
}

func cutLabel(written string) (address, label string) {
	if at := labelAtEnd.FindStringIndex(written); at != nil {
		return written[:at[0]], written[at[0]+1:]
	}
	return written, ""
}

// Locate returns a target's URL with its variables filled in. It holds the password, and an error does not.
func (p Publication) Locate(t Target) (*url.URL, error) { return targetForms.locate(t.URL, p.Trust) }

// MailServer is Locate for the mail server.
func (p Publication) MailServer() (*url.URL, error) {
	return mailServers.locate(p.Mail.Server, p.Trust)
}

// Secrets returns the settings that may hold some, for Screen.
func (p Publication) Secrets() []string {
	return slices.Concat(p.To, []string{p.Mail.Server, p.Passphrase}, slices.Collect(maps.Values(p.Headers)))
}

// Retries returns the settings of its targets' queues.
func (p Publication) Retries() Queue {
	return Queue{MaxDeliveries: p.MaxDeliveries, Backoff: p.Backoff, MaxBackoff: p.MaxBackoff}
}

// Patience returns how long a message waits for a target that takes nothing; 0 is for ever.
func (p Publication) Patience() time.Duration { return p.GiveUp.or(defaultGiveUp) }

func (p Publication) fromTopic() bool { return strings.HasPrefix(p.From, string(message.Topic)+"/") }

// Source returns the queue in which messages wait for the publication with the given name, and the
// selector that is still to be applied to it.
func (p Publication) Source(name string) (queue, selector string) {
	if p.fromTopic() {
		return name + labelMark + topicLabel, ""
	}
	return strings.TrimPrefix(p.From, string(message.Queue)+"/"), p.Selector
}

// queues returns the queues that the publication with the given name brings with it.
func (p Publication) queues(name, home string) map[string]Queue {
	queues, settings := map[string]Queue{}, p.Retries()
	settings.Home = home
	for _, t := range p.Targets(name) {
		queues[t.Queue] = settings
	}
	if source, _ := p.Source(name); p.fromTopic() {
		queues[source] = Queue{Home: home}
	}
	return queues
}

// publicationQueue is Readable for the queues of publications.
func (d *Document) publicationQueue(name string) (Queue, bool) {
	owner := name[:max(0, strings.LastIndex(name, labelMark))]
	p := d.Publications[owner]
	q, exists := p.queues(owner, d.homeOfPublication(p))[name]
	return q, exists
}

// homeOfPublication returns that of the queue that it reads, or else its own.
func (d *Document) homeOfPublication(p Publication) string {
	source, _ := p.Source("")
	return cmp.Or(d.Queues[source].Home, d.Subscriptions[source].Home, p.Home)
}

// HowToKeep says how a queue stays through a change of the configuration.
func (d *Document) HowToKeep(queue string) string {
	_, isTarget := d.publicationQueue(queue)
	if label := queue[strings.LastIndex(queue, labelMark)+1:]; isTarget && label != topicLabel {
		return "keep its target in the file; if that has a new URL, end it with #" + label
	}
	return "keep the queue in the file"
}

// AllSubscriptions returns the declared subscriptions and those of publications.
func (d *Document) AllSubscriptions() map[string]Subscription {
	all := map[string]Subscription{}
	maps.Copy(all, d.Subscriptions)
	for name, p := range d.Publications {
		if source, _ := p.Source(name); p.fromTopic() {
			all[source] = Subscription{Topic: p.From, Selector: p.Selector, Queue: Queue{Home: p.Home}}
		}
	}
	return all
}

// Recipients returns the addresses in a mailto: URL.
func Recipients(address string) (all []string, err error) {
	list, err := url.PathUnescape(strings.TrimPrefix(address, "mailto:"))
	for one := range strings.SplitSeq(list, ",") {
		one = strings.TrimSpace(one)
		if parsed, bad := mail.ParseAddress(one); err != nil || bad != nil || parsed.Address != one || !plainAddress(one) {
			return nil, errors.New("write mailto:NAME@DOMAIN in ASCII, with commas between several addresses and nothing after them")
		}
		all = append(all, one)
	}
	return all, nil
}

func plainAddress(address string) bool {
	return !strings.ContainsFunc(address, func(r rune) bool { return r > unicode.MaxASCII || r == '?' || r == '/' })
}

func (c checker) publication(at path, p Publication) {
	if c.required(at, "from", p.From) {
		if pattern, err := message.ParsePattern(p.From); err != nil || !p.fromTopic() || !pattern.HasWildcard() {
			c.destination(at.to("from"), p.From, c.readable)
		}
	}
	if _, err := selector.Parse(p.Selector); err != nil {
		c.at(at.to("selector"), "%v", err)
	}
	c.timing(at, p)
	c.targets(at, p)
	c.naming(at, p.Naming)
	c.template(at.to("bundle"), p.Bundle)
	c.trust(at, p.Trust)
	c.queue(at, p.Retries())
	c.headers(at, p.Headers)
	c.soleReader(at, p)
}

func (c checker) headers(at path, headers map[string]string) {
	for name, text := range sorted(headers) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(text) {
			c.at(at.to("headers", name), "HTTP does not allow this header's name or value")
		} else if strings.EqualFold(name, "Authorization") && !variable.MatchString(text) {
			c.at(at.to("headers", name), "a secret is written as ${VARIABLE}")
		}
	}
}

func (c checker) timing(at path, p Publication) {
	if _, err := schedule.Zone(p.Zone); err != nil {
		c.at(at.to("zone"), "%v", err)
	} else if _, err := schedule.Parse(p.Schedule, p.Zone); err != nil && p.Schedule != "" {
		c.at(at.to("schedule"), "%v", err)
	}
}

func (c checker) targets(at path, p Publication) {
	if c.required(at, "to", strings.Join(p.To, " ")); len(p.To) > maxTargets {
		c.at(at.to("to"), "a publication is limited to %d targets", maxTargets)
	}
	queues, mails := map[string]bool{at[1] + labelMark + topicLabel: true}, false
	for i, t := range p.Targets(at[1]) {
		at := at.to("to").item(i)
		c.url(at, t.URL, targetForms, p.Trust)
		if strings.HasPrefix(t.URL, "file:") && strings.Contains(t.URL, "${") {
			c.at(at, "variables are not filled in here: write the path")
		} else if err := message.CheckName(t.Queue); err != nil {
			c.at(at, "its queue is named after the publication: %v", err)
		} else if queues[t.Queue] || c.doc.declares(t.Queue) {
			c.at(at, "its queue would be %s, which is taken: remove a target that is listed twice, or end its URL with a #LABEL of its own", quote(t.Queue))
		}
		queues[t.Queue], mails = true, mails || strings.HasPrefix(t.URL, "mailto:")
	}
	if source, _ := p.Source(at[1]); p.fromTopic() && c.doc.declares(source) {
		c.at(at, "its subscription would be %s, which is taken: rename one", quote(source))
	}
	if mails || p.Mail != (Mail{}) {
		c.mail(at, p.Mail)
	}
}

func (d *Document) declares(queue string) bool {
	_, isQueue := d.Queues[queue]
	_, isSubscription := d.Subscriptions[queue]
	return isQueue || isSubscription
}

func (c checker) mail(at path, m Mail) {
	if c.required(at, "mail.server", m.Server) {
		c.url(at.to("mail", "server"), m.Server, mailServers, Trust{})
	}
	if from, err := mail.ParseAddress(m.From); c.required(at, "mail.from", m.From) && (err != nil || !plainAddress(from.Address)) {
		c.at(at.to("mail", "from"), "%s is not a mail address in ASCII", quote(m.From))
	}
	c.template(at.to("mail", "subject"), m.Subject)
}

func (c checker) naming(at path, n Naming) {
	c.template(at.to("name"), n.Name)
	if choices := []string{KeepBoth, Replace, Refuse}; n.IfExists != "" && !slices.Contains(choices, n.IfExists) {
		c.at(at.to("if_exists"), "%s is none of %s", quote(n.IfExists), strings.Join(choices, ", "))
	}
}

func (c checker) template(at path, text string) {
	if _, err := naming.Parse(text); err != nil {
		c.at(at, "%v", err)
	}
}

// soleReader refuses a publication that would be left with only some of its messages.
func (c checker) soleReader(at path, p Publication) {
	queue, wanted := p.Source(at[1])
	compete := func(kind, name string) {
		c.at(at.to("from"), "the %s %s reads queue %s too, and each would get only some of its messages: send them to a topic that both subscribe to", kind, quote(name), quote(queue))
	}
	for name, other := range sorted(c.doc.Publications) {
		if its, itsWanted := other.Source(name); queue != "" && name != at[1] && its == queue && (itsWanted == "" || itsWanted == wanted) {
			compete("publication", name)
		}
	}
	for name, load := range sorted(c.doc.Loads) {
		if queue != "" && load.Queue == queue {
			compete("load", name)
		}
	}
}
