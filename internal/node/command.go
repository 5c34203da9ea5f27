package node

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/x509"
	"encoding/json"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/cluster"
	"dxp/internal/config"
	"dxp/internal/endpoint/rest"
	"dxp/internal/exchange"
	"dxp/internal/wait"
)

// ClusterPath is where every member of a cluster, active or not, takes the administrator's commands.
const ClusterPath = "/v1/cluster"

// What a member can be asked to do.
const (
	doGreet   = "greet"
	doStatus  = "status"
	DoSwitch  = "switch"
	DoReplace = "replace"
)

const commandTime = 25 * time.Second

// question is put to the active member.
type question struct {
	Do           string
	Name, Secret string         // of the account that asks
	From         netip.Addr     // its address
	Certificate  []byte         // its own, if it has shown one
	Member       string         // that it is about
	Apply        *config.Source // with a greeting
}

// welcome answers a greeting.
type welcome struct {
	Authority []byte
	Profile   client.Profile // the administrator's
}

// MemberStatus describes one member of a cluster.
type MemberStatus struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// Role is active, standby, witness, catching up, or away.
	Role string `json:"role"`
	// Behind is how many records of the journal it lacks.
	Behind   uint64 `json:"behind"`
	LeadsLog bool   `json:"leads_log"`
	Trouble  string `json:"trouble,omitempty"`
}

// The roles.
const (
	RoleActive     = "active"
	RoleStandby    = "standby"
	RoleAway       = "away"
	RoleWitness    = "witness"
	RoleCatchingUp = "catching up"
)

func (m *Member) mount(routes *http.ServeMux) {
	brake := auth.NewBrake()
	serve := func(do string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			q := questionOf(do, r)
			answer, err := m.command(r.Context(), q)
			if fault.CodeOf(err) == fault.Unauthenticated {
				delay, _ := brake.Fail(q.From, q.Name, time.Now())
				wait.Pause(r.Context(), delay)
			}
			if err != nil {
				rest.WriteProblem(w, err)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(answer) // the client has gone
		}
	}
	routes.Handle("GET "+ClusterPath, serve(doStatus))
	guard := http.NewCrossOriginProtection()
	routes.Handle("POST "+ClusterPath+"/"+DoSwitch, guard.Handler(serve(DoSwitch)))
	routes.Handle("POST "+ClusterPath+"/"+DoReplace, guard.Handler(serve(DoReplace)))
}

func questionOf(do string, r *http.Request) question {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // it is TCP's
	q := question{Do: do, From: from.Addr().Unmap(), Member: r.URL.Query().Get("member")}
	q.Name, q.Secret, _ = r.BasicAuth()
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		q.Certificate = r.TLS.PeerCertificates[0].Raw
	}
	return q
}

// command has the active member answer. While there is none, a member tells its own administrator how it sees things.
func (m *Member) command(ctx context.Context, q question) ([]byte, error) {
	text, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	if m.Active() != nil {
		return m.answerMember(text)
	}
	if _, found := m.cluster.OtherActive(); found {
		patience := commandTime
		if q.Do == doStatus {
			patience = time.Second
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if answer, err := m.cluster.Ask(ctx, text, patience); ctx.Err() == nil {
			return answer, err
		}
	}
	m.mu.Lock()
	own := m.secret != "" && subtle.ConstantTimeCompare([]byte(m.secret), []byte(q.Secret)) == 1
	m.mu.Unlock()
	if !own || q.Do != doStatus {
		return nil, fault.New(fault.Unavailable, "no member is active; 'dxp cluster status' with a member's own admin.json shows how that one sees the others")
	}
	return json.Marshal(m.Status())
}

// answerMember answers a question while this member is active.
func (m *Member) answerMember(text []byte) ([]byte, error) {
	var q question
	n := m.Active()
	if err := json.Unmarshal(text, &q); err != nil || n == nil {
		return nil, cmp.Or[error](err, fault.New(fault.Unavailable, "the active member is changing"))
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandTime)
	defer cancel()
	if q.Do == doGreet {
		return m.welcome(ctx, n, q)
	}
	chain, _ := x509.ParseCertificates(q.Certificate) // TLS has read it before
	session, err := n.Exchange.RelayedCaller("rest", q.From, chain).Login(q.Name, q.Secret)
	if err == nil {
		err = session.Require(exchange.View)
	}
	if err != nil {
		return nil, err
	}
	switch q.Do {
	case DoSwitch:
		successor, err := m.SwitchFor(session, q.Member)
		if err != nil {
			return nil, err
		}
		return json.Marshal(successor)
	case DoReplace:
		if err := m.replace(ctx, n.Exchange, session, q.Member); err != nil {
			return nil, err
		}
	}
	return json.Marshal(m.Status())
}

// welcome needs no credentials, since only a holder of the cluster's key can greet.
func (m *Member) welcome(ctx context.Context, n *Node, q question) ([]byte, error) {
	x := n.Exchange
	err := m.storeRoster(ctx, x, "")
	if err == nil && q.Apply != nil {
		_, err = x.System().Apply(ctx, *q.Apply, exchange.ApplyOptions{})
	}
	w := welcome{Authority: x.StoredAuthority(), Profile: client.Profile{URLs: m.urls(x), Name: config.Admin, CA: n.Admin.CA}}
	if err == nil {
		w.Profile.Secret, err = adminSecret(x, q.Secret)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(w)
}

// Status describes the members as this one sees them.
func (m *Member) Status() []MemberStatus {
	var x *exchange.Exchange
	if n := m.Active(); n != nil {
		x = n.Exchange
	}
	roster, present := m.roster(x), append(m.cluster.Others(), m.cluster.Own())
	all := map[string]MemberStatus{}
	for _, peer := range m.options.Cluster.Others() {
		if len(roster) < cluster.Size {
			all[peer] = MemberStatus{Name: peer, Role: RoleAway}
		}
	}
	for name, member := range roster {
		all[name] = MemberStatus{Name: name, URL: member.URL, Role: RoleAway}
	}
	newest := slices.MaxFunc(present, func(a, b cluster.Presence) int { return cmp.Compare(a.Stored, b.Stored) })
	for _, p := range present {
		status := MemberStatus{Name: p.Name, URL: p.URL, Role: RoleCatchingUp, Behind: newest.Stored - p.Stored, LeadsLog: p.Leads, Trouble: p.Trouble}
		switch {
		case p.Active:
			status.Role, status.Behind = RoleActive, 0
		case p.Witness && p.KeepsUp(newest):
			status.Role = RoleWitness
		case p.Following && p.KeepsUp(newest) && p.Mirrors(newest.Stored):
			status.Role = RoleStandby
		}
		if p.LowDisk {
			status.Trouble = cmp.Or(p.Trouble, "its disk is full")
		}
		all[p.Name] = status
	}
	return slices.SortedFunc(maps.Values(all), func(a, b MemberStatus) int { return cmp.Compare(a.Name, b.Name) })
}

// switchPause lets the answer to a switch leave before the node stops.
const switchPause = 20 * time.Millisecond

// Switch has the active member hand over to another, or to the best one if to is "", and names that.
func (m *Member) Switch(to string) (string, error) {
	successor, err := m.successor(to)
	if err == nil {
		m.handOverSoon(successor)
	}
	return successor, err
}

// SwitchFor is Switch for an administrator. It is in the audit log before the node stops.
func (m *Member) SwitchFor(by *exchange.Session, to string) (successor string, err error) {
	if err = by.Require(exchange.Administer); err == nil {
		successor, err = m.successor(to)
	}
	if by.Record(&err, "cluster.switch", cmp.Or(successor, to)); err == nil {
		m.handOverSoon(successor)
	}
	return successor, err
}

func (m *Member) successor(to string) (string, error) {
	own := m.cluster.Own()
	fit := slices.DeleteFunc(m.cluster.Others(), func(p cluster.Presence) bool {
		return !p.CanTakeOver(own) || to != "" && to != p.Name && to != p.URL
	})
	switch {
	case to == own.Name || to == own.URL:
		return own.Name, nil
	case len(fit) == 0 && to != "":
		return "", fault.New(fault.Conflict, "%.200q is not a standby that keeps up: see 'dxp cluster status'", to)
	case len(fit) == 0:
		return "", fault.New(fault.Conflict, "no standby keeps up, so this member stays active: see 'dxp cluster status'")
	}
	return fit[max(0, slices.IndexFunc(fit, func(p cluster.Presence) bool { return !p.Leads }))].Name, nil
}

func (m *Member) handOverSoon(successor string) {
	if successor == m.cluster.Own().Name {
		return
	}
	time.AfterFunc(switchPause, func() {
		select {
		case m.switches <- successor:
		default:
		}
	})
}

func (m *Member) replace(ctx context.Context, x *exchange.Exchange, by *exchange.Session, name string) (err error) {
	defer by.Record(&err, "cluster.replace", name)
	if err := by.Require(exchange.Administer); err != nil {
		return err
	}
	gone, known := m.roster(x)[name]
	if !known {
		return fault.New(fault.NotFound, "the cluster has no member %.200q: 'dxp cluster status' lists them", name)
	}
	if err := m.cluster.Remove(ctx, gone); err != nil && fault.CodeOf(err) != fault.NotFound {
		return err
	}
	return m.storeRoster(ctx, x, name)
}
