package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"dxp/internal/config"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

func newFilesCommand() *cobra.Command {
	return group("files", "List and fetch the files that are kept after loading or delivery", "  dxp files list --name 54511.csv",
		newFilesListCommand(), newFilesGetCommand())
}

// fileChoice is the flags that choose among loaded files.
type fileChoice struct {
	queue, sender string
	since, until  pastTime
}

func (c *fileChoice) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.queue, "queue", "", "only files of this `QUEUE`")
	cmd.Flags().StringVar(&c.sender, "sender", "", "only files from this `APP`, such as a station")
	cmd.Flags().Var(&c.since, "since", "only files accepted from this `TIME` on: 2026-03-01, 2026-03-01T06:00:00Z, or 36h or 2d ago")
	cmd.Flags().Var(&c.until, "until", "only files accepted before this `TIME`")
}

// idOrName reads the argument, if there is one, that names a file.
func idOrName(args []string) (id string, name []byte) {
	if len(args) == 0 {
		return "", nil
	} else if _, err := message.ParseID(args[0]); err == nil {
		return args[0], nil
	}
	return "", []byte(args[0])
}

// pastTime is a flag that takes a time, a date in UTC, or how long ago it was.
type pastTime struct{ at time.Time }

func (p *pastTime) Set(text string) (err error) {
	var ago config.Duration
	if ago.UnmarshalText([]byte(text)) == nil {
		p.at = time.Now().Add(-time.Duration(ago))
	} else if p.at, err = time.Parse(time.DateOnly, text); err != nil {
		if p.at, err = time.Parse(time.RFC3339, text); err != nil {
			return errors.New("write a date such as 2026-03-01, a time such as 2026-03-01T06:00:00Z, or how long ago, such as 36h or 2d")
		}
	}
	return nil
}

func (p *pastTime) String() string {
	if p.at.IsZero() {
		return ""
	}
	return showTime(p.at)
}

func (*pastTime) Type() string { return "time" }

func (p *pastTime) wire() *pb.Time { return wire.ToTime(p.at) }

type keptJSON struct {
	headerJSON
	Queue   string    `json:"queue"`
	Expires time.Time `json:"expires"`
}

func newFilesListCommand() *cobra.Command {
	var conn connection
	var list listing
	var choice fileChoice
	var name string
	var limit uint32
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List kept files, newest first",
		Example: "  dxp files list --sender station-54511 --since 24h",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			filter := pb.FileFilter{
				Name: []byte(name), Queue: choice.queue, Sender: choice.sender, Since: choice.since.wire(), Until: choice.until.wire(), Limit: limit,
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
	choice.bind(cmd)
	cmd.Flags().Uint32Var(&limit, "limit", 1000, "at most `N`")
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
