// Package node wires the parts of dxp together, and starts and stops them.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"dxp/client"
	"dxp/internal/adapter"
	"dxp/internal/alert"
	"dxp/internal/archive"
	"dxp/internal/backup"
	"dxp/internal/bridge"
	"dxp/internal/cluster"
	"dxp/internal/collect"
	"dxp/internal/config"
	"dxp/internal/endpoint"
	"dxp/internal/endpoint/ftp"
	"dxp/internal/endpoint/rest"
	"dxp/internal/endpoint/rpc"
	"dxp/internal/endpoint/soap"
	"dxp/internal/exchange"
	"dxp/internal/filetree"
	"dxp/internal/link"
	"dxp/internal/load"
	"dxp/internal/metrics"
	"dxp/internal/monitor"
	"dxp/internal/overview"
	"dxp/internal/presence"
	"dxp/internal/publish"
	"dxp/internal/recent"
	"dxp/internal/registry"
	"dxp/internal/users"
)

// AdminProfile is the name of the administrator's profile in a data folder.
const AdminProfile = "admin.json"

// Options are what is local to a node's process.
type Options struct {
	exchange.Options
	// Apply is a configuration file to apply before serving.
	Apply  *config.Source
	Listen string
	// Parent is the file with the profile by which a gateway reaches its parent.
	Parent string
	// Ports are by protocol.
	Ports map[string]*Port
	// Advertise is the name in profiles, certificates and passive FTP.
	Advertise string
	// HostKeys are files with private SSH keys, to use from now on in place of the node's own.
	HostKeys []string
	// PassivePorts are for FTP's data connections.
	PassivePorts ftp.PortRange
	// Commands is the folder whose programs adapters may run, or "" for none.
	Commands string
	// Welcome is given a link into the portal, at each start until an administrator has another way in.
	Welcome func(link string)
	Security
	// Cluster is for StartMember.
	Cluster cluster.Options

	// A member of a cluster keeps these from one turn as the active one to the next, and has opened the exchange.
	member *Member
	gates  map[string]*gate
	recent *recent.Log
	opened *exchange.Exchange
}

// Node is a running node.
type Node struct {
	Exchange *exchange.Exchange
	// Member is nil unless the node is a cluster.
	Member *Member
	// Admin is the administrator's profile.
	Admin client.Profile
	// Addresses are where the protocols of Options.Ports are served.
	Addresses map[string]string
	Loads     *load.Manager
	Bridges   *bridge.Manager
	Adapters  *adapter.Manager
	Backup    *backup.Source
	Backups   *backup.Scheduler
	Files     *filetree.Tree
	Links     *link.Manager
	Monitor   *monitor.Monitor // nil unless Options.Trace is set
	Users     *users.Service
	Agents    *presence.Registry
	Registry  *registry.Registry
	Alerts    *alert.Manager
	Metrics   *metrics.Source

	log    *slog.Logger
	recent *recent.Log
	guard  *guard
	stops  []func() error // in the order of starting
}

// Start returns once the node takes work.
func Start(options Options) (*Node, error) {
	if options.recent == nil {
		options.Log, options.recent = recent.Tee(cmp.Or(options.Log, slog.Default()))
	}
	n := &Node{log: options.Log, recent: options.recent, Exchange: options.opened, Member: options.member}
	if n.Exchange != nil {
		n.stops = append(n.stops, n.Exchange.Close)
	}
	if err := n.start(options); err != nil {
		return nil, errors.Join(err, n.Stop())
	}
	return n, nil
}

func (n *Node) start(options Options) error {
	if err := cmp.Or(options.Check(), options.nameAfterParent()); err != nil {
		return err
	}
	// The ports come first, so that a busy one is reported before a long recovery.
	door, err := options.listen(options.Listen, "listen")
	if err != nil {
		return err
	}
	n.onStop(door.close)
	ports, err := n.listenOnPorts(options)
	if err != nil {
		return err
	}

	if err := n.openExchange(options); err != nil {
		return err
	}
	if err := n.startGuard(options, door); err != nil {
		return err
	}
	if err := n.startUsers(n.guard.url, options.Welcome); err != nil {
		return err
	}
	kept, err := archive.OpenFor(n.Exchange)
	if err != nil {
		return err
	}
	n.stops = append(n.stops, kept.Close)
	if err := n.openFiles(); err != nil {
		return err
	}
	n.startLinks(options)
	n.onStop(n.Links.Stop)
	if err := n.startMonitor(); err != nil {
		return err
	}
	folders := &watcher{exchange: n.Exchange, log: n.log}
	if err := n.startStorage(kept, folders); err != nil {
		return err
	}
	n.Agents = presence.Start(n.Exchange, n.Links, n.log)
	n.onStop(n.Agents.Stop)
	routes := n.routes()
	for name, port := range ports {
		if err := n.serveProtocol(name, port, options, routes); err != nil {
			return err
		}
	}
	n.startRegistry()
	parts := n.startWorkers(kept, options.Commands)
	n.startAlerts(parts)
	n.serveMainDoor(door, routes, parts)

	// Stop goes backwards: these end before the servers do, so that no consumer's loss is held against its messages.
	for _, stop := range []func(){
		n.Exchange.EndConsumers, n.Links.Stop, n.Loads.Stop, n.Bridges.Stop, n.Adapters.Stop, parts.Publications.Stop, parts.Collections.Stop,
		door.close, folders.start(), n.Alerts.Stop,
	} {
		n.onStop(stop)
	}
	return nil
}

// openExchange takes the exchange that a cluster's member has opened, or else opens it, and applies the configuration file.
func (n *Node) openExchange(options Options) (err error) {
	if n.Exchange != nil {
		err = n.Member.storeRoster(context.Background(), n.Exchange, "")
	} else if n.Exchange, err = exchange.Open(options.Options); err == nil {
		n.stops = append(n.stops, n.Exchange.Close)
	}
	if err == nil && options.Apply != nil {
		_, err = n.Exchange.System().Apply(context.Background(), *options.Apply, exchange.ApplyOptions{})
	}
	return err
}

// startWorkers returns them with the other parts that a status reads.
func (n *Node) startWorkers(kept *archive.Store, commands string) overview.Parts {
	x := n.Exchange
	n.Loads = load.Start(x, kept, commands, n.log)
	n.Bridges = bridge.Start(x, n.log)
	n.Adapters = adapter.Start(x, commands, n.log)
	return overview.Parts{
		Exchange: x, Monitor: n.Monitor, Users: n.Users, Files: n.Files, Archive: kept, Backups: n.Backups, Agents: n.Agents,
		Loads: n.Loads, Bridges: n.Bridges, Adapters: n.Adapters, Publications: publish.Start(x, n.log), Collections: collect.Start(x, n.log),
	}
}

// serveMainDoor serves RPC, REST and the portal beside the routes that it is given.
func (n *Node) serveMainDoor(d *door, routes *http.ServeMux, parts overview.Parts) {
	admin := &rpc.Admin{Parts: parts, Alerts: n.Alerts, Links: n.Links, Recent: n.recent, Backup: n.Backup, Kept: parts.Archive, Registry: n.Registry}
	rpcServer := rpc.NewServer(n.Exchange, nil, admin)
	restServer := &rest.Server{Parts: parts, Alerts: n.Alerts, Metrics: n.Metrics, Kept: parts.Archive, Registry: n.Registry}
	restServer.Mount(routes)
	n.onStop(restServer.Stop)
	n.servePortal(routes, parts, n.guard.Reach)
	httpServer := &http.Server{
		Handler: routes, ReadHeaderTimeout: endpoint.LoginTime, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(n.log.Handler(), slog.LevelDebug),
	}
	endpoint.TrackCallers(n.Exchange, httpServer)
	d.ration = n.Exchange.Greet
	d.serve(rpcServer.Serve, httpServer.Serve, n.log)
	n.stops = append(n.stops, httpServer.Close)
	n.onStop(rpcServer.Stop)
}

func (n *Node) onStop(stop func()) {
	n.stops = append(n.stops, func() error {
		stop()
		return nil
	})
}

// Stop stops the node. If its journal has failed, the error says why.
func (n *Node) Stop() (err error) {
	for _, stop := range slices.Backward(n.stops) {
		err = errors.Join(err, stop())
	}
	n.stops = nil
	return err
}

func serveHealth(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") }

func (n *Node) routes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.Handle("/soap", soap.NewHandler(n.Exchange))
	routes.HandleFunc("GET /healthz", serveHealth)
	if n.Member != nil {
		n.Member.mount(routes)
	}
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if why := n.notReady(); why != "" {
			http.Error(w, why, http.StatusServiceUnavailable)
		} else {
			_, _ = fmt.Fprintln(w, "ready")
		}
	})
	return routes
}
