// Package alert watches a node and the gateways below it, and tells people what needs them: once
// when it begins, and once when it is over.
package alert

import "time"

// Kind says what is wrong. It is the name of a rule in the configuration.
type Kind string

// The kinds of alert, with what their Subject is.
const (
	Missing        Kind = "missing"         // EXPECTATION/STATION
	Late           Kind = "late"            // EXPECTATION/STATION
	Overdue        Kind = "overdue"         // a type of request
	Backlog        Kind = "backlog"         // a queue
	LinkBacklog    Kind = "link-backlog"    // GATEWAY/up or GATEWAY/down
	DeadLetters    Kind = "dead-letters"    // a queue
	Rejects        Kind = "rejects"         // a load
	GatewayOffline Kind = "gateway-offline" // a gateway
	AgentOffline   Kind = "agent-offline"   // APP/HOST
	AgentFailing   Kind = "agent-failing"   // APP/HOST
	LoadFailing    Kind = "load-failing"    // a load
	TargetFailing  Kind = "target-failing"  // a target, a folder or a collection
	AdapterFailing Kind = "adapter-failing" // an adapter or a poll
	BridgeFailing  Kind = "bridge-failing"  // a bridge
	BackupFailing  Kind = "backup-failing"  // a backup
	ArchiveFailing Kind = "archive-failing" // a queue
	ChannelFailing Kind = "channel-failing" // a channel for alerts
	DiskLow        Kind = "disk-low"        // the node
	DiskFull       Kind = "disk-full"       // the node
	Certificate    Kind = "certificate"     // HOLDER/KIND
	NoStandby      Kind = "no-standby"      // the node
	MemberAway     Kind = "member-away"     // a member of a cluster
)

// Severity says how soon an alert needs somebody.
type Severity string

// The severities.
const (
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// State says whether an alert still asks for attention. Only one that is Firing does.
type State string

// The states. Where several apply, an alert has the last.
const (
	Firing       State = "firing"
	Acknowledged State = "acknowledged" // somebody is seeing to it
	Silenced     State = "silenced"     // a Silence matches it
	Hidden       State = "hidden"       // it follows from another, its Cause
	Resolved     State = "resolved"
)

// Language is that of an alert's text.
type Language string

// The languages.
const (
	English Language = "en"
	Chinese Language = "zh"
)

// Alert is one thing that is wrong, from its beginning to its end. If it comes back, that is another.
type Alert struct {
	ID uint64 `json:"id"`
	// Name is KIND/SUBJECT, and on a gateway KIND/SUBJECT@NODE. Patterns match it.
	Name     string   `json:"name" doc:"KIND/SUBJECT, and on a gateway KIND/SUBJECT@NODE"`
	Kind     Kind     `json:"kind"`
	Subject  string   `json:"subject"`
	Node     string   `json:"node"`
	Severity Severity `json:"severity" enum:"warning,critical"`
	State    State    `json:"state" enum:"firing,acknowledged,silenced,hidden,resolved"`
	// Summary is a sentence in the language that was asked for. It holds users' names, so show it as text.
	Summary string `json:"summary"`
	// Advice is the next step, in the same language.
	Advice   string    `json:"advice"`
	Since    time.Time `json:"since" doc:"When the trouble was first seen"`
	Resolved time.Time `json:"resolved,omitzero"`
	// Cause is the Name of the alert that hides this one, and Symptoms how many this one hides.
	Cause    string `json:"cause,omitempty" doc:"The name of the alert that hides this one"`
	Symptoms int    `json:"symptoms,omitempty" doc:"How many alerts this one hides"`
	// Silence is the ID of a silence that matches it.
	Silence        uint64    `json:"silence,omitempty"`
	AcknowledgedBy string    `json:"acknowledged_by,omitempty"`
	AcknowledgedAt time.Time `json:"acknowledged_at,omitzero"`
	Note           string    `json:"note,omitempty"`
}

// Silence keeps the alerts whose names match a pattern from being sent, for a time.
type Silence struct {
	ID      uint64    `json:"id"`
	Pattern string    `json:"pattern"`
	By      string    `json:"by"`
	Note    string    `json:"note,omitempty"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	Matches int       `json:"matches" doc:"How many open alerts it matches"`
}

// Channel is somewhere that alerts are sent.
type Channel struct {
	Name    string `json:"name"`
	Type    string `json:"type" enum:"mail,json,dingtalk,wecom,slack"`
	Waiting int    `json:"waiting" doc:"Beginnings and ends of alerts that it has not been told of yet"`
	Sent    int64  `json:"sent" doc:"Since the node started"`
	Error   string `json:"error,omitempty"`
}

// Query chooses alerts. The zero one asks for those that are open and not hidden, in English.
type Query struct {
	// All adds the hidden ones, and then the resolved ones, newest first.
	All bool
	// Pattern is an ID, a kind, or a name in which * matches any run of characters.
	Pattern string
	// Cause asks for just the alerts that the one with this Name hides.
	Cause    string
	Language Language
	// Limit is DefaultLimit if it is 0.
	Offset, Limit int
}

// DefaultLimit is how many alerts a Listing has, unless the Query asks for another number.
const DefaultLimit = 500

// Listing is a page of alerts, with the most urgent first, and all silences and channels.
type Listing struct {
	Alerts []Alert `json:"alerts"`
	// Total is how many match the query, on all pages.
	Total    int       `json:"total" doc:"How many match, on all pages"`
	Counts   Counts    `json:"counts"`
	Silences []Silence `json:"silences"`
	Channels []Channel `json:"channels"`
	// AtHub is set on a gateway, whose listing is empty because the hub keeps its alerts.
	AtHub bool `json:"at_hub,omitempty" doc:"This is a gateway, and the hub keeps its alerts"`
}

// Counts are the numbers of all open alerts, by state.
type Counts struct {
	Firing       int `json:"firing"`
	Critical     int `json:"critical" doc:"Of those that are firing"`
	Acknowledged int `json:"acknowledged"`
	Silenced     int `json:"silenced"`
	Hidden       int `json:"hidden"`
}
