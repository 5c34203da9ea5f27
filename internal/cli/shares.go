package cli

import (
	"io"

	"github.com/spf13/cobra"

	"dxp/internal/config"
	"dxp/internal/samba"
	pb "dxp/proto/dxp/v1"
)

func newSharesCommand() *cobra.Command {
	var conn connection
	var owner, home string
	cmd := &cobra.Command{
		Use:   "shares",
		Short: "Print Samba's definitions of the apps' folders",
		Long: `Print a share for each of the node's folders that has an app. It is named after the folder, and admits
only the Samba user with the app's name. Include the result at the end of smb.conf.`,
		Example: "  dxp shares --owner dxp > /etc/samba/dxp.conf",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return conn.admin(cmd, func(admin pb.AdminClient) error {
				export, err := admin.Export(cmd.Context(), &pb.ExportRequest{})
				if err != nil {
					return err
				}
				folders, err := config.FoldersIn([]byte(export.GetYaml()), home)
				if err != nil {
					return err
				}
				shares, err := samba.Shares(folders, owner)
				if err == nil {
					_, err = io.WriteString(cmd.OutOrStdout(), shares)
				}
				return err
			})
		},
	}
	conn.bind(cmd)
	cmd.Flags().StringVar(&owner, "owner", "", "the `USER` that the node runs as, who is to own the files in the shares")
	cmd.Flags().StringVar(&home, "home", config.Hub, "the `GATEWAY` whose folders are wanted")
	return cmd
}
