//go:build linux

package test

import (
	"strings"
	"testing"

	"dxp/bench/launch"
)

func TestServiceInstallPrintsItsUnit(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	install := func(args ...string) command {
		return s.dxp(append([]string{"service", "install", "--print"}, args...)...)
	}
	unit, log := install("--user", "dxp", "--env-file", s.write("secrets", "PASSWORD=hunter2\n"), "serve", "--data", "/etc/my data", "--listen", ":443").
		env("DXP_AMQP=:5672").exits(0)
	contains(t, unit, `"serve" "--data" "/etc/my data" "--listen" ":443"`, "User=dxp\n", "SyslogIdentifier=dxp\n", "EnvironmentFile="+s.path("secrets"),
		"WorkingDirectory="+s.Dir, `ReadWritePaths="-/etc/my data"`, "AmbientCapabilities=CAP_NET_BIND_SERVICE")
	contains(t, log, "DXP_AMQP is set here")
	equal(t, strings.Contains(unit, "hunter2"), false)

	for cause, args := range map[string][]string{
		"cannot be a service": {"send", "orders"},
		"unknown flag":        {"serve", "--lissen", ":1"},
		"where the files go":  {"agent", "out"},
		"leave out --once":    {"agent", "out", "--to", "q", "--once"},
		"holds a secret":      {"agent", "out", "--to", "q", "--url", "https://me:hunter2@hub"},
		"cannot name":         {"--name", "a/b", "serve"},
	} {
		_, log := install(args...).exits(2)
		contains(t, log, cause)
	}
}

func TestTheAgentProgramEnrolsShipsAndInstallsItself(t *testing.T) {
	t.Parallel()
	h := startHub(t, "queues: {surface: {}}\napps: {station: {send: [surface]}}", "--tls")
	program, err := launch.Build(h.context(), "dxp/cmd/dxp-agent", t.TempDir())
	must(t, err)
	station := &site{launch.Site{Program: program, Dir: h.Dir}, t}
	h.write("out/a.csv", "1,2\n")
	station.dxp("enrol", h.dxp("token", "station").ok()).ok()
	args := []string{"agent", "out", "--to", "surface", "--profile", "station.json", "--settle", "1ms", "--limit", "1MB"}
	station.dxp(append(args, "--once")...).ok()
	equal(t, h.dxp("receive", "surface", "--count", "1").ok(), "1,2\n\n")
	unit := station.dxp(append([]string{"service", "install", "--print"}, args...)...).ok()
	contains(t, unit, `ExecStart="`+program+`" "agent" "out"`, "SyslogIdentifier=dxp-agent\n")
}
