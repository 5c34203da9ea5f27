package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"

	"dxp/fault"
	"dxp/message"
	"dxp/seal"
)

var errPlainReply = fault.New(fault.Invalid, "a reply cannot be encrypted: reply through a client that does not encrypt, or send to a queue")

// sealPlan is how one message is to be sealed.
type sealPlan struct {
	to         []message.Destination
	signer     *seal.Signer
	recipients []seal.PublicKey
}

// planSeal returns nil for a message that goes as it is.
func (c *Client) planSeal(ctx context.Context, destination string, m *message.Message) (*sealPlan, error) {
	s := &c.sealer
	if !s.Sign && !s.Encrypt {
		return nil, nil
	}
	to, err := message.ParseDestinations(destination)
	if err == nil {
		err = m.Check()
	}
	switch {
	case err != nil:
		return nil, err
	case to[0].Kind == message.Reply && s.Encrypt:
		return nil, errPlainReply
	case to[0].Kind == message.Reply: // the node writes a reply's header
		return nil, nil
	case s.Encrypt && m.Structured():
		return nil, fault.New(fault.Invalid, "a map or stream body cannot be encrypted: send its JSON as text")
	case s.Encrypt && seal.Encrypted(m):
		return nil, fault.New(fault.Invalid, "the message is encrypted already: pass it on through a client that does not encrypt")
	}
	p := &sealPlan{to: to}
	if s.Sign {
		p.signer = &seal.Signer{}
		*p.signer, err = c.signer(ctx)
	}
	if s.Encrypt && err == nil {
		p.recipients, err = c.recipients(ctx, destination)
	}
	return p, err
}

// finish returns m as it travels with the described body.
func (p *sealPlan) finish(m message.Message, size int64, body seal.Body) *message.Message {
	if p.recipients != nil {
		seal.MarkEncrypted(&m, size, body)
	} else if m.File != nil { // so that the node refuses a file that has changed since
		m.File = new(*m.File)
		m.File.SHA256 = body.SHA256
	}
	if p.signer != nil {
		p.signer.Sign(&m, p.to, body)
	}
	return &m
}

// sealWhole returns a message that holds its body as it is to travel. It leaves m as it is.
func (c *Client) sealWhole(ctx context.Context, destination string, m *message.Message) (*message.Message, error) {
	p, err := c.planSeal(ctx, destination, m)
	if p == nil || err != nil {
		return m, err
	}
	sealed := *m
	var body seal.Body
	var sum message.Digest
	if sealed.Blob = nil; p.recipients == nil {
		sum = seal.BodySum(&sealed)
		body.SHA256 = sum
	} else {
		var encrypted bytes.Buffer
		if body, sum, err = seal.Encrypt(&encrypted, bytes.NewReader(m.Body), p.recipients); err != nil {
			return nil, err
		}
		sealed.Body = encrypted.Bytes()
	}
	if known := knownSum(m); known != (message.Digest{}) && known != sum {
		return nil, errChanged
	}
	return p.finish(sealed, int64(len(m.Body)), body), nil
}

func knownSum(m *message.Message) message.Digest {
	if m.File == nil {
		return message.Digest{}
	}
	return m.File.SHA256
}

// storeFunc stores a message with a streamed body.
type storeFunc func(m *message.Message, body io.ReaderAt, size int64, with []TransferOption) (message.ID, error)

// sealStream seals a message with a streamed body, and hands it to store.
func (c *Client) sealStream(ctx context.Context, destination string, m *message.Message, body io.ReaderAt, size int64, with []TransferOption, store storeFunc) (message.ID, error) {
	header := *m
	header.Body, header.Blob = nil, nil
	p, err := c.planSeal(ctx, destination, &header)
	if err == nil {
		err = header.CheckSize(size)
	}
	if err != nil {
		return message.ID{}, err
	} else if p == nil {
		return store(m, body, size, with)
	}
	sum := knownSum(m)
	if sum == (message.Digest{}) {
		if sum, err = hashWhole(ctx, body, size); err != nil {
			return message.ID{}, err
		}
	}
	if p.recipients == nil {
		return store(p.finish(header, size, seal.Body{SHA256: sum}), body, size, with)
	}

	spooled, err := c.spool(ctx, destination, m, io.NewSectionReader(body, 0, size), sum, p.recipients)
	if err != nil {
		return message.ID{}, err
	}
	report := transferOptionsOf(with).progress
	id, err := store(p.finish(header, size, spooled.Body), spooled.content, spooled.content.Size(),
		[]TransferOption{WithProgress(func(done int64) { report(min(done, size)) })})
	spooled.close(err != nil && m.File != nil && (ctx.Err() != nil || fault.CodeOf(err) == fault.Unavailable || fault.CodeOf(err) == fault.Full))
	return id, err
}

// hashWhole fails if the body is a file that changes meanwhile.
func hashWhole(ctx context.Context, body io.ReaderAt, size int64) (sum message.Digest, err error) {
	u := upload{body: body, size: size, hash: sha256.New()}
	if file, ok := body.(statter); ok {
		if u.seen, err = file.Stat(); err != nil {
			return sum, err
		}
	}
	if err := u.hashUpTo(ctx, size); err != nil {
		return sum, err
	}
	return message.Digest(u.hash.Sum(nil)), u.unchanged()
}
