package command

import (
	"strings"

	"github.com/spf13/cobra"

	"dxp/internal/bytesize"
)

// Bandwidth is the flag --limit: bytes a second, or 0 for no limit.
type Bandwidth bytesize.Size

// Bind adds the flag to a command.
func (b *Bandwidth) Bind(cmd *cobra.Command) {
	cmd.Flags().Var(b, "limit", "use at most `SIZE` of the line each second, in bytes, such as 500kB or 2MiB")
}

// Set implements pflag.Value.
func (b *Bandwidth) Set(text string) error {
	return (*bytesize.Size)(b).UnmarshalText([]byte(strings.TrimSuffix(text, "/s")))
}

func (b *Bandwidth) String() string {
	if *b == 0 {
		return ""
	}
	return bytesize.Size(*b).String()
}

// Type implements pflag.Value.
func (*Bandwidth) Type() string { return "size" }
