package command

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/agent"
	"dxp/internal/resident"
)

// agentCommand is the flags of dxp agent.
type agentCommand struct {
	conn    Connection
	limit   Bandwidth
	sealing Sealing
	options agent.Options
	routes  []string
	timeout time.Duration
	managed bool
	station agent.Station
}

// NewAgent returns the command that watches a folder.
func NewAgent(conn Connection) *cobra.Command {
	a := agentCommand{conn: conn}
	cmd := &cobra.Command{
		Use:   "agent DIR --to DEST",
		Short: "Watch a folder, and ship each file once its writer has finished",
		Long: `Watch a folder and its subfolders, and ship each new or changed file exactly once.
The agent rides out outages, and leaves the files where they are unless told otherwise.
It skips links, dot files and temporary names such as *.part and *.tmp.

A GLOB without a slash matches a file's name at any depth; ** matches any run of folders.
With --managed, the hub says which folders within DIR to ship, and where to.`,
		Example: `  dxp agent /data/out --to surface --profile station.json
  dxp agent /data/out --to surface --route 'radar/**=radar' --exclude '*.bak' -p station=54511
  dxp agent /data/logger --to surface --follow '*.dat'
  dxp agent /data/out --to surface --once --timeout 10m --move-to /data/sent
  dxp agent /data --managed --profile station.json`,
		Args:    cobra.ExactArgs(1),
		PreRunE: a.check,
		RunE:    a.run,
	}
	o, flags := &a.options, cmd.Flags()
	flags.StringVar(&o.To, "to", "", "send files to `DEST`")
	flags.StringArrayVar(&a.routes, "route", nil, "send matching files elsewhere, as `GLOB=DEST`; repeatable, and the first match wins")
	flags.StringArrayVar(&o.Include, "include", nil, "ship only files that match `GLOB`, and followed ones; repeatable")
	flags.StringArrayVar(&o.Exclude, "exclude", nil, "skip files and folders that match `GLOB`; repeatable")
	flags.StringArrayVar(&o.Follow, "follow", nil, "ship only the new whole lines of files that match `GLOB`; repeatable")
	flags.DurationVar(&o.Settle, "settle", agent.DefaultSettle, "how long a file must stay unchanged to count as finished")
	flags.DurationVar(&o.Scan, "scan", agent.DefaultScan, "the shortest pause between full scans")
	flags.BoolVar(&o.Once, "once", false, "exit when the node has acknowledged every file now in the folder")
	flags.DurationVar(&a.timeout, "timeout", 0, "with --once, fail after this long (default: wait for ever)")
	flags.BoolVar(&o.Delete, "delete", false, "delete each file once the node has acknowledged it")
	flags.StringVar(&o.MoveTo, "move-to", "", "move each file to `DIR` once the node has acknowledged it")
	flags.StringVar(&o.State, "state", "", "keep the record of what was shipped in `DIR` (default: in your home, one for each folder and DEST)")
	flags.BoolVar(&a.managed, "managed", false, "take folders and patterns from the app's watch setting on the hub, within DIR")
	flags.BoolVar(&a.station.MayClear, "allow-clearing", false, "with --managed, let the hub have shipped files deleted or moved")
	BindProperties(cmd, &o.Properties)
	a.conn.Bind(cmd)
	a.limit.Bind(cmd)
	BindLog(cmd)
	a.sealing.BindSending(cmd)
	return cmd
}

func (a *agentCommand) check(cmd *cobra.Command, args []string) error {
	a.options.Dir = args[0]
	switch {
	case a.managed:
		for _, name := range []string{"to", "route", "include", "exclude", "follow", "settle", "delete", "move-to", "once", "timeout"} {
			if cmd.Flags().Changed(name) {
				return Usagef("--%s does not go with --managed, which keeps running and takes its folders from the app's watch setting on the hub", name)
			}
		}
		return nil
	case a.station.MayClear:
		return Usagef("--allow-clearing goes with --managed: without it, give --delete or --move-to")
	case a.options.To == "":
		return Usagef("say where the files go, with --to DEST")
	case a.timeout < 0 || a.timeout > 0 && !a.options.Once:
		return Usagef("--timeout takes a positive time, and goes with --once")
	}
	for _, route := range a.routes {
		at := strings.LastIndexByte(route, '=')
		if at < 0 {
			return Usagef("write the route %q as GLOB=DEST, like '*.h5=radar'", route)
		}
		a.options.Routes = append(a.options.Routes, agent.Route{Pattern: route[:at], To: route[at+1:]})
	}
	if err := a.options.Check(); err != nil {
		return Usagef("%w", err)
	}
	return nil
}

func (a *agentCommand) run(cmd *cobra.Command, _ []string) error {
	a.options.Log = NewLogger(cmd)
	c, err := a.conn.Dial(client.WithLimit(int64(a.limit)))
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }() // the agent has recorded what was unfinished
	if err := a.sealing.Apply(c, a.conn.ProfilePath()); err != nil {
		return err
	}
	if !a.options.Once && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40) // most of its heap is the list of files, which would otherwise count twice
	}
	if !a.options.Once {
		defer time.AfterFunc(time.Second, resident.Trim).Stop() // by then it has connected
	}
	ctx := cmd.Context()
	if s, o := a.station, a.options; a.managed {
		s.Root, s.State, s.Properties, s.Scan, s.Log, s.Secrets = o.Dir, o.State, o.Properties, o.Scan, o.Log, []string{a.conn.ProfilePath(), a.sealing.keysPath(a.conn.ProfilePath())}
		return agent.Manage(ctx, c, s)
	}
	if a.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, a.timeout, fmt.Errorf("gave up after %s", a.timeout))
		defer cancel()
	}
	shipped, err := agent.Run(ctx, c, a.options)
	if err == nil || shipped != (agent.Summary{}) {
		a.options.Log.Info("shipped", "files", shipped.Files, "pieces", shipped.Pieces, "bytes", shipped.Bytes)
	}
	return err
}
