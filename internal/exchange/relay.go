package exchange

import (
	"fmt"
	"slices"
	"strings"

	"dxp/message"
)

// A synchronous call has a waiter on each node of its way, and the answers go back from one to the
// next. So whichever node loses a link can fail the call at once. All here is called with the broker locked.

// relay passes an app's answer on to the node that the call came from.
func (x *Exchange) relay(c *call, v verdict, answer message.Message) {
	answer.NonPersistent, answer.TTL, answer.Delay, answer.Key = true, c.Timeout, 0, ""
	answer.Transit = (&transit{verdict: v}).append(nil)
	o := &outgoing{Batch: &Batch{Messages: []message.Message{answer}}, session: x.As(answer.Sender), results: make([]Result, 1)}
	send := o.send([]string{linkQueue(c.back) + callsSuffix}, 1)
	x.storeRun(o, x.newPending(o.results), &send, o.results, false)
}

// failCall notes that an app will not reply.
func (x *Exchange) failCall(c *call, v verdict, app, reason string) {
	switch {
	case !c.settle(app):
		return
	case c.back != "":
		x.relay(c, v, message.Message{Sender: app, Body: []byte(reason), Properties: map[string]any{message.AboutProperty: c.request.ID.String()}})
	case v == unreachable:
		c.refusals, c.cutOff = append(c.refusals, fmt.Sprintf("%s cannot be reached: %s", app, reason)), true
	default:
		c.refusals = append(c.refusals, fmt.Sprintf("%s refused it: %s", app, reason))
	}
	x.endIfAnswered(c)
}

// cutOffCall gives up on the apps that lie behind a link.
func (x *Exchange) cutOffCall(c *call, link, reason string) {
	for _, l := range c.legs {
		if l.link == link {
			x.failCall(c, unreachable, l.to, reason)
		}
	}
}

// takeVerdict takes an answer from another node, if a call awaits it by that link.
func (x *Exchange) takeVerdict(from *came, m *message.Message) {
	c := x.calls[m.About()]
	if c == nil || !slices.Contains(c.legs, leg{from.link, m.Sender}) {
		return
	}
	if from.verdict == replied {
		x.answerCall(c, m)
	} else {
		x.failCall(c, from.verdict, m.Sender, strings.ToValidUTF8(fmt.Sprintf("%.*s", maxReason, m.Body), "?"))
	}
}
