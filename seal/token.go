package seal

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	"dxp/fault"
)

// The types of token. They keep a receipt from passing for a signature.
const (
	messageToken = "dxp-message"
	receiptToken = "dxp-receipt"

	algorithm = "EdDSA"
)

type tokenHeader struct {
	Algorithm string `json:"alg"`
	Type      string `json:"typ"`
	KeyID     string `json:"kid"`
}

// claims is the payload of a token.
type claims interface{ signer() string }

// sign returns a JSON Web Signature in its compact form.
func (s Signer) sign(kind string, payload claims) string {
	encode := func(value any) string {
		text, _ := json.Marshal(value) // it holds only text and whole numbers
		return base64URL.EncodeToString(text)
	}
	signed := encode(tokenHeader{algorithm, kind, s.id}) + "." + encode(payload)
	return signed + "." + base64URL.EncodeToString(ed25519.Sign(s.key, []byte(signed)))
}

// verify reads a token into payload, and returns the key that has signed it.
func verify(token, kind string, payload claims, lookup Lookup) (PublicKey, error) {
	decode := func(part string, value any) bool {
		text, err := base64URL.DecodeString(part)
		return err == nil && json.Unmarshal(text, value) == nil
	}
	var header tokenHeader
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 3 || !decode(parts[0], &header) || !decode(parts[1], payload) || header.Algorithm != algorithm || header.Type != kind {
		return PublicKey{}, fault.New(fault.Damaged, "its signature is not a JSON Web Signature with alg %s and typ %s", algorithm, kind)
	}
	key, err := lookup(payload.signer(), header.KeyID)
	if err != nil {
		return PublicKey{}, err
	}
	public, _ := base64URL.DecodeString(key.id) // it was checked when it was parsed
	signature, err := base64URL.DecodeString(parts[2])
	if err != nil || !ed25519.Verify(public, []byte(signedPart(token)), signature) {
		return PublicKey{}, fault.New(fault.Damaged, "its signature was not made by %s, or what it states has been changed", payload.signer())
	}
	return key, nil
}

func signedPart(token string) string { return token[:max(strings.LastIndexByte(token, '.'), 0)] }

// fingerprint is how a receipt names a signature.
func fingerprint(token string) string {
	sum := sha256.Sum256([]byte(signedPart(token)))
	return hex.EncodeToString(sum[:])
}
