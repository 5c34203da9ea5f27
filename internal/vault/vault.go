// Package vault encrypts what a node stores, with AES-256-GCM under keys that HKDF derives from
// one key file. A nil *Vault stores everything as it is, so callers need no second path.
package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"slices"

	"dxp/fault"
)

// KeySize is the length of a key in bytes.
const KeySize = 32

const (
	saltSize = 16
	// aeadOverhead is a nonce and a tag.
	aeadOverhead = 12 + 16
)

// Vault holds a key. It is safe for concurrent use.
type Vault struct {
	key     [KeySize]byte
	nameKey []byte
}

// New returns the vault of a key.
func New(key [KeySize]byte) *Vault {
	v := &Vault{key: key}
	v.nameKey = v.derive("name", nil)
	return v
}

func (v *Vault) derive(purpose string, salt []byte) []byte {
	key, _ := hkdf.Expand(sha256.New, v.key[:], "dxp "+purpose+"\x00"+string(salt), KeySize) // only a length can be wrong
	return key
}

// cipher has a key of its own for each salt, so random nonces stay far from their limit.
func (v *Vault) cipher(purpose string, salt []byte) cipher.AEAD {
	block, _ := aes.NewCipher(v.derive(purpose, salt)) // the size is right
	aead, _ := cipher.NewGCMWithRandomNonce(block)     // and the block is AES
	return aead
}

func newSalt() []byte {
	salt := make([]byte, saltSize)
	_, _ = rand.Read(salt) // it never fails
	return salt
}

// Seal encrypts a value. Without a key it returns value itself.
func (v *Vault) Seal(value []byte) []byte {
	if v == nil {
		return value
	}
	return v.AppendSealed(nil, value)
}

// AppendSealed appends to dst what Seal would return. The two must not overlap.
func (v *Vault) AppendSealed(dst, value []byte) []byte {
	if v == nil {
		return append(dst, value...)
	}
	salt := newSalt()
	dst = append(slices.Grow(dst, saltSize+aeadOverhead+len(value)), salt...)
	return v.cipher("value", salt).Seal(dst, nil, value, nil)
}

// Unseal returns the value that Seal was given. Without a key it returns sealed itself.
func (v *Vault) Unseal(sealed []byte) ([]byte, error) {
	if v == nil {
		return sealed, nil
	}
	if len(sealed) >= saltSize {
		if value, err := v.cipher("value", sealed[:saltSize]).Open(nil, nil, sealed[saltSize:], nil); err == nil {
			return value, nil
		}
	}
	return nil, fault.New(fault.Damaged, "an encrypted value is damaged, or was written with another key")
}

// Blind turns a name into one that can be looked up but not read: equal names give equal
// results. Without a key it returns name itself.
func (v *Vault) Blind(name []byte) []byte {
	if v == nil {
		return name
	}
	mac := hmac.New(sha256.New, v.nameKey)
	mac.Write(name)
	return mac.Sum(nil)
}
