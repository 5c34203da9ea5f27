package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/fault"
	"dxp/message"
)

// sendCommand is the flags and arguments of dxp send.
type sendCommand struct {
	conn               connection
	header             header
	lines, transaction bool
	args               []string
}

func newSendCommand() *cobra.Command {
	var s sendCommand
	cmd := &cobra.Command{
		Use:   "send DEST [BODY]",
		Short: "Send a message, and print its id once it is on disk",
		Long: `Send BODY, or else all of stdin, as one message. DEST is a queue, topic/NAME, or several with
commas between them. With --lines, each line of stdin is a message and the ids come in the same
order; a --key then stands for the whole input, and line N gets the key KEY#N.

Without --kind, a body is text if it is UTF-8, and otherwise bytes. A map is written as a JSON
object, and a stream as a JSON array.`,
		Example: `  dxp send orders '{"item": 7}' -p region=east --priority 9 --ttl 1h
  dxp send orders,topic/audit '{"item": 7}' --kind map
  dxp send orders --lines --transaction < orders.jsonl`,
		Args: cobra.RangeArgs(1, 2),
		RunE: s.run,
	}
	s.conn.bindPatient(cmd)
	s.header.bind(cmd, message.Text, message.Bytes, message.Map, message.Stream, message.Object)
	cmd.Flags().BoolVar(&s.lines, "lines", false, "send each line of stdin as a message")
	cmd.Flags().BoolVar(&s.transaction, "transaction", false, "with --lines, store all of them or none")
	return cmd
}

func (s *sendCommand) run(cmd *cobra.Command, args []string) error {
	switch s.args = args; {
	case s.lines && len(args) == 2:
		return usagef("--lines reads stdin, so it takes no BODY")
	case s.transaction && !s.lines:
		return usagef("--transaction goes with --lines")
	}
	if err := s.header.check(args[0]); err != nil {
		return err
	}
	send := s.sendEach
	if s.transaction {
		send = s.sendTogether
	}
	return s.conn.runSealed(cmd, &s.header.sealing, func(c *client.Client) error {
		return sendAll(cmd, func(ctx context.Context, sent func(outgoing)) error { return send(ctx, c, cmd.InOrStdin(), sent) })
	})
}

func (s *sendCommand) sendEach(ctx context.Context, c *client.Client, stdin io.Reader, sent func(outgoing)) error {
	err := s.eachMessage(ctx, stdin, func(line int, m *message.Message) error {
		receipt, err := c.SendAsync(ctx, s.args[0], m)
		if err == nil {
			sent(outgoing{receipt: receipt, line: line})
		}
		return err
	})
	if err != nil && s.lines {
		return fmt.Errorf("%w; that line and those after it were not sent", err)
	}
	return err
}

func (s *sendCommand) sendTogether(ctx context.Context, c *client.Client, stdin io.Reader, sent func(outgoing)) error {
	tx := c.Begin()
	if err := s.eachMessage(ctx, stdin, func(_ int, m *message.Message) error { return tx.Send(s.args[0], m) }); err != nil {
		return fmt.Errorf("%w; nothing was sent", err)
	}
	ids, err := tx.Commit(ctx)
	if fault.CodeOf(err) == fault.Unavailable {
		return fmt.Errorf("%w; the node has stored either all lines or none", err)
	} else if err != nil {
		return fmt.Errorf("%w; nothing was stored", err)
	}
	for _, id := range ids {
		sent(outgoing{id: id})
	}
	return nil
}

// eachMessage visits what is to be sent. The line is 0 without --lines.
func (s *sendCommand) eachMessage(ctx context.Context, stdin io.Reader, visit func(line int, m *message.Message) error) error {
	m := s.header.Message
	send := func(line int, body []byte) error {
		if line > 0 && m.Key != "" {
			m.Key = fmt.Sprintf("%s#%d", s.header.Key, line)
		}
		if err := setBody(&m, body, s.header.kindGiven); err != nil {
			return err
		}
		return visit(line, &m)
	}
	if s.lines {
		return eachLine(untilCancelled(ctx, stdin), send)
	}
	body, err := oneBody(ctx, s.args[1:], stdin)
	if err != nil {
		return err
	}
	return send(0, body)
}

// oneBody returns the argument if there is one, or else stdin, or enough of that to be refused.
func oneBody(ctx context.Context, args []string, stdin io.Reader) ([]byte, error) {
	if len(args) > 0 {
		return []byte(args[0]), nil
	}
	body, err := io.ReadAll(io.LimitReader(untilCancelled(ctx, stdin), message.MaxBody+1))
	if err != nil {
		return nil, fmt.Errorf("read stdin: %w", err)
	}
	return body, nil
}

func eachLine(in io.Reader, visit func(number int, line []byte) error) error {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(make([]byte, 256<<10), message.MaxBody+2)
	number := 1
	// After a failed read, the scanner would yield the part of a line that it has.
	for ; scanner.Scan() && scanner.Err() == nil; number++ {
		if err := visit(number, scanner.Bytes()); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is past the limit of %d MiB", number, message.MaxBody>>20)
	} else if scanner.Err() != nil {
		return fmt.Errorf("read line %d: %w", number, scanner.Err())
	}
	return nil
}
