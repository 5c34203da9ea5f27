package cli

import (
	"bytes"
	"os"
	"time"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/disk"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

// issuer makes a credential, and returns the content of its file.
type issuer func(*cobra.Command, *client.Client, *pb.NewProfileRequest) ([]byte, error)

// issuing is what dxp key and dxp token have in common.
type issuing struct {
	conn                   connection
	via, path              string
	addresses              []string
	revoke                 bool
	valid, within, overlap time.Duration
	list                   roster
}

func newKeyCommand() *cobra.Command {
	var i issuing
	var certificate, password bool
	cmd := &cobra.Command{
		Use:   "key NAME",
		Short: "Print a new profile for an app, a gateway or a user",
		Long: `Print a new profile for an app, a gateway or a user. The node keeps only a hash of its secret, so it
cannot be shown again. The account's earlier profiles stay valid.

With --cert, print a client certificate and its private key as PEM instead. With these, a client
logs in over TLS without a password, such as by AMQP's SASL EXTERNAL.

With --password, take the password that an app's scripts have already, from the terminal or the first
line of stdin, and print nothing. It works on SFTP and FTP only, and replaces the app's earlier one.`,
		Example: `  dxp key station-54511 > station.json
  dxp key logger --via east --overlap 72h > logger.json
  dxp key erp --cert --out erp.pem
  dxp key partner --password < password.txt
  dxp key --list stations.csv --like station --out profiles`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if password {
				return i.run(cmd, args, importPassword, "")
			} else if !certificate {
				return i.run(cmd, args, newProfile, ".json")
			} else if i.via != "" || len(i.addresses) > 0 {
				return usagef("a certificate holds no address, so --cert cannot go with --via or --address")
			}
			return i.run(cmd, args, newCertificate, ".pem")
		},
	}
	i.bind(cmd, "end it after this long (default: never for a secret, 2 years for --cert)")
	cmd.Flags().BoolVar(&certificate, "cert", false, "print a client certificate and its key, rather than a profile")
	cmd.Flags().BoolVar(&password, "password", false, "read an existing password for SFTP and FTP, rather than print a profile")
	for _, other := range []string{"cert", "list", "out", "via", "address"} {
		cmd.MarkFlagsMutuallyExclusive("password", other)
	}
	return cmd
}

func newTokenCommand() *cobra.Command {
	var i issuing
	cmd := &cobra.Command{
		Use:   "token NAME",
		Short: "Print a one-time token that enrols an app or a gateway",
		Long: `Print a token that 'dxp enrol' turns into a profile with a client certificate, once.
It holds the node's address and pins its CA. The node must have TLS.`,
		Example: "  dxp token station-54511\n  dxp token logger --via east --within 1h\n  dxp token --list stations.csv --like station --out tokens",
		RunE:    func(cmd *cobra.Command, args []string) error { return i.run(cmd, args, newToken, ".token") },
	}
	i.bind(cmd, "how long its certificate lasts from each renewal (default: 1 year)")
	cmd.Flags().DurationVar(&i.within, "within", 0, "how long the token can be used (default: 7 days)")
	return cmd
}

func (i *issuing) bind(cmd *cobra.Command, valid string) {
	i.conn.bind(cmd)
	i.list.bind(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if i.list.path != "" {
			return cobra.NoArgs(cmd, args)
		}
		return cobra.ExactArgs(1)(cmd, args)
	}
	flags := cmd.Flags()
	flags.StringVar(&i.via, "via", "", "lead to this `GATEWAY` (default: the hub, or a gateway's parent)")
	flags.StringArrayVar(&i.addresses, "address", nil, "lead to this `URL` rather than the node's own; repeatable")
	flags.DurationVar(&i.valid, "valid", 0, valid)
	flags.BoolVar(&i.revoke, "revoke-earlier", false, "end the account's earlier profiles, certificates and tokens at once, on open connections too")
	flags.DurationVar(&i.overlap, "overlap", 0, "end the earlier ones after this long")
	flags.StringVarP(&i.path, "out", "o", "", "write it to `FILE` instead; with --list, a folder")
	cmd.MarkFlagsMutuallyExclusive("revoke-earlier", "overlap")
}

func (i *issuing) request(name, via string) *pb.NewProfileRequest {
	return &pb.NewProfileRequest{
		Name: name, Via: via, Urls: i.addresses, RevokeEarlier: i.revoke,
		ValidNanos: int64(i.valid), WithinNanos: int64(i.within), OverlapNanos: int64(i.overlap),
	}
}

func (i *issuing) run(cmd *cobra.Command, args []string, issue issuer, suffix string) error {
	if cmd.Flags().Changed("overlap") && i.overlap <= 0 {
		return usagef("--overlap takes a positive time: use --revoke-earlier for none")
	}
	if i.list.path != "" {
		return i.runList(cmd, issue, suffix)
	}
	return i.conn.run(cmd, func(c *client.Client) error {
		text, err := issue(cmd, c, i.request(args[0], i.via))
		if err != nil || text == nil {
			return wire.FromStatus(err)
		}
		if i.path != "" {
			return disk.WriteFile(i.path, bytes.NewReader(text), 0o600)
		}
		keepPrivate(cmd)
		_, err = cmd.OutOrStdout().Write(text)
		return err
	})
}

func newProfile(cmd *cobra.Command, c *client.Client, request *pb.NewProfileRequest) ([]byte, error) {
	p, err := pb.NewAdminClient(c.Conn()).NewProfile(cmd.Context(), request)
	if p.GetWarning() != "" {
		cmd.PrintErrln("warning:", plain(p.GetWarning()))
	}
	return client.Profile{URLs: p.GetUrls(), Name: p.GetName(), Secret: p.GetSecret(), CA: p.GetCa()}.JSON(), err
}

func newCertificate(cmd *cobra.Command, c *client.Client, request *pb.NewProfileRequest) ([]byte, error) {
	certificate, err := pb.NewAdminClient(c.Conn()).NewCertificate(cmd.Context(), request)
	return []byte(certificate.GetPem()), err
}

func importPassword(cmd *cobra.Command, c *client.Client, request *pb.NewProfileRequest) ([]byte, error) {
	password, err := readPassword(cmd)
	if err == nil {
		_, err = pb.NewCredentialsClient(c.Conn()).ImportPassword(cmd.Context(), &pb.ImportPasswordRequest{Order: request, Password: []byte(password)})
	}
	return nil, err
}

func newToken(cmd *cobra.Command, c *client.Client, request *pb.NewProfileRequest) ([]byte, error) {
	token, err := pb.NewCredentialsClient(c.Conn()).NewToken(cmd.Context(), request)
	return []byte(token.GetToken() + "\n"), err
}

// keepPrivate takes a file that the shell has just made for stdout away from other users.
func keepPrivate(cmd *cobra.Command) {
	if file, ok := cmd.OutOrStdout().(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
			_ = file.Chmod(0o600) // not every file system has modes
		}
	}
}
