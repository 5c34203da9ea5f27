// Package service installs a command as a service of systemd or Windows, and runs it as one.
package service

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Spec describes a service. Its paths are absolute.
type Spec struct {
	Name        string
	Description string
	Program     string
	Args        []string
	// Dir is where it runs, so that relative paths in Args keep their meaning.
	Dir string
	// User is the account that it runs as. On Windows, "" is the local system.
	User string
	// EnvFile holds its variables, and thus its secrets.
	EnvFile string
	// Writes are the folders that it is known to write to.
	Writes []string
	// Listens lets it use ports below 1024.
	Listens bool
	// Packaged says that a package installs it, for an account of its own that needs nobody's home.
	Packaged bool
}

// Manager is a system's service manager.
type Manager interface {
	// Describe returns what Install would register.
	Describe(Spec) (string, error)
	// Install registers a service to start with the machine, or replaces one that it has registered.
	Install(context.Context, Spec) error
	// Uninstall stops and removes a service that Install has registered. Its data stays.
	Uninstall(ctx context.Context, name string) error
	Start(ctx context.Context, name string) error
	Stop(ctx context.Context, name string) error
	Status(ctx context.Context, name string) (Status, error)
}

// Status is the state of an installed service.
type Status struct {
	Running bool
	// State is in the manager's words, and Log says where to look for more.
	State, Log string
}

// Work is a service's command. It logs to log, and ends when ctx does.
type Work func(ctx context.Context, args []string, log io.Writer) error

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,79}$`)

// CheckName says why a service cannot have a name.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name a service: use up to 80 letters, digits, - and _", name)
	}
	return nil
}

func errNotInstalled(name string) error {
	return fmt.Errorf("no service %s is installed: give the name that 'service install' printed", name)
}

func errForeign(name string) error {
	return fmt.Errorf("the service %s was not made by 'service install', so it is left alone: choose another --name", name)
}

// LoadEnvironment reads a file of NAME=VALUE lines. Quotes around a whole value are not part of it.
func LoadEnvironment(path string) (map[string]string, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, err
	}
	variables := map[string]string{}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, found := strings.Cut(line, "=")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); !found || name == "" {
			return nil, fmt.Errorf("%s:%d is not NAME=VALUE", path, i+1)
		}
		if n := len(value); n > 1 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
			value = value[1 : n-1]
		}
		variables[name] = value
	}
	return variables, nil
}
