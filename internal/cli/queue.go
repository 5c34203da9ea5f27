package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	pb "dxp/proto/dxp/v1"
)

func newQueueCommand() *cobra.Command {
	return group("queue", "Pause, resume, purge or move a queue", "  dxp queue pause orders\n  dxp queue move orders parked",
		newPauseCommand("pause", "Stop a queue's deliveries, across restarts; it goes on taking messages", true),
		newPauseCommand("resume", "Start a paused queue's deliveries again", false),
		newPurgeCommand(),
		newMoveCommand(),
	)
}

func newPauseCommand(verb, short string, paused bool) *cobra.Command {
	var conn connection
	cmd := &cobra.Command{
		Use: verb + " QUEUE", Short: short, Example: "  dxp queue " + verb + " orders", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return conn.admin(cmd, func(admin pb.AdminClient) error {
				_, err := admin.Pause(cmd.Context(), &pb.PauseRequest{Queue: args[0], Paused: paused})
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), verb+"d", plain(args[0]))
				}
				return err
			})
		},
	}
	conn.bind(cmd)
	return cmd
}

func newPurgeCommand() *cobra.Command {
	var conn connection
	var request pb.PurgeRequest
	var yes bool
	cmd := &cobra.Command{
		Use:   "purge QUEUE",
		Short: "Remove a queue's messages for good",
		Long: `Say how many messages would go, ask, and remove them for good. In a script it needs --yes.
Dead letters stay, and so do the messages that a consumer holds.`,
		Example: `  dxp queue purge orders --selector "region = 'test'" --yes`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Queue = args[0]
			return conn.admin(cmd, func(admin pb.AdminClient) error {
				request.DryRun = !yes
				count, err := admin.Purge(cmd.Context(), &request)
				if err == nil && !yes && count.GetCount() > 0 {
					if err := confirm(cmd, describePurge(&request, count.GetCount())); err != nil {
						return err
					}
					request.DryRun = false
					count, err = admin.Purge(cmd.Context(), &request)
				}
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), "purged", count.GetCount())
				}
				return err
			})
		},
	}
	conn.bind(cmd)
	bindSelector(cmd, &request.Selector)
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return cmd
}

func describePurge(request *pb.PurgeRequest, count int64) string {
	which := "every message in " + request.GetQueue()
	if request.GetSelector() != "" {
		which += " that matches " + request.GetSelector()
	}
	return plain(fmt.Sprintf("this removes %s for good (%d now)", which, count))
}

// confirm fails unless someone at a terminal agrees to what is about to happen.
func confirm(cmd *cobra.Command, what string) error {
	if terminal, ok := cmd.InOrStdin().(*os.File); !ok || !term.IsTerminal(int(terminal.Fd())) {
		return usagef("%s: add --yes to go ahead", what)
	}
	cmd.PrintErrf("dxp: %s. Go ahead? [y/N] ", what)
	answer, _ := bufio.NewReader(untilCancelled(cmd.Context(), cmd.InOrStdin())).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

func newMoveCommand() *cobra.Command {
	var conn connection
	var request pb.MoveRequest
	cmd := &cobra.Command{
		Use:   "move QUEUE OTHER",
		Short: "Move a queue's messages to another",
		Long: `Move messages with their ids and in their order, whatever the other queue's limits. Dead letters
stay, and so do the messages that a consumer holds.`,
		Example: `  dxp queue move orders parked --selector "JMSPriority < 4"`,
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Queue, request.To = args[0], args[1]
			return conn.admin(cmd, func(admin pb.AdminClient) error {
				count, err := admin.Move(cmd.Context(), &request)
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), "moved", count.GetCount())
				}
				return err
			})
		},
	}
	conn.bind(cmd)
	bindSelector(cmd, &request.Selector)
	return cmd
}
