package rig

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"dxp/bench/launch"
	"dxp/client"
	"dxp/internal/nettest"
)

// SitesConfig takes the home of the queue.
const SitesConfig = `
gateways: {east: {}, west: {}}
queues: {work: {home: %s}}
apps: {bench: {gateways: [east, west], send: [queue/work], receive: [queue/work]}}
`

// StartGateway returns a node like the hub, whose profile is that of the same app.
func (h *Node) StartGateway(name string, line nettest.Link, flags ...string) (*Node, error) {
	r := h.Round
	site := launch.Site{Program: r.Program, Dir: r.Path(name)}
	parentFile, err := r.Key(r.Ctx, name)
	if err != nil {
		return nil, err
	}
	parent, parentErr := client.LoadProfile(parentFile)
	app, appErr := client.LoadProfile(h.ProfileFile)
	scheme, address, _ := strings.Cut(h.Admin.URLs[0], "://")
	address, err = r.Across(line, address)
	parent.URLs = []string{scheme + "://" + address}
	if err := errors.Join(parentErr, appErr, err, os.Mkdir(site.Dir, 0o700), os.WriteFile(parentFile, parent.JSON(), 0o600)); err != nil {
		return nil, err
	}
	g := &Node{Round: r, ProfileFile: filepath.Join(site.Dir, "bench.json")}
	if g.Hub, err = site.Serve(r.Ctx, append(flags, "--parent", parentFile)...); err != nil {
		return nil, err
	}
	r.killAtEnd(g.Process)
	app.URLs, app.CA = g.Admin.URLs, g.Admin.CA
	g.AdminClient, err = g.Dial(g.Admin)
	return g, errors.Join(err, os.WriteFile(g.ProfileFile, app.JSON(), 0o600))
}

// Across returns the address by which a line leads to a server. The zero line is no proxy at all.
func (r *Round) Across(line nettest.Link, server string) (string, error) {
	if line == (nettest.Link{}) {
		return server, nil
	}
	proxy, err := nettest.Listen(server, line)
	if err != nil {
		return "", err
	}
	r.AtEnd(func() error { proxy.Close(); return nil })
	return proxy.Address(), nil
}
