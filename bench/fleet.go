package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"dxp/bench/launch"
	"dxp/bench/markdown"
	"dxp/bench/rig"
	"dxp/client"
	"dxp/internal/agent"
	"dxp/internal/exchange"
	"dxp/internal/node"
	"dxp/message"
	"dxp/proto/dxp/v1"
)

// fleet is a hub's process, and the agents and gateways around it, which run in this one.
type fleet struct {
	*rig.Node
	agents, gateways int
	stations         []string         // each agent's folder
	sites            []*client.Client // an app on each gateway
}

const fleetPeriods = 3

func fleetScenario(s scale) scenario {
	agents, gateways, period := s.of(2000), s.of(100), s.time(time.Minute)
	return scenario{
		name: "fleet",
		job: fmt.Sprintf("One hub has %s managed agents and %s gateways, each with an account of its own and on TLS. Each sends a file of 5 KB every %v, %d times, all in the same moment",
			markdown.Count(agents), markdown.Count(gateways), period, fleetPeriods),
		contenders: []contender{{"dxp", func(r *rig.Round) ([]figure, error) {
			f := &fleet{agents: agents, gateways: gateways}
			if err := f.start(r); err != nil {
				return nil, err
			}
			wall, cpu, err := r.Timed(func() error { return f.work(period) }, f.ID())
			if err != nil {
				return nil, err
			}
			used, err := rig.MemoryOf(f.ID())
			return []figure{
				{name: "hub's RSS, MB", value: used.Now},
				{name: "hub's peak RSS, MB", value: used.Peak},
				{name: "hub's CPU, % of a core", value: 100 * cpu.Seconds() / wall.Seconds()},
			}, errors.Join(err, f.awaitOnline())
		}}},
	}
}

func (f *fleet) config() string {
	var gateways, apps strings.Builder
	for i := range f.gateways {
		fmt.Fprintf(&gateways, "  site-%d: {}\n", i)
		fmt.Fprintf(&apps, "  office-%d: {gateways: [site-%[1]d], send: [work]}\n", i)
	}
	for i := range f.agents {
		fmt.Fprintf(&apps, "  station-%d: {send: [work], watch: {out: {to: work, settle: 0s}}}\n", i)
	}
	return fmt.Sprintf("queues: {work: {}}\ngateways:\n%sapps:\n  bench: {receive: [work]}\n%s", &gateways, &apps)
}

func (f *fleet) start(r *rig.Round) (err error) {
	if f.Node, err = r.StartHub(f.config(), "--tls"); err != nil {
		return err
	}
	for i := range f.gateways {
		if err := f.startSite(i); err != nil {
			return err
		}
	}
	ctx, stop := context.WithCancel(r.Ctx)
	var running errgroup.Group
	defer r.AtEnd(func() error {
		stop()
		return running.Wait()
	})
	for i := range f.agents {
		profile, err := f.key(fmt.Sprint("station-", i))
		if err != nil {
			return err
		}
		c, err := f.Dial(profile)
		station := agent.Station{Root: r.Path(filepath.Join(profile.Name, "out")), State: r.Path(filepath.Join(profile.Name, "state"))}
		if err = errors.Join(err, os.MkdirAll(station.Root, 0o700)); err != nil {
			return err
		}
		f.stations = append(f.stations, station.Root)
		running.Go(func() error { return agent.Manage(ctx, c, station) })
	}
	return f.awaitOnline()
}

func (f *fleet) key(account string) (client.Profile, error) {
	key, err := dxpv1.NewAdminClient(f.AdminClient.Conn()).NewProfile(f.Round.Ctx, &dxpv1.NewProfileRequest{Name: account})
	return client.Profile{URLs: f.Admin.URLs, CA: f.Admin.CA, Name: account, Secret: key.GetSecret()}, err
}

func (f *fleet) startSite(i int) error {
	r := f.Round
	app, appErr := f.key(fmt.Sprint("office-", i))
	parent, err := f.key(fmt.Sprint("site-", i))
	file := r.Path(parent.Name + ".json")
	if err := errors.Join(appErr, err, os.WriteFile(file, parent.JSON(), 0o600)); err != nil {
		return err
	}
	gateway, err := node.Start(node.Options{Options: exchange.Options{Dir: r.Path(parent.Name), Log: slog.New(slog.DiscardHandler)}, Listen: "127.0.0.1:0", Parent: file})
	if err != nil {
		return err
	}
	r.AtEnd(gateway.Stop)
	select {
	case <-gateway.Links.Configured():
	case <-r.Ctx.Done():
		return context.Cause(r.Ctx)
	}
	c, err := f.Dial(client.Profile{URLs: gateway.Admin.URLs, Name: app.Name, Secret: app.Secret})
	f.sites = append(f.sites, c)
	return err
}

func (f *fleet) awaitOnline() error {
	ctx, conn := f.Round.Ctx, f.AdminClient.Conn()
	return launch.Await(ctx, 100*time.Millisecond, func() (bool, error) {
		listed, listErr := dxpv1.NewAgentsClient(conn).ListAgents(ctx, &dxpv1.ListAgentsRequest{})
		routes, err := dxpv1.NewNetworkClient(conn).Routes(ctx, &dxpv1.RoutesRequest{})
		away := slices.ContainsFunc(listed.GetAgents(), func(a *dxpv1.Agent) bool { return a.GetState() != "online" }) ||
			slices.ContainsFunc(routes.GetRoutes(), func(r *dxpv1.Route) bool { return !r.GetOnline() })
		return len(listed.GetAgents()) == f.agents && !away, errors.Join(listErr, err)
	}, f.Process)
}

// work checks that each period brings exactly one file from every sender.
func (f *fleet) work(period time.Duration) error {
	r := f.Round
	c, err := f.Connect()
	if err != nil {
		return err
	}
	receiver, err := c.Receive(r.Ctx, rig.WorkQueue, client.ReceiveOptions{})
	if err != nil {
		return err
	}
	content := rig.NewWorkload(r.Random(), 5).Lines[:5000]
	for i := range fleetPeriods {
		name, end := fmt.Sprint(i, ".dat"), time.Now().Add(period)
		for _, dir := range f.stations {
			draft := filepath.Join(dir, name+".part")
			err = errors.Join(err, os.WriteFile(draft, content, 0o600), os.Rename(draft, filepath.Join(dir, name)))
		}
		for _, site := range f.sites {
			_, sendErr := site.Send(r.Ctx, rig.WorkQueue, &message.Message{File: &message.File{Name: name}, Body: content})
			err = errors.Join(err, sendErr)
		}
		for senders := map[string]bool{}; err == nil && len(senders) < f.agents+f.gateways; {
			d, err := receiver.Next(r.Ctx)
			if err != nil {
				return err
			} else if senders[d.Sender] || d.File.Name != name || !slices.Equal(d.Body, content) {
				return fmt.Errorf("%s has sent %s twice, or wrongly", d.Sender, d.File.Name)
			}
			senders[d.Sender] = true
			d.Ack()
		}
		if err = errors.Join(err, r.Pause(time.Until(end))); err != nil {
			return err
		}
	}
	return receiver.Close(r.Ctx)
}
