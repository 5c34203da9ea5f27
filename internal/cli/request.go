package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/exchange"
	"dxp/message"
)

// requestCommand is the flags of dxp request.
type requestCommand struct {
	conn               connection
	header             header
	timeout            time.Duration
	all, async, asJSON bool
}

func newRequestCommand() *cobra.Command {
	var r requestCommand
	cmd := &cobra.Command{
		Use:   "request TYPE [BODY]",
		Short: "Send a request, and print the reply",
		Long: `Send BODY, or else all of stdin, to the apps that receive TYPE, and print the first reply's body.
TYPE is type/NAME, or the bare name. The request is not stored, and never sent twice.

With --async it waits on disk for an app that is away, and its id is printed. Read the replies
later with 'dxp receive reply/ID'.`,
		Example: `  dxp request type/00101 '{"item": 7}' --timeout 5s
  dxp request 00101 --all --json < order.json
  dxp receive "reply/$(dxp request 00101 '{"item": 7}' --async)" --count 1`,
		Args: cobra.RangeArgs(1, 2),
		RunE: r.run,
	}
	r.conn.bindPatient(cmd)
	r.header.bind(cmd, message.Text, message.Bytes, message.Map, message.Stream, message.Object)
	flags := cmd.Flags()
	flags.DurationVar(&r.timeout, "timeout", exchange.DefaultCallTimeout, "how long to wait for the reply")
	flags.BoolVar(&r.all, "all", false, "wait for every app that receives the type, and print each reply")
	flags.BoolVar(&r.async, "async", false, "store the request, and print its id")
	flags.BoolVar(&r.asJSON, "json", false, "print each reply, or the id, as a line of JSON")
	return cmd
}

func (r *requestCommand) check(cmd *cobra.Command) error {
	if r.timeout <= 0 || r.timeout > exchange.MaxCallTimeout {
		return usagef("--timeout is above zero and at most %s: use --async to wait longer", exchange.MaxCallTimeout)
	}
	misfits, why := []string{"ttl", "delay", "key", "reply-to"}, "goes with --async"
	if r.async {
		misfits, why = []string{"all", "timeout"}, "does not go with --async, which waits for no reply"
	}
	for _, name := range misfits {
		if cmd.Flags().Changed(name) {
			return usagef("--%s %s", name, why)
		}
	}
	return nil
}

func (r *requestCommand) run(cmd *cobra.Command, args []string) error {
	to, err := client.ParseType(args[0])
	if err != nil {
		return usageError{err}
	}
	if err := cmp.Or(r.check(cmd), r.header.check(to.String())); err != nil {
		return err
	}
	return r.conn.runSealed(cmd, &r.header.sealing, func(c *client.Client) error {
		m := r.header.Message
		body, err := oneBody(cmd.Context(), args[1:], cmd.InOrStdin())
		if err == nil {
			err = setBody(&m, body, r.header.kindGiven)
		}
		if err != nil {
			return err
		}
		if r.async {
			return r.store(cmd, c, to.String(), &m)
		}
		replies, err := r.call(cmd.Context(), c, to.String(), &m)
		return cmp.Or(r.print(cmd, replies), err)
	})
}

func (r *requestCommand) store(cmd *cobra.Command, c *client.Client, to string, m *message.Message) error {
	id, err := c.Send(cmd.Context(), to, m)
	if err != nil {
		return err
	} else if r.asJSON {
		return printJSON(cmd.OutOrStdout(), map[string]message.ID{"id": id})
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), id)
	return err
}

func (r *requestCommand) call(ctx context.Context, c *client.Client, to string, m *message.Message) ([]message.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	if r.all {
		return c.CallAll(ctx, to, m)
	}
	reply, err := c.Call(ctx, to, m)
	if err != nil {
		return nil, err
	}
	return []message.Message{*reply}, nil
}

func (r *requestCommand) print(cmd *cobra.Command, replies []message.Message) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	for _, reply := range replies {
		if r.asJSON {
			if err := writeJSON(cmd.Context(), out, &client.Delivery{Message: reply, Count: 1}); err != nil {
				return err
			}
			continue
		}
		body := reply.Flat()
		_, _ = out.Write(body) // its error stays, for Flush
		// A lone reply of bytes may be on its way into a file, so it gets no newline.
		if !bytes.HasSuffix(body, []byte("\n")) && (r.all || reply.Kind == message.Text || reply.Structured()) {
			_ = out.WriteByte('\n')
		}
	}
	return out.Flush()
}
