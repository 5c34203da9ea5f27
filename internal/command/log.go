package command

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

const (
	logFormatFlag = "log-format"
	logLevelFlag  = "log-level"
)

// choice is a flag that takes one of some words, the first by default.
type choice struct {
	words  []string
	chosen int
}

func (c *choice) String() string { return c.words[c.chosen] }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(word string) error {
	at := slices.Index(c.words, strings.ToLower(word))
	if at < 0 {
		return errors.New("write one of " + strings.Join(c.words, ", "))
	}
	c.chosen = at
	return nil
}

// BindLog gives a long-running command the flags that NewLogger reads.
func BindLog(cmd *cobra.Command) {
	cmd.Flags().Var(&choice{words: []string{"text", "json"}}, logFormatFlag, "the `FORMAT` of the log: text or json")
	cmd.Flags().Var(&choice{words: []string{"info", "debug", "warn", "error"}}, logLevelFlag, "the lowest `LEVEL` that is logged: debug, info, warn or error")
}

func logsJSON(cmd *cobra.Command) bool {
	format := cmd.Flags().Lookup(logFormatFlag)
	return format != nil && format.Value.String() == "json"
}

// NewLogger returns the log of a long-running command.
func NewLogger(cmd *cobra.Command) *slog.Logger {
	var level slog.Level
	if flag := cmd.Flags().Lookup(logLevelFlag); flag != nil {
		_ = level.UnmarshalText([]byte(flag.Value.String())) // each of its words is a level
	}
	if logsJSON(cmd) {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level, ReplaceAttr: asInText}))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
}

// asInText has JSON show addresses and durations as the text format does, rather than their insides.
func asInText(_ []string, a slog.Attr) slog.Attr {
	if text, has := a.Value.Any().(fmt.Stringer); has && a.Value.Kind() != slog.KindTime {
		a.Value = slog.StringValue(fmt.Sprint(text))
	}
	return a
}
