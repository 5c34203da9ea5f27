package alert

import (
	"context"
	"time"

	"dxp/fault"
	"dxp/internal/exchange"
)

// Manager is a node's alerts. It is safe for concurrent use. A node has it as Node.Alerts.
type Manager struct{}

var errNotWatching = fault.New(fault.Unavailable, "this node does not watch for alerts")

// List returns the alerts that a query asks for. It takes the right to view.
func (m *Manager) List(s *exchange.Session, q Query) (Listing, error) {
	return Listing{}, s.Require(exchange.View)
}

// Counts is cheap enough for a badge on every page. The caller checks rights.
func (m *Manager) Counts() Counts { return Counts{} }

// Acknowledge says that somebody is seeing to the open alerts that match a pattern, as
// Query.Pattern has it, and returns how many those are. It takes the right to operate, as all that follow do.
func (m *Manager) Acknowledge(s *exchange.Session, pattern, note string) (int, error) {
	return 0, errNotWatching
}

// Silence keeps the alerts that match a pattern from being sent for a time, also those that begin meanwhile.
func (m *Manager) Silence(s *exchange.Session, pattern string, length time.Duration, note string) (Silence, error) {
	return Silence{}, errNotWatching
}

// Unsilence ends a silence early.
func (m *Manager) Unsilence(s *exchange.Session, id uint64) error { return errNotWatching }

// Test sends a test to a channel at once, and returns why that failed.
func (m *Manager) Test(ctx context.Context, s *exchange.Session, channel string) error {
	return errNotWatching
}
