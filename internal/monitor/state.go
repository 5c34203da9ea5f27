package monitor

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"dxp/internal/monitor/board"
	"dxp/internal/monitor/shelf"
	"dxp/internal/monitor/tracestore"
	"dxp/message"
)

const (
	stateName = "monitor"
	// maxIncarnations is how many installations of one node are remembered.
	maxIncarnations = 8
)

// state is the monitor's one value in the journal. It changes in the write that acknowledges the
// chunks that it covers, so no crash or takeover loses an event or stores one twice.
type state struct {
	Segments []*tracestore.Segment `json:"segments"`
	Board    board.Saved           `json:"board"`
	Sources  map[string][]source   `json:"sources"`
	Passed   uint64                `json:"passed,omitempty"`
}

func readState(x interface{ Stored(name string) []byte }) (s state, err error) {
	packed := x.Stored(stateName)
	if packed == nil {
		return s, nil
	}
	text, err := shelf.Unpack(nil, packed)
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if err != nil {
		return s, fmt.Errorf("read the list of the trace's files: %w", err)
	}
	return s, nil
}

func (s state) pack() []byte {
	text, _ := json.Marshal(s) // plain values always marshal
	packed, _ := shelf.Pack(nil, text)
	return packed
}

// source is an installation of a node, and the last chunk that has come from it.
type source struct {
	Incarnation message.Incarnation `json:"incarnation"`
	Last        uint64              `json:"last"`
}

type sources struct {
	mu     sync.Mutex
	byNode map[string][]source
	nodes  map[message.Incarnation]string
}

func newSources(byNode map[string][]source) *sources {
	s := &sources{byNode: map[string][]source{}, nodes: map[message.Incarnation]string{}}
	for node, all := range byNode {
		s.byNode[node] = all
		for _, one := range all {
			s.nodes[one.Incarnation] = node
		}
	}
	return s
}

// admit reports whether a chunk is new, and from the node that has its incarnation.
func (s *sources) admit(node string, incarnation message.Incarnation, seq uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if owner, known := s.nodes[incarnation]; known && owner != node {
		return false
	}
	all := slices.Clone(s.byNode[node])
	if i := slices.IndexFunc(all, func(one source) bool { return one.Incarnation == incarnation }); i >= 0 && seq <= all[i].Last {
		return false
	} else if i >= 0 {
		all = slices.Delete(all, i, i+1)
	} else if len(all) == maxIncarnations {
		delete(s.nodes, all[0].Incarnation)
		all = all[1:]
	}
	s.byNode[node], s.nodes[incarnation] = append(all, source{incarnation, seq}), node
	return true
}

// nodeOf returns "" for an incarnation that no chunk has come from.
func (s *sources) nodeOf(incarnation message.Incarnation) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.nodes[incarnation]
}

func (s *sources) all() map[string][]source {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byNode)
}
