package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/overview"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

func newPublishCommand() *cobra.Command {
	var conn connection
	cmd := &cobra.Command{
		Use:   "publish NAME",
		Short: "Run a publication now",
		Long: `Hand a publication's targets the messages that wait for its schedule, and print how many. A target
that is backing off tries again at once. Delivery goes on in the node: 'dxp status' shows how far it is.`,
		Example: "  dxp publish morning",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return conn.run(cmd, func(c *client.Client) error {
				run, err := pb.NewPublicationsClient(c.Conn()).Run(cmd.Context(), &pb.RunPublicationRequest{Name: args[0]})
				if err != nil {
					return wire.FromStatus(err)
				}
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "released", run.GetReleased())
				return err
			})
		},
	}
	conn.bind(cmd)
	return cmd
}

// transferRows shows each target with its own queue's backlog.
func transferRows(status overview.Report) (rows [][]any) {
	queues := map[string]overview.Queue{}
	for _, q := range status.Queues {
		queues[q.Name] = q
	}
	for _, t := range status.Transfers {
		var backlog, dead any = "-", "-"
		if t.Kind != "collection" {
			backlog, dead = queues[t.Queue].Messages, queues[t.Queue].Dead
		}
		rows = append(rows, []any{t.Name, t.Kind, t.Place, backlog, dead, t.Done, cmp.Or(t.Next, "-"), withCause(t.State, t.Error)})
	}
	return rows
}
