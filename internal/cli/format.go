package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"dxp/internal/convert/builtin"
)

func newFormatCommand() *cobra.Command {
	return group("format", "Work with formats, which say how files become records",
		"  dxp format suggest station.csv\n  dxp format list\n  dxp format show toa5",
		newFormatSuggestCommand(), newFormatListCommand(), newFormatShowCommand())
}

func newFormatListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the built-in formats",
		Example: "  dxp format list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var list strings.Builder
			for _, name := range builtin.Names() {
				fmt.Fprintf(&list, "%-14s%s\n", name, builtin.Summary(name))
			}
			_, err := fmt.Fprint(cmd.OutOrStdout(), list.String())
			return err
		},
	}
}

func newFormatShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "show NAME",
		Short:     "Print the definition of a built-in format, as a configuration",
		Example:   "  dxp format show ndbc > buoys.yaml",
		Args:      cobra.ExactArgs(1),
		ValidArgs: builtin.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, found := builtin.Definition(args[0])
			if !found {
				return usagef("there is no built-in format %q; there are %s", args[0], strings.Join(builtin.Names(), ", "))
			}
			_, err := cmd.OutOrStdout().Write(text)
			return err
		},
	}
}
