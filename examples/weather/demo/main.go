// Command demo runs the weather example from source: a station's folder, an agent, a hub and rows in SQLite.
// On a terminal it keeps running until Ctrl-C. It leaves nothing behind.
package main

import (
	"context"
	"os"
	"path/filepath"

	"dxp/bench/launch"
	"dxp/examples/internal/demo"
	"dxp/examples/weather"
)

func main() { demo.Main(show) }

func show(ctx context.Context, d *demo.Demo) error {
	site, starting, say := d.Site, d.Starting, d.Say
	if err := writeExample(starting, site); err != nil {
		return err
	}

	hub, err := site.Serve(starting, "--apply", "dxp.yaml")
	if err != nil {
		return err
	}
	defer hub.Kill()
	say("A hub is up at %s.", hub.Admin.URLs[0])

	profile, err := site.Key(starting, "station-001")
	if err != nil {
		return err
	}
	agent, err := launch.Start(site.Command(ctx, "agent", "station", "--to", "queue/stations", "--profile", profile, "--state", "agent-state"))
	if err != nil {
		return err
	}
	defer agent.Kill()
	say("Station 001's agent watches the folder station, and the hub its own inbox. Both hold synthetic readings.")

	sample, err := awaitRows(starting, filepath.Join(site.Dir, "observations.db"), hub.Process, agent)
	if err != nil {
		return err
	}
	say("\n%d rows are in the table observations. The latest of each station:\n\n%s", weather.Rows, sample)
	if !d.Stay {
		say(nextOnYourOwn)
		return nil
	}
	say(nextWhileRunning, site.Dir)
	<-ctx.Done()
	return nil
}

// writeExample moves one station's sample out of the hub's own folder, so that it comes through the agent.
func writeExample(ctx context.Context, site launch.Site) error {
	if _, err := launch.Output(site.Command(ctx, "init")); err != nil {
		return err
	}
	const sample = "001-2026-01-15.csv"
	station := filepath.Join(site.Dir, "station")
	if err := os.Mkdir(station, 0o755); err != nil {
		return err
	}
	return os.Rename(filepath.Join(site.Dir, "inbox", sample), filepath.Join(station, sample))
}

const nextWhileRunning = `Try this in another terminal:

  cd %s
  sed s/01-15/01-16/ station/001-2026-01-15.csv > station/next-day.csv   # 24 more rows
  sqlite3 observations.db 'select count(*) from observations'
  cp inbox/002-2026-01-15.csv station/                                   # not its own: a dead letter
  ./dxp dead list
  ./dxp status

Ctrl-C stops the demo and deletes that folder.`

const nextOnYourOwn = `To run it yourself, and keep the result:

  go install ./cmd/dxp
  mkdir weather && cd weather
  dxp init
  dxp serve --apply dxp.yaml`
