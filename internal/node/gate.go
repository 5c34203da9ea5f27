package node

import (
	"log/slog"
	"net"
	"sync/atomic"
)

// gate keeps a port of a cluster's member open for as long as the process runs, and passes its
// connections to whoever serves it at the time.
type gate struct {
	listener net.Listener
	to       atomic.Pointer[inlet]
}

func openGate(address, flag string, log *slog.Logger) (*gate, error) {
	d, err := listen(address, flag)
	if err != nil {
		return nil, err
	}
	g := &gate{listener: d.listener}
	go accept(g.listener, log, func(conn net.Conn) {
		if to := g.to.Load(); to != nil {
			to.offer(conn)
		} else {
			_ = conn.Close() // so its client tries another member
		}
	})
	return g, nil
}

// door takes the gate's connections until it is closed.
func (g *gate) door() *door {
	to := newInlet(g.listener.Addr())
	g.to.Store(to)
	return &door{listener: to}
}

// listen opens the port that a flag gives.
func (o *Options) listen(address, flag string) (*door, error) {
	if g := o.gates[flag]; g != nil {
		return g.door(), nil
	}
	return listen(address, flag)
}
