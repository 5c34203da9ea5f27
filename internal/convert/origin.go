package convert

import (
	"context"
	"time"
)

// Origin is what the caller knows of a file. Any part may be left out; a field that reads such a
// part is then missing.
type Origin struct {
	Name       string // as its sender named it, with slashes between any folders
	Sender     string
	MessageID  string
	Accepted   time.Time // when the node took it
	Modified   time.Time // when its sender last changed it
	Size       int64
	SHA256     string            // in hexadecimal; a catalogue works out size and checksum if this is empty
	Properties map[string]string // the message's, as text
	Location   string            // where to get the file

	Commands string          // the folder of the programs that a format may run; empty if none may
	Context  context.Context // stops such a program; nil for never
}
