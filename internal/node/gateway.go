package node

import (
	"errors"
	"fmt"

	"dxp/client"
	"dxp/internal/config"
	"dxp/internal/link"
)

// nameAfterParent gives a gateway the name of the account in its parent's profile.
func (o *Options) nameAfterParent() error {
	if o.Parent == "" {
		return nil
	}
	if o.Apply != nil {
		return errors.New("--apply cannot go with --parent, since a gateway gets its configuration from the hub: apply the file there")
	}
	profile, err := client.LoadProfile(o.Parent)
	if err != nil {
		return fmt.Errorf("read --parent: %w", err)
	}
	if profile.Name == config.Admin || profile.Name == config.Hub {
		return errors.New("--parent takes a gateway's own profile: list it under gateways on the hub, and make one there with 'dxp key NAME'")
	}
	o.Gateway = profile.Name
	return nil
}

// startLinks takes the links of gateways below, and dials the parent if there is one.
func (n *Node) startLinks(options Options) {
	n.Links = link.New(n.Exchange, n.log)
	if options.Parent != "" {
		n.Links.Dial(func() (client.Profile, error) { return client.LoadProfile(options.Parent) })
	}
}

// notReady says why the node takes no work, or is "".
func (n *Node) notReady() string {
	select {
	case <-n.Exchange.Done():
		return "stopping"
	default:
	}
	if !n.Exchange.Leased() {
		return "cannot reach a majority of the cluster"
	}
	select {
	case <-n.Links.Configured():
		if n.guard.awaitsHub() {
			return "waiting for the first answer from the hub"
		}
		return ""
	default:
		return "waiting for the first link to the parent"
	}
}
