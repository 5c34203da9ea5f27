package alert

import (
	"slices"
	"time"

	"dxp/internal/config"
	"dxp/internal/monitor/board"
	"dxp/internal/presence"
	pb "dxp/proto/dxp/v1"
)

// scene is all that the hub sees at one moment.
type scene struct {
	now       time.Time
	doc       *config.Document
	readings  map[string]*reading // of the nodes that could be asked
	routes    []*pb.Route
	agents    []presence.Agent
	standings []board.Standing
	boardDown bool
	channels  []Channel
}

// facts are the particulars of an alert, from which its text is made in any language.
type facts struct {
	Count int64         `json:"count,omitempty"`
	Age   time.Duration `json:"age,omitempty"`
	Time  time.Time     `json:"time,omitzero"`
	Text  string        `json:"text,omitempty"`
}

// finding is something that is wrong now.
type finding struct {
	facts
	rule   rule
	causes []key // any of which would explain it, besides an offline gateway above its node
}

// survey holds a scene against the rules.
type survey struct {
	scene
	rules  rules
	found  map[key]finding
	unsure map[key]bool
	// stuck are the failing workers by the queue that waits for them, and silent the agents' alerts by app.
	stuck, unanswered, silent map[string][]key
	attended                  map[string]bool // the apps with an agent that is well
}

func surveyOf(sc scene) *survey {
	s := &survey{
		scene: sc, rules: rulesOf(sc.doc), found: map[key]finding{}, unsure: map[key]bool{},
		stuck: map[string][]key{}, unanswered: map[string][]key{}, silent: map[string][]key{}, attended: map[string]bool{},
	}
	for node, got := range s.readings {
		s.workers(node, got)
	}
	for node, got := range s.readings {
		s.queues(node, got)
		s.machine(node, got)
	}
	s.links()
	s.agentsAway()
	s.stations()
	for _, ch := range s.channels {
		if k := atHub(ChannelFailing, ch.Name); ch.Waiting > 0 && ch.Error != "" {
			s.add(k, facts{Text: ch.Error})
		} else if ch.Waiting > 0 && ch.Sent == 0 {
			s.unsure[k] = true
		}
	}
	return s
}

func (s *survey) rule(k key) rule { return s.rules.of(k.Kind, k.Subject) }

func (s *survey) add(k key, f facts, causes ...key) {
	if r := s.rule(k); !r.off {
		s.found[k] = finding{f, r, causes}
	}
}

// cannotTell reports whether an alert that was not found may be there all the same.
func (s *survey) cannotTell(k key) bool {
	_, isGateway := s.doc.Gateways[k.Node]
	unread := s.readings[k.Node] == nil && (isGateway || k.Node == config.Hub) && k.Kind != AgentOffline && k.Kind != AgentFailing
	return !s.rule(k).off && (s.unsure[k] || unread || s.boardDown && (k.Kind == Missing || k.Kind == Late))
}

// wayTo returns the alerts of the gateways that lie between the hub and a node, and of that node.
func (s *survey) wayTo(node string) (causes []key) {
	for _, above := range slices.Backward(s.doc.Ancestry(node)) {
		if above != config.Hub {
			causes = append(causes, atHub(GatewayOffline, above))
		}
	}
	return causes
}

// roomAt returns the alerts of the disks that a message passes between a node and the hub.
func (s *survey) roomAt(node string) (causes []key) {
	for _, above := range s.doc.Ancestry(node) {
		causes = append(causes, ofNode(DiskFull, above))
	}
	return causes
}

func (s *survey) workers(node string, got *reading) {
	for _, w := range got.Workers {
		k := key{w.Kind, w.Subject, node}
		switch {
		case w.Error == "":
			s.unsure[k] = true
		case w.Reads == "":
			s.add(k, facts{Text: w.Error}, ofNode(DiskFull, node))
			s.silent[w.Subject] = append(s.silent[w.Subject], k) // a collection is a station too
		default: // a full disk is more likely to follow from this one than to cause it
			s.add(k, facts{Text: w.Error})
			s.stuck[w.Reads], s.unanswered[w.Answers] = append(s.stuck[w.Reads], k), append(s.unanswered[w.Answers], k)
		}
	}
}

func (s *survey) queues(node string, got *reading) {
	for _, q := range got.Queues {
		if k := (key{Backlog, q.Name, node}); s.rule(k).backedUp(q.Messages, q.Age) {
			s.add(k, facts{Count: int64(q.Messages), Age: q.Age}, s.stuck[q.Name]...)
		}
		if k := (key{DeadLetters, q.Name, node}); q.Dead >= s.rule(k).count {
			s.add(k, facts{Count: int64(q.Dead)})
		}
	}
	for name, count := range got.Overdue {
		if k := (key{Overdue, name, node}); count >= s.rule(k).count {
			s.add(k, facts{Count: int64(count)}, s.unanswered[name]...)
		}
	}
}

func (s *survey) machine(node string, got *reading) {
	full, low, alone := ofNode(DiskFull, node), ofNode(DiskLow, node), ofNode(NoStandby, node)
	if got.Full {
		s.add(full, facts{Count: got.Free})
	}
	if got.Free < s.rule(low).lowDisk(got.Size) {
		s.add(low, facts{Count: got.Free}, full)
	}
	for whose, term := range got.Certificates {
		k := key{Certificate, whose, node}
		if before := s.rule(k).before; before == 0 && term.Due || term.Ends.Sub(s.now) < before {
			s.add(k, facts{Time: term.Ends})
		}
	}
	if len(got.Members) > 0 && !slices.ContainsFunc(got.Members, func(m Member) bool { return m.Standby }) {
		s.add(alone, facts{})
	}
	for _, m := range got.Members {
		if !m.Sound {
			s.add(key{MemberAway, m.Name, node}, facts{Text: m.Trouble}, alone)
		}
	}
}

func (s *survey) links() {
	for _, route := range s.routes {
		name := route.GetNode()
		if _, isGateway := s.doc.Gateways[name]; !isGateway {
			continue
		}
		offline := atHub(GatewayOffline, name)
		if route.GetClosed() { // outside its hours nothing is meant to cross
			s.unsure[offline] = !route.GetOnline()
			continue
		}
		if !route.GetOnline() {
			away := facts{Text: route.GetError()}
			if route.SilentNanos != nil {
				away.Time = s.now.Add(-time.Duration(route.GetSilentNanos()))
			}
			s.add(offline, away, s.wayTo(route.GetParent())...)
		}
		backlog := func(way string, waiting *pb.Backlog, receiver string) {
			k, age := atHub(LinkBacklog, name+"/"+way), time.Duration(waiting.GetOldestNanos())
			if s.rule(k).backedUp(int(waiting.GetMessages()), age) {
				s.add(k, facts{Count: waiting.GetMessages(), Age: age}, append(s.wayTo(name), ofNode(DiskFull, receiver))...)
			} else if waiting == nil && !route.GetOnline() {
				s.unsure[k] = true
			}
		}
		backlog("down", route.GetDown(), name)
		backlog("up", route.GetUp(), route.GetParent())
	}
}

func (s *survey) agentsAway() {
	watched := map[[2]string]bool{}
	for _, a := range s.agents {
		if a.State == presence.Online {
			watched[[2]string{a.App, a.Folder}] = true
		}
	}
	for _, a := range s.agents {
		subject := a.App + "/" + a.Host
		offline, failing := key{AgentOffline, subject, a.Node}, key{AgentFailing, subject, a.Node}
		switch {
		case a.State == presence.Unknown:
			s.unsure[offline], s.unsure[failing] = true, true
			s.silent[a.App] = append(s.silent[a.App], s.wayTo(a.Node)...)
		case a.State == presence.Offline && a.Once: // it is meant to end
		case a.State == presence.Offline && watched[[2]string{a.App, a.Folder}]: // another has taken its place
		case a.State == presence.Offline:
			s.add(offline, facts{Time: a.LastSeen})
			s.unsure[failing] = s.now.Sub(a.LastSeen) < s.rule(offline).after // as while the node restarts
			s.silent[a.App] = append(s.silent[a.App], offline)
		case a.Trouble != "":
			s.add(failing, facts{Text: a.Trouble}, ofNode(DiskFull, a.Node))
			s.silent[a.App] = append(s.silent[a.App], failing)
		default:
			s.attended[a.App] = true
		}
	}
}

func (s *survey) stations() {
	for _, standing := range s.standings {
		home := s.doc.HomeOf(standing.Queue)
		ofQueue := slices.Concat(s.wayTo(home), s.roomAt(home), s.stuck[standing.Queue])
		for _, behind := range standing.Behind {
			k, f := atHub(Late, standing.Expectation+"/"+behind.Station), facts{Time: standing.Slot}
			if behind.State == board.Missing {
				k.Kind, f = Missing, facts{Count: int64(max(behind.Slots, 1)), Time: behind.Since}
			}
			if f.Count >= int64(s.rule(k).count) {
				s.add(k, f, append(s.explain(behind.Station), ofQueue...)...)
			}
		}
	}
}

// explain returns the alerts that would keep a station's data from the hub.
func (s *survey) explain(station string) (causes []key) {
	gateways := s.doc.Apps[station].Gateways
	if _, isGateway := s.doc.Gateways[station]; isGateway {
		gateways = []string{station}
	}
	// An app with several gateways needs only one of them.
	if !slices.ContainsFunc(gateways, s.reachable) && !s.attended[station] {
		for _, gateway := range gateways {
			causes = append(causes, s.wayTo(gateway)...)
		}
	}
	for _, gateway := range gateways {
		causes = append(causes, s.roomAt(gateway)...)
	}
	return append(causes, s.silent[station]...)
}

func (s *survey) reachable(gateway string) bool {
	_, offline := s.found[atHub(GatewayOffline, gateway)]
	return !offline
}

// mark follows a load's count of rejected rows, of which those above Base are news.
type mark struct {
	key
	Base  int64     `json:"base"`
	Seen  int64     `json:"seen"`
	Grown time.Time `json:"grown"`
}

// rejects brings the marks up to date, and calls changed for each that is different or gone.
func (s *survey) rejects(marks map[key]mark, changed func(key)) {
	for node, got := range s.readings {
		for name, total := range got.Rejected {
			k := key{Rejects, name, node}
			if m := marks[k]; total > m.Seen {
				marks[k] = mark{k, m.Base, total, s.now}
				changed(k)
			} else if total < m.Seen { // a reload has mended some
				marks[k] = mark{k, min(m.Base, total), total, m.Grown}
				changed(k)
			}
		}
	}
	for k, m := range marks {
		switch _, exists := s.doc.Loads[k.Subject]; {
		case !exists:
			delete(marks, k)
			changed(k)
		case m.Seen > m.Base && s.now.Sub(m.Grown) >= s.rule(k).quiet:
			marks[k] = mark{k, m.Seen, m.Seen, m.Grown}
			changed(k)
		case m.Seen-m.Base >= int64(s.rule(k).count):
			s.add(k, facts{Count: m.Seen - m.Base, Time: m.Grown})
		}
	}
}
