package client

import (
	"context"
	"crypto/tls"
	"log/slog"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"dxp/fault"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

const (
	// The node is asked about the certificate when it has said to, within these bounds.
	soonestRenewal = 100 * time.Millisecond
	latestRenewal  = time.Hour
	// renewalGrace is how long Close waits for the first answer, so that short commands renew too.
	renewalGrace = 5 * time.Second
)

// WithRenewed gives each renewed profile to keep, in place of saving it to its File. That is for a
// profile that is stored elsewhere.
func WithRenewed(keep func(Profile) error) Option { return func(o *options) { o.keep = keep } }

// identity is a client's certificate, which changes when it is renewed.
type identity struct {
	profile atomic.Pointer[Profile]
	asked   chan struct{} // closed after the node's first answer; nil if there is nothing to renew
}

// current also takes a certificate that another process has saved in the profile's file.
func (i *identity) current() Profile {
	p := *i.profile.Load()
	if saved, err := LoadProfile(p.File); err == nil && saved.Name == p.Name && saved.Certificate != "" && (saved.Key != p.Key || saved.ends().After(p.ends())) {
		p.Certificate, p.Key = saved.Certificate, saved.Key
		i.profile.Store(&p)
	}
	return p
}

func (i *identity) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	pair, err := i.current().KeyPair()
	return &pair, err
}

// ends returns the zero time unless the profile has a sound certificate.
func (p Profile) ends() time.Time {
	if pair, err := p.KeyPair(); err == nil && pair.Leaf != nil {
		return pair.Leaf.NotAfter
	}
	return time.Time{}
}

func (c *Client) startRenewing() {
	if p := c.identity.profile.Load(); p.Certificate != "" && p.Secret == "" {
		c.identity.asked = make(chan struct{})
		c.running.Go(c.keepRenewed)
	}
}

func (c *Client) awaitRenewal() {
	if c.identity.asked != nil && c.conn.GetState() == connectivity.Ready {
		select {
		case <-c.identity.asked:
		case <-time.After(renewalGrace):
		}
	}
}

func (c *Client) keepRenewed() {
	log := c.log
	if log.Handler() == slog.DiscardHandler { // this must be heard, as it ends in a lock-out
		log = slog.Default()
	}
	var complaint string
	for first, failed := true, soonestRenewal; ; first = false {
		wait, err := c.renew(c.life)
		code := fault.CodeOf(err)
		if err != nil {
			wait, failed = failed, min(2*failed, latestRenewal)
		} else {
			failed, complaint = soonestRenewal, ""
		}
		// A refused login or an outage is reported by the call that it holds up.
		if err != nil && c.life.Err() == nil && code != fault.Unauthenticated && code != fault.Unavailable && code != fault.Invalid && err.Error() != complaint {
			complaint = err.Error()
			log.Warn("cannot renew the certificate; trying again", "ends", c.identity.profile.Load().ends(), "error", err)
		}
		if first {
			close(c.identity.asked)
		}
		if code == fault.Invalid || code == fault.Unauthenticated { // it is a site's own, or has ended
			wait = latestRenewal
		}
		select {
		case <-c.life.Done():
			return
		case <-time.After(min(max(wait, soonestRenewal), latestRenewal)):
		}
	}
}

// renew lets the node say whether a renewal is due, since this machine's clock may be far out.
func (c *Client) renew(ctx context.Context) (again time.Duration, err error) {
	p := c.identity.current()
	answer, err := pb.NewCredentialsClient(c.conn).Renew(ctx, &pb.RenewRequest{Ends: wire.ToTime(p.ends())}, grpc.WaitForReady(true))
	if again = time.Duration(answer.GetAgainNanos()); answer.GetCertificate() == "" {
		return again, wire.FromStatus(err)
	}
	p.Certificate = answer.GetCertificate()
	if _, err := p.KeyPair(); err != nil {
		return latestRenewal, nil // the file has a new key since this connection was made, and the next one will use it
	}
	keep := c.keep
	if keep == nil {
		keep = saveRenewed
	}
	c.identity.profile.Store(&p)
	return again, keep(p)
}

// saveRenewed changes only the certificate, as the file may have been edited since it was read.
func saveRenewed(p Profile) error {
	if p.File == "" {
		return fault.New(fault.Conflict, "the profile has no file, so the renewed certificate lasts only as long as this client: use LoadProfile or WithRenewed")
	}
	saved, err := LoadProfile(p.File)
	if err == nil && saved.Key == p.Key {
		saved.Certificate = p.Certificate
		err = saved.Save(p.File)
	}
	if err != nil {
		return fault.New(fault.Conflict, "the renewed certificate cannot be saved in %s, so it lasts only as long as this process: %v", p.File, err)
	}
	return nil
}
