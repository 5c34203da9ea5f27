package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

type routeJSON struct {
	Node         string      `json:"node"`
	Parent       string      `json:"parent"`
	Address      string      `json:"address"`
	Online       bool        `json:"online"`
	Closed       bool        `json:"outside_hours"`
	LastSeen     *time.Time  `json:"last_seen"`
	DelaySeconds float64     `json:"delay_seconds"`
	Down         backlogJSON `json:"backlog_down"`
	Up           backlogJSON `json:"backlog_up"`
	Path         []string    `json:"path"`
	SkewSeconds  float64     `json:"skew_seconds"`
	Error        string      `json:"error,omitempty"`
}

type backlogJSON struct {
	Messages      int64   `json:"messages"`
	Bytes         int64   `json:"bytes"`
	Dead          int64   `json:"dead"`
	OldestSeconds float64 `json:"oldest_seconds"`
}

func newRoutesCommand() *cobra.Command {
	var conn connection
	var list listing
	cmd := &cobra.Command{
		Use:   "routes",
		Short: "Show the gateways, and their links",
		Long: `Show this node and each gateway below it. DELAY is the round trip of the link to its parent.
DOWN is what waits at the parent for it, and UP what waited at it when it was last heard.
SKEW is how far its clock is ahead of this node's.`,
		Example: "  dxp routes --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return conn.run(cmd, func(c *client.Client) error {
				response, err := pb.NewNetworkClient(c.Conn()).Routes(cmd.Context(), &pb.RoutesRequest{})
				if err != nil {
					return wire.FromStatus(err)
				}
				list.start(cmd.OutOrStdout(), "NODE", "PARENT", "ADDRESS", "LAST SEEN", "DELAY", "DOWN", "UP", "SKEW", "PATH", "STATE")
				for _, route := range response.GetRoutes() {
					r := readRoute(route)
					_ = list.add(r, r.cells()...) // finish reports it
				}
				return list.finish(cmd, "")
			})
		},
	}
	conn.bind(cmd)
	list.bind(cmd)
	return cmd
}

func readRoute(r *pb.Route) routeJSON {
	backlog := func(b *pb.Backlog) backlogJSON {
		return backlogJSON{b.GetMessages(), b.GetBytes(), b.GetDead(), time.Duration(b.GetOldestNanos()).Seconds()}
	}
	route := routeJSON{
		Node: r.GetNode(), Parent: r.GetParent(), Address: r.GetAddress(), Online: r.GetOnline(), Closed: r.GetClosed(),
		DelaySeconds: time.Duration(r.GetDelayNanos()).Seconds(), Down: backlog(r.GetDown()), Up: backlog(r.GetUp()),
		Path: append([]string{}, r.GetPath()...), SkewSeconds: time.Duration(r.GetSkewNanos()).Seconds(), Error: r.GetError(),
	}
	if r.SilentNanos != nil {
		route.LastSeen = new(time.Now().Add(-time.Duration(r.GetSilentNanos())).UTC().Truncate(time.Second))
	}
	return route
}

func (r routeJSON) cells() []any {
	state, seen, delay, skew := "online", "never", "-", "-"
	if !r.Online {
		state = withCause("offline", r.Error)
	} else if r.Closed {
		state = "online, outside its hours"
	}
	if r.Parent == "" && r.Online {
		return []any{r.Node, "-", "-", "-", "-", "-", "-", "-", strings.Join(r.Path, " > "), state}
	}
	if r.LastSeen != nil {
		seen = showTime(*r.LastSeen)
	}
	if r.DelaySeconds > 0 {
		delay, skew = fmt.Sprintf("%.1f ms", r.DelaySeconds*1000), fmt.Sprintf("%+.1f s", r.SkewSeconds)
	}
	return []any{r.Node, cmp.Or(r.Parent, "-"), cmp.Or(r.Address, "-"), seen, delay, r.Down, r.Up, skew, strings.Join(r.Path, " > "), state}
}

func (b backlogJSON) String() string {
	text := fmt.Sprint(b.Messages)
	if b.Messages > 0 {
		text += " (" + showSize(b.Bytes) + ")"
	}
	if b.Dead > 0 {
		text += fmt.Sprintf(", %d dead", b.Dead)
	}
	return text
}
