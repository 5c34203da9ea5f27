package cli

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dxp/internal/command"
	"dxp/internal/node"
)

func newServeCommand() *cobra.Command {
	var options node.Options
	var member clusterFlags
	var noTrace bool
	var apply, dataKey string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node until it is interrupted. It writes the administrator's profile to admin.json
in its data folder. Each flag can also be a variable: --data is DXP_DATA, and so on.
An ADDR is HOST:PORT, or :PORT for all of the machine's addresses.`,
		Example: "  dxp serve --apply dxp.yaml\n  dxp serve --data /var/lib/dxp --listen :8470 --advertise hub.example.org",
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			return cmp.Or(flagsFromEnvironment(cmd.Flags()), options.Check(), checkAddresses(options), member.read(&options))
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if apply != "" {
				source, err := readSource(apply)
				if err != nil {
					return err
				}
				options.Apply = &source
			}
			var err error
			if options.Vault, err = loadDataKey(dataKey, options.Dir); err != nil {
				return err
			}
			options.Log, options.Trace = newLogger(cmd), !noTrace
			// Not in the log, which operators can read.
			options.Welcome = func(link string) { cmd.PrintErrln("Sign in to the portal, once, at", link) }
			defer node.GovernMemory()()
			if options.Cluster.Address != "" {
				return serveAsMember(cmd, options)
			}
			n, err := node.Start(options)
			if err != nil {
				return err
			}
			options.Log.Info("serving", "url", n.Admin.URLs[len(n.Admin.URLs)-1], "profile", filepath.Join(options.Dir, node.AdminProfile))
			select {
			case <-cmd.Context().Done():
				options.Log.Info("stopping")
			case <-n.Exchange.Done():
			}
			return n.Stop()
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Dir, "data", defaultData, "the data `DIR`")
	flags.StringVar(&dataKey, "data-key", "", "the key `FILE` that encrypts the data folder; 'dxp data-key' makes one")
	flags.BoolVar(&options.Compress, "compress", false, "compress the journal and waiting large bodies too")
	flags.BoolVar(&noTrace, "no-trace", false, "keep no trace, and so no arrival board and no charts")
	flags.StringVar(&apply, "apply", "", "a configuration `FILE` to apply at the start")
	flags.StringVar(&options.Parent, "parent", "", "be a gateway, with this `PROFILE` of its account on the hub")
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:8470", "the `ADDR` for HTTP and RPC")
	flags.StringVar(&options.Advertise, "advertise", "", "the `HOST` name in profiles, certificates and passive FTP")
	flags.StringVar(&options.Commands, "commands", "", "the `DIR` whose programs adapters and formats may run; none unless given")
	flags.BoolVar(&options.TLS, "tls", false, "use TLS on loopback too")
	flags.BoolVar(&options.Plain, "plain", false, "use no TLS on --listen even where other machines reach it, so that secrets travel in the clear")
	options.Ports = map[string]*node.Port{}
	for _, name := range node.Protocols() {
		port := &node.Port{}
		options.Ports[name] = port
		flags.StringVar(&port.Address, name, "", "the `ADDR` for "+strings.ToUpper(name)+"; off unless given")
		if node.MayBePlain(name) {
			flags.BoolVar(&port.Plain, name+"-plain", false, "as --plain, for --"+name)
		}
	}
	flags.StringSliceVar(&options.HostKeys, "sftp-host-key", nil, "a private SSH host key `FILE` to take over, one for each type; the node makes its own unless given")
	flags.Var(&options.PassivePorts, "ftp-passive-ports", "the `RANGE` for passive data connections of --ftp and --ftps, such as 50000-50099; any unless given")
	flags.StringVar(&options.CertFile, "cert", "", "a PEM certificate `FILE`, in place of one from the node's own CA")
	flags.StringVar(&options.KeyFile, "key", "", "the PEM key `FILE` for --cert")
	flags.StringVar(&options.CAFile, "ca", "", "the PEM `FILE` that profiles should trust for --cert")
	member.bind(flags, &options)
	command.BindLog(cmd)
	flags.StringVar(&options.ClientCAFile, "client-ca", "", "a PEM `FILE` of authorities whose client certificates log in, with their revocation lists")
	return cmd
}

func checkAddresses(options node.Options) error {
	addresses := map[string]string{"listen": options.Listen}
	for name, port := range options.Ports {
		addresses[name] = port.Address
	}
	for name, address := range addresses {
		if _, _, err := net.SplitHostPort(address); address != "" && err != nil {
			return usagef("--%s takes HOST:PORT, or :PORT for all of the machine's addresses, and not %q", name, address)
		}
	}
	return nil
}

// flagsFromEnvironment gives each flag that was not set the value of its DXP_ variable.
func flagsFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "DXP_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed && flags.Set(flag.Name, value) != nil {
			err = usagef("%s=%q is not a value for --%s", name, value, flag.Name)
		}
	})
	return err
}
