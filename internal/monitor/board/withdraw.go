package board

import (
	"context"
	"slices"

	"dxp/message"
)

// withdraw empties the cells that a file has filled, now that a reload has taken all its rows back.
// Those in sheets are hidden until Save writes the sheets again.
func (b *Board) withdraw(bk *book, s *station, id message.ID) {
	if s.withdrawn == nil {
		s.withdrawn = map[message.ID]bool{}
		bk.withdrawing = append(bk.withdrawing, s)
	}
	s.withdrawn[id], s.filled, bk.standing, b.recentChanged = true, nil, nil, true
	for _, e := range bk.Eras {
		for _, stations := range e.recent {
			if cells := stations[s.number]; cells != nil {
				stations[s.number] = slices.DeleteFunc(cells, s.hasWithdrawn)
			}
		}
	}
}

func (s *station) hasWithdrawn(c cell) bool { return s.withdrawn[c.id] }

// eraseWithdrawn writes the sheets again that have a cell of a file which has been withdrawn.
func (b *Board) eraseWithdrawn(ctx context.Context, bk *book) error {
	if len(bk.withdrawing) == 0 {
		return nil
	}
	for _, e := range bk.Eras {
		for start, sheet := range e.Sheets {
			if sheet.Thin {
				continue
			}
			d, err := b.openDay(ctx, e, start)
			if err == nil && slices.ContainsFunc(bk.withdrawing, func(s *station) bool { return slices.ContainsFunc(d.saved(s), s.hasWithdrawn) }) {
				err = b.writeSheet(ctx, bk, e, start, false)
			}
			if err != nil {
				return err
			}
		}
	}
	for _, s := range bk.withdrawing {
		s.withdrawn = nil
	}
	bk.withdrawing = nil
	return nil
}
