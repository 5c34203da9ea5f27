package auth

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"
)

// Kind says what an entry of a key ring stands for.
type Kind byte

// The kinds of entries.
const (
	Secret      Kind = iota + 1
	Certificate      // from the node's CA, by its public key, which a renewal keeps
	Token            // good for one certificate
	Ban              // a revoked certificate from a site's CA
	Password         // chosen elsewhere, under a slow hash; for SFTP and FTP
)

func (k Kind) String() string {
	return map[Kind]string{Secret: "secret", Certificate: "certificate", Token: "token", Ban: "revoked", Password: "password"}[k]
}

// Entry is one credential of an account.
type Entry struct {
	Key  Key
	ID   ID // a certificate keeps that of its token
	Kind Kind
	// Retiring is set once a newer credential has been made to replace it. It is renewed no more.
	Retiring bool
	Made     time.Time
	Ends     time.Time // zero for never
	// Life is how long a certificate lasts from each renewal.
	Life time.Duration
	// Salt is a password's.
	Salt [16]byte
}

// Ended reports whether the entry's time is over.
func (e Entry) Ended(now time.Time) bool { return !e.Ends.IsZero() && !now.Before(e.Ends) }

// Where the fields of a stored entry are.
const (
	atID       = len(Key{})
	atKind     = atID + len(ID{})
	atRetiring = atKind + 1
	atMade     = atRetiring + 1
	atEnds     = atMade + 8
	atLife     = atEnds + 8
	atSalt     = atLife + 8
	entrySize  = atSalt + len(Entry{}.Salt)
)

// Keyring is the entries of one account, end to end, as they are stored. It is searched at every call.
type Keyring []byte

// NewKeyring stores entries. It returns nil for none.
func NewKeyring(entries []Entry) (r Keyring) {
	for _, e := range entries {
		var retiring byte
		if e.Retiring {
			retiring = 1
		}
		r = append(append(append(r, e.Key[:]...), e.ID[:]...), byte(e.Kind), retiring)
		for _, millis := range []int64{e.Made.UnixMilli(), e.Ends.UnixMilli(), e.Life.Milliseconds()} {
			r = binary.BigEndian.AppendUint64(r, uint64(millis))
		}
		r = append(r, e.Salt[:]...)
	}
	return r
}

func decodeEntry(stored []byte) Entry {
	millis := func(at int) int64 { return int64(binary.BigEndian.Uint64(stored[at:])) }
	return Entry{
		Key: Key(stored), ID: ID(stored[atID:]), Kind: Kind(stored[atKind]), Retiring: stored[atRetiring] == 1,
		Made: time.UnixMilli(millis(atMade)), Ends: time.UnixMilli(millis(atEnds)), Life: time.Duration(millis(atLife)) * time.Millisecond,
		Salt: [16]byte(stored[atSalt:]),
	}
}

// Entries returns all that is on the ring, oldest first.
func (r Keyring) Entries() (entries []Entry) {
	for stored := range slices.Chunk(r[:len(r)-len(r)%entrySize], entrySize) {
		entries = append(entries, decodeEntry(stored))
	}
	return entries
}

// Find returns the entry with a key. How long that takes tells at most of a hash, and nothing of a secret.
func (r Keyring) Find(key Key) (Entry, bool) {
	for ; len(r) >= entrySize; r = r[entrySize:] {
		if bytes.Equal(r[:atID], key[:]) {
			return decodeEntry(r), true
		}
	}
	return Entry{}, false
}
