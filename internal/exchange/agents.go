package exchange

import "dxp/internal/config"

// Watches returns the folders that the account's managed agents are to ship, and a channel that is
// closed when the configuration changes. It fails once the session's key is no longer valid, and for a viewer.
func (s *Session) Watches() (map[string]config.Watch, <-chan struct{}, error) {
	a := s.x.access.Load()
	return a.state.Document().Apps[s.name].Watch, a.changed, s.checkAccount(a, Operate)
}

// RequireOnHub is Require for what only the hub decides. A gateway gets the thing named from there.
func (s *Session) RequireOnHub(rights Right, what string) error {
	if err := s.Require(rights); err != nil {
		return err
	}
	return s.x.requireHub(what)
}
