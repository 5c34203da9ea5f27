package archive

import (
	"io"

	"dxp/internal/exchange"
	"dxp/message"
)

// Access is what an account may do with the kept files. Endpoints go through it.
type Access struct {
	store   *Store
	session *exchange.Session
}

// As returns the kept files as an account has them.
func (s *Store) As(session *exchange.Session) Access { return Access{s, session} }

// List is Store.List for a viewer.
func (a Access) List(filter Filter) ([]Entry, error) {
	if err := a.session.Require(exchange.View); err != nil {
		return nil, err
	}
	return a.store.List(filter)
}

// Open is Store.Open for one who may read bodies.
func (a Access) Open(id message.ID) (Entry, io.ReadCloser, error) {
	if err := a.session.Require(exchange.ReadBodies); err != nil {
		return Entry{}, nil, err
	}
	return a.store.Open(id)
}
