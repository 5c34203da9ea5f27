package registry

import (
	"maps"
	"slices"
	"time"

	"dxp/internal/auth"
	"dxp/internal/exchange"
)

// notice is how long before its end a certificate counts as ending.
const notice = 21 * 24 * time.Hour

// The kinds of a node's certificates.
const (
	KindServer    = "server"
	KindAuthority = "authority"
	KindParent    = "parent" // in the profile of --parent
)

// The states of a credential.
const (
	Valid    = "valid"
	Retiring = "retiring" // it has been replaced, and lasts through the overlap
	Ending   = "ending"   // it should have been renewed by now
	Ended    = "ended"
	Revoked  = "revoked"
)

// Item is a credential of an account, or a certificate of a node.
type Item struct {
	Name, ID, Kind, State string
	// Made is zero if it is not known, and Ends if it never does.
	Made, Ends time.Time
}

// OfNode reports whether it is a node's certificate.
func (i Item) OfNode() bool { return i.Made.IsZero() }

// List returns an account's credentials. With "", it returns those of all accounts, after the
// certificates of the node and its gateways.
func (r *Registry) List(admin *exchange.Session, name string) (items []Item, err error) {
	credentials, err := admin.Credentials(name)
	if err != nil {
		return nil, err
	}
	now := r.x.Now()
	if name == "" {
		items = r.nodeItems(now)
	}
	for _, c := range credentials {
		item := Item{Name: c.Account, ID: c.ID.String(), Kind: c.Kind.String(), State: Valid, Made: c.Made, Ends: c.Ends}
		switch {
		case c.Kind == auth.Ban:
			item.State = Revoked
		case c.Ended(now):
			item.State = Ended
		case c.Retiring:
			item.State = Retiring
		case c.Kind == auth.Certificate:
			item.State = stateOf(c.Ends.Sub(now), min(notice, c.Life/3))
		case (c.Kind == auth.Secret || c.Kind == auth.Password) && !c.Ends.IsZero():
			item.State = stateOf(c.Ends.Sub(now), min(notice, c.Ends.Sub(c.Made)/3))
		}
		items = append(items, item)
	}
	return items, nil
}

func (r *Registry) nodeItems(now time.Time) (items []Item) {
	own := r.self.Certificates()
	for _, kind := range slices.Sorted(maps.Keys(own)) {
		for _, c := range own[kind] {
			id := auth.KeyOfPublic(c.RawSubjectPublicKeyInfo).ID()
			items = append(items, Item{Name: r.x.Name(), ID: id.String(), Kind: kind, State: stateOf(c.NotAfter.Sub(now), notice), Ends: c.NotAfter})
		}
	}
	doc, _ := r.x.Config()
	for _, gateway := range slices.Sorted(maps.Keys(doc.Gateways)) {
		if ends := r.entryOf(gateway).Ends; !ends.IsZero() {
			items = append(items, Item{Name: gateway, Kind: KindServer, State: stateOf(ends.Sub(now), notice), Ends: ends})
		}
	}
	return items
}

func stateOf(left, notice time.Duration) string {
	switch {
	case left <= 0:
		return Ended
	case left < notice:
		return Ending
	}
	return Valid
}
