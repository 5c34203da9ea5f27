// Package password hashes what people choose, slowly, with Argon2id. It is apart from auth so
// that the agent does not link it.
package password

import (
	"context"

	"golang.org/x/crypto/argon2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/text/unicode/norm"
)

// The costs of a new hash, and its size.
const (
	Memory = 19 << 10 // KiB
	Passes = 2
	Size   = 32
)

const maxHashing = 2

// Hasher bounds the memory and the cores that hashing takes.
type Hasher struct{ turns *semaphore.Weighted }

// NewHasher returns a Hasher that is safe for concurrent use.
func NewHasher() Hasher { return Hasher{semaphore.NewWeighted(maxHashing)} }

// Hash waits for its turn, and returns Size bytes.
func (h Hasher) Hash(ctx context.Context, password string, salt []byte, memory, passes uint32) ([]byte, error) {
	if err := h.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer h.turns.Release(1)
	// Keyboards differ in how they compose a letter, and in the width of their digits.
	return argon2.IDKey(norm.NFKC.Bytes([]byte(password)), salt, passes, memory, 1, Size), nil
}
