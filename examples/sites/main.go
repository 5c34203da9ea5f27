// Command sites runs a hub and two gateways from source, sends between them, and cuts a line.
// On a terminal it keeps running until Ctrl-C. It leaves nothing behind.
package main

import (
	"context"
	_ "embed" // for the configuration
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"dxp/bench/launch"
	"dxp/client"
	"dxp/examples/internal/demo"
	"dxp/internal/nettest"
)

//go:embed dxp.yaml
var configuration []byte

func main() { demo.Main(show) }

func show(ctx context.Context, d *demo.Demo) error {
	if err := os.WriteFile(filepath.Join(d.Dir, "dxp.yaml"), configuration, 0o600); err != nil {
		return err
	}
	hub, err := d.Serve(d.Starting, "--apply", "dxp.yaml", "--tls")
	if err != nil {
		return err
	}
	defer hub.Kill()
	if _, err := d.Key(d.Starting, "office"); err != nil {
		return err
	}
	east, err := startGateway(d, hub, "east", "shop")
	if err != nil {
		return err
	}
	defer east.stop()
	west, err := startGateway(d, hub, "west", "warehouse")
	if err != nil {
		return err
	}
	defer west.stop()
	d.Say("The hub is at %s, the gateway east at %s, and west at %s.", hub.Admin.URLs[0], east.Admin.URLs[0], west.Admin.URLs[0])

	t := &tour{Demo: d}
	t.say("The shop, at east, sends to the head office and to the warehouse at west. It names queues, not places.")
	t.run("send", "sales", "3-umbrellas", "--profile", "shop.json")
	t.run("send", "orders", "order-1", "--profile", "shop.json")
	t.run("receive", "sales", "--count", "1", "--profile", "office.json")
	t.run("receive", "orders", "--count", "1", "--profile", "warehouse.json")

	t.say("Now the line to west is cut. The shop goes on, and its orders wait at the hub.")
	west.line.Cut()
	t.run("send", "orders", "order-2", "--profile", "shop.json")
	t.run("send", "orders", "order-3", "--profile", "shop.json")
	t.routes(`(?m)^west .* 2 \(.*offline`)

	t.say("The line is back. Each order arrives once, in order.")
	west.line.Mend()
	t.run("receive", "orders", "--count", "2", "--profile", "warehouse.json")
	t.routes(`(?m)^west [^(]* online`)
	if t.err == nil && d.Stay {
		t.say(nextWhileRunning, d.Dir)
		<-ctx.Done()
	}
	return t.err
}

// gateway is a site's node, and its line to the hub.
type gateway struct {
	*launch.Hub
	line *nettest.Proxy
}

func (g gateway) stop() {
	g.Kill()
	g.line.Close()
}

// startGateway also writes the profile of the site's app.
func startGateway(d *demo.Demo, hub *launch.Hub, name, app string) (g gateway, err error) {
	site := launch.Site{Program: d.Program, Dir: filepath.Join(d.Dir, name)}
	parentFile, parentErr := d.Key(d.Starting, name)
	appFile, appErr := d.Key(d.Starting, app)
	if err := errors.Join(parentErr, appErr, os.Mkdir(site.Dir, 0o700)); err != nil {
		return g, err
	}
	if g.line, err = nettest.Listen(strings.TrimPrefix(hub.Admin.URLs[0], "https://"), nettest.Link{RoundTrip: 30 * time.Millisecond}); err != nil {
		return g, err
	}
	if err = redirect(parentFile, "https://"+g.line.Address()); err == nil {
		g.Hub, err = site.Serve(d.Starting, "--parent", parentFile)
	}
	if err != nil {
		g.line.Close()
	} else if err = redirect(appFile, g.Admin.URLs[0]); err != nil {
		g.stop()
	}
	return g, err
}

// redirect gives a profile another address.
func redirect(file, url string) error {
	profile, err := client.LoadProfile(file)
	if err != nil {
		return err
	}
	profile.URLs = []string{url}
	return os.WriteFile(file, profile.JSON(), 0o600)
}

// tour shows commands and what they print, until the first fails.
type tour struct {
	*demo.Demo
	err error
}

func (t *tour) say(format string, args ...any) {
	if t.err == nil {
		t.Say("\n"+format+"\n", args...)
	}
}

func (t *tour) run(args ...string) { t.runUntil(regexp.MustCompile(""), args...) }

// routes waits until the table shows what has just happened.
func (t *tour) routes(expected string) { t.runUntil(regexp.MustCompile(expected), "routes") }

func (t *tour) runUntil(expected *regexp.Regexp, args ...string) {
	if t.err != nil {
		return
	}
	var out []byte
	t.err = launch.Await(t.Starting, 50*time.Millisecond, func() (_ bool, err error) {
		out, err = launch.Output(t.Command(t.Starting, args...))
		return expected.Match(out), err
	})
	t.Say("  $ dxp %s\n  %s", strings.Join(args, " "), strings.ReplaceAll(strings.TrimSpace(string(out)), "\n", "\n  "))
}

const nextWhileRunning = `Try this in another terminal:

  cd %s
  ./dxp put orders dxp.yaml --profile shop.json
  ./dxp status --node west
  ./dxp get orders received --count 1 --profile warehouse.json
  ./dxp log east

Ctrl-C stops the demo and deletes that folder.`
