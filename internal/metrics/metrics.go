// Package metrics gives a node's numbers in the Prometheus text format. It reads what the node
// counts anyway, when it is asked, so it costs a message nothing and needs no library.
package metrics

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"dxp/internal/alert"
	"dxp/internal/disk"
	"dxp/internal/exchange"
	"dxp/internal/monitor/board"
	"dxp/internal/presence"
	"dxp/internal/version"
	pb "dxp/proto/dxp/v1"
)

// Source is the parts of a node that are measured.
type Source struct {
	alert.Sources
	Alerts  *alert.Manager
	Started time.Time
}

// Gather returns all metrics. It takes the right to view.
func (s *Source) Gather(ctx context.Context, session *exchange.Session) ([]byte, error) {
	if err := session.Require(exchange.View); err != nil {
		return nil, err
	}
	status, err := s.Exchange.System().Status()
	if err != nil {
		return nil, err
	}
	listing, err := s.Alerts.List(session, alert.Query{Limit: 1})
	if err != nil {
		return nil, err
	}
	p := &page{}
	p.destinations(status)
	s.workers(p)
	s.links(p)
	s.agents(p)
	s.board(ctx, p)
	s.alerts(p, listing.Channels)
	s.machine(p, status)
	p.process()
	p.single("dxp_metrics_omitted", "Queues and other things that have no series, because there are too many.", float64(p.omitted))
	return p.text, nil
}

func (p *page) destinations(status exchange.Status) {
	type queue = exchange.QueueStatus
	queues := slices.DeleteFunc(status.Queues, queue.Fleeting) // each would be a new series
	if len(queues) > MaxNames {
		held := func(q queue) int { return q.Ready + q.Held + q.Waiting + q.Dead }
		slices.SortStableFunc(queues, func(a, b queue) int { return cmp.Compare(held(b), held(a)) })
	}
	table(p, queues, func(q queue) string { return labels("queue", q.Name) }, []column[queue]{
		{"dxp_queue_messages", "Messages that are ready, held by a consumer, or waiting for their time.", func(q queue) float64 { return float64(q.Ready + q.Held + q.Waiting) }},
		{"dxp_queue_held_messages", "Messages that a consumer holds.", func(q queue) float64 { return float64(q.Held) }},
		{"dxp_queue_dead_letters", "Dead letters.", func(q queue) float64 { return float64(q.Dead) }},
		{"dxp_queue_bytes", "The size of the messages.", func(q queue) float64 { return float64(q.Bytes) }},
		{"dxp_queue_oldest_age_seconds", "How long ago the oldest message that is not dead was accepted.", func(q queue) float64 { return q.OldestAge.Seconds() }},
		{"dxp_queue_consumers", "Consumers.", func(q queue) float64 { return float64(q.Consumers) }},
		{"dxp_queue_paused", "1 while the queue is paused.", func(q queue) float64 { return flag(q.Paused) }},
		{"dxp_queue_accepted_total", "Messages that were stored.", func(q queue) float64 { return float64(q.Accepted) }},
		{"dxp_queue_acknowledged_total", "Messages that consumers have finished with.", func(q queue) float64 { return float64(q.Acknowledged) }},
	}...)
	type topic = exchange.TopicStatus
	table(p, status.Topics, func(t topic) string { return labels("topic", t.Name) }, []column[topic]{
		{"dxp_topic_subscriptions", "Subscriptions.", func(t topic) float64 { return float64(t.Subscriptions) }},
		{"dxp_topic_published_total", "Messages that were sent to the topic.", func(t topic) float64 { return float64(t.Published) }},
		{"dxp_topic_dropped_total", "Messages that no subscription wanted.", func(t topic) float64 { return float64(t.Dropped) }},
	}...)
	type request = exchange.TypeStatus
	table(p, status.Types, func(t request) string { return labels("type", t.Name) }, []column[request]{
		{"dxp_requests_total", "Requests.", func(t request) float64 { return float64(t.Requests) }},
		{"dxp_request_replies_total", "Replies.", func(t request) float64 { return float64(t.Replies) }},
		{"dxp_requests_invalid_total", "Requests that went to the invalid channel.", func(t request) float64 { return float64(t.Invalid) }},
		{"dxp_requests_overdue_total", "Requests that had no reply by their deadline.", func(t request) float64 { return float64(t.Overdue) }},
	}...)
}

func (s *Source) links(p *page) {
	routes := slices.DeleteFunc(s.Links.Routes(), func(r *pb.Route) bool { return r.GetParent() == "" && s.Exchange.Gateway == "" })
	seconds := func(nanos int64) float64 { return time.Duration(nanos).Seconds() }
	table(p, routes, func(r *pb.Route) string { return labels("gateway", r.GetNode()) }, []column[*pb.Route]{
		{"dxp_link_up", "1 while the gateway can be reached.", func(r *pb.Route) float64 { return flag(r.GetOnline()) }},
		{"dxp_link_round_trip_seconds", "The round trip of the gateway's link to its parent.", func(r *pb.Route) float64 { return seconds(r.GetDelayNanos()) }},
		{"dxp_link_clock_skew_seconds", "How far the gateway's clock is ahead.", func(r *pb.Route) float64 { return seconds(r.GetSkewNanos()) }},
	}...)
	type way struct {
		labels string
		*pb.Backlog
	}
	var ways []way
	for _, r := range routes {
		ways = append(ways, way{labels("gateway", r.GetNode(), "direction", "up"), r.GetUp()}, way{labels("gateway", r.GetNode(), "direction", "down"), r.GetDown()})
	}
	ways = slices.DeleteFunc(ways, func(w way) bool { return w.Backlog == nil })
	table(p, ways, func(w way) string { return w.labels }, []column[way]{
		{"dxp_link_backlog_messages", "Messages that wait to cross the link.", func(w way) float64 { return float64(w.GetMessages()) }},
		{"dxp_link_backlog_bytes", "The size of the messages that wait to cross the link.", func(w way) float64 { return float64(w.GetBytes()) }},
		{"dxp_link_oldest_age_seconds", "How long the oldest message has waited to cross the link.", func(w way) float64 { return seconds(w.GetOldestNanos()) }},
	}...)
}

// agents counts them by node: a series for each of thousands of stations would cost more than it tells.
func (s *Source) agents(p *page) {
	type place struct {
		node  string
		state presence.State
	}
	counts, backlog, failing := map[place]int{}, map[string]int{}, map[string]int{}
	for _, a := range s.Agents.Agents() {
		counts[place{a.Node, a.State}]++
		backlog[a.Node] += int(a.Backlog)
		failing[a.Node] += int(flag(a.State == presence.Online && a.Trouble != ""))
	}
	byState, files, troubled := map[string]int{}, map[string]int{}, map[string]int{}
	for node := range backlog {
		for _, state := range []presence.State{presence.Online, presence.Offline, presence.Unknown} {
			byState[labels("node", node, "state", string(state))] = counts[place{node, state}]
		}
		files[labels("node", node)], troubled[labels("node", node)] = backlog[node], failing[node]
	}
	p.counts("dxp_agents", "Agents, by the node that they connect to.", byState)
	p.counts("dxp_agents_failing", "Agents that are online and report trouble.", troubled)
	p.counts("dxp_agent_backlog_files", "Files that waited at the agents' last reports.", files)
}

func (s *Source) board(ctx context.Context, p *page) {
	standings, _ := s.Monitor.Standings(ctx) // no series is truer than zeros, and the other metrics still hold
	stations := map[string]int{}
	for _, standing := range standings {
		for state, count := range map[board.State]int{board.OnTime: standing.Tally.OnTime, board.Late: standing.Tally.Late, board.Missing: standing.Tally.Missing} {
			stations[labels("expectation", standing.Expectation, "state", string(state))] = count
		}
	}
	p.counts("dxp_board_stations", "Stations, by how they stand in the last slot whose deadline has passed.", stations)
	table(p, standings, func(s board.Standing) string { return labels("expectation", s.Expectation) },
		column[board.Standing]{"dxp_board_expected_stations", "Stations that are expected.", func(s board.Standing) float64 { return float64(s.Stations) }})
}

func (s *Source) alerts(p *page, channels []alert.Channel) {
	open := map[[3]string]int{}
	s.Alerts.EachOpen(func(kind alert.Kind, severity alert.Severity, state alert.State) {
		open[[3]string{string(kind), string(severity), string(state)}]++
	})
	counts := map[string]int{}
	for k, count := range open {
		counts[labels("kind", k[0], "severity", k[1], "state", k[2])] = count
	}
	p.counts("dxp_alerts", "Open alerts.", counts)
	p.single("dxp_alerts_firing", "Alerts that are not acknowledged, silenced or hidden.", float64(s.Alerts.Counts().Firing))
	table(p, channels, func(c alert.Channel) string { return labels("channel", c.Name) }, []column[alert.Channel]{
		{"dxp_alert_channel_up", "0 if the last notification failed.", func(c alert.Channel) float64 { return flag(c.Error == "") }},
		{"dxp_alert_channel_waiting", "Beginnings and ends of alerts that the channel has not been told of yet.", func(c alert.Channel) float64 { return float64(c.Waiting) }},
		{"dxp_alert_notifications_total", "Notifications that the channel has taken.", func(c alert.Channel) float64 { return float64(c.Sent) }},
	}...)
}

func (s *Source) machine(p *page, status exchange.Status) {
	p.single("dxp_node_info", "Which node this is.", 1, "node", s.Exchange.Name(), "version", version.String())
	p.single("dxp_node_start_timestamp_seconds", "When the node started, or this member took over.", float64(s.Started.Unix()))
	p.single("dxp_journal_bytes", "The size of the journal.", float64(status.JournalBytes))
	if free, size, err := disk.Space(s.Exchange.Dir); err == nil {
		p.single("dxp_disk_free_bytes", "Free space on the disk of the data folder.", float64(free))
		p.single("dxp_disk_size_bytes", "The size of the disk of the data folder.", float64(size))
	}
	p.single("dxp_disk_full", "1 while senders are refused for want of space.", flag(status.DiskFull))
	soonest := map[string]int64{}
	for whose, term := range s.Certificates() {
		_, kind, _ := strings.Cut(whose, "/")
		soonest[kind] = min(term.Ends.Unix(), cmp.Or(soonest[kind], term.Ends.Unix()))
	}
	table(p, slices.Sorted(maps.Keys(soonest)), func(kind string) string { return labels("kind", kind) },
		column[string]{"dxp_certificate_end_timestamp_seconds", "When the first certificate of the kind ends.", func(kind string) float64 { return float64(soonest[kind]) }})
	members, roles := s.Members(), map[string]int{}
	for _, m := range members {
		roles[labels("role", strings.ReplaceAll(m.Role, " ", "_"))]++
	}
	p.counts("dxp_cluster_members", "Members of the cluster, by role.", roles)
	table(p, members, func(m alert.Member) string { return labels("member", m.Name) }, []column[alert.Member]{
		{"dxp_cluster_member_up", "1 while the member is there and keeps up.", func(m alert.Member) float64 { return flag(m.Sound) }},
		{"dxp_cluster_member_behind_records", "How many records of the journal the member lacks.", func(m alert.Member) float64 { return float64(m.Behind) }},
	}...)
}
