package archive

import (
	"maps"
	"slices"
)

// Status describes what a queue keeps.
type Status struct {
	Queue string
	Bytes int64 // as they count toward its limit
	// Trouble is why its files that are due have not gone to its archive folder.
	Trouble error
}

// Status describes each queue that has something kept, in order of name.
func (s *Store) Status() (all []Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	bytes := map[string]int64{}
	for _, sh := range s.shelves {
		bytes[sh.Queue] += sh.Bytes
	}
	for _, queue := range slices.Sorted(maps.Keys(bytes)) {
		all = append(all, Status{queue, bytes[queue], s.troubles[queue]})
	}
	return all
}

func (s *Store) noteTroubles(byQueue map[string]error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.troubles = byQueue
}
