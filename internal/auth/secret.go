// Package auth makes and checks credentials: secrets, tokens and certificates, the ring on which an
// account keeps them, and the node's own CA.
package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
)

// Key is what a node stores of a credential. Secrets are random and too long to guess, so a fast
// hash protects them as well as a slow one would.
type Key [sha256.Size]byte

// NewSecret returns a secret of 130 random bits, which is safe in a URL.
func NewSecret() string { return "dxp_" + rand.Text() }

// KeyOf hashes a secret.
func KeyOf(secret string) Key { return sha256.Sum256([]byte(secret)) }

// KeyOfPublic hashes a certificate's public key, in DER. That is public, so no secret may hash alike.
func KeyOfPublic(der []byte) Key { return sha512.Sum512_256(der) }

// KeyOfToken hashes the public half of a token.
func KeyOfToken(public ed25519.PublicKey) Key { return KeyOfPublic(public) }

// ID is what people call a credential by.
type ID [6]byte

// ID returns the start of the key.
func (k Key) ID() ID { return ID(k[:]) }

func (id ID) String() string { return hex.EncodeToString(id[:]) }
