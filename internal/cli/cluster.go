package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dxp/client"
	"dxp/internal/node"
)

const (
	switchPatience = 30 * time.Second
	// memberPatience is how long one member may take to say how the cluster stands.
	memberPatience = 3 * time.Second
)

var errNoneActive = errors.New("no answer")

func newClusterCommand() *cobra.Command {
	return group("cluster", "Show and run the three members of a cluster", "  dxp cluster status\n  dxp cluster switch",
		newClusterStatusCommand(), newClusterSwitchCommand(), newClusterReplaceCommand())
}

func newClusterStatusCommand() *cobra.Command {
	var conn connection
	var list listing
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show each member's role, and how far it is behind",
		Example: "  dxp cluster status --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var members []node.MemberStatus
			if err := conn.askCluster(cmd.Context(), "", "", &members); err != nil {
				return err
			}
			list.start(cmd.OutOrStdout(), "MEMBER", "URL", "BEHIND", "LOG", "ROLE")
			for _, m := range members {
				log := map[bool]string{true: "leads", false: "-"}[m.LeadsLog]
				_ = list.add(m, m.Name, cmp.Or(m.URL, "-"), m.Behind, log, withCause(m.Role, m.Trouble)) // finish reports it
			}
			return list.finish(cmd, "")
		},
	}
	conn.bind(cmd)
	list.bind(cmd)
	return cmd
}

func newClusterSwitchCommand() *cobra.Command {
	var conn connection
	cmd := &cobra.Command{
		Use:     "switch [MEMBER]",
		Short:   "Hand the work over to a standby",
		Long:    "Hand the work over to a standby, and print its name once it is active. Nothing is lost, and clients follow by themselves.",
		Example: "  dxp cluster switch 10.0.0.2:7470",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var successor string
			if err := conn.askCluster(cmd.Context(), node.DoSwitch, append(args, "")[0], &successor); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), switchPatience)
			defer cancel()
			for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
				var members []node.MemberStatus
				_ = conn.askCluster(ctx, "", "", &members) // for a moment none is active
				if slices.ContainsFunc(members, func(m node.MemberStatus) bool { return m.Name == successor && m.Role == node.RoleActive }) {
					_, err := fmt.Fprintln(cmd.OutOrStdout(), plain(successor))
					return err
				}
			}
			return fmt.Errorf("%s has not taken over: see 'dxp cluster status', and its log", successor)
		},
	}
	conn.bind(cmd)
	return cmd
}

func newClusterReplaceCommand() *cobra.Command {
	var conn connection
	cmd := &cobra.Command{
		Use:   "replace MEMBER",
		Short: "Forget a member that is gone, in favour of one at a new address",
		Long: `Forget a member that is gone for good, and give its share to the one that has been started in its
place with an empty folder. A new machine at the old address needs none of this: it rejoins by itself.`,
		Example: "  dxp cluster replace 10.0.0.3:7470",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := conn.askCluster(cmd.Context(), node.DoReplace, args[0], &[]node.MemberStatus{}); err != nil {
				return err
			}
			cmd.PrintErrln("The new member is fetching the log. Put its address into the others' --peers before their next start.")
			return nil
		},
	}
	conn.bind(cmd)
	return cmd
}

// askCluster asks the profile's members in turn. It uses HTTP, which a member answers in any role.
func (c *connection) askCluster(ctx context.Context, do, member string, answer any) error {
	profile, err := c.load()
	if err != nil {
		return err
	}
	secure, err := profile.TLS()
	if err != nil {
		return err
	}
	web := &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, DisableKeepAlives: true, TLSHandshakeTimeout: memberPatience,
	}}
	var failures []error
	for _, base := range profile.URLs {
		// Only one that answers is given a command, so that none is carried out twice.
		status, cancel := context.WithTimeout(ctx, memberPatience)
		body, final, err := askMember(status, web, profile, http.MethodGet, base+node.ClusterPath)
		if cancel(); err == nil && do != "" {
			body, _, err = askMember(ctx, web, profile, http.MethodPost, base+node.ClusterPath+"/"+do+"?member="+url.QueryEscape(member))
			final = true
		}
		if err == nil {
			return json.Unmarshal(body, answer)
		} else if final {
			return err
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func askMember(ctx context.Context, web *http.Client, profile client.Profile, method, address string) (body []byte, final bool, err error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, true, err
	}
	request.SetBasicAuth(profile.Name, profile.Secret)
	response, err := web.Do(request)
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(io.LimitReader(response.Body, 1<<20)); err != nil || response.StatusCode == http.StatusOK {
		return body, false, err
	}
	var problem struct{ Detail string }
	if _ = json.Unmarshal(body, &problem); problem.Detail == "" || response.StatusCode == http.StatusNotFound && method == http.MethodGet {
		problem.Detail = "the node is not a cluster: start three members with --cluster"
	}
	if response.StatusCode == http.StatusServiceUnavailable {
		return nil, false, fmt.Errorf("%w at %s: %s", errNoneActive, request.URL.Host, problem.Detail)
	}
	return nil, true, errors.New(problem.Detail)
}

// clusterFlags are those of dxp serve that make it a member.
type clusterFlags struct{ keyFile string }

func (f *clusterFlags) bind(flags *pflag.FlagSet, options *node.Options) {
	flags.StringVar(&options.Cluster.Address, "cluster", "", "be one of a cluster's three members, at this `ADDR`")
	flags.StringSliceVar(&options.Cluster.Peers, "peers", nil, "the other members' --cluster addresses, as `ADDR,ADDR`")
	flags.StringVar(&f.keyFile, "cluster-key", "", "a `FILE` of 32 or more secret bytes, the same on every member")
	flags.BoolVar(&options.Cluster.Witness, "witness", false, "store the cluster's log, and never serve")
	flags.BoolVar(&options.Cluster.LeadWhileActive, "lead-while-active", false, "let the active member lead the log, which is faster, and makes a takeover wait for an election")
}

func (f *clusterFlags) read(options *node.Options) (err error) {
	c := &options.Cluster
	if c.Address == "" && (len(c.Peers) > 0 || f.keyFile != "" || c.Witness || c.LeadWhileActive) {
		return usagef("--peers, --cluster-key, --witness and --lead-while-active go with --cluster")
	} else if c.Address == "" {
		return nil
	}
	if f.keyFile != "" {
		if c.Key, err = os.ReadFile(f.keyFile); err != nil {
			return fmt.Errorf("read --cluster-key: %w", err)
		}
	}
	c.Advertise = options.Advertise
	return c.Check()
}

// serveAsMember is dxp serve in a cluster.
func serveAsMember(cmd *cobra.Command, options node.Options) error {
	m, err := node.StartMember(options)
	if err != nil {
		return err
	}
	options.Log.Info("joining the cluster", "url", m.URL, "member", options.Cluster.Address)
	select {
	case <-cmd.Context().Done():
		options.Log.Info("stopping")
	case <-m.Done():
	}
	return m.Stop()
}
