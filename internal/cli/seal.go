package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"dxp/client"
	"dxp/internal/command"
	"dxp/internal/disk"
	"dxp/internal/node"
	"dxp/message"
	"dxp/seal"
)

// sharedConnection is a connection for the commands that dxp shares with dxp-agent.
type sharedConnection struct{ conn connection }

func (s *sharedConnection) Bind(cmd *cobra.Command) { s.conn.bind(cmd) }
func (s *sharedConnection) ProfilePath() string     { return s.conn.profilePath() }

func (s *sharedConnection) Dial(with ...client.Option) (*client.Client, error) {
	profile, err := s.conn.load()
	if err != nil {
		return nil, err
	}
	return client.Dial(profile, with...)
}

func (c *connection) profilePath() string {
	return cmp.Or(c.profile, os.Getenv("DXP_PROFILE"), filepath.Join(cmp.Or(os.Getenv("DXP_DATA"), defaultData), node.AdminProfile))
}

// runSealed is run with a client that has the app's keys.
func (c *connection) runSealed(cmd *cobra.Command, sealing *command.Sealing, f func(*client.Client) error) error {
	return c.run(cmd, func(dialed *client.Client) error {
		if err := sealing.Apply(dialed, c.profilePath()); err != nil {
			return err
		}
		return f(dialed)
	})
}

// provers is how many receipts and proofs are under way at once, so that they share their syncs.
const provers = 64

// proving is the flags by which receive and get confirm signed messages, and keep their proofs.
type proving struct {
	command.Sealing
	receipt bool
	dir     string
}

func (p *proving) bind(cmd *cobra.Command, options *client.ReceiveOptions) {
	p.Bind(cmd)
	cmd.Flags().BoolVar(&options.Signed, "signed", false, "make a dead letter of a message that is not signed")
	cmd.Flags().BoolVar(&options.Sealed, "sealed", false, "take messages as they travel, neither checked nor decrypted")
	cmd.Flags().BoolVar(&p.receipt, "receipt", false, "send a signed receipt for each signed message, once it is written")
	cmd.Flags().StringVar(&p.dir, "proofs", "", "save the proof of each signed message or receipt in `DIR`, for 'dxp verify'")
	for _, flag := range []string{"signed", "receipt", "proofs"} {
		cmd.MarkFlagsMutuallyExclusive("sealed", flag)
	}
	cmd.MarkFlagsMutuallyExclusive("browse", "receipt")
}

// prepare finds what would fail only after a message has been handed on.
func (p *proving) prepare(ctx context.Context, c *client.Client) error {
	if p.receipt {
		if err := c.CheckSigning(ctx); err != nil {
			return fmt.Errorf("a receipt is signed, but %w", err)
		}
	}
	if p.dir == "" {
		return nil
	}
	return disk.MakeDir(p.dir, 0o777)
}

// prove is for deliveries that are stored, and not yet acknowledged.
func (p *proving) prove(ctx context.Context, count int, delivery func(i int) *client.Delivery) error {
	if !p.receipt && p.dir == "" {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(provers)
	for i := range count {
		if d := delivery(i); d.Proof() != nil {
			group.Go(func() error { return p.proveOne(ctx, d) })
		}
	}
	return group.Wait()
}

func (p *proving) proveOne(ctx context.Context, d *client.Delivery) error {
	name := d.ID.String()
	if d.Statement() == nil && d.Status() == seal.Received {
		by, _ := d.Properties[message.AppProperty].(string)
		if err := message.CheckName(by); err != nil {
			return err
		}
		name = d.About().String() + "." + by
	} else if p.receipt {
		if err := d.Confirm(ctx); err != nil {
			return err
		}
	}
	if p.dir == "" {
		return nil
	}
	return d.Proof().Save(filepath.Join(p.dir, name+".json"))
}
