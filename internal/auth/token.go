package auth

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"dxp/fault"
)

// TokenPrefix starts the text of every token.
const TokenPrefix = "dxpt_"

// checkSize is how many bytes of a token show that it was copied whole.
const checkSize = 4

// Invitation is what a token holds.
type Invitation struct {
	URLs []string `json:"u"`
	Name string   `json:"n"`
	// Pin is the hash of the authorities to trust. Without it, the system's are.
	Pin []byte `json:"p,omitempty"`
	// Seed is a signing key. It is never sent, so no gateway on the way can use the token itself.
	Seed []byte `json:"s"`
}

// PinOf returns the Pin for authorities in PEM.
func PinOf(ca string) []byte {
	if ca == "" {
		return nil
	}
	sum := sha256.Sum256([]byte(ca))
	return sum[:]
}

// Token returns the invitation as one word.
func (i Invitation) Token() string {
	text, _ := json.Marshal(i) // strings and bytes always marshal
	sum := sha256.Sum256(text)
	return TokenPrefix + base64.RawURLEncoding.EncodeToString(append(sum[:checkSize], text...))
}

// ParseToken reads a token, also one that a mail program has wrapped.
func ParseToken(token string) (i Invitation, err error) {
	encoded, prefixed := strings.CutPrefix(strings.Join(strings.Fields(token), ""), TokenPrefix)
	if raw, err := base64.RawURLEncoding.DecodeString(encoded); prefixed && err == nil && len(raw) > checkSize {
		sum := sha256.Sum256(raw[checkSize:])
		if bytes.HasPrefix(raw, sum[:checkSize]) && json.Unmarshal(raw[checkSize:], &i) == nil && len(i.Seed) == ed25519.SeedSize {
			return i, nil
		}
	}
	return Invitation{}, fault.New(fault.Invalid, "that is not a whole token: copy all that 'dxp token NAME' printed, from %s on", TokenPrefix)
}

// Application asks for a certificate on the strength of a token.
type Application struct {
	Name string
	// Public is the key to certify, in DER.
	Public []byte
	// Token is the token's public half, and Signature its word for the name and the key.
	Token, Signature []byte
}

// Apply makes the application for a public key.
func (i Invitation) Apply(public []byte) Application {
	key := ed25519.NewKeyFromSeed(i.Seed)
	a := Application{Name: i.Name, Public: public, Token: key.Public().(ed25519.PublicKey)}
	a.Signature = ed25519.Sign(key, a.signed())
	return a
}

// Genuine reports whether the holder of the token has made the application.
func (a Application) Genuine() bool {
	return len(a.Token) == ed25519.PublicKeySize && ed25519.Verify(a.Token, a.signed(), a.Signature)
}

func (a Application) signed() []byte {
	return slices.Concat([]byte("dxp enrolment\x00"+a.Name+"\x00"), a.Public)
}
