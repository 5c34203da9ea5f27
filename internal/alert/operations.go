package alert

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
)

// The limits on what an operator gives.
const (
	maxSilences = 1000
	maxSilence  = 366 * day
	maxText     = 500 // bytes, of a pattern or a note
)

// List returns the alerts that a query asks for. It takes the right to view.
func (m *Manager) List(s *exchange.Session, q Query) (Listing, error) {
	if err := cmp.Or(s.Require(exchange.View), checkPattern(cmp.Or(q.Pattern, "*"))); err != nil {
		return Listing{}, err
	} else if !slices.Contains([]Language{"", English, Chinese}, q.Language) {
		return Listing{}, fault.New(fault.Invalid, "the language is %s or %s, unlike %.20q", English, Chinese, q.Language)
	}
	listing := Listing{Alerts: []Alert{}, Channels: m.channels(), Counts: m.Counts(), AtHub: m.x.Gateway != ""}
	m.mu.Lock()
	defer m.mu.Unlock()
	b := m.book
	entries := slices.SortedFunc(maps.Values(b.open), urgentFirst)
	if q.All && q.Cause == "" {
		for _, e := range slices.Backward(b.history) {
			entries = append(entries, e)
		}
	}
	entries = slices.DeleteFunc(entries, func(e *entry) bool {
		shown := q.All || e.state() != Hidden
		if q.Cause != "" {
			shown = e.state() == Hidden && b.root(e).name() == q.Cause
		}
		return !shown || !e.fired() || q.Pattern != "" && !e.matches(q.Pattern)
	})
	listing.Total, listing.Silences = len(entries), append([]Silence{}, b.silences...)
	entries = entries[min(max(q.Offset, 0), len(entries)):]
	symptoms := b.symptoms()
	for _, e := range entries[:min(cmp.Or(max(q.Limit, 0), DefaultLimit), len(entries))] {
		listing.Alerts = append(listing.Alerts, b.show(e, symptoms, q.Language))
	}
	return listing, nil
}

// Counts is cheap enough for a badge on every page. The caller checks rights.
func (m *Manager) Counts() (counts Counts) {
	m.EachOpen(func(_ Kind, severity Severity, state State) {
		switch state {
		case Firing:
			counts.Firing++
			counts.Critical += rank(severity == Critical)
		case Acknowledged:
			counts.Acknowledged++
		case Silenced:
			counts.Silenced++
		default:
			counts.Hidden++
		}
	})
	return counts
}

// EachOpen visits the open alerts, for a caller that counts them. Visit must not call the Manager.
func (m *Manager) EachOpen(visit func(Kind, Severity, State)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.book.open {
		if e.fired() {
			visit(e.Kind, e.Severity, e.state())
		}
	}
}

// checkPattern refuses one that no alert could ever match.
func checkPattern(pattern string) error {
	kind, _, _ := strings.Cut(pattern, "/")
	_, known := builtIn[Kind(kind)]
	if _, err := strconv.ParseUint(pattern, 10, 64); err == nil || known || strings.Contains(kind, "*") {
		return checkText("a pattern", pattern)
	}
	return fault.New(fault.Invalid, "%.100q can match no alert: give an id, a kind such as backlog, or a name in which * matches anything, such as '*/orders'", pattern)
}

func checkText(what, text string) error {
	if len(text) > maxText || !utf8.ValidString(text) {
		return fault.New(fault.Invalid, "%s is UTF-8 text of up to %d bytes", what, maxText)
	}
	return nil
}

func (m *Manager) mayOperate(s *exchange.Session) error {
	if err := s.Require(exchange.Operate); err != nil || m.x.Gateway == "" {
		return err
	}
	return fault.New(fault.Refused, "this is the gateway %s, and the hub keeps its alerts: use a profile of the hub", m.x.Gateway)
}

// change returns once what edit has done to the book is on disk.
func (m *Manager) change(edit func(b *book, now time.Time) error) error {
	m.mu.Lock()
	now := m.x.Now().UTC().Truncate(time.Millisecond)
	err := edit(m.book, now)
	m.book.applySilences(now)
	m.mu.Unlock()
	if err != nil {
		return err
	}
	return m.save()
}

func errNoMatch(pattern string) error {
	return fault.New(fault.NotFound, "no open alert matches %.100q: 'dxp alerts' lists those that there are", pattern)
}

// Acknowledge says that somebody is seeing to the open alerts that match a pattern, as
// Query.Pattern has it, and returns how many those are. It takes the right to operate, as all that follow do.
func (m *Manager) Acknowledge(s *exchange.Session, pattern, note string) (count int, err error) {
	defer s.Record(&err, "alert.acknowledge", pattern, "alerts", &count, "note", note)
	if err := cmp.Or(m.mayOperate(s), checkPattern(pattern), checkText("a note", note)); err != nil {
		return 0, err
	}
	err = m.change(func(b *book, now time.Time) error {
		for _, e := range b.open {
			if e.fired() && e.matches(pattern) {
				e.AcknowledgedBy, e.AcknowledgedAt, e.Note = s.Name(), now, cmp.Or(note, e.Note)
				b.keep(e)
				count++
			}
		}
		if count == 0 {
			return errNoMatch(pattern)
		}
		return nil
	})
	return count, err
}

// Silence keeps the alerts that match a pattern from being sent for a time, also those that begin meanwhile.
func (m *Manager) Silence(s *exchange.Session, pattern string, length time.Duration, note string) (silence Silence, err error) {
	defer s.Record(&err, "alert.silence", pattern, "for", config.Duration(length), "silence", &silence.ID, "note", note)
	if err := cmp.Or(m.mayOperate(s), checkPattern(pattern), checkText("a note", note)); err != nil {
		return Silence{}, err
	} else if length <= 0 || length > maxSilence {
		return Silence{}, fault.New(fault.Invalid, "a silence lasts up to %v: say how long, or switch the alert off in the configuration", config.Duration(maxSilence))
	}
	err = m.change(func(b *book, now time.Time) error {
		if len(b.silences) >= maxSilences {
			return fault.New(fault.TooLarge, "there are %d silences, which is the limit: end some, and use a pattern with *", maxSilences)
		}
		name, err := b.nameFor(pattern)
		if err == nil {
			b.silences = append(b.silences, Silence{ID: b.nextID(), Pattern: name, By: s.Name(), Note: note, Since: now, Until: now.Add(length)})
			b.applySilences(now)
			silence = b.silences[len(b.silences)-1]
			b.unsaved[silenceName(silence)] = silence
		}
		return err
	})
	return silence, err
}

// nameFor returns the name of the alert whose ID a pattern is, and any other pattern as it is.
func (b *book) nameFor(pattern string) (string, error) {
	id, err := strconv.ParseUint(pattern, 10, 64)
	if err != nil {
		return pattern, nil
	}
	for _, e := range b.open {
		if e.fired() && e.ID == id {
			return e.name, nil
		}
	}
	return "", errNoMatch(pattern)
}

// Unsilence ends a silence early.
func (m *Manager) Unsilence(s *exchange.Session, id uint64) (err error) {
	var pattern string
	defer s.Record(&err, "alert.unsilence", strconv.FormatUint(id, 10), "pattern", &pattern)
	if err := m.mayOperate(s); err != nil {
		return err
	}
	return m.change(func(b *book, now time.Time) error {
		at := slices.IndexFunc(b.silences, func(s Silence) bool { return s.ID == id })
		if at < 0 {
			return fault.New(fault.NotFound, "there is no silence %d: 'dxp alerts silences' lists those that there are", id)
		}
		pattern, b.silences[at].Until = b.silences[at].Pattern, now
		return nil
	})
}

// Test sends a test to a channel at once, and returns why that failed.
func (m *Manager) Test(ctx context.Context, s *exchange.Session, channel string) (err error) {
	defer s.Record(&err, "alert.test", channel)
	if err := m.mayOperate(s); err != nil {
		return err
	}
	doc, _ := m.x.Config()
	settings, exists := doc.Channels[channel]
	if !exists {
		return fault.New(fault.NotFound, "there is no channel %.100q: declare it under channels in the configuration", channel)
	}
	if err := deliver(ctx, settings, testNotice(settings, m.x.Now().UTC()), m.log); err != nil {
		return fault.New(fault.Refused, "%s has not taken the test: %v", channel, err)
	}
	return nil
}
