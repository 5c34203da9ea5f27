//go:build !windows

package service

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"strconv"
)

// System returns this system's manager.
func System() Manager { return Systemd{UnitDir: "/etc/systemd/system", Systemctl: "systemctl"} }

// DefaultUser is whoever installs the service, looking through sudo. It thus has the same files
// and the same home as the command had when they tried it.
func DefaultUser() string {
	name := strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	return cmp.Or(os.Getenv("SUDO_USER"), name)
}

// Run is for Windows. Elsewhere a service is an ordinary process.
func Run(string, Work) error { return errors.New("only the Windows service manager runs this command") }
