package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"dxp/client"
	"dxp/internal/backup"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

func newBackupCommand() *cobra.Command {
	var conn connection
	var overwrite bool
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a running node into a file",
		Long: `Copy a running node into a file on this machine, or to standard output for -.
The file appears only once it is whole. It is encrypted if the node is.`,
		Example: "  dxp backup hub.dxp-backup\n  dxp backup - --profile admin.json | ssh vault 'cat > hub.dxp-backup'",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := args[0]
			if path == "-" && term.IsTerminal(int(os.Stdout.Fd())) {
				return usagef("a backup is not for a terminal: name a file, or use a pipe")
			}
			if info, err := os.Stat(path); err == nil && path != "-" && !info.Mode().IsRegular() {
				return usagef("%s is not a file: name the file to write", plain(path))
			} else if err == nil && path != "-" && !overwrite {
				return fmt.Errorf("%s exists already: name another file, or give --overwrite", plain(path))
			}
			return conn.run(cmd, func(dialed *client.Client) error {
				var size int64
				receive := func(to io.Writer) error {
					stream, err := pb.NewBackupsClient(dialed.Conn()).Take(cmd.Context(), &pb.BackupRequest{})
					if err == nil {
						size, err = backup.Copy(to, &wire.ChunkReader{Next: func() ([]byte, error) {
							chunk, err := stream.Recv()
							if !errors.Is(err, io.EOF) {
								err = wire.FromStatus(err)
							}
							return chunk.GetData(), err
						}})
					}
					return err
				}
				if path == "-" {
					return receive(cmd.OutOrStdout())
				}
				if err := backup.Save(path, receive); err != nil {
					return err
				}
				cmd.PrintErrf("Wrote %s (%s).\n", plain(path), showSize(size))
				return nil
			})
		},
	}
	conn.bind(cmd)
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace FILE if it exists")
	return cmd
}
