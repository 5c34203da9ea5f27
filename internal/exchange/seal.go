package exchange

import (
	"context"
	"slices"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/message"
	"dxp/seal"
)

// checkSignature refuses a message that lacks the signature that one of its destinations demands.
// What comes down a link has been checked above, where its sender's keys are sure to be known.
func (o *outgoing) checkSignature(m *message.Message) error {
	s := o.session
	doc := s.x.access.Load().state.Document()
	at := slices.IndexFunc(o.to, doc.DemandsSignature)
	if at < 0 || s.came != nil && s.came.link == config.Parent {
		return nil
	}
	statement, err := seal.Verify(m, keysIn(doc))
	for i := at; err == nil && i < len(o.to); i++ {
		if doc.DemandsSignature(o.to[i]) {
			err = statement.CheckDestination(o.to[i])
		}
	}
	if err != nil {
		return fault.New(fault.Forbidden, "%s takes only validly signed messages, and %v: send with --sign and a key that is among the app's public_keys", o.to[at], err)
	}
	if s.came != nil {
		m.Native = nil // a gateway could put another body there, for a protocol to deliver
	}
	return nil
}

func keysIn(doc *config.Document) seal.Lookup {
	return func(app, id string) (seal.PublicKey, error) {
		known := seal.Directory{}
		for _, text := range doc.PublicKeysOf(app) {
			if key, err := seal.ParsePublicKey(text); err == nil {
				known[app] = append(known[app], key)
			}
		}
		return known.Lookup(app, id)
	}
}

// PublicKeys returns an app's registered keys. One that does not exist has none.
func (s *Session) PublicKeys(app string) ([]string, error) {
	a := s.x.access.Load()
	if err := s.checkKey(a); err != nil {
		return nil, err
	}
	return a.state.Document().PublicKeysOf(app), nil
}

// ReceiverKeys returns the keys of each app that may read what the account sends to some destinations.
func (s *Session) ReceiverKeys(destination string) (map[string][]string, error) {
	to, err := s.sendTo(destination)
	if err != nil {
		return nil, err
	}
	doc, keys := s.x.access.Load().state.Document(), map[string][]string{}
	for _, d := range to {
		for _, app := range doc.ReceiversOf(d) {
			keys[app] = doc.PublicKeysOf(app)
		}
	}
	return keys, nil
}

// Confirm sends the account's receipt to the sender of a message that is in one of its queues, as
// a notice. It returns once that is on disk.
func (s *Session) Confirm(ctx context.Context, queueName string, id message.ID, receipt string) error {
	x := s.x
	about, err := s.findMessage(queueName, id, mayReceive)
	if err != nil {
		return err
	}
	proof := seal.Proof{Receipt: receipt}
	if proof.Signature, _ = about.Properties[seal.SignatureProperty].(string); proof.Signature == "" {
		return fault.New(fault.Invalid, "message %s is not signed, so there is nothing that a receipt could name", id)
	}
	if read, err := proof.VerifyReceipt(keysIn(x.access.Load().state.Document())); err != nil {
		return fault.New(fault.Invalid, "%v", err)
	} else if read.By != s.name {
		return fault.New(fault.Forbidden, "%s may not hand in a receipt of %s", s.name, read.By)
	}
	notice := newNotice(about, seal.Received, "")
	notice.Properties[message.AppProperty] = s.name
	notice.Properties[seal.ReceiptProperty], notice.Properties[seal.ReceiptForProperty] = receipt, proof.Signature
	if err := notice.Check(); err != nil {
		return err
	}
	if err := x.journal.Room(int64(notice.InlineSize())); err != nil {
		return err
	}
	x.lock()
	pending := x.storeNotice(notice, about)
	pending.finishOne()
	x.unlock()
	_, err = pending.Wait(ctx)
	return err
}
