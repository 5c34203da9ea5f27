package adapter

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"dxp/internal/adapter/mapper"
)

// maxTies is the most rows that can have one cursor. Their ids fit in a stored value.
const maxTies = 50_000

// rowID tells a row from the others with its cursor.
type rowID [8]byte

func idOf(row []byte) rowID {
	sum := sha256.Sum256(row)
	return rowID(sum[:])
}

// position is how far a poll has come: past every row below cursor, and those in sent that equal it.
// More of the latter may follow, in any order.
type position struct {
	cursor any // nil at the start
	sent   []rowID
}

// tally counts the ids, since a table may hold the very same row twice.
func (p position) tally() map[rowID]int {
	counts := make(map[rowID]int, len(p.sent))
	for _, id := range p.sent {
		counts[id]++
	}
	return counts
}

// bytes returns the cursor as a line of JSON, and then the ids.
func (p position) bytes() ([]byte, error) {
	if len(p.sent) > maxTies {
		return nil, fmt.Errorf("more than %d rows have the cursor %v, which is the limit: choose a finer column", maxTies, p.cursor)
	} else if _, binary := p.cursor.([]byte); binary {
		return nil, errors.New("the cursor is a binary column: choose a number, a time or text")
	}
	stored, err := mapper.AsJSON(p.cursor)
	stored = append(stored, '\n')
	for _, id := range p.sent {
		stored = append(stored, id[:]...)
	}
	return stored, err
}

func readPosition(stored []byte) (p position, err error) {
	cursor, ids, _ := bytes.Cut(stored, []byte("\n"))
	if len(ids)%len(rowID{}) != 0 {
		return p, errors.New("the stored position is damaged")
	}
	for id := range slices.Chunk(ids, len(rowID{})) {
		p.sent = append(p.sent, rowID(id))
	}
	p.cursor, err = mapper.JSON.Read(cursor)
	return p, err
}
