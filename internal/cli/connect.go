package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/node"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

const (
	defaultData = "dxp-data"
	// serviceProfile is where the Debian package's node has its profile.
	serviceProfile = "/var/lib/dxp/" + node.AdminProfile
)

// connection is the flags by which a command finds its node.
type connection struct {
	profile  string
	urls     []string
	patience time.Duration
	limit    bandwidth
}

func (c *connection) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.profile, "profile", "", "the profile `FILE` (default $DXP_PROFILE, or else the node in ./"+defaultData+")")
	cmd.Flags().StringArrayVar(&c.urls, "url", nil, "a `URL` that replaces the profile's; repeatable")
}

// bindPatient is bind for a command that rides out a restart of the node.
func (c *connection) bindPatient(cmd *cobra.Command) {
	c.bind(cmd)
	cmd.Flags().DurationVar(&c.patience, "patience", time.Minute, "give up when the node has gone away for this long; 0 waits for ever")
}

// load reads the profile that the flags choose.
func (c *connection) load() (client.Profile, error) {
	path, data := cmp.Or(c.profile, os.Getenv("DXP_PROFILE")), cmp.Or(os.Getenv("DXP_DATA"), "./"+defaultData)
	profile, err := client.LoadProfile(cmp.Or(path, filepath.Join(data, node.AdminProfile)))
	if path == "" && errors.Is(err, fs.ErrNotExist) {
		hint := ""
		if _, err := os.Stat(serviceProfile); err == nil || errors.Is(err, fs.ErrPermission) {
			hint = ", such as the service's " + serviceProfile
		}
		return profile, fmt.Errorf("there is no node in %s: start one with 'dxp serve', or give --profile FILE%s", data, hint)
	}
	if len(c.urls) > 0 {
		profile.URLs = c.urls
	}
	return profile, err
}

// dial does not wait for the node.
func (c *connection) dial(with ...client.Option) (*client.Client, error) {
	profile, err := c.load()
	if err != nil {
		return nil, err
	}
	return client.Dial(profile, append(with, client.WithLimit(int64(c.limit)))...)
}

// run calls f with a client, once the node has answered.
func (c *connection) run(cmd *cobra.Command, f func(*client.Client) error) error {
	dialed, err := c.dial(client.WithPatience(c.patience), client.WithLog(newLogger(cmd)))
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // its heap is a few megabytes of messages passing through
	}
	defer func() { _ = dialed.Close() }() // f has had every answer that it needs
	if err := c.reach(cmd.Context(), dialed); fault.CodeOf(err) == fault.Unavailable {
		return fmt.Errorf("%w; %s", err, advice(err.Error()))
	} else if err != nil {
		return err
	}
	return f(dialed)
}

// takeoverTime is how long a cluster may have no active member.
const takeoverTime = 12 * time.Second

// reach fails at once if the node is away, unless it is a cluster in the middle of a takeover.
func (c *connection) reach(ctx context.Context, dialed *client.Client) error {
	_, err := dialed.Info(ctx)
	if fault.CodeOf(err) != fault.Unavailable {
		return err
	}
	if other := c.askCluster(ctx, "", "", &[]node.MemberStatus{}); other != nil && !errors.Is(other, errNoneActive) {
		return err
	}
	for began := time.Now(); fault.CodeOf(err) == fault.Unavailable && time.Since(began) < takeoverTime && ctx.Err() == nil; _, err = dialed.Info(ctx) {
		time.Sleep(50 * time.Millisecond)
	}
	return err
}

func advice(failure string) string {
	switch {
	case strings.Contains(failure, "x509:"):
		return "use a profile from this node, and a name that it was given with --advertise"
	case strings.Contains(failure, "tls:"), strings.Contains(failure, "preface"):
		return "check whether the URL should be http:// or https://"
	default:
		return "check that 'dxp serve' is running there"
	}
}

// admin is run for the administrative calls.
func (c *connection) admin(cmd *cobra.Command, f func(pb.AdminClient) error) error {
	return c.run(cmd, func(dialed *client.Client) error { return wire.FromStatus(f(pb.NewAdminClient(dialed.Conn()))) })
}

// each visits the answers of a streaming call that has just returned stream and err.
func each[T any](stream grpc.ServerStreamingClient[T], err error, visit func(*T) error) error {
	for err == nil {
		var item *T
		if item, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = visit(item)
		}
	}
	return err
}
