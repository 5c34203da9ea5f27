package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/message"
)

// outgoing is a message that is on its way, or one that is stored already.
type outgoing struct {
	receipt *client.Receipt
	id      message.ID
	err     error // why it has neither
	// One of these says which it is, where there are several.
	line int
	file string
}

// errGivenUp marks a message that was dropped because of another's failure, or an interrupt.
var errGivenUp = errors.New("given up")

func (o outgoing) blame(err error) error {
	switch {
	case o.file != "":
		return fmt.Errorf("%s: %w", plain(o.file), err)
	case o.line > 0:
		return fmt.Errorf("line %d: %w", o.line, err)
	}
	return err
}

// sendAll prints the id of each message that produce sends, in order. The first refusal stops
// produce. Messages that were on their way by then are still accounted for: a refused one that
// is followed by a stored one prints as an empty line, so that each id stays on its own line.
func sendAll(cmd *cobra.Command, produce func(ctx context.Context, sent func(outgoing)) error) error {
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	queue := make(chan outgoing, 1<<14)
	var produceErr error
	go func() {
		defer close(queue)
		produceErr = produce(ctx, func(o outgoing) { queue <- o })
	}()

	ids := idPrinter{out: bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)}
	for {
		var o outgoing
		var more bool
		select {
		case o, more = <-queue:
		default:
			_ = ids.out.Flush() // its error stays, for finish
			o, more = <-queue
		}
		if !more {
			return ids.finish(cmp.Or(cmd.Context().Err(), produceErr))
		}
		if !ids.print(cmd.Context(), o) {
			stop()
		}
	}
}

type idPrinter struct {
	out              *bufio.Writer
	refusal          error // the first
	refused, unshown int
}

// print reports whether the message was stored and stdout still works.
func (p *idPrinter) print(ctx context.Context, o outgoing) bool {
	err := o.err
	if o.receipt != nil {
		select {
		case <-o.receipt.Done():
		default:
			_ = p.out.Flush()
		}
		o.id, err = o.receipt.Wait(ctx)
	}
	if err != nil {
		if !errors.Is(err, errGivenUp) {
			p.refusal = cmp.Or(p.refusal, o.blame(err))
		}
		p.refused++
		p.unshown++
		return false
	}
	for ; p.unshown > 0; p.unshown-- {
		_ = p.out.WriteByte('\n')
	}
	text, _ := o.id.AppendText(p.out.AvailableBuffer())
	_, err = p.out.Write(append(text, '\n'))
	return err == nil
}

func (p *idPrinter) finish(err error) error {
	if p.refused > 1 && p.refusal != nil {
		p.refusal = fmt.Errorf("%w (%d in all have no id)", p.refusal, p.refused)
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted; a message without an id may or may not be stored")
	}
	return cmp.Or(p.out.Flush(), p.refusal, err)
}
