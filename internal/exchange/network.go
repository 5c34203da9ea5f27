package exchange

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/config"
	"dxp/message"
)

// callsSuffix ends the name of a link's second queue, by which synchronous calls pass any backlog.
const callsSuffix = ":calls"

func linkQueue(link string) string { return broker.TransitPrefix + link }

func splitLinkQueue(queue string) (link string, calls, is bool) {
	link, is = strings.CutPrefix(queue, broker.TransitPrefix)
	link, calls = strings.CutSuffix(link, callsSuffix)
	return link, calls, is
}

// place is what a node knows of the others, beyond the configuration. The hub decides it, and each
// gateway stores its part.
type place struct {
	// Path leads from the hub to this node. It is empty on the hub, and on a gateway that has never reached it.
	Path []string `json:"path,omitempty"`
	// Seats say, by a request queue's name, on which node its app last took requests of that type.
	Seats map[string]string `json:"seats,omitempty"`
	// Former lists, by queue, the gateways on which it has lived. They may hand back what they hold.
	Former map[string][]string `json:"former,omitempty"`
	// Receivers are by type. A gateway needs them, since it knows only its own apps.
	Receivers map[string][]string `json:"receivers,omitempty"`
}

// network is the routing table. It never changes. Nodes form a tree, so the way to any node is
// a link to a child, or else the link to the parent.
type network struct {
	place
	self      string
	state     config.State
	below     map[string]string     // the link to each node below
	children  []string              // in order
	receivers map[string][]receiver // by type
	parts     *sync.Map             // each child's config.State, made when first needed
}

// receiver is an app that gets a type of request.
type receiver struct {
	app   string
	link  string // "" if it takes them here
	queue string // on this node
}

func newNetwork(self string, at place, state config.State, types map[string]*requestType) *network {
	doc := state.Document()
	n := &network{place: at, self: self, state: state, below: map[string]string{}, receivers: map[string][]receiver{}, parts: &sync.Map{}}
	for name := range doc.Gateways {
		line := doc.Ancestry(name)
		if i := slices.Index(line, self); i > 0 {
			if n.below[name] = line[i-1]; i == 1 {
				n.children = append(n.children, name)
			}
		}
	}
	slices.Sort(n.children)
	for name, t := range types {
		for _, app := range n.appsReceiving(name, t) {
			r := receiver{app: app, link: n.wayTo(n.seatOf(app, name)), queue: requestQueue(app, name)}
			if r.link != "" {
				r.queue = linkQueue(r.link)
			}
			n.receivers[name] = append(n.receivers[name], r)
		}
	}
	return n
}

func (n *network) appsReceiving(name string, t *requestType) []string {
	if n.isGateway() {
		return n.Receivers[name]
	}
	return t.receivers
}

func (n *network) isGateway() bool { return n.self != config.Hub }

// linked reports whether there is any other node.
func (n *network) linked() bool { return n.isGateway() || len(n.children) > 0 }

func (n *network) links() []string {
	if n.isGateway() {
		return append([]string{config.Parent}, n.children...)
	}
	return n.children
}

// settingsOf returns the entry that governs a link, which is that of its lower end.
func (n *network) settingsOf(link string) config.Gateway {
	if link == config.Parent {
		link = n.self
	}
	return n.state.Document().Gateways[link]
}

// describe names a link for someone who may be on another node.
func (n *network) describe(link string) string {
	if link == config.Parent {
		link = n.state.Document().ParentOf(n.self)
	}
	return "the link from " + n.self + " to " + link
}

// wayTo returns the link that leads to a node, or "" if there is none to take.
func (n *network) wayTo(node string) string {
	if node == n.self || !n.isGateway() {
		return n.below[node]
	}
	return cmp.Or(n.below[node], config.Parent)
}

// seatOf returns the node on which an app's requests of one type wait.
func (n *network) seatOf(app, typeName string) string {
	account := n.state.Document().Apps[app]
	if len(account.Gateways) == 0 {
		return config.Hub
	}
	if seat := n.Seats[requestQueue(app, typeName)]; account.AdmittedAt(seat) {
		return seat
	}
	return account.Gateways[0]
}

// linkFor returns the link that leads to a queue or a temporary destination, or "" if that is here.
func (n *network) linkFor(d message.Destination) string {
	switch {
	case !n.linked():
		return ""
	case d.Kind == message.Queue:
		return n.wayTo(n.state.Document().HomeOf(d.Name))
	case d.Temporary():
		_, node, _ := strings.Cut(d.Name, "@")
		return n.wayTo(cmp.Or(node, config.Hub))
	}
	return ""
}

// checkHere refuses to read a queue that lives on another node.
func (n *network) checkHere(d message.Destination) error {
	if n.linkFor(d) == "" {
		return nil
	} else if d.Temporary() {
		return fault.New(fault.Forbidden, "only the connection that made %s may read it", d)
	}
	return fault.New(fault.Invalid, "%s lives on %s, and is read there: connect to that node, or give the queue 'home: %s'", d, n.state.Document().HomeOf(d.Name), n.self)
}

// partOf returns a child's part of the configuration.
func (n *network) partOf(child string) config.State {
	if part, made := n.parts.Load(child); made {
		return part.(config.State)
	}
	var left []string
	for queue := range n.Former {
		if n.livedBehind(child, queue) {
			left = append(left, queue)
		}
	}
	part := n.state.PartFor(child, left)
	n.parts.Store(child, part)
	return part
}

// livedBehind reports whether a queue has lived on a node that a link leads down to.
func (n *network) livedBehind(link, queue string) bool {
	return slices.ContainsFunc(n.Former[queue], func(node string) bool { return n.below[node] == link })
}

// mayHear reports whether any app behind a link may receive a topic.
func (n *network) mayHear(link string, topic message.Destination) bool {
	for _, app := range n.partOf(link).Document().Apps {
		if app.MayReceive(topic) {
			return true
		}
	}
	return false
}

// Name returns the node's name: that of its account if it is a gateway, and config.Hub otherwise.
func (x *Exchange) Name() string { return cmp.Or(x.Gateway, config.Hub) }

// Path returns the names of the nodes from the hub to this one. It is empty for a gateway that has
// never reached its parent, and so has no configuration.
func (x *Exchange) Path() []string {
	if x.Gateway == "" {
		return []string{config.Hub}
	}
	return x.access.Load().net.Path
}

// WayTo returns the link that leads to a node: a child's name, config.Parent, or "" for none.
func (x *Exchange) WayTo(node string) string { return x.access.Load().net.wayTo(node) }
