package command

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/disk"
	"dxp/message"
	"dxp/seal"
)

// NewSeal returns the commands for an app's keys.
func NewSeal(conn Connection) *cobra.Command {
	s := &sealCommand{conn: conn}
	create := &cobra.Command{
		Use:   "new",
		Short: "Make the app's private keys, and print the public one",
		Long: `Make keys for signing and encrypting, in a file beside the profile. They never leave this machine.
The hub's administrator lists the public key under the app's public_keys.`,
		Example: "  dxp seal new --profile station.json\n  dxp seal new --profile station.json --rotate",
		Args:    cobra.NoArgs,
		RunE:    s.create,
	}
	create.Flags().BoolVar(&s.rotate, "rotate", false, "add a key to those that there are; it takes over once it is registered")
	show := &cobra.Command{
		Use: "show", Short: "Print the app's public keys, oldest first", Args: cobra.NoArgs, RunE: s.show,
		Example: "  dxp seal show --profile station.json > station.pub",
	}
	pin := &cobra.Command{
		Use:   "pin APP...",
		Short: "Pin the public keys that the node has for other apps now",
		Long: `Write those apps' keys to the file of pins, and print them. Compare them with what 'dxp seal show'
prints at the other end. Once there are pins, no other key is believed, whatever the node says.`,
		Example: "  dxp seal pin archive --profile station.json",
		Args:    cobra.MinimumNArgs(1),
		RunE:    s.pin,
	}
	pin.Flags().BoolVar(&s.replace, "replace", false, "accept keys that differ from those that are pinned")
	s.bindKeys(create)
	s.bindKeys(show)
	s.bindPins(pin)
	for _, cmd := range []*cobra.Command{create, show, pin} {
		conn.Bind(cmd)
	}
	return Group("seal", "Make, show and pin keys for signing and encrypting", create.Example, create, show, pin)
}

type sealCommand struct {
	Sealing
	conn            Connection
	rotate, replace bool
}

func (s *sealCommand) create(cmd *cobra.Command, _ []string) error {
	profile, err := client.LoadProfile(s.conn.ProfilePath())
	if err != nil {
		return err
	}
	path := s.keysPath(s.conn.ProfilePath())
	keys, err := seal.LoadKeys(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !s.rotate:
		keys = &seal.Keys{}
	case err != nil:
		return err
	case !s.rotate:
		return fmt.Errorf("%q holds keys already: 'seal show' prints them, and --rotate adds another", path)
	}
	public, err := keys.Generate()
	if err == nil {
		err = keys.Save(path)
	}
	if err != nil {
		return err
	}
	cmd.PrintErrf("Keep a copy of %q: nothing else decrypts what is sent to this app.\nOn the hub, add this key to the app's public_keys.\n", path)
	_, err = fmt.Fprint(cmd.OutOrStdout(), seal.Directory{profile.Name: {public}})
	return err
}

func (s *sealCommand) show(cmd *cobra.Command, _ []string) error {
	profile, err := client.LoadProfile(s.conn.ProfilePath())
	if err != nil {
		return err
	}
	keys, err := seal.LoadKeys(s.keysPath(s.conn.ProfilePath()))
	if err == nil {
		_, err = fmt.Fprint(cmd.OutOrStdout(), seal.Directory{profile.Name: keys.Public()})
	}
	return err
}

func (s *sealCommand) pin(cmd *cobra.Command, apps []string) error {
	path := s.pinsPath(s.conn.ProfilePath())
	pins, err := seal.LoadDirectory(path)
	if errors.Is(err, fs.ErrNotExist) {
		pins = seal.Directory{}
	} else if err != nil {
		return err
	}
	c, err := s.conn.Dial(client.WithPatience(10 * time.Second))
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	found := seal.Directory{}
	for _, app := range apps {
		if err := message.CheckName(app); err != nil {
			return Usagef("%w", err)
		}
		keys, err := c.PublicKeys(cmd.Context(), app)
		switch {
		case err != nil:
			return err
		case len(keys) == 0:
			return fmt.Errorf("the node has no public key of %q, so nothing was pinned", app)
		case pins[app] != nil && !slices.Equal(pins[app], keys) && !s.replace:
			return fmt.Errorf("the node's keys of %q are not the pinned ones, so nothing was pinned: ask its owner whether these are right, and then use --replace\n%s", app, seal.Directory{app: keys})
		}
		pins[app], found[app] = keys, keys
	}
	if err := disk.WriteFile(path, strings.NewReader(pins.String()), 0o644); err != nil {
		return err
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), found)
	return err
}
