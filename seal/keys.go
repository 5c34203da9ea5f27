// Package seal signs and encrypts messages end to end, and checks the proofs that result.
//
// A signature or a receipt is a JSON Web Signature made with Ed25519, and an encrypted body is an
// age file. The package talks to no node: client does that.
package seal

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dxp/fault"
	"dxp/internal/disk"
)

const keyPrefix = "dxp1."

var base64URL = base64.RawURLEncoding.Strict()

// PublicKey checks an app's signatures, and is what others encrypt to.
type PublicKey struct {
	id        string // the Ed25519 key in base64url
	recipient string
}

// ParsePublicKey reads what String wrote.
func ParsePublicKey(text string) (PublicKey, error) {
	rest, prefixed := strings.CutPrefix(text, keyPrefix)
	id, recipient, _ := strings.Cut(rest, ".")
	raw, idErr := base64URL.DecodeString(id)
	if _, err := age.ParseX25519Recipient(recipient); err != nil || idErr != nil || !prefixed || len(raw) != ed25519.PublicKeySize {
		// The text is not shown, in case it is a private key.
		return PublicKey{}, fault.New(fault.Invalid, "this is not a public key: copy the whole word that 'dxp seal show' prints, which starts with %s", keyPrefix)
	}
	return PublicKey{id, recipient}, nil
}

func (k PublicKey) String() string { return keyPrefix + k.id + "." + k.recipient }

// Directory holds public keys by app.
type Directory map[string][]PublicKey

// LoadDirectory reads files of lines that each hold an app's name and a key. # starts a comment line.
func LoadDirectory(paths ...string) (Directory, error) {
	d := Directory{}
	for _, path := range paths {
		text, err := readText(path)
		if err != nil {
			return nil, fmt.Errorf("read public keys: %w", err)
		}
		for i, line := range strings.Split(string(text), "\n") {
			if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
				continue
			}
			at := strings.LastIndexAny(line, " \t")
			key, err := ParsePublicKey(line[at+1:])
			if at < 0 || err != nil {
				return nil, fault.New(fault.Invalid, "%s:%d is not an app's name and a public key, as 'dxp seal show' prints them", path, i+1)
			}
			app := strings.TrimSpace(line[:at])
			d[app] = append(d[app], key)
		}
	}
	return d, nil
}

// String returns the lines that LoadDirectory reads.
func (d Directory) String() string {
	var text strings.Builder
	for _, app := range slices.Sorted(maps.Keys(d)) {
		for _, key := range d[app] {
			text.WriteString(app + " " + key.String() + "\n")
		}
	}
	return text.String()
}

// Lookup returns an app's key that has the given id, which is its Ed25519 half.
type Lookup func(app, id string) (PublicKey, error)

// Lookup is a Lookup. Without such a key it fails with fault.Damaged.
func (d Directory) Lookup(app, id string) (PublicKey, error) {
	for _, key := range d[app] {
		if key.id == id {
			return key, nil
		}
	}
	return PublicKey{}, fault.New(fault.Damaged, "it is signed with the key %.43q, which is not among the known public keys of %.200q", id, app)
}

// readText also reads what a Windows shell saves from a redirected output.
func readText(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	return text, err
}

// Keys are an app's private keys, oldest first. Any of them decrypts.
type Keys struct{ pairs []pair }

type pair struct {
	signing  ed25519.PrivateKey
	identity *age.X25519Identity
}

func (p pair) public() PublicKey {
	return PublicKey{base64URL.EncodeToString(p.signing[ed25519.SeedSize:]), p.identity.Recipient().String()}
}

type storedPair struct {
	Seed     []byte `json:"ed25519_seed"`
	Identity string `json:"age_identity"`
}

// Generate adds a new key.
func (k *Keys) Generate() (PublicKey, error) {
	_, signing, signingErr := ed25519.GenerateKey(rand.Reader)
	identity, err := age.GenerateX25519Identity()
	if err = errors.Join(signingErr, err); err != nil {
		return PublicKey{}, err
	}
	k.pairs = append(k.pairs, pair{signing, identity})
	return k.pairs[len(k.pairs)-1].public(), nil
}

// Public returns the public halves, oldest first.
func (k *Keys) Public() (keys []PublicKey) {
	for _, p := range k.pairs {
		keys = append(keys, p.public())
	}
	return keys
}

// Signer signs with one key in an app's name.
type Signer struct {
	app, id string
	key     ed25519.PrivateKey
}

// Signer returns the newest key that others know the app by, so that a new one takes over only
// once it is registered.
func (k *Keys) Signer(app string, registered []PublicKey) (Signer, error) {
	for _, p := range slices.Backward(k.pairs) {
		if public := p.public(); slices.Contains(registered, public) {
			return Signer{app, public.id, p.signing}, nil
		}
	}
	return Signer{}, fault.New(fault.NotFound, "none of these keys is registered for %s: add what 'dxp seal show' prints to the app's public_keys on the hub", app)
}

// LoadKeys reads a file that Save wrote.
func LoadKeys(path string) (*Keys, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("read the private keys: %w", err)
	}
	errUnreadable := fault.New(fault.Invalid, "%s is not a file of private keys that 'dxp seal new' has made", path)
	var stored []storedPair
	if json.Unmarshal(text, &stored) != nil || len(stored) == 0 {
		return nil, errUnreadable
	}
	k := &Keys{}
	for _, s := range stored {
		identity, err := age.ParseX25519Identity(s.Identity)
		if err != nil || len(s.Seed) != ed25519.SeedSize {
			return nil, errUnreadable
		}
		k.pairs = append(k.pairs, pair{ed25519.NewKeyFromSeed(s.Seed), identity})
	}
	return k, nil
}

// Save writes the keys durably, for their owner's eyes only.
func (k *Keys) Save(path string) error {
	var stored []storedPair
	for _, p := range k.pairs {
		stored = append(stored, storedPair{p.signing.Seed(), p.identity.String()})
	}
	return saveJSON(path, stored)
}

func saveJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(path, bytes.NewReader(append(text, '\n')), 0o600)
}
