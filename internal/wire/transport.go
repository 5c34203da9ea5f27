package wire

import "time"

// ConnectionKey is the metadata by which calls say that they belong to one client.
const ConnectionKey = "dxp-connection"

// CallTimeout returns how long a node is to wait for a caller with the given deadline, within the
// bounds that it allows. It gives up a little earlier, so that its word on who is missing arrives.
func CallTimeout(deadline time.Time) time.Duration {
	left := time.Until(deadline)
	return min(max(left-min(left/10, 100*time.Millisecond), time.Millisecond), time.Hour)
}

// Settings that both ends of a connection use.
const (
	// A peer that answers no ping is taken for lost. A slow handler is not: pings go on beside it.
	PingInterval = 15 * time.Second
	PingTimeout  = 20 * time.Second

	// Fixed windows spare small messages the pings by which gRPC would size them. A stream's
	// is all that a large body may have under way, which fills 500 Mbit/s at 200 ms of round trip.
	StreamWindow     = 16 << 20
	ConnectionWindow = 64 << 20
	WriteBuffer      = 256 << 10
)
