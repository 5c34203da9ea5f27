package matrix

import (
	"context"
	"errors"
	"fmt"

	"dxp/bench/rig"
)

// pool starts each server when it is first needed.
type pool struct {
	ctx     context.Context
	lab     *rig.Lab
	running map[*server]*site
	broken  map[*server]error // those that did not start
}

func newPool(ctx context.Context, l *rig.Lab) *pool {
	return &pool{ctx: ctx, lab: l, running: map[*server]*site{}, broken: map[*server]error{}}
}

func (p *pool) get(s *server) (*site, error) {
	if p.running[s] != nil || p.broken[s] != nil {
		return p.running[s], p.broken[s]
	}
	r, err := p.lab.NewRound(p.ctx)
	if err != nil {
		return nil, err
	}
	started, err := s.start(r)
	if err != nil {
		p.broken[s] = errors.Join(fmt.Errorf("%s did not start: %w", s.name, err), r.End())
		return nil, p.broken[s]
	}
	started.round, p.running[s] = r, started
	return started, nil
}

// stop ends the servers that run and are unwanted.
func (p *pool) stop(unwanted func(*server) bool) (err error) {
	for s, running := range p.running {
		if unwanted(s) {
			delete(p.running, s)
			err = errors.Join(err, running.round.End())
		}
	}
	return err
}
