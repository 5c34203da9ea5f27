package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

func newLogCommand() *cobra.Command {
	var conn connection
	cmd := &cobra.Command{
		Use:     "log [GATEWAY]",
		Short:   "Print the recent log of this node, or of a gateway below it",
		Long:    "Print the last 1,000 lines that this node, or a gateway below it, has logged since it started.",
		Example: "  dxp log east",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return conn.run(cmd, func(c *client.Client) error {
				response, err := pb.NewNetworkClient(c.Conn()).Log(cmd.Context(), &pb.LogRequest{Node: append(args, "")[0]})
				for _, line := range response.GetLines() {
					if _, err := fmt.Fprintln(cmd.OutOrStdout(), plain(line)); err != nil {
						return err
					}
				}
				return wire.FromStatus(err)
			})
		},
	}
	conn.bind(cmd)
	return cmd
}
