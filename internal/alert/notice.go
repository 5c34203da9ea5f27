package alert

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"dxp/internal/config"
)

// maxListed is how many alerts of one kind a notice names.
const maxListed = 100

// notice is one notification, and the body of a webhook of type json.
type notice struct {
	// ID is the same when the same news is sent again, and empty if there is none.
	ID       string    `json:"id"`
	Time     time.Time `json:"time"`
	Test     bool      `json:"test,omitempty"`
	Title    string    `json:"title"`
	Firing   int       `json:"firing"`
	Resolved int       `json:"resolved"`
	Groups   []group   `json:"groups"`

	language     Language
	begun, ended []*entry
}

// group is the alerts of one kind that have begun, or ended.
type group struct {
	Kind   Kind    `json:"kind"`
	State  State   `json:"state"`
	Count  int     `json:"count"`
	Alerts []Alert `json:"alerts"` // the first maxListed
}

// notice returns what a channel is yet to hear from the node with the given identity.
func (b *book) notice(identity, name string, ch config.Channel, now time.Time) *notice {
	n := &notice{Time: now.Truncate(time.Millisecond), language: Language(ch.Language)}
	n.begun, n.ended = b.untold(name, ch)
	if n.Firing, n.Resolved = len(n.begun), len(n.ended); n.Firing+n.Resolved == 0 {
		return n
	}
	sum, symptoms := sha256.New(), b.symptoms()
	_, _ = fmt.Fprintln(sum, identity, name)
	for _, entries := range [][]*entry{n.begun, n.ended} {
		places := map[Kind]int{}
		for _, e := range entries {
			_, _ = fmt.Fprintln(sum, e.ID, e.state())
			if _, has := places[e.Kind]; !has {
				places[e.Kind], n.Groups = len(n.Groups), append(n.Groups, group{Kind: e.Kind, State: e.state()})
			}
			g := &n.Groups[places[e.Kind]]
			if g.Count++; g.Count <= maxListed {
				g.Alerts = append(g.Alerts, b.show(e, symptoms, n.language))
			}
		}
	}
	n.ID, n.Title = hex.EncodeToString(sum.Sum(nil)[:16]), n.title()
	return n
}

func testNotice(ch config.Channel, now time.Time) *notice {
	language := Language(ch.Language)
	return &notice{ID: rand.Text(), Time: now.Truncate(time.Millisecond), Test: true, Title: brand + wordTest.in(language), Groups: []group{}, language: language}
}

// brand starts every title, for mail filters and for the keyword of a DingTalk robot.
const brand = "[dxp] "

func (n *notice) title() string {
	if n.Firing == 1 && n.Resolved == 0 {
		return brand + n.Groups[0].Alerts[0].Summary
	}
	var parts []string
	for _, g := range n.Groups[:min(len(n.Groups), 3)] {
		parts = append(parts, n.heading(g))
	}
	if len(parts) < len(n.Groups) {
		parts = append(parts, "…")
	}
	return brand + strings.Join(parts, wordSemicolon.in(n.language))
}

func (n *notice) heading(g group) string {
	heading := wordings[g.Kind].title.in(n.language)
	if g.Count > 1 {
		heading = fmt.Sprintf(wordCounted.in(n.language), heading, number(int64(g.Count)))
	} else {
		heading = fmt.Sprintf(wordNamed.in(n.language), heading, oneLine(g.Alerts[0].Subject))
	}
	if g.State == Resolved {
		return wordResolved.in(n.language) + heading
	}
	return heading
}

// text returns the notice as plain lines of at most limit bytes, with up to listed alerts of each kind.
// It names fewer until that fits, so that every kind is at least counted.
func (n *notice) text(listed, limit int, escape *strings.Replacer) string {
	for ; ; listed /= 2 {
		if text := escape.Replace(n.lines(listed)); len(text) <= limit {
			return text
		} else if listed == 0 {
			return strings.ToValidUTF8(text[:limit], "")
		}
	}
}

func (n *notice) lines(listed int) string {
	if n.Test {
		return n.Title + "\n" + wordTestBody.in(n.language)
	}
	var blocks []string
	for _, g := range n.Groups {
		lines := []string{n.heading(g)}
		shown := g.Alerts[:min(len(g.Alerts), listed)]
		for _, a := range shown {
			lines = append(lines, n.line(a))
		}
		if more := g.Count - len(shown); more > 0 && listed > 0 {
			lines = append(lines, fmt.Sprintf(wordMore.in(n.language), number(int64(more))))
		}
		if g.State != Resolved && listed > 0 {
			lines = append(lines, g.Alerts[0].Advice)
		}
		blocks = append(blocks, strings.Join(lines, "\n"))
	}
	return brand + strings.Join(blocks, "\n\n")
}

func (n *notice) line(a Alert) string {
	if a.State == Resolved {
		return fmt.Sprintf(wordWas.in(n.language), a.ID, a.Summary, span(a.Resolved.Sub(a.Since), n.language))
	}
	line := fmt.Sprintf("#%d %s%s", a.ID, wordSeverities[a.Severity].in(n.language), a.Summary)
	if a.Symptoms > 0 {
		line += fmt.Sprintf(wordHides.in(n.language), number(int64(a.Symptoms)))
	}
	return line
}
