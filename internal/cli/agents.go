package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/presence"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

// agents is run for the calls about agents.
func (c *connection) agents(cmd *cobra.Command, f func(pb.AgentsClient) error) error {
	return c.run(cmd, func(dialed *client.Client) error { return wire.FromStatus(f(pb.NewAgentsClient(dialed.Conn()))) })
}

func newAgentsCommand() *cobra.Command {
	var conn connection
	var list listing
	cmd := &cobra.Command{
		Use:   "agents",
		Short: "Show the agents, and how they fare",
		Long: `Show each agent that has reached this node or a gateway below it. BACKLOG is the files that waited
at its last report. SKEW is how far its clock is ahead of this node's.`,
		Example: "  dxp agents --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return conn.agents(cmd, func(agents pb.AgentsClient) error {
				response, err := agents.ListAgents(cmd.Context(), &pb.ListAgentsRequest{})
				if err != nil {
					return err
				}
				list.start(cmd.OutOrStdout(), "APP", "HOST", "FOLDER", "NODE", "ADDRESS", "VERSION", "LAST SEEN", "SKEW", "BACKLOG", "STATE")
				for _, listed := range response.GetAgents() {
					a := readAgent(listed)
					_ = list.add(a, a.App, a.Host, a.Folder, a.Node, a.Address, a.Version, showTime(a.LastSeen), // finish reports it
						fmt.Sprintf("%+.1f s", a.SkewSeconds), a.Backlog, withCause(string(a.State), a.Trouble))
				}
				return list.finish(cmd, "No agent has reported yet: start one with 'dxp agent'.")
			})
		},
	}
	conn.bind(cmd)
	list.bind(cmd)
	cmd.AddCommand(newForgetAgentsCommand())
	return cmd
}

func readAgent(a *pb.Agent) presence.Agent {
	r := a.GetReport()
	return presence.Agent{
		App: a.GetApp(), Node: a.GetNode(), Address: a.GetAddress(), State: presence.State(a.GetState()),
		LastSeen: wire.FromTime(a.GetLastSeen()).UTC().Truncate(time.Second), SkewSeconds: a.GetSkewSeconds(),
		Report: presence.Report{
			ID: r.GetId(), Host: r.GetHost(), Folder: r.GetFolder(), Version: r.GetVersion(), Managed: r.GetManaged(), Once: r.GetOnce(), Backlog: r.GetBacklog(), Trouble: r.GetTrouble(),
		},
	}
}

func newForgetAgentsCommand() *cobra.Command {
	var conn connection
	cmd := &cobra.Command{
		Use:     "forget APP",
		Short:   "Take an app's agents that are not online off the list",
		Long:    "Take an app's agents that are not online off the list, so that no resend waits for them. One that connects again is listed again.",
		Example: "  dxp agents forget station-54511",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return conn.agents(cmd, func(agents pb.AgentsClient) error {
				response, err := agents.ForgetAgents(cmd.Context(), &pb.ForgetAgentsRequest{App: args[0]})
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), response.GetCount())
				}
				return err
			})
		},
	}
	conn.bind(cmd)
	return cmd
}

func newResendCommand() *cobra.Command {
	var conn connection
	var list listing
	var from, until pastTime
	var pattern string
	var show bool
	cmd := &cobra.Command{
		Use:   "resend APP --from TIME",
		Short: "Have a station's agents send the files of a period again",
		Long: `Have an app's agents send the files again that were modified in a period, and print the request's id.
The request waits on disk for agents that are offline, and each does it once. Loads pass over the files that they have.`,
		Example: "  dxp resend station-54511 --from 2026-03-01 --until 2026-03-08 --pattern '*.csv'\n  dxp resend --list",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if show {
				return conn.agents(cmd, func(agents pb.AgentsClient) error { return listResends(cmd, agents, &list, args) })
			}
			if until.at.IsZero() {
				until.at = time.Now()
			}
			if len(args) == 0 || from.at.IsZero() || !from.at.Before(until.at) {
				return usagef("name an app, and give --from a time before --until or before now")
			}
			return conn.agents(cmd, func(agents pb.AgentsClient) error {
				resend, err := agents.AskResend(cmd.Context(), &pb.ResendRequest{App: args[0], From: from.wire(), Until: until.wire(), Pattern: pattern})
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), resend.GetId())
				}
				return err
			})
		},
	}
	conn.bind(cmd)
	list.bind(cmd)
	cmd.Flags().Var(&from, "from", "files modified from this `TIME` on: 2026-03-01, 2026-03-01T06:00:00Z, or 36h or 2d ago")
	cmd.Flags().Var(&until, "until", "files modified before this `TIME` (default now)")
	cmd.Flags().StringVar(&pattern, "pattern", "", "only files that match `GLOB`")
	cmd.Flags().BoolVar(&show, "list", false, "ask for nothing, and show the requests so far")
	return cmd
}

func listResends(cmd *cobra.Command, agents pb.AgentsClient, list *listing, apps []string) error {
	response, err := agents.ListAgents(cmd.Context(), &pb.ListAgentsRequest{})
	if err != nil {
		return err
	}
	list.start(cmd.OutOrStdout(), "ID", "APP", "FROM", "UNTIL", "PATTERN", "ASKED", "STATE")
	for _, listed := range response.GetResends() {
		request, state := listed.GetRequest(), "waiting"
		r := presence.Resend{
			ID: listed.GetId(), App: request.GetApp(), Asked: wire.FromTime(listed.GetAsked()), Finished: wire.FromTime(listed.GetFinished()), Files: listed.GetFiles(),
			Period: presence.Period{From: wire.FromTime(request.GetFrom()), Until: wire.FromTime(request.GetUntil()), Pattern: request.GetPattern()},
		}
		if !r.Finished.IsZero() {
			state = fmt.Sprintf("done at %s, files: %d", showTime(r.Finished), r.Files)
		}
		if len(apps) == 0 || slices.Contains(apps, r.App) {
			_ = list.add(r, r.ID, r.App, showTime(r.From), showTime(r.Until), r.Pattern, showTime(r.Asked), state) // finish reports it
		}
	}
	return list.finish(cmd, "No resend has been asked for.")
}
