package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/command"
	"dxp/message"
)

const (
	// reasonSize is how much of the end of a command's stderr explains its failure.
	reasonSize = 1000
	// lingerTime is how long a process that the command left behind may keep its output open.
	lingerTime = 2 * time.Second
)

// respondCommand is the flags and arguments of dxp respond.
type respondCommand struct {
	conn    connection
	sealing command.Sealing
	options client.RespondOptions
	timeout time.Duration
	command []string
}

func newRespondCommand() *cobra.Command {
	var r respondCommand
	cmd := &cobra.Command{
		Use:   "respond TYPE -- COMMAND...",
		Short: "Answer requests with a command",
		Long: `Run COMMAND for each request of TYPE, with the body on stdin, and reply with its stdout. No shell
is involved. The variables DXP_REQUEST_ID, DXP_SENDER and DXP_TYPE describe the request.

If the command fails, the request goes to the invalid channel, and its sender gets the end of the
command's stderr as the reason. Use the profile of an app that lists TYPE to receive.`,
		Example: `  dxp respond type/00101 --profile stock.json -- jq '{item, left: 3}'
  dxp respond 00101 --profile stock.json --concurrency 8 --timeout 10s -- ./look-up.py`,
		Args: cobra.MinimumNArgs(2),
		RunE: r.run,
	}
	r.conn.bindPatient(cmd)
	r.sealing.Bind(cmd)
	cmd.Flags().IntVar(&r.options.Limit, "count", 0, "stop after `N` requests")
	cmd.Flags().IntVar(&r.options.Concurrency, "concurrency", 1, "run up to `N` commands at once")
	cmd.Flags().DurationVar(&r.timeout, "timeout", 0, "end a command after this long, and refuse its request (default: wait for ever)")
	return cmd
}

func (r *respondCommand) run(cmd *cobra.Command, args []string) error {
	from, err := client.ParseType(args[0])
	switch r.command = args[1:]; {
	case err != nil:
		return usageError{err}
	case cmd.Flags().Changed("count") && r.options.Limit < 1 || r.options.Concurrency < 1 || r.timeout < 0:
		return usagef("--count and --concurrency must be at least 1, and --timeout cannot be negative")
	}
	// A mistyped command would otherwise refuse every request that waits.
	if _, err := exec.LookPath(r.command[0]); err != nil {
		return fmt.Errorf("%w; give the program and each argument as words of their own", err)
	}
	log := newLogger(cmd)
	r.options.Listening = func() { cmd.PrintErrln("listening for", plain(from.String())) }
	return r.conn.runSealed(cmd, &r.sealing, func(c *client.Client) error {
		return c.Respond(cmd.Context(), from.String(), r.options, func(ctx context.Context, request *message.Message) (*message.Message, error) {
			reply, err := r.execute(ctx, from.Name, request)
			if err != nil && ctx.Err() == nil {
				log.Warn("the command failed", "request", request.ID, "sender", request.Sender, "reason", err)
			}
			return reply, err
		})
	})
}

func (r *respondCommand) execute(ctx context.Context, typeName string, request *message.Message) (*message.Message, error) {
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("the command was ended after %s", r.timeout))
		defer cancel()
	}
	var stdout replyBuffer
	var stderr tailBuffer
	process := exec.CommandContext(ctx, r.command[0], r.command[1:]...)
	process.Stdin, process.Stdout, process.Stderr, process.WaitDelay = bytes.NewReader(request.Flat()), &stdout, &stderr, lingerTime
	process.Env = append(process.Environ(), "DXP_REQUEST_ID="+request.ID.String(), "DXP_SENDER="+request.Sender, "DXP_TYPE="+typeName)
	if err := process.Start(); err != nil {
		return nil, client.Retry(err) // that is no fault of the request
	}
	if err := process.Wait(); err != nil {
		err = cmp.Or(stdout.err, context.Cause(ctx), err)
		if said := strings.TrimSpace(string(stderr)); said != "" {
			err = fmt.Errorf("%w: %s", err, plain(said))
		}
		return nil, err
	}
	var reply message.Message
	return &reply, setBody(&reply, stdout.body, false)
}

// replyBuffer holds a body of up to the largest size.
type replyBuffer struct {
	body []byte
	err  error
}

func (b *replyBuffer) Write(p []byte) (int, error) {
	if len(b.body)+len(p) > message.MaxBody {
		b.err = fmt.Errorf("the command's output is past the limit of %d MiB", message.MaxBody>>20)
		return 0, b.err
	}
	b.body = append(b.body, p...)
	return len(p), nil
}

// tailBuffer holds the end of what is written to it.
type tailBuffer []byte

func (b *tailBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	*b = (*b)[max(0, len(*b)-reasonSize):]
	return len(p), nil
}
