package command

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"dxp/internal/version"
)

// addVersion gives a program the command version and the flag --version, which print the same line.
func addVersion(root *cobra.Command) {
	root.Version = fmt.Sprintf("%s (%s, %s/%s)", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	root.Flags().Bool("version", false, "print the version")
	root.AddCommand(&cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  " + root.Name() + " version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), root.Name(), "version", root.Version)
			return err
		},
	})
}
