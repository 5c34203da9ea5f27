//go:build unix

package service

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func awkward() Spec {
	return Spec{
		Name: "dxp-agent", Description: "dxp agent", Program: "/opt/d x%p/dxp", Dir: "/srv/50% off", User: "station", EnvFile: "/etc/dxp/a b.env",
		Args:   []string{"agent", `/data/"a" b\c`, "-p", "price=$HOME ${X} %n", ";", "", "two\nlines", "北京", "\xff"},
		Writes: []string{"/etc/dxp %i", "/data"},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestAUnitKeepsTextAsText(t *testing.T) {
	unit, err := Unit(awkward())
	must(t, err)
	for _, line := range []string{
		`ExecStart="/opt/d x%%p/dxp" "agent" "/data/\"a\" b\\c" "-p" "price=$$HOME $${X} %%n" ";" "" "two\x0alines" "北京" "\xff"`,
		"WorkingDirectory=/srv/50%% off", "EnvironmentFile=/etc/dxp/a b.env", `ReadWritePaths="-/etc/dxp %%i"`,
		"User=station", "RestartSec=1", "PrivateTmp=yes", "CapabilityBoundingSet=",
	} {
		if !strings.Contains(unit, "\n"+line+"\n") {
			t.Errorf("no line %s in\n%s", line, unit)
		}
	}
	s := awkward()
	s.Writes = []string{"/tmp/out"}
	if unit, _ := Unit(s); strings.Contains(unit, "PrivateTmp") {
		t.Error("the service would not see its folder")
	}
	for part, change := range map[string]func(*Spec){
		"cannot hold":  func(s *Spec) { s.Dir = "/srv\nUser=root" },
		"no program":   func(s *Spec) { s.Program = `/opt/"dxp` },
		"as a pattern": func(s *Spec) { s.EnvFile = "/etc/*.env" },
		"cannot name":  func(s *Spec) { s.Name = "../ssh" },
	} {
		s := awkward()
		change(&s)
		_, err := Unit(s)
		fails(t, err, part)
	}
}

func TestTheLifeOfAUnit(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	m := Systemd{UnitDir: dir, Systemctl: filepath.Join(dir, "systemctl")}
	must(t, os.WriteFile(m.Systemctl, []byte(`#!/bin/sh
echo "$*" >> "$0.log"
case "$*" in
*FragmentPath\ packaged.service) echo FragmentPath=/lib/systemd/system/packaged.service;;
*FragmentPath*) echo FragmentPath=;;
*SubState*) echo SubState=running;;
esac
`), 0o700))
	s := awkward()
	fails(t, m.Start(ctx, s.Name), "no service")
	must(t, m.Install(ctx, s))
	must(t, m.Start(ctx, s.Name))
	if status, err := m.Status(ctx, s.Name); err != nil || !status.Running {
		t.Errorf("the status is %+v, %v", status, err)
	}
	must(t, m.Stop(ctx, s.Name))
	must(t, m.Uninstall(ctx, s.Name))
	fails(t, m.Uninstall(ctx, s.Name), "no service")
	log, err := os.ReadFile(m.Systemctl + ".log")
	must(t, err)
	const lookUp = "show --property=FragmentPath U\n"
	want := lookUp + lookUp + "daemon-reload\nenable U\nstart U\nshow --property=SubState U\nstop U\ndisable --now U\ndaemon-reload\n" + lookUp
	if got := strings.ReplaceAll(string(log), "dxp-agent.service", "U"); got != want {
		t.Errorf("systemctl was told\n%s", got)
	}

	must(t, os.WriteFile(m.path("ssh"), []byte("[Unit]\n"), 0o600))
	fails(t, m.Uninstall(ctx, "ssh"), "left alone")
	fails(t, m.Stop(ctx, "packaged"), "manage it with systemctl")
	for _, s.Name = range []string{"ssh", "packaged"} {
		fails(t, m.Install(ctx, s), "left alone")
	}
}

func TestLoadEnvironment(t *testing.T) {
	path := filepath.Join(t.TempDir(), "env")
	must(t, os.WriteFile(path, []byte("\ufeffA=b=c\r\n# note\r\n\r\nB = \" d \"\r\n"), 0o600))
	got, err := LoadEnvironment(path)
	if must(t, err); !maps.Equal(got, map[string]string{"A": "b=c", "B": " d "}) {
		t.Errorf("read %q", got)
	}
	must(t, os.WriteFile(path, []byte("A=b\nsecret\n"), 0o600))
	_, err = LoadEnvironment(path)
	fails(t, err, "env:2 is not")
}
