package cli

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dxp/internal/command"
	"dxp/internal/config"
	"dxp/internal/selector"
	"dxp/message"
)

// header is the flags that send, put and request share.
type header struct {
	message.Message
	kindGiven bool
	sealing   command.Sealing
}

func (h *header) bind(cmd *cobra.Command, kinds ...message.Kind) {
	flags := cmd.Flags()
	command.BindProperties(cmd, &h.Properties)
	h.sealing.BindSending(cmd)
	flags.Func("priority", "the priority `N`, from 0 to 9; a higher one goes first (default 4)", func(text string) error {
		n, err := strconv.Atoi(text)
		if err != nil {
			return usagef("write a whole number from 0 to %d", message.MaxPriority)
		}
		h.Priority = &n
		return nil
	})
	flags.Func("ttl", "make it a dead letter if nobody has taken it within `DURATION`", setDuration(&h.TTL))
	flags.Func("delay", "hide it from consumers for `DURATION`", setDuration(&h.Delay))
	flags.StringVar(&h.Group, "group", "", "messages of one `GROUP` go to one consumer, in order")
	flags.StringVar(&h.CorrelationID, "correlation-id", "", "the `ID` that ties it to another message")
	flags.StringVar(&h.Type, "type", "", "the application's `NAME` for its type (JMSType)")
	flags.StringVar(&h.ReplyTo, "reply-to", "", "the `DEST` for replies")
	flags.StringVar(&h.ContentType, "content-type", "", "the body's media `TYPE`")
	flags.StringVar(&h.Key, "key", "", "store it once, even if it is sent again with this `KEY` within 10 minutes")
	flags.BoolVar(&h.NonPersistent, "non-persistent", false, "do not wait for the disk; a restart of the node may lose it")

	var names []string
	for _, kind := range kinds {
		names = append(names, kindNames[kind])
	}
	flags.Func("kind", "the body's `KIND`: "+strings.Join(names, ", "), func(text string) error {
		at := slices.Index(names, text)
		if at < 0 {
			return usagef("write one of %s", strings.Join(names, ", "))
		}
		h.Kind, h.kindGiven = kinds[at], true
		return nil
	})
}

func setDuration(to *time.Duration) func(string) error {
	return func(text string) error { return (*config.Duration)(to).UnmarshalText([]byte(text)) }
}

// check finds wrong usage before the node is asked.
func (h *header) check(destination string) error {
	_, err := message.ParseDestinations(destination)
	if err = cmp.Or(err, h.Check()); err != nil {
		return usageError{err}
	}
	return nil
}

// bindSelector binds --selector, which is checked as it is read.
func bindSelector(cmd *cobra.Command, to *string) {
	cmd.Flags().Func("selector", "only messages that match the JMS `SELECTOR`, such as \"region = 'east'\"", func(text string) error {
		*to = text
		_, err := selector.Parse(text)
		return err
	})
}
