package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"dxp/internal/disk"
	"dxp/internal/vault"
)

func newDataKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "data-key FILE",
		Short:   "Make a key that encrypts a node's data and backups",
		Example: "  dxp data-key /etc/dxp/data.key && dxp serve --data-key /etc/dxp/data.key",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := vault.Generate(args[0]); err != nil {
				return err
			}
			cmd.PrintErrf("Wrote %s. Keep a copy apart from the data and the backups: without it, neither can be read.\n", plain(args[0]))
			return nil
		},
	}
}

// loadDataKey returns nil for no file.
func loadDataKey(file, dataDir string) (*vault.Vault, error) {
	if file != "" && disk.Within(dataDir, file) {
		return nil, fmt.Errorf("the key %s lies within the data folder, where it protects nothing: move it out", plain(file))
	}
	return vault.Load(file)
}
