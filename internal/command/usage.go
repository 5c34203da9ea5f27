package command

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dxp/internal/duration"
)

// Finish adds what every program has to its commands, and has them explain wrong usage in plain words.
func Finish(root *cobra.Command) *cobra.Command {
	addVersion(root)
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	root.SetFlagErrorFunc(explainFlag)
	root.SuggestionsMinimumDistance = typingDistance
	for _, cmd := range root.Commands() {
		if cmd.Name() == "help" {
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		}
		finish(cmd)
	}
	return root
}

// typingDistance is how many letters a mistyped name may be off.
const typingDistance = 2

func finish(cmd *cobra.Command) {
	if !cmd.Runnable() { // it only holds others
		cmd.Args, cmd.RunE = cobra.NoArgs, needsCommand
	}
	if check := cmd.Args; check != nil && cmd.Name() != "help" {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if check(cmd, args) == nil {
				return nil
			}
			return explainCount(cmd, args, check)
		}
	}
	cmd.SuggestionsMinimumDistance = typingDistance
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Value.Type() == "duration" {
			flag.Value = withDays{flag.Value}
			if flag.DefValue == "0s" {
				flag.DefValue = "0" // which the help knows for no default
			}
		}
	})
	for _, sub := range cmd.Commands() {
		finish(sub)
	}
}

func needsCommand(cmd *cobra.Command, _ []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return Usagef("%s needs a command after it: %s", cmd.Name(), strings.Join(names, ", "))
}

// explainCount names the argument that is missing or too many. Cobra's checks only count them.
func explainCount(cmd *cobra.Command, args []string, check cobra.PositionalArgs) error {
	form := strings.TrimSuffix(cmd.UseLine(), " [flags]")
	for n := len(args) - 1; n >= 0; n-- {
		if check(cmd, args[:n]) != nil {
			continue
		}
		if cmd.HasSubCommands() {
			return fmt.Errorf("unknown command %q for %q%s", args[0], cmd.CommandPath(), didYouMean(cmd.SuggestionsFor(args[0]), ""))
		}
		return fmt.Errorf("%q is one argument too many for: %s", args[n], form)
	}
	return fmt.Errorf("an argument is missing from: %s", form)
}

func explainFlag(cmd *cobra.Command, err error) error {
	if unknown, is := errors.AsType[*pflag.NotExistError](err); is && unknown.GetSpecifiedShortnames() == "" {
		flags := &cobra.Command{SuggestionsMinimumDistance: typingDistance} // cobra suggests only commands
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { flags.AddCommand(&cobra.Command{Use: flag.Name, RunE: needsCommand}) })
		return fmt.Errorf("%w%s", err, didYouMean(flags.SuggestionsFor(unknown.GetSpecifiedName()), "--"))
	}
	invalid, is := errors.AsType[*pflag.InvalidValueError](err)
	if !is {
		return err
	}
	name, value := invalid.GetFlag().Name, invalid.GetValue()
	switch _, numeric := errors.AsType[*strconv.NumError](err); {
	case invalid.GetFlag().Value.Type() == "bool":
		return fmt.Errorf("--%s takes no value but true or false, and not %q", name, value)
	case numeric && strings.Contains(invalid.GetFlag().Value.Type(), "int"):
		return fmt.Errorf("--%s takes a whole number, and cannot be %q", name, value)
	case strings.Contains(invalid.Unwrap().Error(), strconv.Quote(value)):
		return fmt.Errorf("--%s: %w", name, invalid.Unwrap())
	}
	return err
}

func didYouMean(names []string, prefix string) string {
	if len(names) == 0 {
		return ""
	}
	return ": did you mean " + prefix + strings.Join(names, " or "+prefix) + "?"
}

// withDays lets a flag take a duration as the configuration does.
type withDays struct{ pflag.Value }

func (d withDays) Set(text string) error {
	length, err := duration.Parse(text)
	if err != nil {
		return err
	}
	return d.Value.Set(length.String())
}
