package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"unicode/utf8"

	"dxp/fault"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
	"dxp/seal"
)

// opened is what a delivery's seal has shown.
type opened struct {
	statement *seal.Statement // nil unless the delivery is signed
	proof     *seal.Proof
	// encrypted and unread are for a Blob, whose content has size bytes.
	encrypted, unread bool
	size              int64
}

// Proof returns the proof of a signed message, or of the message that a notice with a receipt is
// about, and otherwise nil. That of a large file is complete once the body has been read.
func (d *Delivery) Proof() *seal.Proof {
	if d.opened == nil {
		return nil
	}
	return d.opened.proof
}

// Statement returns what the sender has signed, or nil for a message without a signature.
func (d *Delivery) Statement() *seal.Statement {
	if d.opened == nil {
		return nil
	}
	return d.opened.statement
}

// Confirm sends a signed receipt to the sender of a signed message, adds it to the Proof, and
// returns once it is on the node's disk. Call it when the body is safe, and before Ack.
func (d *Delivery) Confirm(ctx context.Context) error {
	c := d.from.receiver.client
	if d.Statement() == nil {
		return fault.New(fault.Invalid, "message %s is not signed, so it takes no receipt", d.ID)
	} else if d.opened.unread {
		return fault.New(fault.Invalid, "read the whole body of message %s before you confirm it", d.ID)
	}
	signer, err := c.signer(ctx)
	if err == nil {
		err = signer.Confirm(d.opened.proof, d.opened.statement)
	}
	if err != nil {
		return err
	}
	return c.retry(ctx, func(ctx context.Context, _ bool, _ func()) error {
		_, err := pb.NewSealsClient(c.conn).Confirm(ctx, &pb.ConfirmRequest{Queue: d.from.queue, Id: d.ID.String(), Receipt: d.opened.proof.Receipt})
		return err
	})
}

// unsealAll returns the deliveries up to the first that does not open. If that is the very first,
// it fails: one that is wrong is a dead letter, and any other goes back to its queue.
func (r *Receiver) unsealAll(ctx context.Context, deliveries []Delivery) ([]Delivery, error) {
	for i := 0; i < len(deliveries) && !r.options.Sealed; i++ {
		d := &deliveries[i]
		err := r.unseal(ctx, d)
		if err == nil {
			continue
		}
		r.putBack(deliveries[max(i, 1):])
		if i > 0 {
			return deliveries[:i:i], nil
		}
		err = fmt.Errorf("message %s: %w", d.ID, err)
		if fault.CodeOf(err) == fault.Damaged {
			d.Reject(err.Error())
			return nil, err
		}
		d.Release()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.returned--
		return nil, err
	}
	return deliveries, nil
}

// putBack undoes take.
func (r *Receiver) putBack(deliveries []Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.buffer = slices.Concat(deliveries, r.buffer)
	r.expected += len(deliveries)
	r.returned -= len(deliveries)
	r.changed.notify()
}

// unseal makes d what its sender had before it was sealed, or fails and leaves it as it is.
func (r *Receiver) unseal(ctx context.Context, d *Delivery) (err error) {
	if len(d.Properties) == 0 && !r.options.Signed {
		return nil
	}
	if d.Status() == seal.Received && r.pattern.Kind == message.Reply {
		return r.client.openReceipt(ctx, d)
	}
	signed, encrypted := seal.Signed(&d.Message) || r.options.Signed, seal.Encrypted(&d.Message)
	if !signed && !encrypted {
		return nil
	}
	o := &opened{unread: d.Blob != nil}
	if signed {
		if o.statement, err = seal.Verify(&d.Message, r.client.lookup(ctx)); err != nil {
			return err
		}
		// A declared subscription is read as a queue, and only the node knows its topics.
		if r.pattern.Kind != message.Queue || d.Destination == r.destination || !o.statement.Names(message.Topic) {
			if err := o.statement.CheckDestination(r.pattern); err != nil {
				return err
			}
		}
		o.proof = &seal.Proof{}
		o.proof.Signature, _ = d.Properties[seal.SignatureProperty].(string)
	}
	if encrypted {
		if err := d.decrypt(o); err != nil {
			return err
		}
	}
	d.opened = o
	delete(d.Properties, seal.SignatureProperty)
	delete(d.Properties, seal.EncryptedProperty)
	return nil
}

// decrypt leaves a Blob for Open or SaveTo.
func (d *Delivery) decrypt(o *opened) error {
	keys := d.from.receiver.client.sealer.Keys
	if keys == nil {
		return fault.New(fault.Invalid, "it is encrypted, and there are no private keys here: use the receiving app's, or take it as it is with --sealed")
	}
	kind, size, err := seal.Inside(&d.Message)
	if err != nil {
		return err
	}
	var sum message.Digest
	if o.encrypted, o.size = true, size; d.Blob == nil {
		plain, err := keys.Decrypt(bytes.NewReader(d.Body), size, o.statement)
		if err != nil {
			return err
		}
		body := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		if _, err := body.ReadFrom(plain); err != nil {
			return err
		} else if kind == message.Text && !utf8.Valid(body.Bytes()) {
			return fault.New(fault.Damaged, "its content is not the text that its sender has stated")
		}
		if d.Body, sum = body.Bytes(), plain.SHA256; o.proof != nil {
			o.proof.Salt = plain.Salt
		}
	}
	if d.Kind = kind; d.File != nil {
		d.File.Size, d.File.SHA256 = size, sum
	}
	return nil
}

// openReceipt checks a receipt for one of the app's own messages.
func (c *Client) openReceipt(ctx context.Context, d *Delivery) error {
	s, proof := &c.sealer, &seal.Proof{}
	proof.Signature, _ = d.Properties[seal.ReceiptForProperty].(string)
	proof.Receipt, _ = d.Properties[seal.ReceiptProperty].(string)
	receipt, err := proof.VerifyReceipt(c.lookup(ctx))
	if err != nil {
		return err
	} else if d.Properties[message.AppProperty] != receipt.By {
		return fault.New(fault.Damaged, "its receipt is by %s, not by the app that it names", receipt.By)
	}
	if s.Keys != nil {
		if _, _, err := (&seal.Proof{Signature: proof.Signature}).Verify(seal.Directory{s.app: s.Keys.Public()}.Lookup); err == nil {
			proof.Salt = s.Keys.Salt(receipt)
		}
	}
	d.opened = &opened{proof: proof}
	return nil
}

// plaintext reads the content of a sealed Blob from a copy that has been checked.
func (d *Delivery) plaintext(checked *os.File) (io.Reader, error) {
	o, body := d.opened, io.NewSectionReader(checked, 0, d.Blob.Size)
	if !o.encrypted {
		o.unread = false
		return body, nil
	}
	plain, err := d.from.receiver.client.sealer.Keys.Decrypt(body, o.size, o.statement)
	return &completing{plain, d}, err
}

// completing fills in what is known only at the end of an encrypted Blob.
type completing struct {
	plain *seal.Plaintext
	d     *Delivery
}

func (c *completing) Read(p []byte) (int, error) {
	n, err := c.plain.Read(p)
	if o := c.d.opened; errors.Is(err, io.EOF) {
		if o.unread, c.d.File.SHA256 = false, c.plain.SHA256; o.proof != nil {
			o.proof.Salt = c.plain.Salt
		}
	}
	return n, err
}

// openSealed is Open for a sealed Blob. All of it is fetched and checked before any is handed on.
func (d *Delivery) openSealed(ctx context.Context) (io.ReadCloser, error) {
	file, err := d.from.receiver.client.newSpoolFile()
	if err != nil {
		return nil, err
	}
	body := spoolReader{file: file}
	if err = d.fetch(ctx, file, 0, sha256.New(), func(int64) {}); err == nil {
		body.Reader, err = d.plaintext(file)
	}
	if err != nil {
		_ = body.Close() // what is left expires
		return nil, err
	}
	return body, nil
}

type spoolReader struct {
	io.Reader
	file *os.File
}

func (s spoolReader) Close() error { return errors.Join(s.file.Close(), os.Remove(s.file.Name())) }

// unsealFile turns a checked copy of a sealed Blob into its content, in place: that is the
// shorter, so the writing never catches up with the reading.
func (d *Delivery) unsealFile(ctx context.Context, file *os.File) error {
	plain, err := d.plaintext(file)
	if err == nil && !d.opened.encrypted {
		return nil
	}
	var size int64
	if err == nil {
		size, err = io.Copy(io.NewOffsetWriter(file, 0), untilDone{ctx, plain})
	}
	if err != nil {
		return errors.Join(err, cutAt(file, 0))
	}
	return cutAt(file, size)
}
