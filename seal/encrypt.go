package seal

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strconv"
	"strings"

	"filippo.io/age"

	"dxp/fault"
	"dxp/message"
)

// EncryptedProperty marks a body as an age file. It holds the kind and the size of what is
// inside, such as "text 1024".
const EncryptedProperty = "dxp_encrypted"

// MaxRecipients is the most keys that one body is encrypted to.
const MaxRecipients = 1000

// ErrEncrypted is the answer of a part of a node that would have to read an encrypted body.
var ErrEncrypted = fault.New(fault.Invalid, "the body is encrypted for its receiving apps, and a node cannot read it: send it without --encrypt, or take it with 'dxp get'")

// Encrypted reports whether m's body is encrypted.
func Encrypted(m *message.Message) bool {
	_, encrypted := m.Properties[EncryptedProperty]
	return encrypted
}

// MarkEncrypted makes m the header of an encrypted body that holds size bytes. It replaces m's
// File and its map of properties.
func MarkEncrypted(m *message.Message, size int64, body Body) {
	setProperty(m, EncryptedProperty, fmt.Sprint(kindNames[m.Kind], " ", size))
	delete(m.Properties, message.FileStartProperty) // it would show some of the content
	if m.Kind = message.Bytes; m.File != nil {
		m.File = new(*m.File)
		m.File.Size, m.File.SHA256 = 0, body.SHA256
	}
}

// Inside returns the kind and the size of what an encrypted body holds.
func Inside(m *message.Message) (message.Kind, int64, error) {
	text, _ := m.Properties[EncryptedProperty].(string)
	name, digits, _ := strings.Cut(text, " ")
	kind := slices.Index(kindNames, name)
	size, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || kind < 0 || size < 0 || size > m.Size() || kind == int(message.Map) || kind == int(message.Stream) {
		return 0, 0, fault.New(fault.Damaged, "its property %s is not the kind and size of its content", EncryptedProperty)
	}
	return message.Kind(kind), size, nil
}

// Encrypt writes plain to dst as an age file. It also returns the SHA-256 of plain.
func Encrypt(dst io.Writer, plain io.Reader, to []PublicKey) (Body, message.Digest, error) {
	if len(to) > MaxRecipients {
		return Body{}, message.Digest{}, fault.New(fault.TooLarge, "a body is encrypted to at most %d keys, not %d: name the apps", MaxRecipients, len(to))
	}
	var salt []byte
	recipients := make([]age.Recipient, len(to))
	for i, key := range to {
		recipient, err := age.ParseX25519Recipient(key.recipient)
		if err != nil {
			return Body{}, message.Digest{}, err
		}
		recipients[i] = saltingRecipient{recipient, &salt}
	}
	outer, inner := sha256.New(), sha256.New()
	w, err := age.Encrypt(io.MultiWriter(dst, outer), recipients...)
	if err != nil {
		return Body{}, message.Digest{}, err
	}
	_, err = io.Copy(w, io.TeeReader(plain, inner))
	err = errors.Join(err, w.Close())
	sum := message.Digest(inner.Sum(nil))
	return Body{SHA256: message.Digest(outer.Sum(nil)), Content: mac(salt, sum[:])}, sum, err
}

// A signature states the content as a keyed hash, since a bare one would let a node test guesses.
// Its key, the salt, follows from age's file key, which the two types below see in passing.
const saltLabel = "dxp salt"

type saltingRecipient struct {
	recipient age.Recipient
	salt      *[]byte
}

func (r saltingRecipient) Wrap(fileKey []byte) ([]*age.Stanza, error) {
	*r.salt = saltOf(fileKey)
	return r.recipient.Wrap(fileKey)
}

type saltingIdentity struct {
	identity age.Identity
	salt     *[]byte
}

func (i saltingIdentity) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	fileKey, err := i.identity.Unwrap(stanzas)
	*i.salt = saltOf(fileKey)
	return fileKey, err
}

func saltOf(fileKey []byte) []byte {
	salt := mac(fileKey, []byte(saltLabel))
	return salt[:]
}

func mac(key, data []byte) message.Digest {
	h := hmac.New(sha256.New, key)
	h.Write(data)
	return message.Digest(h.Sum(nil))
}

// Plaintext reads what an encrypted body holds.
type Plaintext struct {
	// Salt is for a Proof. SHA256 is set once all has been read.
	Salt   []byte
	SHA256 message.Digest

	from      io.Reader
	source    *source
	left      int64
	sum       hash.Hash
	statement *Statement
}

// source tells a body that cannot be read from one that is wrong.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

func (s *source) explain(err error) error {
	if _, foreign := errors.AsType[*age.NoIdentityMatchError](err); foreign {
		return fault.New(fault.Damaged, "it is not encrypted to any of this app's keys")
	} else if s.err != nil {
		return s.err
	}
	return fault.New(fault.Damaged, "it cannot be decrypted: %.200q", err.Error())
}

// Decrypt starts reading a body that holds size bytes. If that is wrong, or the content is not that
// of the statement, which may be nil, the last read fails with fault.Damaged.
func (k *Keys) Decrypt(body io.Reader, size int64, statement *Statement) (*Plaintext, error) {
	p := &Plaintext{source: &source{Reader: body}, left: size, sum: sha256.New(), statement: statement}
	var identities []age.Identity
	for _, pair := range slices.Backward(k.pairs) {
		identities = append(identities, saltingIdentity{pair.identity, &p.Salt})
	}
	var err error
	if p.from, err = age.Decrypt(p.source, identities...); err != nil {
		return nil, p.source.explain(err)
	}
	return p, nil
}

func (p *Plaintext) Read(to []byte) (int, error) {
	n, err := p.from.Read(to)
	p.sum.Write(to[:n])
	if p.left -= int64(n); err == nil {
		return n, nil
	} else if !errors.Is(err, io.EOF) {
		return n, p.source.explain(err)
	}
	p.SHA256 = message.Digest(p.sum.Sum(nil))
	if p.left != 0 || p.statement != nil && !p.statement.holds(p.Salt, p.SHA256) {
		return n, fault.New(fault.Damaged, "its content is not what its sender has stated")
	}
	return n, io.EOF
}

// holds reports whether an encrypted body holds the content with that SHA-256.
func (s *Statement) holds(salt []byte, sum message.Digest) bool {
	content := mac(salt, sum[:])
	return len(salt) == sha256.Size && s.Content == hex.EncodeToString(content[:])
}
