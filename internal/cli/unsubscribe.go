package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"dxp/client"
)

func newUnsubscribeCommand() *cobra.Command {
	var conn connection
	cmd := &cobra.Command{
		Use:   "unsubscribe NAME",
		Short: "Delete a durable subscription, with all that it holds",
		Long: `Delete one of the account's durable subscriptions, which must have no consumer. An operator
can delete any, by the name that 'dxp status' shows.`,
		Example: "  dxp unsubscribe audit",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return conn.run(cmd, func(c *client.Client) error {
				err := c.Unsubscribe(cmd.Context(), args[0])
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), "unsubscribed", plain(args[0]))
				}
				return err
			})
		},
	}
	conn.bindPatient(cmd)
	return cmd
}
