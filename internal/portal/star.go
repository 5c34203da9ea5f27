package portal

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"dxp/internal/config"
	"dxp/internal/monitor"
	"dxp/internal/monitor/board"
	"dxp/internal/overview"
)

const (
	starWidth, starHeight = 760, 400
	// The map leaves out what is well before what is not.
	maxBranches = 12
	maxDots     = 90
	maxNamed    = 5 // so many apps of the centre get a branch each
)

// place is a node, an app, a group of apps or another system on the map.
type place struct {
	Name, Note, Icon, Link string
	Tone                   string
	Flow                   string // "in" or "out" while messages pass between it and its parent
	X, Y, FromX, FromY     int
	Dots                   []dot
	LabelY                 int
	below                  []*place
}

// dot is an app beside its node.
type dot struct {
	X, Y       int
	Name, Tone string
}

// star is the map. Its first place is this node.
type star struct {
	Places  []*place
	LeftOut int
}

func (v *visit) drawStar(report overview.Report, standings []board.Standing) (s star) {
	doc, _ := v.Exchange.Config()
	centre := &place{Name: v.Exchange.Name(), Icon: "network", Tone: "info", Link: "/network"}
	nodes := map[string]*place{centre.Name: centre}
	for _, r := range v.links() {
		if parent := nodes[r.Parent]; parent != nil && r.Node != centre.Name {
			nodes[r.Node] = &place{Name: r.Node, Icon: "network", Link: "/network", Tone: r.State.Tone, Note: r.State.Text}
			if r.Online {
				nodes[r.Node].Flow = v.flow(monitor.Chart{Node: r.Node}, "in")
			}
			parent.below = append(parent.below, nodes[r.Node])
		}
	}
	for node, dots := range appDots(doc, nodes, centre, standings) {
		if node != centre {
			node.Dots, node.Note = dots, node.Note+" · "+v.t("%s app[s]", len(dots))
		} else if len(dots) > maxNamed {
			centre.below = append(centre.below, &place{Name: v.t("%s app[s]", len(dots)), Icon: "apps", Link: "/board", Dots: dots, Flow: v.flow(monitor.Chart{}, "in")})
		} else {
			for _, d := range dots {
				centre.below = append(centre.below, &place{Name: d.Name, Icon: "apps", Tone: d.Tone, Link: address("/trace", "app", d.Name)})
			}
		}
	}
	centre.below = append(centre.below, v.otherSystems(report)...)
	s.LeftOut = centre.prune(maxBranches)
	// The ellipse is widest at nine o'clock, so the longest branch goes there.
	slices.SortStableFunc(centre.below, func(a, b *place) int { return b.height() - a.height() })
	next := 0
	s.arrange(centre, 0, centre.leaves(), &next)
	return s
}

// flow returns the direction if messages have passed in the last minutes.
func (v *visit) flow(of monitor.Chart, direction string) string {
	of.Span, of.Step = 2*time.Minute, time.Minute
	if slices.ContainsFunc(v.Monitor.Throughput(of), func(p monitor.Point) bool { return p.In+p.Out > 0 }) {
		return direction
	}
	return ""
}

// appDots puts each app beside its first gateway, those that are behind first.
func appDots(doc *config.Document, nodes map[string]*place, centre *place, standings []board.Standing) map[*place][]dot {
	tones := map[string]string{}
	for _, standing := range standings {
		for _, b := range standing.Behind {
			if tones[b.Station] != "bad" {
				tones[b.Station] = cellTones[b.State]
			}
		}
	}
	dots := map[*place][]dot{}
	for _, name := range slices.Sorted(maps.Keys(doc.Apps)) {
		node := centre
		if gateways := doc.Apps[name].Gateways; len(gateways) > 0 {
			node = cmp.Or(nodes[gateways[0]], centre)
		}
		dots[node] = append(dots[node], dot{Name: name, Tone: tones[name]})
	}
	for _, some := range dots {
		slices.SortStableFunc(some, func(a, b dot) int { return gravity(b.Tone) - gravity(a.Tone) })
	}
	return dots
}

func gravity(tone string) int { return slices.Index([]string{"warn", "bad"}, tone) }

func (v *visit) otherSystems(report overview.Report) (places []*place) {
	add := func(name, icon, link, state, queue string) {
		b := v.state(state)
		p := &place{Name: name, Icon: icon, Link: link, Note: b.Text, Tone: b.Tone}
		if queue != "" && b.Tone != "bad" {
			p.Flow = v.flow(monitor.Chart{Queue: queue}, "out")
		}
		places = append(places, p)
	}
	for _, l := range report.Loads {
		add(l.Table, "loads", address("/trace", "queue", l.Queue, "kind", "loaded"), l.State, l.Queue)
	}
	for _, t := range report.Transfers {
		add(t.Name, "publications", "/transfers", t.State, "")
	}
	for _, b := range report.Bridges {
		add(b.Name, "transfers", "/network", b.State, "")
	}
	return places
}

func (p *place) leaves() (n int) {
	for _, child := range p.below {
		n += child.leaves()
	}
	return max(n, 1)
}

func (p *place) height() (n int) {
	for _, child := range p.below {
		n = max(n, child.height()+1)
	}
	return n
}

// prune keeps at most room leaves below p, and says how many it has left out.
func (p *place) prune(room int) (leftOut int) {
	if len(p.below) > room {
		slices.SortStableFunc(p.below, func(a, b *place) int { return gravity(b.Tone) - gravity(a.Tone) })
		for _, child := range p.below[room:] {
			leftOut += child.leaves()
		}
		p.below = p.below[:room]
	}
	for i, child := range p.below {
		leftOut += child.prune(room - (len(p.below) - 1 - i))
		room -= child.leaves()
	}
	return leftOut
}

// arrange gives each leaf an equal share of an ellipse, and puts a node between its parent and its leaves.
func (s *star) arrange(p *place, depth, leaves int, next *int) {
	angle := math.Pi + 2*math.Pi*(float64(*next)+float64(p.leaves()-1)/2)/float64(leaves)
	reach := float64(depth) / float64(max(1, depth+p.height()))
	if depth > 0 && len(p.below) > 0 {
		reach = math.Pow(reach, 0.9) // the centre takes more room than a leaf
	}
	p.X = starWidth/2 + int(reach*(starWidth/2-80)*math.Cos(angle))
	p.Y = starHeight/2 - 14 + int(reach*(starHeight/2-52)*math.Sin(angle))
	p.scatter()
	s.Places = append(s.Places, p)
	if len(p.below) == 0 {
		*next++
	}
	for _, child := range p.below {
		child.FromX, child.FromY = p.X, p.Y
		s.arrange(child, depth+1, leaves, next)
	}
}

// scatter sets the dots in rings around their place.
func (p *place) scatter() {
	const spacing = 7.5
	p.Dots, p.LabelY = p.Dots[:min(len(p.Dots), maxDots)], 36
	for rest, radius := p.Dots, 25.0; len(rest) > 0; radius += spacing {
		ring := rest[:min(len(rest), int(2*math.Pi*radius/spacing))]
		for i := range ring {
			sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(len(ring)))
			ring[i].X, ring[i].Y = int(math.Round(radius*sin)), -int(math.Round(radius*cos))
		}
		rest, p.LabelY = rest[len(ring):], int(radius)+18
	}
}

// Label is the name, cut to what the map has room for.
func (p *place) Label() string {
	if name := []rune(p.Name); len(name) > 18 {
		return fmt.Sprintf("%.17s…", p.Name)
	}
	return p.Name
}
