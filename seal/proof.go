package seal

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"dxp/fault"
	"dxp/message"
)

// Received is the status of a notice that carries a receipt.
const Received message.Status = "received"

// The properties of such a notice.
const (
	ReceiptProperty = "dxp_receipt"
	// ReceiptForProperty is the signature of the message that was received.
	ReceiptForProperty = "dxp_receipt_for"
)

// Receipt is what a receiver signs.
type Receipt struct {
	By string `json:"by"`
	// Message names the sender's signature.
	Message string `json:"message"`
	// Time is by the receiver's clock.
	Time time.Time `json:"time,omitzero"`
	// Salt is that of an encrypted body, encrypted to its sender, who thus need keep nothing until then.
	Salt []byte `json:"salt,omitempty"`
}

func (r *Receipt) signer() string { return r.By }

// Proof shows who sent what and, with a receipt, who got it.
type Proof struct {
	Signature string `json:"signature"`
	// Salt ties the signature of an encrypted body to its content. It does not decrypt anything.
	Salt    []byte `json:"salt,omitempty"`
	Receipt string `json:"receipt,omitempty"`
}

// LoadProof reads a file that Save wrote.
func LoadProof(path string) (*Proof, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("read the proof: %w", err)
	}
	p := &Proof{}
	if json.Unmarshal(text, p) != nil || p.Signature == "" {
		return nil, fault.New(fault.Invalid, "%s is not a proof: 'dxp receive' and 'dxp get' save them with --proofs", path)
	}
	return p, nil
}

// Save writes the proof durably.
func (p *Proof) Save(path string) error { return saveJSON(path, p) }

// Confirm adds a receipt to the proof of a message, whose statement Verify has returned.
func (s Signer) Confirm(p *Proof, statement *Statement) error {
	var salt bytes.Buffer
	if p.Salt != nil {
		if _, _, err := Encrypt(&salt, bytes.NewReader(p.Salt), []PublicKey{statement.key}); err != nil {
			return err
		}
	}
	p.Receipt = s.sign(receiptToken, &Receipt{By: s.app, Message: fingerprint(p.Signature), Time: time.Now().UTC().Truncate(time.Second), Salt: salt.Bytes()})
	return nil
}

// VerifyReceipt checks the receipt, and that it is for the proof's signature.
func (p *Proof) VerifyReceipt(lookup Lookup) (*Receipt, error) {
	r := &Receipt{}
	if _, err := verify(p.Receipt, receiptToken, r, lookup); err != nil {
		return nil, fmt.Errorf("the receipt: %w", err)
	}
	if r.Message != fingerprint(p.Signature) {
		return nil, fault.New(fault.Damaged, "the receipt of %s is for another message", r.By)
	}
	return r, nil
}

// Verify checks the signature, and the receipt if there is one. That is nil otherwise.
func (p *Proof) Verify(lookup Lookup) (*Statement, *Receipt, error) {
	statement, err := readStatement(p.Signature, lookup)
	if err != nil {
		return nil, nil, fmt.Errorf("the message: %w", err)
	} else if p.Receipt == "" {
		return statement, nil, nil
	}
	receipt, err := p.VerifyReceipt(lookup)
	return statement, receipt, err
}

// CheckBody fails unless sum is the SHA-256 of the body, or of its content if it was encrypted.
func (p *Proof) CheckBody(statement *Statement, sum message.Digest) error {
	switch {
	case statement.SHA256 == hex.EncodeToString(sum[:]), statement.holds(p.Salt, sum):
		return nil
	case statement.Content != "" && p.Salt == nil:
		return fault.New(fault.Invalid, "the body was encrypted, and this proof lacks the salt that ties it to its content: use the receiver's")
	}
	return fault.New(fault.Damaged, "the body is not the one that %s has signed", statement.From)
}

// Salt returns the salt in a receipt for one of this app's messages, or nil if it holds none for these keys.
func (k *Keys) Salt(r *Receipt) []byte {
	plain, err := k.Decrypt(bytes.NewReader(r.Salt), int64(len(message.Digest{})), nil)
	if err != nil {
		return nil
	}
	salt, err := io.ReadAll(plain)
	if err != nil {
		return nil
	}
	return salt
}
