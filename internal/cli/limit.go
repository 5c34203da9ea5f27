package cli

import (
	"github.com/spf13/cobra"

	"dxp/internal/command"
)

type bandwidth = command.Bandwidth

func (c *connection) bindLimit(cmd *cobra.Command) { c.limit.Bind(cmd) }
