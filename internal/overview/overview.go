// Package overview gathers the state of a node's parts into the one report that every interface shows.
package overview

import (
	"dxp/internal/adapter"
	"dxp/internal/archive"
	"dxp/internal/backup"
	"dxp/internal/bridge"
	"dxp/internal/collect"
	"dxp/internal/exchange"
	"dxp/internal/filetree"
	"dxp/internal/load"
	"dxp/internal/monitor"
	"dxp/internal/presence"
	"dxp/internal/publish"
	"dxp/internal/supervise"
	"dxp/internal/users"
)

// Parts are what a node reports on.
type Parts struct {
	Monitor      *monitor.Monitor
	Files        *filetree.Tree
	Exchange     *exchange.Exchange
	Users        *users.Service
	Loads        *load.Manager
	Bridges      *bridge.Manager
	Adapters     *adapter.Manager
	Publications *publish.Manager
	Collections  *collect.Manager
	Archive      *archive.Store
	Backups      *backup.Scheduler
	Agents       *presence.Registry
}

// Report is the state of a node at one moment.
type Report struct {
	Node         string        `json:"node"`
	JournalBytes int64         `json:"journal_bytes"`
	FreeBytes    int64         `json:"free_bytes"`
	DiskFull     bool          `json:"disk_full"`
	Queues       []Queue       `json:"queues"`
	Topics       []Topic       `json:"topics"`
	Types        []RequestType `json:"types"`
	Uploads      []Upload      `json:"uploads" doc:"Those that are incomplete"`
	Loads        []Load        `json:"loads"`
	Bridges      []Bridge      `json:"bridges"`
	Adapters     []Adapter     `json:"adapters" doc:"And the polls"`
	Transfers    []Transfer    `json:"transfers" doc:"The targets of publications, the folders that are filled, and the collections"`
	Kept         []Kept        `json:"kept"`
	Backups      []Backup      `json:"backups"`
	Trace        *Trace        `json:"trace,omitempty"`
}

// Queue describes a queue or a subscription.
type Queue struct {
	Name          string  `json:"name"`
	Messages      int     `json:"messages" doc:"Ready, held and waiting together"`
	Ready         int     `json:"ready"`
	Held          int     `json:"held"`
	Waiting       int     `json:"waiting"`
	Dead          int     `json:"dead"`
	Bytes         int64   `json:"bytes"`
	OldestSeconds float64 `json:"oldest_seconds"`
	Consumers     int     `json:"consumers"`
	Accepted      int64   `json:"accepted"`
	Acknowledged  int64   `json:"acknowledged"`
	Paused        bool    `json:"paused"`
	Topic         string  `json:"topic,omitempty"`
	Selector      string  `json:"selector,omitempty"`
}

// Topic describes a topic.
type Topic struct {
	Name          string `json:"name"`
	Subscriptions int    `json:"subscriptions"`
	Published     int64  `json:"published"`
	Dropped       int64  `json:"dropped"`
}

// RequestType describes a type of request.
type RequestType struct {
	Name      string   `json:"name"`
	Receivers []string `json:"receivers"`
	Requests  int64    `json:"requests"`
	Replies   int64    `json:"replies"`
	Invalid   int64    `json:"invalid"`
	Overdue   int64    `json:"overdue"`
}

// Load describes a load.
type Load struct {
	Name    string `json:"name"`
	Queue   string `json:"queue"`
	Table   string `json:"table"`
	State   string `json:"state"`
	Error   string `json:"error,omitempty"`
	Files   int64  `json:"files"`
	Rows    int64  `json:"rows"`
	Rejects int64  `json:"rejects"`
}

// Bridge describes a bridge.
type Bridge struct {
	Name      string `json:"name"`
	Direction string `json:"direction"`
	Local     string `json:"local"`
	Remote    string `json:"remote"`
	State     string `json:"state"`
	Error     string `json:"error,omitempty"`
	Moved     int64  `json:"moved"`
	Refused   int64  `json:"refused"`
}

// Adapter describes an adapter or a poll.
type Adapter struct {
	Kind    string `json:"kind" enum:"adapter,poll"`
	Name    string `json:"name"`
	State   string `json:"state"`
	Error   string `json:"error,omitempty"`
	Done    int64  `json:"done"`
	Refused int64  `json:"refused"`
	InDoubt int64  `json:"in_doubt" doc:"Those of the refused that may have reached the target"`
	Retried int64  `json:"retried"`
}

// Transfer describes a target or a collection.
type Transfer = supervise.Transfer

// Report shows a user everything, and an app what it is listed for.
func (n Parts) Report(session *exchange.Session) (Report, error) {
	core, err := session.Status()
	var loads []load.Status
	var bridges []bridge.Status
	var adapters []adapter.Status
	transfers := []Transfer{}
	if session.Can(exchange.View) {
		transfers = append(append(transfers, n.Publications.Status()...), n.Collections.Status()...)
		loads, bridges, adapters = n.Loads.Status(), n.Bridges.Status(), n.Adapters.Status()
	}
	kept, backups := n.storage(session)
	return Report{
		Kept: kept, Backups: backups, Transfers: transfers, Trace: n.trace(session),
		Node: n.Exchange.Incarnation().String(), JournalBytes: core.JournalBytes, FreeBytes: core.FreeBytes, DiskFull: core.DiskFull,
		Queues: each(core.Queues, func(q *exchange.QueueStatus) Queue {
			return Queue{
				Name: q.Name, Messages: q.Ready + q.Held + q.Waiting, Ready: q.Ready, Held: q.Held, Waiting: q.Waiting, Dead: q.Dead,
				Bytes: q.Bytes, OldestSeconds: q.OldestAge.Seconds(), Consumers: q.Consumers,
				Accepted: q.Accepted, Acknowledged: q.Acknowledged, Paused: q.Paused, Topic: q.Topic, Selector: q.Selector,
			}
		}),
		Topics: each(core.Topics, func(t *exchange.TopicStatus) Topic {
			return Topic{t.Name, t.Subscriptions, t.Published, t.Dropped}
		}),
		Types: each(core.Types, func(t *exchange.TypeStatus) RequestType {
			return RequestType{t.Name, append([]string{}, t.Receivers...), t.Requests, t.Replies, t.Invalid, t.Overdue}
		}),
		Uploads: append(uploads(session), n.unsent(session)...),
		Loads: each(loads, func(l *load.Status) Load {
			return Load{l.Name, l.Queue, l.Table, string(l.State), l.Error, l.Files, l.Rows, l.Rejected}
		}),
		Bridges: each(bridges, func(b *bridge.Status) Bridge {
			return Bridge{b.Name, string(b.Direction), b.Local, b.Remote, string(b.State), b.Error, b.Moved, b.Refused}
		}),
		Adapters: each(adapters, func(a *adapter.Status) Adapter {
			return Adapter{string(a.Kind), a.Name, string(a.State), a.Error, a.Done, a.Refused, a.InDoubt, a.Retried}
		}),
	}, err
}

// each never returns nil, which JSON would show as null.
func each[From, To any](items []From, convert func(*From) To) []To {
	all := make([]To, len(items))
	for i := range items {
		all[i] = convert(&items[i])
	}
	return all
}
