package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/signal"
	"syscall"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/message"
)

func newReceiveCommand() *cobra.Command {
	var in incoming
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "receive DEST",
		Short: "Print messages from a queue or from topics, or replies and notices",
		Long: `Print each body and a newline, and acknowledge it once it is written. With --json, each line is
an object with the header as well. A map or stream body is printed as JSON.

A topic gives what is sent from the time when "subscribed" appears on stderr. In a pattern of
topics, * is one word and a last > is the rest.

reply/ID gives the replies and notices about one message that the app has sent, and reply/* all of
them. A notice is a line with that message's id, what happened, the app or queue, and any reason.`,
		Example: `  dxp receive orders --count 10 --wait 5s
  dxp receive orders --browse --selector "region = 'east'" --json
  dxp receive 'topic/prices.>' --subscription audit
  dxp receive 'reply/*' --profile erp.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// A closed pipe must be an error that returns the messages, not the end of the process.
			signal.Ignore(syscall.SIGPIPE)
			out := bufio.NewWriterSize(cmd.OutOrStdout(), 256<<10)
			write := writeBody
			if asJSON {
				write = writeJSON
			}
			return in.run(cmd, args[0], func(deliveries []client.Delivery) (int, error) {
				var err error
				written := 0
				for ; written < len(deliveries); written++ {
					if err = write(cmd.Context(), out, &deliveries[written]); err != nil {
						break
					}
				}
				if err := out.Flush(); err != nil {
					return 0, err
				}
				return written, err
			})
		},
	}
	in.bind(cmd, 4096)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each message as a line of JSON")
	return cmd
}

func writeBody(ctx context.Context, out *bufio.Writer, d *client.Delivery) error {
	if d.Sender == exchange.NodeName {
		_, _ = out.WriteString(describeNotice(&d.Message))
	} else if d.Blob == nil {
		_, _ = out.Write(d.Flat()) // its error stays, for the next write
	} else if err := copyBody(ctx, out, d); err != nil {
		return err
	}
	return out.WriteByte('\n')
}

func describeNotice(m *message.Message) string {
	line := fmt.Sprint(m.About(), " ", m.Status())
	for _, name := range []string{message.AppProperty, message.QueueProperty, message.FileNameProperty} {
		if value, set := m.Properties[name]; set {
			line += fmt.Sprint(" ", value)
		}
	}
	if len(m.Body) > 0 {
		line += ": " + string(m.Body)
	}
	return plain(line)
}

func copyBody(ctx context.Context, to io.Writer, d *client.Delivery) error {
	body, err := d.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	_, err = io.Copy(to, body)
	return rejectIfDamaged(d, err)
}

type deliveryJSON struct {
	headerJSON
	Deliveries  int    `json:"deliveries"`
	Redelivered bool   `json:"redelivered"`
	Signed      bool   `json:"signed,omitempty"`
	Body        any    `json:"body,omitempty"`
	Bytes       []byte `json:"body_base64,omitempty"`
}

func writeJSON(ctx context.Context, out *bufio.Writer, d *client.Delivery) error {
	body := d.Body
	if d.Blob != nil {
		if d.Blob.Size > message.MaxBody {
			return fmt.Errorf("%s is too large for a line of JSON, and stays in the queue: fetch it with 'dxp get'", plain(fileName(&d.Message)))
		}
		var whole bytes.Buffer
		if err := copyBody(ctx, &whole, d); err != nil {
			return err
		}
		body = whole.Bytes()
	}
	object := deliveryJSON{headerJSON: headerOf(&d.Message), Deliveries: d.Count, Redelivered: d.Count > 1, Signed: d.Statement() != nil}
	switch {
	case d.Structured():
		object.Body = json.RawMessage(d.Flat())
	case d.Kind == message.Empty:
	case utf8.Valid(body):
		object.Body = string(body)
	default:
		object.Bytes = body
	}
	return printJSON(out, object)
}

// rejectIfDamaged keeps a body that will never read from blocking its queue.
func rejectIfDamaged(d *client.Delivery, err error) error {
	if fault.CodeOf(err) == fault.Damaged {
		d.Reject(err.Error())
		return fmt.Errorf("%w; it is now a dead letter", err)
	}
	return err
}
