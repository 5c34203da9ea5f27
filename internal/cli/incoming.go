package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/message"
)

const (
	// shortestWait gives the first messages time to arrive, even with --wait 0.
	shortestWait = 100 * time.Millisecond
	// closeTime is how long the last acknowledgements may take after an interrupt.
	closeTime = 10 * time.Second
)

// incoming is the flags and the loop that receive and get share.
type incoming struct {
	conn    connection
	options client.ReceiveOptions
	wait    time.Duration
	proving proving
}

func (in *incoming) bind(cmd *cobra.Command, prefetch int) {
	in.conn.bindPatient(cmd)
	cmd.Flags().IntVar(&in.options.Limit, "count", 0, "stop after `N` messages")
	cmd.Flags().DurationVar(&in.wait, "wait", 0, "stop when nothing new has come for this long (default: wait for ever)")
	cmd.Flags().IntVar(&in.options.Prefetch, "prefetch", prefetch, "how many messages to fetch ahead")
	bindSelector(cmd, &in.options.Selector)
	cmd.Flags().BoolVar(&in.options.Browse, "browse", false, "leave the messages in the queue, and stop after the last")
	cmd.Flags().StringVar(&in.options.Subscription, "subscription", "", "read a topic through the durable subscription `NAME`, which collects messages between runs")
	in.proving.bind(cmd, &in.options)
}

// run acknowledges the deliveries that handle has stored, and returns the others to the queue.
func (in *incoming) run(cmd *cobra.Command, destination string, handle func([]client.Delivery) (stored int, err error)) error {
	return in.receive(cmd, destination, func(receiver *client.Receiver) error { return in.loop(cmd.Context(), receiver, handle) })
}

// receive calls use with the receiver that the flags describe, and closes that.
func (in *incoming) receive(cmd *cobra.Command, destination string, use func(*client.Receiver) error) error {
	if cmd.Flags().Changed("count") && in.options.Limit < 1 || in.wait < 0 || in.options.Prefetch < 1 {
		return usagef("--count and --prefetch must be at least 1, and --wait cannot be negative")
	}
	from, err := message.ParsePattern(destination)
	in.options.Durable = in.options.Subscription != ""
	switch {
	case err != nil:
		return usageError{err}
	case in.options.Durable && !from.IsTopic():
		return usagef("--subscription is for a topic: write topic/%s", from.Name)
	case in.options.Browse && from.IsTopic():
		return usagef("--browse is for a queue")
	}
	if cmd.Flags().Changed("wait") {
		in.wait = max(in.wait, shortestWait)
	}
	return in.conn.runSealed(cmd, &in.proving.Sealing, func(c *client.Client) error {
		if err := in.proving.prepare(cmd.Context(), c); err != nil {
			return err
		}
		receiver, err := c.Receive(cmd.Context(), destination, in.options)
		if err != nil {
			return err
		}
		if from.IsTopic() {
			cmd.PrintErrln("subscribed to", plain(from.String()))
		}
		err = use(receiver)

		ctx, cancel := context.WithCancel(context.WithoutCancel(cmd.Context()))
		defer cancel()
		defer context.AfterFunc(cmd.Context(), func() { time.AfterFunc(closeTime, cancel) })()
		if closeErr := receiver.Close(ctx); closeErr != nil {
			err = cmp.Or(err, fmt.Errorf("the last messages may come again: %w", closeErr))
		}
		return err
	})
}

func (in *incoming) loop(ctx context.Context, receiver *client.Receiver, handle func([]client.Delivery) (int, error)) error {
	for count := 0; in.options.Limit == 0 || count < in.options.Limit; {
		err := in.await(ctx, receiver)
		if ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		deliveries, err := receiver.NextBatch(ctx, max(1, in.options.Prefetch/4))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		stored, err := handle(deliveries)
		if unproved := in.proving.prove(ctx, stored, func(i int) *client.Delivery { return &deliveries[i] }); unproved != nil {
			stored, err = 0, unproved
		}
		for i := range deliveries {
			if i < stored {
				deliveries[i].Ack()
			} else {
				deliveries[i].Release()
			}
		}
		if err != nil {
			return err
		}
		count += stored
	}
	return nil
}

// await keeps --wait apart from the time that fetching a large body takes.
func (in *incoming) await(ctx context.Context, receiver *client.Receiver) error {
	if in.wait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, in.wait)
		defer cancel()
	}
	return receiver.Await(ctx)
}
