package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"dxp/client"
	"dxp/internal/monitor"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

const (
	tracePage = 1000
	stepTime  = "2006-01-02T15:04:05.000Z07:00"
)

func (c *connection) monitor(cmd *cobra.Command, f func(pb.MonitorClient) error) error {
	return c.run(cmd, func(dialed *client.Client) error { return wire.FromStatus(f(pb.NewMonitorClient(dialed.Conn()))) })
}

// copyAnswer writes the answer of a call that has just returned stream and err.
func copyAnswer(to io.Writer, stream grpc.ServerStreamingClient[pb.Chunk], err error) error {
	return each(stream, err, func(c *pb.Chunk) error {
		_, err := to.Write(c.GetData())
		return err
	})
}

func decodeAnswer[T any](stream grpc.ServerStreamingClient[pb.Chunk], err error) (answer T, _ error) {
	var text bytes.Buffer
	if err := copyAnswer(&text, stream, err); err != nil {
		return answer, err
	}
	err = json.Unmarshal(text.Bytes(), &answer)
	return answer, err
}

func newTraceCommand() *cobra.Command {
	var conn connection
	var list listing
	var search pb.SearchRequest
	var since, until pastTime
	var name string
	var limit int
	cmd := &cobra.Command{
		Use:   "trace [ID-OR-FILE-NAME]",
		Short: "Show what has happened to a message, a file or a request",
		Long: `Show the timeline of a message across agent, gateways and hub, or those of the newest files with a
name. With no argument, list the events that the flags choose, newest first. An app sees only its own.`,
		Example: "  dxp trace 54511_2026030108.csv\n  dxp trace --app station-54511 --since 2h\n  dxp trace --kind failed --queue surface --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, flag := range []string{"app", "queue", "node", "kind", "name", "since", "until", "limit"} {
				if len(args) == 1 && cmd.Flags().Changed(flag) {
					return usagef("--%s is for a search: leave out the argument, or give a file's name as --name", flag)
				}
			}
			if limit < 1 {
				return usagef("--limit must be at least 1")
			}
			search.Name, search.Since, search.Until = []byte(name), since.wire(), until.wire()
			return conn.monitor(cmd, func(m pb.MonitorClient) error {
				if len(args) == 0 {
					return searchTrace(cmd, m, &search, limit, &list)
				}
				found, err := decodeAnswer[monitor.Timelines](m.Trace(cmd.Context(), &pb.TraceRequest{IdOrName: []byte(args[0])}))
				if err != nil {
					return err
				} else if list.asJSON {
					return printJSON(cmd.OutOrStdout(), found.Timelines)
				}
				return printTimelines(cmd, found.Timelines, true)
			})
		},
	}
	conn.bind(cmd)
	list.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&search.App, "app", "", "only the events of this `APP`")
	flags.StringVar(&search.Queue, "queue", "", "only those in this `QUEUE`")
	flags.StringVar(&search.Node, "node", "", "only those on this `NODE`: hub, or a gateway")
	flags.StringVar(&search.Kind, "kind", "", "only this `KIND`: "+strings.Join(monitor.Kinds(), ", "))
	flags.StringVar(&name, "name", "", "only those of files with this `NAME`, in which * matches anything")
	flags.Var(&since, "since", "only from this `TIME` on: 2026-03-01, 2026-03-01T06:00:00Z, or 36h or 2d ago")
	flags.Var(&until, "until", "only before this `TIME`")
	flags.IntVar(&limit, "limit", 50, "at most `N` events")
	return cmd
}

func searchTrace(cmd *cobra.Command, m pb.MonitorClient, search *pb.SearchRequest, limit int, list *listing) error {
	list.start(cmd.OutOrStdout(), "TIME", "NODE", "EVENT", "QUEUE", "APP", "ID", "COUNT", "FILE", "DETAIL")
	for more := true; more && list.rows < limit; more = search.GetPage() != "" {
		search.Limit = int32(min(limit-list.rows, tracePage))
		found, err := decodeAnswer[monitor.Found](m.Search(cmd.Context(), search))
		if err != nil {
			return err
		}
		for _, e := range found.Events {
			id := "-"
			if !e.ID.IsZero() {
				id = e.ID.String()
			}
			if err := list.add(e, e.At.Format(stepTime), e.Node, e.Kind, cmp.Or(e.Queue, "-"), cmp.Or(e.App, e.Sender, "-"), id, e.Count, cmp.Or(e.Name, "-"), detailOf(e.Step)); err != nil {
				return err
			}
		}
		search.Page = found.Next
	}
	if search.GetPage() != "" {
		defer cmd.PrintErrln("There may be more: raise --limit.")
	}
	return list.finish(cmd, "The trace has no such event.")
}

func detailOf(s monitor.Step) string {
	switch s.Kind {
	case "loaded":
		return fmt.Sprintf("into %s: %d loaded, %d rejected", s.Detail, s.Rows, s.Rejects)
	case "forwarded", "published", "moved":
		return "to " + s.Detail
	case "written":
		return "by the sender's clock"
	}
	return s.Detail
}

func printTimelines(cmd *cobra.Command, timelines []monitor.Timeline, first bool) error {
	for i, t := range timelines {
		title := fmt.Sprintf("%s from %s to %s: %s", t.ID, cmp.Or(t.Sender, "?"), cmp.Or(t.Destination, "?"), t.State)
		if t.Name != "" {
			title = fmt.Sprintf("%s (%s), %s", t.Name, showSize(t.Size), title)
		}
		if title = plain(title); i > 0 || !first {
			title = "\n" + title
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), title); err != nil {
			return err
		}
		var list listing
		list.start(cmd.OutOrStdout(), "TIME", "AFTER", "NODE", "EVENT", "QUEUE", "APP", "DETAIL")
		for _, s := range t.Steps {
			after := s.At.Sub(t.Steps[0].At).Round(time.Millisecond)
			if err := list.add(nil, s.At.Format(stepTime), after, cmp.Or(s.Node, "-"), s.Kind, cmp.Or(s.Queue, "-"), cmp.Or(s.App, "-"), detailOf(s)); err != nil {
				return err
			}
		}
		if err := list.finish(cmd, ""); err != nil {
			return err
		}
		if err := printTimelines(cmd, t.Replies, false); err != nil {
			return err
		}
	}
	return nil
}
