package amqp

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/endpoint/amqp/frame"
	"dxp/internal/exchange"
)

const (
	mechanismPlain    frame.Symbol = "PLAIN"
	mechanismExternal frame.Symbol = "EXTERNAL"

	capabilitySole    frame.Symbol = "sole-connection-for-container"
	capabilityRelay   frame.Symbol = "ANONYMOUS-RELAY"
	capabilityDelay   frame.Symbol = "DELAYED_DELIVERY"
	capabilitySharing frame.Symbol = "SHARED-SUBS"

	// propertyRefused tells a client that the open is only there to be followed by a close.
	propertyRefused frame.Symbol = "amqp:connection-establishment-failed"

	// minIdleTimeout bounds the heartbeats that a client can ask for.
	minIdleTimeout = 100 * time.Millisecond
)

var errNotWelcome = errors.New("the client has not logged in")

// exchangeHeaders answers any header with the one that is due, and goes on only if they agree.
func (c *connection) exchangeHeaders(due frame.ProtocolHeader) (err error) {
	var theirs frame.ProtocolHeader
	c.flushLater()
	c.unlocked(func() { theirs, err = c.in.frames.ReadProtocolHeader() })
	if _, garbled := errors.AsType[*frame.Error](err); err != nil && !garbled {
		return err
	}
	if c.out.buffer = due.Append(c.unwritten()); theirs != due {
		c.log.Debug("a client does not speak AMQP 1.0 with SASL", "from", c.socket.RemoteAddr(), "header", theirs, "error", err)
		return errNotWelcome
	}
	return nil
}

// ask sends a SASL frame and returns the answer.
func (c *connection) ask(question frame.Composite) (frame.Composite, error) {
	c.send(0, question)
	c.flushLater()
	f, err := c.read()
	return f.Body, err
}

func (c *connection) login() error {
	c.allow(c.patience.login)
	if err := c.exchangeHeaders(frame.ProtocolSASL); err != nil {
		return err
	}
	offered := []frame.Symbol{mechanismPlain}
	if c.caller.Claim() != "" {
		offered = []frame.Symbol{mechanismExternal, mechanismPlain}
	}
	answer, err := c.ask(&frame.SASLMechanisms{Mechanisms: offered})
	choice, ok := answer.(*frame.SASLInit)
	if err != nil || !ok {
		return errNotWelcome
	}
	response := choice.InitialResponse
	if choice.Mechanism == mechanismPlain && len(response) == 0 {
		answer, err = c.ask(&frame.SASLChallenge{Challenge: []byte{}})
		late, ok := answer.(*frame.SASLResponse)
		if err != nil || !ok {
			return errNotWelcome
		}
		response = late.Response
	}
	account, err := c.authenticate(choice.Mechanism, string(response))
	if err != nil {
		c.log.Info("a login was refused", "from", c.socket.RemoteAddr(), "error", err)
		outcome := &frame.SASLOutcome{Code: frame.SASLAuth}
		if fault.CodeOf(err) == fault.Unavailable {
			outcome.Code = frame.SASLSysTemp
		}
		c.send(0, outcome)
		return errNotWelcome
	}
	c.account = account.OnConnection(rand.Text())
	c.send(0, &frame.SASLOutcome{Code: frame.SASLOK})
	return nil
}

func (c *connection) authenticate(mechanism frame.Symbol, response string) (account *exchange.Session, err error) {
	actingAs := response
	if mechanism == mechanismExternal && c.caller.Claim() != "" {
		account, err = c.caller.Login("", "")
	} else if parts := strings.Split(response, "\x00"); mechanism == mechanismPlain && len(parts) == 3 {
		actingAs = parts[0]
		account, err = c.caller.Login(parts[1], parts[2])
	} else {
		err = fault.New(fault.Unauthenticated, "the client chose %.40q, and gave neither a name and a secret nor a certificate", mechanism)
	}
	if err == nil && actingAs != "" && actingAs != account.Name() {
		return nil, fault.New(fault.Forbidden, "%s may not act as %.200q", account.Name(), actingAs)
	}
	return account, err
}

func (c *connection) open() error {
	c.allow(c.patience.open)
	if err := c.exchangeHeaders(frame.ProtocolAMQP); err != nil {
		return err
	}
	c.speaking = true
	c.in.setMaxFrame(maxFrame)
	c.flushLater()
	f, err := c.read()
	for err == nil && f.Body == nil {
		f, err = c.read()
	}
	if err != nil {
		return err
	}
	theirs, ok := f.Body.(*frame.Open)
	if !ok {
		return frame.Errorf(frame.IllegalState, "the first frame must be an open")
	}
	idle := time.Duration(theirs.IdleTimeout) * time.Millisecond
	switch {
	case f.Channel != 0:
		return frame.Errorf(frame.FramingError, "an open must be on channel 0")
	case theirs.MaxFrameSize < frame.MinMaxFrameSize:
		return frame.Errorf(frame.InvalidField, "the max-frame-size must be at least %d", frame.MinMaxFrameSize)
	case idle != 0 && idle < minIdleTimeout:
		return frame.Errorf(frame.InvalidField, "the idle-time-out must be at least %v", minIdleTimeout)
	}
	c.out.maxFrame, c.channelMax = int(min(theirs.MaxFrameSize, writeSize)), min(theirs.ChannelMax, maxSessions-1)
	if c.unidentify, err = c.account.Identify(theirs.ContainerID, slices.Contains(theirs.DesiredCapabilities, capabilitySole)); err != nil {
		field := frame.Entry{Key: frame.Symbol("invalid-field"), Value: frame.Symbol("container-id")}
		return &frame.Error{Condition: frame.InvalidField, Description: err.Error(), Info: frame.Map{field}}
	}
	c.sessions, c.lanes, c.qpidJMS = map[uint16]*session{}, map[string]*lane{}, isQpidJMS(theirs)
	if c.sendOpen(); idle != 0 {
		c.keepAlive(idle / 4) // so no silence is longer than half of it
	}
	return nil
}

func (c *connection) sendOpen(properties ...frame.Entry) {
	c.opened = true
	c.send(0, &frame.Open{
		ContainerID:         "dxp-" + c.exchange.Incarnation().String(),
		MaxFrameSize:        maxFrame,
		ChannelMax:          maxSessions - 1,
		IdleTimeout:         uint32(c.patience.idle.Milliseconds() / 2),
		OfferedCapabilities: []frame.Symbol{capabilitySole, capabilityRelay, capabilityDelay, capabilitySharing},
		Properties:          append(properties, frame.Entry{Key: frame.Symbol("product"), Value: "dxp"}),
	})
}
