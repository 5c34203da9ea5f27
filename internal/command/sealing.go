package command

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/seal"
)

// Sealing is the flags for signing and encrypting end to end.
type Sealing struct {
	client.Sealing
	keys, pins string
}

func (s *Sealing) bindKeys(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.keys, "keys", "", "the `FILE` of the app's private keys (default: beside the profile, ending in .keys)")
}

func (s *Sealing) bindPins(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.pins, "pins", "", "believe only the public keys in `FILE` (default: beside the profile, ending in .pins, if that exists)")
}

// Bind adds the flags of a command that receives.
func (s *Sealing) Bind(cmd *cobra.Command) {
	s.bindKeys(cmd)
	s.bindPins(cmd)
	cmd.Flags().StringVar(&s.Spool, "spool", "", "keep large sealed bodies in `DIR` on their way (default: in your cache folder)")
}

// BindSending adds the flags of a command that sends.
func (s *Sealing) BindSending(cmd *cobra.Command) {
	s.Bind(cmd)
	cmd.Flags().BoolVar(&s.Sign, "sign", false, "sign with the app's private key")
	cmd.Flags().BoolVar(&s.Encrypt, "encrypt", false, "encrypt the body to every app that may receive it")
	cmd.Flags().StringArrayVar(&s.To, "encrypt-to", nil, "encrypt the body to `APP` only; repeatable")
}

func (s *Sealing) keysPath(profile string) string {
	return cmp.Or(s.keys, strings.TrimSuffix(profile, ".json")+".keys")
}

func (s *Sealing) pinsPath(profile string) string {
	return cmp.Or(s.pins, strings.TrimSuffix(profile, ".json")+".pins")
}

// Apply reads the keys and pins that go with a profile's file, and gives them to a client.
func (s *Sealing) Apply(c *client.Client, profile string) (err error) {
	if s.Keys, err = seal.LoadKeys(s.keysPath(profile)); err != nil && (s.keys != "" || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	if s.Pins, err = seal.LoadDirectory(s.pinsPath(profile)); err != nil && (s.pins != "" || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	return c.Seal(s.Sealing)
}
