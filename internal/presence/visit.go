package presence

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
)

// The most characters that are kept of what an agent says.
const (
	maxID   = 64
	maxText = 300
)

// Visit is one agent's connection to this node.
type Visit struct {
	r       *Registry
	session *exchange.Session
	address string
	id      string // guarded by r.mu

	given *Orders
}

// Orders are what an app's agents are to do.
type Orders struct {
	Folders map[string]config.Watch
	Resends []Resend
}

// Visit begins an agent's connection. It is listed from its first report.
func (r *Registry) Visit(session *exchange.Session, address string) *Visit {
	return &Visit{r: r, session: session, address: address}
}

// Report takes an agent's word on itself: also its clock, and its files for each finished resend.
func (v *Visit) Report(report Report, clock time.Time, resent map[string]int64) error {
	if _, _, err := v.session.Watches(); err != nil {
		return err
	}
	r, now := v.r, v.r.x.Now().UTC()
	rec := record{Agent: Agent{App: v.session.Name(), Report: report, Node: r.x.Name(), Address: v.address, State: Online, LastSeen: now}, Resent: resent, visit: v}
	if !clock.IsZero() {
		rec.SkewSeconds = clock.Sub(now).Seconds()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.tidy(&rec) || v.id != "" && v.id != report.ID {
		return fault.New(fault.Invalid, "an agent has one id, of up to %d bytes", maxID)
	}
	if v.id = report.ID; !r.note(rec) {
		return fault.New(fault.TooLarge, "%s has %d agents online, which is the limit: give each station an app of its own", rec.App, maxPerApp)
	}
	return nil
}

// tidy bounds what a record can hold, and reports whether it has an id. It is called with r.mu held.
func (r *Registry) tidy(rec *record) bool {
	for _, text := range []*string{&rec.Host, &rec.Folder, &rec.Version, &rec.Trouble, &rec.Address} {
		*text = strings.ToValidUTF8(fmt.Sprintf("%.*s", maxText, *text), "?")
	}
	rec.SkewSeconds, rec.Backlog = math.Round(rec.SkewSeconds*1000)/1000, max(rec.Backlog, 0)
	said := rec.Resent
	rec.Resent = nil
	for _, resend := range r.resends[rec.App] {
		if files, done := said[resend.ID]; done && resend.open() {
			rec.Resent = maps.Collect(maps.All(rec.Resent))
			rec.Resent[resend.ID] = max(files, 0)
		}
	}
	return rec.ID != "" && len(rec.ID) <= maxID
}

// NextOrders returns the agent's orders, and from the second call on waits until they change.
// It returns nil once ended is closed. It is for one goroutine.
func (v *Visit) NextOrders(ended <-chan struct{}) (*Orders, error) {
	for {
		folders, configured, err := v.session.Watches()
		if err != nil {
			return nil, err
		}
		v.r.mu.Lock()
		orders, ordered := &Orders{folders, v.r.openResends(v.session.Name())}, v.r.ordered
		v.r.mu.Unlock()
		if !reflect.DeepEqual(orders, v.given) {
			v.given = orders
			return orders, nil
		}
		select {
		case <-ended:
			return nil, nil
		case <-configured:
		case <-ordered:
		}
	}
}

// End notes that the agent has gone, unless it has come back meanwhile.
func (v *Visit) End() {
	r := v.r
	r.mu.Lock()
	defer r.mu.Unlock()
	if rec := r.agents[v.session.Name()][v.id]; rec != nil && rec.visit == v {
		gone := *rec
		gone.State, gone.visit = Offline, nil
		r.note(gone)
	}
}
