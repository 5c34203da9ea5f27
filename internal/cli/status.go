package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dxp/internal/overview"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

func newStatusCommand() *cobra.Command {
	var conn connection
	var list listing
	var node string
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the node's queues, topics, types, loads and disk",
		Long: `Show the node's queues, topics, subscriptions, types, loads, bridges, adapters and disk.
An app sees only what it is listed for. In a queue, READY messages wait for a consumer, HELD ones
for a consumer's answer, and WAITING ones for the end of a delay or a back-off. DEAD are its dead letters.`,
		Example: "  dxp status --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return conn.admin(cmd, func(admin pb.AdminClient) error {
				response, err := admin.Status(cmd.Context(), &pb.StatusRequest{Node: node})
				if err != nil {
					return err
				}
				report, err := readStatus(response)
				if err != nil {
					return err
				}
				if list.asJSON {
					return printJSON(cmd.OutOrStdout(), report)
				}
				return printStatus(cmd, &list, report)
			})
		},
	}
	conn.bind(cmd)
	list.bind(cmd)
	cmd.Flags().StringVar(&node, "node", "", "show a `GATEWAY` below this node instead")
	return cmd
}

func readStatus(response *pb.StatusResponse) (overview.Report, error) {
	// The wire does not tell an empty list from none, and JSON should show [].
	report := overview.Report{
		Kept: []overview.Kept{}, Backups: []overview.Backup{}, Transfers: []overview.Transfer{},
		Queues: []overview.Queue{}, Topics: []overview.Topic{}, Types: []overview.RequestType{},
		Uploads: []overview.Upload{}, Loads: []overview.Load{}, Bridges: []overview.Bridge{}, Adapters: []overview.Adapter{},
	}
	err := wire.Recast(response, &report)
	for i, t := range report.Types {
		report.Types[i].Receivers = append([]string{}, t.Receivers...)
	}
	return report, err
}

func printStatus(cmd *cobra.Command, list *listing, status overview.Report) error {
	out := cmd.OutOrStdout()
	if status.FreeBytes > 0 || status.JournalBytes > 0 {
		_, _ = fmt.Fprintf(out, "Node %s: journal %s, %s free\n\n", status.Node, showSize(status.JournalBytes), showSize(status.FreeBytes))
	}
	if t := status.Trace; t != nil && (t.Events > 0 || t.Error != "") {
		_, _ = fmt.Fprintf(out, "Trace: %s\n\n", plain(withCause(fmt.Sprintf("%d events in %s", t.Events, showSize(t.Bytes)), t.Error)))
	}
	if status.DiskFull {
		_, _ = fmt.Fprint(out, "The disk is full: senders are refused until consumers drain or space is freed.\n\n")
	}
	var queues, topics, types, subscriptions, loads, bridges, adapters [][]any
	for _, q := range status.Queues {
		oldest, consumers := "-", fmt.Sprint(q.Consumers)
		if q.Messages > 0 {
			oldest = (time.Duration(q.OldestSeconds) * time.Second).String()
		}
		if q.Paused {
			consumers += " (paused)"
		}
		queues = append(queues, []any{q.Name, q.Ready, q.Held, q.Waiting, q.Dead, showSize(q.Bytes), oldest, consumers})
		if q.Topic != "" {
			subscriptions = append(subscriptions, []any{q.Name, q.Topic, cmp.Or(q.Selector, "-")})
		}
	}
	for _, t := range status.Topics {
		topics = append(topics, []any{t.Name, t.Subscriptions, t.Published, t.Dropped})
	}
	for _, t := range status.Types {
		types = append(types, []any{t.Name, t.Requests, t.Replies, t.Invalid, t.Overdue, cmp.Or(strings.Join(t.Receivers, ", "), "-")})
	}
	for _, l := range status.Loads {
		loads = append(loads, []any{l.Name, l.Queue, l.Table, l.Files, l.Rows, l.Rejects, withCause(l.State, l.Error)})
	}
	for _, b := range status.Bridges {
		bridges = append(bridges, []any{b.Name, b.Direction, b.Local, b.Remote, b.Moved, b.Refused, withCause(b.State, b.Error)})
	}
	for _, a := range status.Adapters {
		adapters = append(adapters, []any{a.Name, a.Kind, a.Done, a.Refused, a.InDoubt, a.Retried, withCause(a.State, a.Error)})
	}
	var kept, backups [][]any
	for _, k := range status.Kept {
		kept = append(kept, []any{k.Queue, showSize(k.Bytes), cmp.Or(k.Error, "-")})
	}
	for _, b := range status.Backups {
		backups = append(backups, []any{b.Name, b.Path, b.Copies, cmp.Or(b.Last, "-"), cmp.Or(b.Next, "-"), cmp.Or(b.Error, "-")})
	}

	var err error
	gap := ""
	table := func(rows [][]any, columns ...string) {
		if len(rows) == 0 {
			return
		}
		_, _ = fmt.Fprint(out, gap)
		list.start(out, columns...)
		for _, row := range rows {
			_ = list.add(nil, row...)
		}
		gap, err = "\n", cmp.Or(err, list.finish(cmd, ""))
	}
	table(queues, "QUEUE", "READY", "HELD", "WAITING", "DEAD", "SIZE", "OLDEST", "CONSUMERS")
	table(topics, "TOPIC", "SUBSCRIPTIONS", "PUBLISHED", "DROPPED")
	table(subscriptions, "SUBSCRIPTION", "TOPIC", "SELECTOR")
	table(types, "TYPE", "REQUESTS", "REPLIES", "INVALID", "OVERDUE", "RECEIVERS")
	table(uploadRows(status.Uploads), "INCOMPLETE UPLOAD", "APP", "TO", "RECEIVED", "SIZE", "STATE")
	table(loads, "LOAD", "QUEUE", "TABLE", "FILES", "ROWS", "REJECTS", "STATE")
	table(bridges, "BRIDGE", "DIRECTION", "LOCAL", "REMOTE", "MOVED", "REFUSED", "STATE")
	table(adapters, "ADAPTER", "KIND", "DONE", "REFUSED", "IN DOUBT", "RETRIED", "STATE")
	table(transferRows(status), "TRANSFER", "KIND", "PLACE", "BACKLOG", "DEAD", "DONE", "NEXT", "STATE")
	table(kept, "KEPT BY", "SIZE", "TROUBLE")
	table(backups, "BACKUP", "FOLDER", "COPIES", "LAST", "NEXT", "TROUBLE")
	if gap == "" {
		cmd.PrintErrln("There are no queues yet: declare one and run 'dxp apply FILE'.")
	}
	return err
}

func uploadRows(uploads []overview.Upload) (rows [][]any) {
	for _, u := range uploads {
		state, size := "arriving", showSize(u.Size)
		if !u.Active {
			state = withCause("kept until "+cmp.Or(u.Expires, "it is sent"), u.Reason)
		}
		if u.Reason != "" {
			size = "-"
		}
		rows = append(rows, []any{cmp.Or(u.File, "-"), u.App, u.Destination, showSize(u.Received), size, state})
	}
	return rows
}

func withCause(state, cause string) string {
	if cause == "" {
		return state
	}
	return state + ": " + cause
}
