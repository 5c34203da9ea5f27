package client

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"dxp/fault"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
	"dxp/seal"
)

const (
	// keyLife is how long the node's word on public keys is used before it is asked again.
	keyLife       = time.Minute
	maxKeyAnswers = 1 << 14
)

// Sealing says how a client signs and encrypts end to end. Without any, it still checks the
// signatures of what it receives.
type Sealing struct {
	// Keys are the app's own. They sign, decrypt and make receipts.
	Keys *seal.Keys
	// Pins, if not nil, are the only public keys of other apps that the client believes.
	Pins seal.Directory
	// Sign and Encrypt apply to all that the client sends.
	Sign, Encrypt bool
	// To names the apps to encrypt to. The default is all that may receive the destination.
	To []string
	// Spool holds large sealed bodies on their way. The default is in the user's cache folder.
	Spool string
}

// sealer is a client's Sealing, and what the node has told it of public keys.
type sealer struct {
	Sealing
	app string

	mu      sync.Mutex
	answers map[keyQuestion]keyAnswer
}

type keyQuestion struct{ app, destination string }

type keyAnswer struct {
	keys seal.Directory
	at   time.Time
}

// Seal sets how the client signs, encrypts and decrypts. Call it before anything is sent or received.
func (c *Client) Seal(s Sealing) error {
	if s.Sign && s.Keys == nil {
		return errNoKeys
	}
	s.Encrypt = s.Encrypt || len(s.To) > 0
	c.sealer.Sealing = s
	return nil
}

var errNoKeys = fault.New(fault.Invalid, "the app has no private keys here: make them with 'dxp seal new'")

// PublicKeys returns the keys that the node has for an app, whatever is pinned.
func (c *Client) PublicKeys(ctx context.Context, app string) ([]seal.PublicKey, error) {
	keys, err := c.askKeys(ctx, keyQuestion{app: app})
	return keys[app], err
}

func (c *Client) askKeys(ctx context.Context, q keyQuestion) (keys seal.Directory, err error) {
	var response *pb.PublicKeysResponse
	err = c.retry(ctx, func(ctx context.Context, _ bool, _ func()) (err error) {
		response, err = pb.NewSealsClient(c.conn).PublicKeys(ctx, &pb.PublicKeysRequest{App: q.app, Destination: q.destination})
		return err
	})
	keys = seal.Directory{}
	for _, app := range response.GetApps() {
		keys[app.GetApp()] = nil
		for _, text := range app.GetKeys() {
			key, err := seal.ParsePublicKey(text)
			if err != nil {
				return nil, err
			}
			keys[app.GetApp()] = append(keys[app.GetApp()], key)
		}
	}
	return keys, err
}

// withKeys calls use with the node's answer. If a remembered one fails it, a fresh one gets its turn.
func (c *Client) withKeys(ctx context.Context, q keyQuestion, use func(seal.Directory) error) (err error) {
	s := &c.sealer
	s.mu.Lock()
	answer, known := s.answers[q]
	s.mu.Unlock()
	if known && time.Since(answer.at) < keyLife && use(answer.keys) == nil {
		return nil
	}
	if answer.keys, err = c.askKeys(ctx, q); err != nil {
		return err
	}
	answer.at = time.Now()
	s.mu.Lock()
	if s.answers == nil || len(s.answers) >= maxKeyAnswers {
		s.answers = map[keyQuestion]keyAnswer{}
	}
	s.answers[q] = answer
	s.mu.Unlock()
	return use(answer.keys)
}

// lookup finds the keys that check other apps' signatures.
func (c *Client) lookup(ctx context.Context) seal.Lookup {
	if c.sealer.Pins != nil {
		return c.sealer.Pins.Lookup
	}
	return func(app, id string) (key seal.PublicKey, err error) {
		if message.CheckName(app) != nil {
			return seal.Directory{}.Lookup(app, id)
		}
		err = c.withKeys(ctx, keyQuestion{app: app}, func(keys seal.Directory) (err error) {
			key, err = keys.Lookup(app, id)
			return err
		})
		return key, err
	}
}

// CheckSigning says why the client could not sign a message or a receipt.
func (c *Client) CheckSigning(ctx context.Context) error {
	_, err := c.signer(ctx)
	return err
}

func (c *Client) signer(ctx context.Context) (signer seal.Signer, err error) {
	s := &c.sealer
	if s.Keys == nil {
		return signer, errNoKeys
	}
	err = c.withKeys(ctx, keyQuestion{app: s.app}, func(keys seal.Directory) (err error) {
		signer, err = s.Keys.Signer(s.app, keys[s.app])
		return err
	})
	return signer, err
}

// recipients returns the keys to encrypt to. It leaves out no app: one without a key is an error.
func (c *Client) recipients(ctx context.Context, destination string) (all []seal.PublicKey, err error) {
	s := &c.sealer
	add := func(keys seal.Directory, apps ...string) error {
		var found []seal.PublicKey
		for _, app := range apps {
			switch {
			case s.Pins != nil && len(s.Pins[app]) == 0:
				return fault.New(fault.NotFound, "cannot encrypt to %q, for which no key is pinned: pin one, or name the apps to encrypt to", app)
			case s.Pins != nil:
				found = append(found, s.Pins[app]...)
			case len(keys[app]) == 0:
				return fault.New(fault.NotFound, "cannot encrypt to %q, for which the node has no public_keys: register one on the hub, or name the apps to encrypt to", app)
			default:
				found = append(found, keys[app]...)
			}
		}
		all = append(all, found...)
		return nil
	}
	switch {
	case len(s.To) == 0:
		err = c.withKeys(ctx, keyQuestion{destination: destination}, func(keys seal.Directory) error {
			if len(keys) == 0 {
				return fault.New(fault.NotFound, "no app lists %s to receive, so there is nobody to encrypt to", destination)
			}
			return add(keys, slices.Sorted(maps.Keys(keys))...)
		})
	case s.Pins != nil:
		err = add(nil, s.To...)
	default:
		for i := 0; i < len(s.To) && err == nil; i++ {
			err = c.withKeys(ctx, keyQuestion{app: s.To[i]}, func(keys seal.Directory) error { return add(keys, s.To[i]) })
		}
	}
	return all, err
}
