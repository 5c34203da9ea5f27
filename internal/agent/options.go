package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"dxp/fault"
	"dxp/internal/disk"
	"dxp/message"
)

// The defaults of the command line.
const (
	DefaultSettle = 2 * time.Second
	DefaultScan   = 2 * time.Second
)

// Options say what an agent watches and where it sends it.
type Options struct {
	// Dir is the folder to watch.
	Dir string
	// To is the destination of files that no route claims.
	To string
	// State is the folder for the agent's records. It defaults to one under the user's home.
	State string

	// Include, Exclude and Follow are patterns. One without a slash matches a base name at any depth.
	Include, Exclude, Follow []string
	// Routes are tried in order.
	Routes []Route
	// Properties go with every file.
	Properties map[string]any

	// Settle is how long a file must stay unchanged to count as finished.
	Settle time.Duration
	// Scan is the shortest pause between two full scans. It defaults to DefaultScan.
	Scan time.Duration
	// Once makes Run return when the files that are now in the folder have been acknowledged.
	Once bool

	// Delete removes a file once the node has acknowledged it. MoveTo moves it there instead.
	Delete bool
	MoveTo string

	// Unlisted keeps it out of the node's list of agents, and so from being asked to resend.
	Unlisted bool

	// Mirror, if set, must store each set of changes to the state, all or none, before it counts.
	Mirror func(changed Records) error `json:"-"`

	Log *slog.Logger

	// root is a managed agent's, which it never leaves.
	root string
	// noEvents leaves everything to scans, as a network share does.
	noEvents bool
}

// Route sends the files that match a pattern to a destination of their own.
type Route struct {
	Pattern, To string
}

// Check says what is wrong with the options, without looking at the disk.
func (o Options) Check() error {
	switch {
	case o.Settle < 0 || o.Scan < 0:
		return fault.New(fault.Invalid, "the settle time and the scan interval cannot be negative")
	case o.Delete && o.MoveTo != "":
		return fault.New(fault.Invalid, "a shipped file can be deleted or moved, not both")
	}
	_, err := newRules(o)
	return err
}

// resolved returns the options with their defaults, and with every folder as its real path.
func (o Options) resolved() (Options, error) {
	if err := o.Check(); err != nil {
		return o, err
	}
	if o.Scan == 0 {
		o.Scan = DefaultScan
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	var err error
	if o.Dir, err = realFolder(o.Dir); err != nil {
		return o, err
	}
	if o.State == "" {
		if o.State, err = stateFolder(StateName(o.Dir, o.To)); err != nil {
			return o, err
		}
	}
	o.State = disk.RealPath(o.State)
	if disk.Within(o.Dir, o.State) {
		return o, fmt.Errorf("the state folder %q is inside the watched folder: name one outside it with --state", o.State)
	}
	if o.MoveTo == "" {
		return o, nil
	}
	o.MoveTo = disk.RealPath(o.MoveTo)
	if o.MoveTo == o.Dir {
		return o, errors.New("shipped files cannot be moved to the watched folder itself: give --move-to another one")
	}
	return o, nil
}

func realFolder(dir string) (string, error) {
	if info, err := os.Stat(dir); err != nil {
		return "", fmt.Errorf("cannot watch %q: %w; check its name, and that it is mounted", dir, causeOf(err))
	} else if !info.IsDir() {
		return "", fmt.Errorf("%q is not a folder: name the folder that holds it, or send one file with dxp put", dir)
	}
	return disk.RealPath(dir), nil
}

func stateFolder(name string) (string, error) {
	home, err := stateHome()
	if err != nil {
		return "", fmt.Errorf("found no place for the agent's state (%w): name one with --state", err)
	}
	return filepath.Join(home, "dxp", "agent", name), nil
}

// StateName returns a folder name that is unique to an absolute folder and a destination.
func StateName(dir, to string) string {
	dest, _ := message.ParseDestination(to) // Run refuses a bad one
	key := sha256.Sum256([]byte(dir + "\x00" + dest.String()))
	return hex.EncodeToString(key[:8])
}

func stateHome() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
