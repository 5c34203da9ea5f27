package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

func newFilesCommand() *cobra.Command {
	return group("files", "List and fetch the files that are kept after loading or delivery", "  dxp files list --name 54511.csv",
		newFilesListCommand(), newFilesGetCommand())
}

type keptJSON struct {
	headerJSON
	Queue   string    `json:"queue"`
	Expires time.Time `json:"expires"`
}

func newFilesListCommand() *cobra.Command {
	var conn connection
	var list listing
	var filter pb.FileFilter
	var name string
	var since time.Duration
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List kept files, newest first",
		Example: "  dxp files list --sender station-54511 --since 24h",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if filter.Name = []byte(name); since > 0 {
				filter.Since = wire.ToTime(time.Now().Add(-since))
			}
			return conn.admin(cmd, func(admin pb.AdminClient) error {
				list.start(cmd.OutOrStdout(), "ID", "QUEUE", "SENDER", "FILE", "SIZE", "ACCEPTED", "KEPT UNTIL")
				stream, err := admin.ListFiles(cmd.Context(), &filter)
				err = each(stream, err, func(f *pb.KeptFile) error {
					var m message.Message
					if err := wire.ReadMessage(&m, f.GetMessage()); err != nil {
						return err
					}
					expires := wire.FromTime(f.GetExpires())
					return list.add(keptJSON{headerOf(&m), f.GetQueue(), expires},
						m.ID, f.GetQueue(), m.Sender, fileName(&m), showSize(m.File.Size), showTime(m.Accepted), showTime(expires))
				})
				if err != nil {
					return err
				}
				if filter.GetLimit() > 0 && list.rows == int(filter.GetLimit()) {
					defer cmd.PrintErrln("There may be more: raise --limit.")
				}
				return list.finish(cmd, "No file is kept that fits.")
			})
		},
	}
	conn.bind(cmd)
	list.bind(cmd)
	cmd.Flags().StringVar(&name, "name", "", "only files with this `NAME`, with or without its folders")
	cmd.Flags().StringVar(&filter.Queue, "queue", "", "only files of this `QUEUE`")
	cmd.Flags().StringVar(&filter.Sender, "sender", "", "only files from this `APP`")
	cmd.Flags().DurationVar(&since, "since", 0, "only files accepted within this time")
	cmd.Flags().Uint32Var(&filter.Limit, "limit", 1000, "at most `N`")
	return cmd
}

func newFilesGetCommand() *cobra.Command {
	var conn connection
	cmd := &cobra.Command{
		Use:     "get ID-OR-NAME",
		Short:   "Print a kept file; by name, the newest",
		Example: "  dxp files get 54511.csv > original.csv",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return conn.admin(cmd, func(admin pb.AdminClient) error {
				id := args[0]
				if _, err := message.ParseID(id); err != nil {
					id = ""
					found, err := admin.ListFiles(cmd.Context(), &pb.FileFilter{Name: []byte(args[0]), Limit: 1})
					if err = each(found, err, func(f *pb.KeptFile) error { id = f.GetMessage().GetId(); return nil }); err != nil {
						return err
					}
				}
				if id == "" {
					return fmt.Errorf("no file called %s is kept: 'dxp files list' shows those that are", plain(args[0]))
				}
				stream, err := admin.GetFile(cmd.Context(), &pb.GetFileRequest{Id: id})
				return each(stream, err, func(chunk *pb.Chunk) error {
					_, err := cmd.OutOrStdout().Write(chunk.GetData())
					return err
				})
			})
		},
	}
	conn.bind(cmd)
	return cmd
}
