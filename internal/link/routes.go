package link

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"dxp/internal/config"
	"dxp/internal/exchange"
	pb "dxp/proto/dxp/v1"
)

// sighting is when and where the other end of a link was last heard. It outlasts a restart.
type sighting struct {
	At      time.Time `json:"at"`
	Address string    `json:"address"`
}

const sightingPrefix = "link/"

func (m *Manager) lastSighting(link string) (seen sighting) {
	_ = json.Unmarshal(m.x.Stored(sightingPrefix+link), &seen) // without one, it was never seen
	return seen
}

func (m *Manager) saveSighting(link string, seen sighting) {
	text, _ := json.Marshal(seen) // a time of our own clock always marshals
	tx := m.x.System().Begin()
	tx.Store(sightingPrefix+link, text)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = tx.Commit(ctx) // it is only for show
}

func backlogOf(b exchange.Backlog) *pb.Backlog {
	return &pb.Backlog{Messages: int64(b.Messages), Bytes: b.Bytes, Dead: int64(b.Dead), OldestNanos: int64(b.Oldest)}
}

func (m *Manager) hearReport(link string, report *pb.Report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ends[link].report, m.ends[link].reported = report, time.Now()
}

// Routes describes this node and each one below it, parents first.
func (m *Manager) Routes() []*pb.Route {
	own := &pb.Route{Node: config.Hub, Online: true}
	if m.x.Gateway != "" {
		own = m.routeOver(config.Parent, m.x.Gateway)
		own.Up, own.Down, own.SkewNanos = own.Down, nil, -own.SkewNanos
	}
	routes := append([]*pb.Route{own}, m.routesBelow()...)
	doc, _ := m.x.Config()
	for _, route := range routes {
		line := doc.Ancestry(route.Node)
		below := line[:max(0, slices.Index(line, m.x.Name()))]
		slices.Reverse(below)
		if route.Path = slices.Concat(m.x.Path(), below); len(route.Path) > 1 {
			route.Parent = route.Path[len(route.Path)-2]
		}
	}
	slices.SortFunc(routes, func(a, b *pb.Route) int { return slices.Compare(a.Path, b.Path) })
	return routes
}

// routeOver describes one of this node's own links.
func (m *Manager) routeOver(link, gateway string) *pb.Route {
	doc, _ := m.x.Config()
	now := m.x.Now()
	route := &pb.Route{Node: gateway, Down: backlogOf(m.x.Backlog(link)), Online: m.connectionTo(link) != nil, Closed: !doc.Gateways[gateway].OpenHours()(now)}
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.endOf(link)
	route.Address, route.Error, route.DelayNanos, route.SkewNanos, route.Up = e.seen.Address, e.err, int64(e.delay), int64(e.skew), e.report.GetUp()
	if heard := e.seen.At; e.conn != nil {
		route.SilentNanos = new(int64(max(0, now.Sub(e.conn.lastHeard()))))
	} else if !heard.IsZero() {
		route.SilentNanos = new(int64(max(0, now.Sub(heard))))
	}
	return route
}

// routesBelow takes each child's word for the gateways behind it, and for no others.
func (m *Manager) routesBelow() (routes []*pb.Route) {
	doc, _ := m.x.Config()
	children := map[string]*pb.Route{}
	for name := range doc.Gateways {
		if m.x.WayTo(name) == name {
			children[name] = m.routeOver(name, name)
			routes = append(routes, children[name])
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name := range doc.Gateways {
		child := children[m.x.WayTo(name)]
		if child == nil || child.Node == name {
			continue
		}
		e, route := m.ends[child.Node], &pb.Route{Node: name}
		if i := slices.IndexFunc(e.report.GetRoutes(), func(r *pb.Route) bool { return r.GetNode() == name }); i >= 0 {
			route = proto.CloneOf(e.report.GetRoutes()[i])
			route.Online, route.SkewNanos = route.Online && child.Online, route.SkewNanos+child.SkewNanos
			if route.SilentNanos != nil {
				*route.SilentNanos += int64(time.Since(e.reported))
			}
		}
		routes = append(routes, route)
	}
	return routes
}
