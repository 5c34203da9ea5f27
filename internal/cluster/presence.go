package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"dxp/fault"
	"dxp/internal/disk"
)

const (
	presenceSubject  = "dxp.presence"
	presenceInterval = 200 * time.Millisecond
	// absentAfter is how long a member may go unheard before it counts as away.
	absentAfter = 1500 * time.Millisecond
	// closeBehind is how many records a member may lack, and still count as keeping up.
	closeBehind = 500
)

// Presence is what each member tells the others, several times a second. It only guides them:
// nothing that keeps data safe rests on it.
type Presence struct {
	Identity
	Seeds bool `json:"seeds,omitempty"`
	// Stored is the last record in its copy of the log, and Leads says that it leads a stream.
	Stored  uint64 `json:"stored"`
	Leads   bool   `json:"leads"`
	Filed   uint64 `json:"filed"` // the same as Stored, for the cluster's files
	LowDisk bool   `json:"low_disk"`
	Trouble string `json:"trouble,omitempty"`
	Standing

	heard time.Time
}

// Identity is what stays the same about a member.
type Identity struct {
	Name    string `json:"name"`
	ID      string `json:"id"` // the engine's name for it
	URL     string `json:"url"`
	Witness bool   `json:"witness"`
}

// Standing is the journal's share of a Presence.
type Standing struct {
	Active bool `json:"active"`
	// Following is set while it mirrors the log in memory.
	Following bool `json:"following"`
	// Applied is the last record that it has applied, and Mark the last that it has ever seen.
	Applied uint64 `json:"applied"`
	Mark    uint64 `json:"mark"`
	Epoch   uint64 `json:"epoch"`
}

// KeepsUp reports whether the member's copy of the log is sound, and about as long as another's.
func (p Presence) KeepsUp(with Presence) bool {
	return p.Trouble == "" && p.Stored > 0 && p.Stored+closeBehind >= with.Stored &&
		(p.Filed > 0 || with.Filed == 0) && p.Filed+closeBehind >= with.Filed
}

// Mirrors reports whether the member has applied the log up to about a record.
func (p Presence) Mirrors(seq uint64) bool { return p.Applied > 0 && p.Applied+closeBehind >= seq }

// CanTakeOver reports whether the member could follow the active one at once.
func (p Presence) CanTakeOver(from Presence) bool {
	return p.Following && !p.LowDisk && p.KeepsUp(from) && p.Mirrors(from.Applied)
}

// Stand says how the member's journal stands.
func (m *Member) Stand(s Standing) {
	m.mu.Lock()
	changed := m.own.Active != s.Active || m.own.Following != s.Following
	s.Mark = max(s.Mark, m.own.Mark)
	m.own.Standing = s
	r := m.run
	m.mu.Unlock()
	if changed && r != nil {
		m.announce(r)
	}
}

func (m *Member) setTrouble(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.own.Trouble = text
}

func (m *Member) presence() Presence {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.own
}

// Own returns what this member tells the others.
func (m *Member) Own() Presence { return m.presence() }

func (m *Member) observe(r *run) {
	log := m.Log()
	leads := r.led() > 0
	free, total, err := disk.Space(m.options.Dir)
	m.mu.Lock()
	m.own.ID = r.Node()
	m.own.Stored, m.own.Filed, m.own.Leads, m.own.LowDisk = log.Last, log.Filed, leads, err == nil && free < min(lowDisk, total/8)
	m.mu.Unlock()
	m.announce(r)
}

func (m *Member) announce(r *run) {
	text, _ := json.Marshal(m.presence())     // plain values always marshal
	_ = r.conn.Publish(presenceSubject, text) // the next one follows soon
}

func (m *Member) listen(conn *nats.Conn) error {
	_, err := conn.Subscribe(presenceSubject, func(msg *nats.Msg) {
		p := Presence{heard: time.Now()}
		if json.Unmarshal(msg.Data, &p) != nil || p.Name == m.name {
			return
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.others[p.Name] = p
	})
	if err == nil {
		_, err = conn.Subscribe(askSubject, func(msg *nats.Msg) { go m.hearAsk(msg) })
	}
	return err
}

// Others returns the members that have been heard lately, by name.
func (m *Member) Others() []Presence {
	return slices.DeleteFunc(m.Known(), func(p Presence) bool { return p.Away() })
}

// Known returns the last word of every other member that has been heard, by name.
func (m *Member) Known() []Presence {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.others), func(a, b Presence) int { return cmp.Compare(a.Name, b.Name) })
}

// Away reports whether another member has not been heard lately.
func (p Presence) Away() bool { return time.Since(p.heard) > absentAfter }

// OtherActive returns the other member that says it is active, with the highest epoch.
func (m *Member) OtherActive() (active Presence, found bool) {
	for _, p := range m.Others() {
		if p.Active && p.Epoch >= active.Epoch {
			active, found = p, true
		}
	}
	return active, found
}

// HighestMark returns the last record that any member within reach has seen.
func (m *Member) HighestMark() (seq uint64) {
	for _, p := range m.Others() {
		seq = max(seq, p.Mark, p.Stored)
	}
	return seq
}

// CheckRoom refuses new messages while no other member has room for them.
func (m *Member) CheckRoom() error {
	if others := m.Others(); len(others) > 0 && !slices.ContainsFunc(others, func(p Presence) bool { return !p.LowDisk }) {
		return fault.New(fault.Full, "the disks of the cluster's other members are full: the message was not stored; send it again once space is freed")
	}
	return nil
}

// MayFound reports whether this member is the one to create the journal, which the cluster does
// not have. That takes all three, none of which has ever seen one.
func (m *Member) MayFound() (bool, error) {
	all := append(m.Others(), m.presence())
	if len(all) < Size {
		return false, nil
	}
	count := func(is func(Presence) bool) int {
		return len(slices.DeleteFunc(slices.Clone(all), func(p Presence) bool { return !is(p) }))
	}
	switch {
	case count(func(p Presence) bool { return p.Mark > 0 || p.Stored > 0 }) > 0:
		return false, nil
	case count(func(p Presence) bool { return p.Witness }) > 1:
		return false, errors.New("with two witnesses no member could take over: start one of them without --witness")
	case count(func(p Presence) bool { return p.Seeds }) > 1:
		return false, errors.New("more than one member holds a single node's data, and a cluster starts from one: give the others empty folders")
	}
	rank := func(p Presence) int {
		if p.Seeds {
			return 0
		} else if p.Witness {
			return 2
		}
		return 1
	}
	return slices.MinFunc(all, func(a, b Presence) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name)) }).Name == m.name, nil
}

// checkPort reports a busy port at the start, rather than in the engine's log.
func checkPort(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --cluster", err)
	}
	return listener.Close()
}
