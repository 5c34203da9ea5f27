package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/auth"
	"dxp/internal/command"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

type credentialJSON struct {
	Name  string    `json:"name"`
	ID    string    `json:"id"`
	Kind  string    `json:"kind"`
	State string    `json:"state"`
	Made  time.Time `json:"made,omitzero"`
	Ends  time.Time `json:"ends,omitzero"`
}

func newKeysCommand() *cobra.Command {
	var conn connection
	var list listing
	cmd := &cobra.Command{
		Use:   "keys [NAME]",
		Short: "List secrets, tokens and certificates, and when they end",
		Long: `List the credentials of one account, or those of all and the certificates of the nodes.
One that is "ending" should have been renewed by now. One that is "retiring" has been replaced.`,
		Example: "  dxp keys\n  dxp keys station-54511 --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return conn.run(cmd, func(c *client.Client) error {
				response, err := pb.NewCredentialsClient(c.Conn()).List(cmd.Context(), &pb.ListCredentialsRequest{Name: cmp.Or(args...)})
				if err != nil {
					return wire.FromStatus(err)
				}
				list.start(cmd.OutOrStdout(), "NAME", "ID", "KIND", "MADE", "ENDS", "STATE")
				for _, c := range response.GetCredentials() {
					row := credentialJSON{c.GetName(), c.GetId(), c.GetKind(), c.GetState(), wire.FromTime(c.GetMade()), wire.FromTime(c.GetEnds())}
					_ = list.add(row, row.Name, cmp.Or(row.ID, "-"), row.Kind, timeOr(row.Made, "-"), timeOr(row.Ends, "never"), row.State) // finish reports it
				}
				return list.finish(cmd, "It has none. 'dxp key' and 'dxp token' make them.")
			})
		},
	}
	conn.bind(cmd)
	list.bind(cmd)
	return cmd
}

func timeOr(t time.Time, none string) string {
	if t.IsZero() {
		return none
	}
	return showTime(t)
}

func newRevokeCommand() *cobra.Command {
	var conn connection
	var path string
	cmd := &cobra.Command{
		Use:   "revoke NAME ID",
		Short: "End one secret, token or certificate",
		Long: `End one credential of an account, by the ID that 'dxp keys' shows, or by a copy of its profile or
certificate. Its open connections are closed, on each gateway as soon as that hears of it.`,
		Example: "  dxp revoke station-54511 3fa9c1d07b52\n  dxp revoke --file lost.json",
		Args: func(cmd *cobra.Command, args []string) error {
			if path != "" {
				return cobra.NoArgs(cmd, args)
			}
			return cobra.ExactArgs(2)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := revocation(path, args)
			if err != nil {
				return err
			}
			return conn.run(cmd, func(c *client.Client) error {
				_, err := pb.NewCredentialsClient(c.Conn()).Revoke(cmd.Context(), request)
				return wire.FromStatus(err)
			})
		},
	}
	conn.bind(cmd)
	cmd.Flags().StringVar(&path, "file", "", "revoke what this profile or PEM `FILE` holds, in place of NAME and ID")
	return cmd
}

// revocation sends no secret and no private key.
func revocation(path string, args []string) (*pb.RevokeRequest, error) {
	if path == "" {
		return &pb.RevokeRequest{Name: args[0], Id: args[1]}, nil
	}
	text, err := command.ReadText(path, nil)
	if err != nil {
		return nil, err
	}
	if profile, err := client.LoadProfile(path); err == nil && profile.Secret != "" {
		return &pb.RevokeRequest{Name: profile.Name, Id: auth.KeyOf(profile.Secret).ID().String()}, nil
	} else if pair, _ := profile.KeyPair(); err == nil && pair.Leaf != nil {
		text = auth.EncodeCertificates(pair.Leaf)
	}
	chain, err := auth.ParseCertificates([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("%s is neither a profile nor a certificate: %w", path, err)
	}
	return &pb.RevokeRequest{Certificate: auth.EncodeCertificates(chain[0])}, nil
}
