package ftp

import (
	"time"

	"dxp/internal/endpoint"
)

// Hurry shortens one of a server's time limits.
func Hurry(s endpoint.Server, limit string, to time.Duration) {
	p := &s.(*server).patience
	*map[string]*time.Duration{"login": &p.login, "idle": &p.idle, "connect": &p.connect, "stall": &p.stall}[limit] = to
}
