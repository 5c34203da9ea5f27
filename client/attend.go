package client

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

// AgentReport is what a program that ships files says of itself. 'dxp agents' lists it.
type AgentReport struct {
	// ID tells an app's agents apart, and stays the same across restarts.
	ID                    string
	Host, Folder, Version string
	Managed               bool
	// Once says that it ends by itself, so that its absence is no alert.
	Once bool
	// Backlog is how many files wait to be shipped.
	Backlog int
	Trouble string
	// Resent is how many files it has sent for each of the resends that it has finished, by id.
	Resent map[string]int64
}

// AgentOrders are what the hub asks of an app's agents.
type AgentOrders struct {
	Folders []AgentFolder `json:"folders"`
	Resends []Resend      `json:"resends"`
}

// AgentFolder is an entry under an app's watch setting.
type AgentFolder struct {
	Name string `json:"name"`
	// Path and MoveTo start at the agent's root, and have forward slashes.
	Path       string            `json:"path"`
	To         string            `json:"to"`
	Include    []string          `json:"include,omitempty"`
	Exclude    []string          `json:"exclude,omitempty"`
	Follow     []string          `json:"follow,omitempty"`
	Settle     *time.Duration    `json:"settle,omitempty"`
	Delete     bool              `json:"delete,omitempty"`
	MoveTo     string            `json:"move_to,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
}

// Resend asks for the files that were modified at or after From and before Until, and match Pattern if there is one.
type Resend struct {
	ID      string    `json:"id"`
	From    time.Time `json:"from"`
	Until   time.Time `json:"until"`
	Pattern string    `json:"pattern,omitempty"`
}

// Attend has an agent listed as online, for one connection. It sends each of the reports, of which
// the node expects one every 30 seconds, and calls obey with the orders, at first and whenever they
// change. It returns nil once reports is closed and the node has the last.
func (c *Client) Attend(ctx context.Context, reports <-chan AgentReport, obey func(AgentOrders)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewAgentsClient(c.conn).Attend(ctx)
	if err != nil {
		return wire.FromStatus(err)
	}
	return duplex(ctx, func(ctx context.Context) {
		for {
			select {
			case <-ctx.Done():
				return
			case r, more := <-reports:
				if !more {
					_ = stream.CloseSend() // it never fails
					return
				} else if stream.Send(r.wire()) != nil {
					return
				}
			}
		}
	}, func() error {
		for {
			orders, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return wire.FromStatus(err)
			}
			obey(readOrders(orders))
		}
	})
}

func (r AgentReport) wire() *pb.AgentReport {
	text := func(s string) string { return strings.ToValidUTF8(s, "?") }
	return &pb.AgentReport{
		Id: text(r.ID), Host: text(r.Host), Folder: text(r.Folder), Version: text(r.Version), Managed: r.Managed, Once: r.Once,
		Clock: wire.ToTime(time.Now()), Backlog: int64(r.Backlog), Trouble: text(r.Trouble), Resent: r.Resent,
	}
}

func readOrders(from *pb.AgentOrders) (orders AgentOrders) {
	for _, f := range from.GetFolders() {
		orders.Folders = append(orders.Folders, AgentFolder{
			Name: f.GetName(), Path: f.GetPath(), To: f.GetTo(), Include: f.GetInclude(), Exclude: f.GetExclude(), Follow: f.GetFollow(),
			Settle: (*time.Duration)(f.SettleNanos), Delete: f.GetDelete(), MoveTo: f.GetMoveTo(), Properties: f.GetProperties(),
		})
	}
	for _, r := range from.GetResends() {
		period := r.GetRequest()
		orders.Resends = append(orders.Resends, Resend{r.GetId(), wire.FromTime(period.GetFrom()), wire.FromTime(period.GetUntil()), period.GetPattern()})
	}
	return orders
}
