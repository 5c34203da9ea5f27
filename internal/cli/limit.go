package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"dxp/internal/config"
)

// bandwidth is a flag's bytes a second, or 0 for no limit.
type bandwidth config.Size

func (b *bandwidth) Set(text string) error {
	return (*config.Size)(b).UnmarshalText([]byte(strings.TrimSuffix(text, "/s")))
}

func (b *bandwidth) String() string {
	if *b == 0 {
		return ""
	}
	return config.Size(*b).String()
}

func (*bandwidth) Type() string { return "size" }

func (c *connection) bindLimit(cmd *cobra.Command) {
	cmd.Flags().Var(&c.limit, "limit", "use at most `SIZE` of the line each second, in bytes, such as 500kB or 2MiB")
}
