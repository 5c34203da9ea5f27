// Package registry is the side of credentials that spans nodes. It takes enrolments and renewals
// up to the hub, which alone issues certificates, and tells the hub how each gateway is reached.
package registry

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/link"
	"dxp/internal/wait"
)

// The questions that the hub answers for its gateways.
const (
	askEnrol     = "enrol"
	askRenew     = "renew"
	askIntroduce = "introduce"
)

const (
	// maxEnrolling keeps strangers at a gateway from filling its link.
	maxEnrolling = 8
	enrolTime    = time.Minute
	keyInterval  = 5 * time.Millisecond
)

// Self is what the registry must know of its node. Each answer may change at any time.
type Self interface {
	// Reach returns a profile without a name and a secret.
	Reach() client.Profile
	// Answers reports whether a host's name or address is the node's.
	Answers(host string) bool
	// Certificates returns those that the node depends on, by their kind.
	Certificates() map[string][]*x509.Certificate
}

// Registry is one node's.
type Registry struct {
	x         *exchange.Exchange
	links     *link.Manager
	self      Self
	enrolling chan struct{}
	naming    sync.Mutex // one gateway is given its names at a time
}

// New returns the registry, which on the hub answers the gateways from now on.
func New(x *exchange.Exchange, links *link.Manager, self Self) *Registry {
	r := &Registry{x: x, links: links, self: self, enrolling: make(chan struct{}, maxEnrolling)}
	if x.Gateway == "" {
		answer(links, askEnrol, r.enrol)
		answer(links, askRenew, r.renew)
		answer(links, askIntroduce, r.welcome)
	}
	return r
}

func answer[Q, A any](links *link.Manager, topic string, decide func(ctx context.Context, from string, question Q) (A, error)) {
	links.HandleFromBelow(topic, func(ctx context.Context, from string, data []byte) ([]byte, error) {
		var question Q
		if err := json.Unmarshal(data, &question); err != nil {
			return nil, fault.New(fault.Invalid, "the hub cannot read what %s has asked: %v", from, err)
		}
		answer, err := decide(ctx, from, question)
		if err != nil {
			return nil, err
		}
		return json.Marshal(answer)
	})
}

// atHub has the hub decide, whether that is this node or one above.
func atHub[Q, A any](ctx context.Context, r *Registry, topic string, decide func(context.Context, string, Q) (A, error), question Q) (answer A, err error) {
	if r.x.Gateway == "" {
		return decide(ctx, config.Hub, question)
	}
	data, err := json.Marshal(question)
	if err == nil {
		data, err = r.links.Ask(ctx, config.Hub, topic, data)
	}
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	return answer, err
}

// Authorities returns what the node's clients trust, as PEM.
func (r *Registry) Authorities() string { return r.self.Reach().CA }

// Enrol spends a token on a certificate, and returns that as PEM.
func (r *Registry) Enrol(ctx context.Context, caller *exchange.Caller, application auth.Application) (certificate string, err error) {
	defer func() {
		if fault.CodeOf(err) == fault.Unauthenticated {
			caller.Refuse(application.Name, err)
		}
	}()
	if len(application.Name)+len(application.Public)+len(application.Token)+len(application.Signature) > 4<<10 {
		return "", fault.New(fault.TooLarge, "an application for a certificate is limited to 4 KiB")
	}
	if err := caller.CheckSource(application.Name); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, enrolTime)
	defer cancel()
	select {
	case r.enrolling <- struct{}{}:
		defer func() { <-r.enrolling }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if certificate, err = atHub(ctx, r, askEnrol, r.enrol, application); err != nil {
		return "", err
	}
	// The hub's answer may overtake the key, and the client is about to log in with that.
	for !r.x.Certifies(application.Name, application.Public) {
		if !wait.Pause(ctx, keyInterval) {
			return "", ctx.Err()
		}
	}
	return certificate, nil
}

func (r *Registry) enrol(_ context.Context, node string, application auth.Application) (string, error) {
	certificate, err := r.x.Enrol(node, application)
	if err != nil {
		return "", err
	}
	r.x.Log.Info("enrolled", "account", application.Name, "at", node)
	return auth.EncodeCertificates(certificate), nil
}

type renewal struct {
	Name   string
	Public []byte
}

// Renew returns, as PEM, a later certificate for a key that an account has logged in with.
func (r *Registry) Renew(ctx context.Context, name string, public []byte) (string, error) {
	return atHub(ctx, r, askRenew, r.renew, renewal{name, public})
}

func (r *Registry) renew(_ context.Context, node string, question renewal) (string, error) {
	certificate, err := r.x.Renew(node, question.Name, question.Public)
	if err != nil {
		return "", err
	}
	return auth.EncodeCertificates(certificate), nil
}

// Order asks for a profile or a token.
type Order struct {
	Name string
	// Via is the node to connect to. The default is the hub, and for a gateway its parent.
	Via string
	// URLs replace those that the node has reported.
	URLs []string
	exchange.Terms
}

// NewProfile gives an account another secret, in a profile that leads to its node. There is a
// warning if that node's address is not known yet.
func (r *Registry) NewProfile(admin *exchange.Session, order Order) (profile client.Profile, warning string, err error) {
	profile, unheard, err := r.reach(admin, order)
	if unheard != "" {
		warning = fmt.Sprintf("the gateway %s has not told its address yet, so this profile has the hub's: put the gateway's under urls, or make another with --address or once it has started", unheard)
	}
	if err == nil {
		profile.Name = order.Name
		profile.Secret, err = admin.IssueSecret(order.Name, order.Terms)
	}
	return profile, warning, err
}

// NewToken gives an account a token that leads to its node.
func (r *Registry) NewToken(admin *exchange.Session, order Order) (string, error) {
	reach, unheard, err := r.reach(admin, order)
	if err != nil {
		return "", err
	}
	if unheard != "" {
		return "", fault.New(fault.Conflict, "the gateway %s has not told its address yet: start it first, or give the address with --address", unheard)
	}
	if !strings.HasPrefix(reach.URLs[0], "https:") {
		return "", fault.New(fault.Conflict, "a token is for a certificate, and %s has no TLS: start that node with --tls, or make a profile with 'dxp key'", reach.URLs[0])
	}
	seed, err := admin.IssueToken(order.Name, order.Terms)
	if err != nil {
		return "", err
	}
	return auth.Invitation{URLs: reach.URLs, Name: order.Name, Pin: auth.PinOf(reach.CA), Seed: seed}.Token(), nil
}

// reach returns the way to an account's node, or else to the hub and the name of that node.
func (r *Registry) reach(admin *exchange.Session, order Order) (reach client.Profile, unheard string, err error) {
	doc, _ := r.x.Config()
	reach, via := r.self.Reach(), cmp.Or(order.Via, doc.ParentOf(order.Name))
	_, unknown := admin.Credentials(order.Name)
	switch _, isGateway := doc.Gateways[via]; {
	case unknown != nil || r.x.Gateway != "" || via == config.Hub: // the exchange refuses, and records, what it must
	case !isGateway:
		return reach, "", fault.New(fault.NotFound, "there is no gateway %.200q: 'dxp routes' lists those that there are", via)
	case !doc.Welcomes(via, order.Name):
		return reach, "", fault.New(fault.Conflict, "%s does not admit %s: an app lists it under gateways, and a gateway names it as its parent", via, order.Name)
	default:
		listed := r.entryOf(via)
		if reach.CA = listed.CA; !listed.OwnCertificate {
			reach.CA = r.x.Authority().Certificate()
		}
		if len(listed.URLs) > 0 {
			reach.URLs = listed.URLs
		} else if len(order.URLs) == 0 {
			unheard = via
		}
	}
	if len(order.URLs) > 0 {
		reach.URLs = slices.Clone(order.URLs)
	}
	return reach, unheard, reach.Check()
}
