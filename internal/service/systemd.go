package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"dxp/internal/disk"
)

// Systemd manages units in a folder, through a systemctl program.
type Systemd struct{ UnitDir, Systemctl string }

func (m Systemd) path(name string) string { return filepath.Join(m.UnitDir, name+".service") }

func (m Systemd) control(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, m.Systemctl, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(out))
	}
	return string(out), nil
}

// installed reports whether there is a unit of ours, and fails if there is another's.
func (m Systemd) installed(name string) (bool, error) {
	unit, err := os.ReadFile(m.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err == nil && !bytes.HasPrefix(unit, []byte(unitMark)) {
		return false, errForeign(name)
	}
	return err == nil, err
}

// onUnit runs systemctl with one of our units as its last argument.
func (m Systemd) onUnit(ctx context.Context, name string, args ...string) (string, error) {
	if there, err := m.installed(name); err != nil {
		return "", err
	} else if there {
		return m.control(ctx, append(args, name+".service")...)
	}
	if other, _ := m.loadedFrom(ctx, name); other != "" { // without systemd, none is installed either
		return "", fmt.Errorf("the service %s comes from %s, and not from 'service install': manage it with systemctl", name, other)
	}
	return "", errNotInstalled(name)
}

// loadedFrom returns the file of the unit that systemd knows by a name, if there is one.
func (m Systemd) loadedFrom(ctx context.Context, name string) (string, error) {
	out, err := m.control(ctx, "show", "--property=FragmentPath", name+".service")
	return strings.TrimSpace(strings.TrimPrefix(out, "FragmentPath=")), err
}

// Describe implements Manager.
func (Systemd) Describe(s Spec) (string, error) { return Unit(s) }

// Install implements Manager.
func (m Systemd) Install(ctx context.Context, s Spec) error {
	unit, err := Unit(s)
	if err != nil {
		return err
	}
	if _, err := m.installed(s.Name); err != nil {
		return err
	}
	// A unit of the same name elsewhere, such as a package's, would be hidden by ours.
	other, err := m.loadedFrom(ctx, s.Name)
	if err != nil {
		return fmt.Errorf("%w; without systemd, have the system's own manager run the command", err)
	} else if other != "" && other != m.path(s.Name) {
		return errForeign(s.Name)
	}
	if err := disk.WriteFile(m.path(s.Name), strings.NewReader(unit), 0o644); errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("only root may write to %s: use sudo, or --print to see the unit", m.UnitDir)
	} else if err != nil {
		return err
	}
	if _, err = m.control(ctx, "daemon-reload"); err == nil {
		_, err = m.onUnit(ctx, s.Name, "enable")
	}
	return err
}

// Uninstall implements Manager.
func (m Systemd) Uninstall(ctx context.Context, name string) error {
	_, err := m.onUnit(ctx, name, "disable", "--now")
	if err == nil {
		err = os.Remove(m.path(name))
	}
	if err == nil {
		_, err = m.control(ctx, "daemon-reload")
	}
	return err
}

// Start implements Manager.
func (m Systemd) Start(ctx context.Context, name string) error {
	_, err := m.onUnit(ctx, name, "start")
	return err
}

// Stop implements Manager.
func (m Systemd) Stop(ctx context.Context, name string) error {
	_, err := m.onUnit(ctx, name, "stop")
	return err
}

// Status implements Manager.
func (m Systemd) Status(ctx context.Context, name string) (Status, error) {
	out, err := m.onUnit(ctx, name, "show", "--property=SubState")
	state := strings.TrimSpace(strings.TrimPrefix(out, "SubState="))
	return Status{Running: state == "running", State: state, Log: "journalctl -u " + name}, err
}
