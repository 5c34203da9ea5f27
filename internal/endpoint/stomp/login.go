package stomp

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/endpoint/stomp/frame"
	"dxp/internal/exchange"
)

const (
	minHeartbeat = 100 * time.Millisecond
	// lateness is allowed on top of two missed heartbeats.
	lateness = time.Second
)

// login reads CONNECT, and answers it unless it fails.
func (c *connection) login(caller *exchange.Caller) error {
	f, err := c.reader.Read()
	if err != nil {
		return err
	}
	if f.Command != "CONNECT" && f.Command != "STOMP" {
		return fault.New(fault.Unauthenticated, "the first frame must be CONNECT, unlike %.40q", f.Command)
	}
	version, err := negotiate(cmp.Or(f.Get("accept-version"), "1.0"))
	if err != nil {
		return err
	}
	fromClient, toClient, err := heartbeats(cmp.Or(f.Get("heart-beat"), "0,0"))
	if err != nil {
		return err
	}
	session, err := c.authenticate(f, caller)
	if err != nil {
		return err
	}
	id := rand.Text()
	session, c.releaseClientID = session.OnConnection(id), func() {}
	if clientID := f.Get("client-id"); clientID != "" {
		if c.releaseClientID, err = session.Identify(clientID, true); err != nil {
			return err
		}
	}
	c.session, c.names.session, c.version = session, session, version
	c.reader.Version, c.reader.Limits = version, limits
	c.subscriptions, c.byAckPrefix, c.transactions = map[string]*subscription{}, map[string]*subscription{}, map[string]*transaction{}

	var silence time.Duration
	if fromClient > 0 {
		silence = 2*fromClient + lateness
	}
	c.link.admit(silence)
	c.out.writeOne(frame.V10, &frame.Frame{Command: "CONNECTED", Headers: []frame.Header{
		{Name: "version", Value: version.String()},
		{Name: "server", Value: "dxp"},
		{Name: "session", Value: id},
		{Name: "heart-beat", Value: fmt.Sprintf("%d,%d", toClient.Milliseconds(), fromClient.Milliseconds())},
	}})
	if toClient > 0 {
		c.out.beat(toClient)
	}
	return nil
}

func (c *connection) authenticate(f *frame.Frame, caller *exchange.Caller) (*exchange.Session, error) {
	switch passcode := f.Get("passcode"); {
	case passcode != "":
		return caller.Login(f.Get("login"), passcode)
	case caller.Claim() != "":
		return caller.Login("", "")
	}
	return nil, fault.New(fault.Unauthenticated, "CONNECT needs a profile's name and secret as login and passcode, or a client certificate")
}

func negotiate(accepted string) (frame.Version, error) {
	offers := strings.Split(strings.ReplaceAll(accepted, " ", ""), ",")
	for _, v := range []frame.Version{frame.V12, frame.V11, frame.V10} {
		if slices.Contains(offers, v.String()) {
			return v, nil
		}
	}
	err := fault.New(fault.Invalid, "the node speaks STOMP 1.0, 1.1 and 1.2, and accept-version has none of them")
	return 0, refusal{err, []frame.Header{{Name: "version", Value: "1.0,1.1,1.2"}}}
}

// heartbeats returns the intervals that hold for a client's heart-beat header, 0 for none.
func heartbeats(header string) (fromClient, toClient time.Duration, err error) {
	interval := func(text string) time.Duration {
		millis, wrong := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
		if wrong != nil {
			err = fault.New(fault.Invalid, "heart-beat must be two numbers of milliseconds, such as 10000,10000, unlike %.40q", header)
		}
		if millis == 0 {
			return 0
		}
		return max(time.Duration(millis)*time.Millisecond, minHeartbeat)
	}
	can, wants, _ := strings.Cut(header, ",")
	fromClient, toClient = interval(can), interval(wants)
	return fromClient, toClient, err
}
