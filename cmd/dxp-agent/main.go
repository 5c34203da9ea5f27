// Command dxp-agent is the folder agent of dxp alone, for small or old station computers.
package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/command"
)

func main() { os.Exit(command.Main(newRoot())) }

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "dxp-agent",
		Short:         "dxp-agent ships a folder's files to a dxp node",
		Example:       "  dxp-agent agent /data/out --to surface --profile station.json",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(command.NewAgent(&connection{}), command.NewEnrol(root.Use), command.NewSeal(&connection{}), command.NewService(root.Use, newRoot))
	return command.Finish(root)
}

// connection has no node on the same machine to fall back on.
type connection struct {
	profile string
	urls    []string
}

func (c *connection) Bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.profile, "profile", "", "the profile `FILE` (default $DXP_PROFILE, or else ./profile.json)")
	cmd.Flags().StringArrayVar(&c.urls, "url", nil, "a `URL` that replaces the profile's; repeatable")
}

func (c *connection) ProfilePath() string {
	return cmp.Or(c.profile, os.Getenv("DXP_PROFILE"), "profile.json")
}

func (c *connection) Dial(with ...client.Option) (*client.Client, error) {
	profile, err := client.LoadProfile(c.ProfilePath())
	if err != nil {
		return nil, err
	}
	if len(c.urls) > 0 {
		profile.URLs = c.urls
	}
	return client.Dial(profile, with...)
}
