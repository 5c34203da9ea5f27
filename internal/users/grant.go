package users

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"dxp/internal/exchange"
)

// How long a sign-in lasts.
const (
	// IdleLife ends one that is not used.
	IdleLife = 2 * time.Hour
	// Life ends one however much it is used.
	Life = 12 * time.Hour
)

const (
	keyGrant = "sign-in/" // and the hash of the token
	// storeUseEvery keeps each page from being a write. A restart forgets this much use at most.
	storeUseEvery = 5 * time.Minute
	maxGrants     = 20 // of one user and kind; the oldest gives way
)

// grant is what a token is good for: a browser's sign-in, or a link that starts one.
type grant struct {
	User    string    `json:"user"`
	Stamp   string    `json:"stamp"`
	Terms   string    `json:"terms,omitempty"` // the settings of the user's directory, hashed
	Link    bool      `json:"link,omitempty"`
	ByLink  bool      `json:"by_link,omitempty"`
	Started time.Time `json:"started"`
	Stored  time.Time `json:"stored"`
	used    time.Time
}

func hashOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

func (s *Service) loadGrants() error {
	s.grants = map[string]grant{}
	for hash, stored := range s.x.StoredUnder(keyGrant) {
		var g grant
		if err := json.Unmarshal(stored, &g); err != nil {
			return fmt.Errorf("read a stored sign-in: %w", err)
		}
		g.used = g.Stored
		s.grants[hash] = g
	}
	return nil
}

// terms changes with the settings of a directory, which ends the sign-ins that it gave.
func (s *Service) terms(directory string) string {
	if directory == "" {
		return ""
	}
	doc, _ := s.x.Config()
	settings, _ := json.Marshal(doc.Directories[directory]) // strings always marshal
	return hashOf(string(settings))
}

func (s *Service) holds(g grant) bool {
	u, known := s.x.User(g.User)
	if !known || u.Disabled || u.Stamp != g.Stamp || g.Terms != s.terms(u.Directory) {
		return false
	}
	now := s.x.Now()
	if g.Link {
		return now.Sub(g.Started) < LinkLife
	}
	return now.Sub(g.Started) < Life && now.Sub(g.used) < IdleLife
}

func (s *Service) find(hash string) (grant, bool) {
	s.mu.Lock()
	g, found := s.grants[hash]
	s.mu.Unlock()
	return g, found && s.holds(g)
}

// issue stores a grant for the user as they were when their credentials were checked. It also
// removes the grants that have ended.
func (s *Service) issue(u exchange.User, g grant) (token string, err error) {
	if u.Disabled {
		return "", ErrDisabled
	}
	now := s.x.Now()
	g.User, g.Stamp, g.Terms, g.Started, g.Stored, g.used = u.Name, u.Stamp, s.terms(u.Directory), now, now, now
	token = rand.Text()
	changes := map[string]*grant{hashOf(token): &g}

	s.storing.Lock()
	defer s.storing.Unlock()
	s.mu.Lock()
	var same []string
	for hash, other := range s.grants {
		if !s.holds(other) {
			changes[hash] = nil
		} else if other.User == g.User && other.Link == g.Link {
			same = append(same, hash)
		}
	}
	slices.SortFunc(same, func(a, b string) int { return s.grants[b].used.Compare(s.grants[a].used) })
	s.mu.Unlock()
	kept := maxGrants - 1
	if g.Link {
		kept = 0
	}
	for _, hash := range same[min(len(same), kept):] {
		changes[hash] = nil
	}
	return token, s.store(changes)
}

// store is called with s.storing held. A nil grant is removed.
func (s *Service) store(changes map[string]*grant) error {
	values := map[string][]byte{}
	for hash, g := range changes {
		if values[keyGrant+hash] = nil; g != nil {
			values[keyGrant+hash], _ = json.Marshal(g) // strings and a clock's time always marshal
		}
	}
	if err := s.x.Put(values); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for hash, g := range changes {
		if g == nil {
			delete(s.grants, hash)
		} else {
			s.grants[hash] = *g
		}
	}
	return nil
}

// spend ends a grant of one kind, and returns it. Of two callers, only one gets it.
func (s *Service) spend(token string, link bool) (g grant, found bool, err error) {
	s.storing.Lock()
	defer s.storing.Unlock()
	if g, found = s.find(hashOf(token)); !found || g.Link != link {
		return grant{}, false, nil
	}
	return g, true, s.store(map[string]*grant{hashOf(token): nil})
}

// Resume returns the session of a sign-in, or ErrSignedOut, and counts as use of it.
func (s *Service) Resume(token, from string) (*exchange.Session, error) {
	session, err := s.Peek(token, from)
	if err == nil {
		err = s.touch(hashOf(token))
	}
	if err != nil {
		return nil, err
	}
	return session, nil
}

// Peek is Resume for a page that refreshes itself, which must not keep a sign-in alive.
func (s *Service) Peek(token, from string) (*exchange.Session, error) {
	hash := hashOf(token)
	g, found := s.find(hash)
	if !found || g.Link {
		return nil, ErrSignedOut
	}
	return s.x.AsUser(g.User, func() error {
		if _, found := s.find(hash); !found {
			return ErrSignedOut
		}
		return nil
	}).Through(door, from), nil
}

func (s *Service) touch(hash string) error {
	s.storing.Lock()
	defer s.storing.Unlock()
	g, found := s.find(hash)
	if !found {
		return ErrSignedOut
	}
	if g.used = s.x.Now(); g.used.Sub(g.Stored) >= storeUseEvery {
		g.Stored = g.used
		return s.store(map[string]*grant{hash: &g})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grants[hash] = g
	return nil
}

// SignOut ends a sign-in. One that has ended already is no error.
func (s *Service) SignOut(token, from string) error {
	g, found, err := s.spend(token, false)
	if found {
		s.x.As(g.User).Through(door, from).Record(&err, "sign-out", "")
	}
	return err
}
