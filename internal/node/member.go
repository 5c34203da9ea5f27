package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/cluster"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/recent"
)

// diskInterval is how often the active member asks whether its disk has room.
const diskInterval = 500 * time.Millisecond

// Member is one of the three processes of a cluster. It stands by, runs the node when it is its
// turn, and stands by again.
type Member struct {
	// URL is where clients reach it, and Addresses are where the protocols of Options.Ports are served.
	URL       string
	Addresses map[string]string

	options  Options
	cluster  *cluster.Member
	log      *slog.Logger
	active   atomic.Pointer[Node]
	switches chan string // the member to hand over to

	stop context.CancelFunc
	done chan struct{}
	err  error

	mu        sync.Mutex
	toApply   *config.Source  // until some active member has
	authority *auth.Authority // the cluster's, once it is known
	secret    string          // the administrator's, in this member's profile
}

// StartMember returns once the ports are open. It does not wait for the other members.
func StartMember(options Options) (_ *Member, err error) {
	m := &Member{Addresses: map[string]string{}, switches: make(chan string, 1), done: make(chan struct{})}
	m.log, options.recent = recent.Tee(cmp.Or(options.Log, slog.Default()))
	if err := cmp.Or(options.Check(), options.Cluster.Check(), options.nameAfterParent()); err != nil {
		return nil, err
	}
	m.toApply, options.Apply = options.Apply, nil
	options.Log, options.member, options.gates = m.log, m, map[string]*gate{}
	m.options = options
	defer func() {
		if err != nil {
			m.closeGates()
		}
	}()
	if err := m.openGates(); err != nil {
		return nil, err
	}
	joining := options.Cluster
	joining.Dir, joining.Advertise, joining.URL, joining.Log = filepath.Join(options.Dir, exchange.ClusterName), options.Advertise, m.URL, m.log
	if joining.Seeds, err = exchange.PrepareToJoin(options.Options, prepareForCluster); err != nil {
		return nil, err
	} else if joining.Seeds && joining.Witness {
		return nil, errors.New("the data folder holds a node's data, which a witness would not bring into the cluster: leave out --witness, or choose an empty folder")
	}
	joining.Seed = m.seed
	if m.cluster, err = cluster.Join(joining); err != nil {
		return nil, err
	}
	m.options.Member = m.cluster
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	go func() {
		defer close(m.done)
		for m.err == nil && ctx.Err() == nil {
			m.err = m.takeTurn(ctx)
		}
		m.closeGates()
		m.err = errors.Join(m.err, m.cluster.Close())
	}()
	return m, nil
}

func (m *Member) openGates() (err error) {
	addresses := map[string]string{"listen": m.options.Listen}
	for name, port := range m.options.Ports {
		if port.Address != "" && !m.options.Cluster.Witness {
			addresses[name] = port.Address
		}
	}
	for name, address := range addresses {
		g, err := openGate(address, name, m.log)
		if err != nil {
			return err
		}
		m.options.gates[name], m.Addresses[name] = g, g.listener.Addr().String()
	}
	// Until the cluster's own is known, this one lets a load balancer see that the member is up.
	stored, err := auth.NewAuthority()
	if err == nil {
		m.authority, err = auth.LoadAuthority(stored)
	}
	if err != nil {
		return err
	}
	reach, err := (&door{listener: m.options.gates["listen"].listener}).secure(m.options.Security, m.options.Advertise, m.authority)
	if err == nil {
		m.URL = reach.URLs[0]
	}
	return err
}

func (m *Member) closeGates() {
	for _, g := range m.options.gates {
		_ = g.listener.Close() // nothing is left to tell
	}
}

// Done is closed when the member has stopped by itself. Stop then says why.
func (m *Member) Done() <-chan struct{} { return m.done }

// Stop hands over to another member, if this one is active, and leaves the cluster.
func (m *Member) Stop() error {
	m.stop()
	<-m.done
	return m.err
}

// Active returns the node while this member runs it, and otherwise nil.
func (m *Member) Active() *Node { return m.active.Load() }

// takeTurn stands by, and then runs the node for as long as it may. An error ends the member.
func (m *Member) takeTurn(ctx context.Context) error {
	if err := m.dropCopies(); err != nil {
		return err
	}
	x, err := m.standBy(ctx)
	if err != nil {
		return m.unlessPassing(ctx, err)
	}
	options := m.options
	m.mu.Lock()
	options.Apply, options.opened = m.toApply, x
	m.mu.Unlock()
	n, err := Start(options)
	if err != nil {
		return m.unlessPassing(ctx, err)
	}
	m.mu.Lock()
	m.toApply, m.authority, m.secret = nil, x.Authority(), n.Admin.Secret
	m.mu.Unlock()
	for len(m.switches) > 0 {
		<-m.switches
	}
	m.active.Store(n)
	m.cluster.Answer(m.answerMember)
	m.log.Info("this member is active", "url", m.URL)
	m.serve(ctx, x)
	m.cluster.Answer(nil)
	m.active.Store(nil)
	return m.unlessPassing(ctx, n.Stop())
}

// serve returns when the member's turn is over.
func (m *Member) serve(ctx context.Context, x *exchange.Exchange) {
	for tick := time.Tick(diskInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-x.Done():
			return
		case successor := <-m.switches:
			x.HandOverTo(successor)
			m.log.Info("handing over", "to", successor)
			return
		case <-tick:
			if !m.cluster.Own().LowDisk {
				continue
			}
			if successor, err := m.Switch(""); err == nil {
				m.log.Warn("this member's disk is nearly full, so another takes over", "member", successor)
			}
		}
	}
}

// unlessPassing returns nil for what the next turn puts right.
func (m *Member) unlessPassing(ctx context.Context, err error) error {
	switch {
	case err == nil, ctx.Err() != nil && errors.Is(err, ctx.Err()):
	case errors.Is(err, exchange.ErrStartAgain):
		m.log.Debug("standing by anew", "why", err)
	case fault.CodeOf(err) == fault.Unavailable:
		m.log.Warn("this member is no longer active", "why", err)
	default:
		return err
	}
	return nil
}
