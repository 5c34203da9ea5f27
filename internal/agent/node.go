package agent

import (
	"context"
	"time"

	"dxp/fault"
	"dxp/message"
)

const (
	// The node is asked who it is after askIdle, or after askStalled while sends go unanswered.
	askIdle    = 30 * time.Second
	askStalled = 2 * time.Second
	askTimeout = 20 * time.Second
	// firstAskPause doubles, up to askStalled, while the node is away.
	firstAskPause = 50 * time.Millisecond
)

// nodeStatus is what the agent knows of the other end.
type nodeStatus struct {
	incarnation message.Incarnation // 0 until its first answer; nothing is sent before that
	reachable   bool
	trouble     error // why the last question failed
	refusal     error // the same, if waiting will not mend it
	asking      bool
	askAt       time.Duration
	pause       time.Duration
}

func (n *nodeStatus) next() time.Duration {
	if n.asking {
		return never
	}
	return n.askAt
}

func (a *agent) askNode() {
	n := &a.node
	if a.now() < n.next() {
		return
	}
	n.asking = true
	a.work(func() func() {
		ctx, cancel := context.WithTimeout(a.ctx, askTimeout)
		defer cancel()
		info, err := a.client.Info(ctx)
		return func() {
			if n.asking = false; err != nil {
				a.missNode(err)
			} else {
				a.meetNode(info.Incarnation)
			}
		}
	})
}

func (a *agent) missNode(err error) {
	n := &a.node
	if lasting(err) {
		n.refusal = err
	}
	if fault.CodeOf(err) != fault.CodeOf(n.trouble) && (!a.Once || n.refusal == nil) {
		a.Log.Warn("waiting for the node; files stay where they are until it takes them", "cause", err)
	}
	n.reachable, n.trouble = false, err
	n.pause = min(max(2*n.pause, firstAskPause), askStalled)
	if lasting(err) {
		n.pause = askIdle
	}
	n.askAt = a.now() + n.pause
}

// meetNode notes an answer. A new incarnation has none of what the old one acknowledged.
func (a *agent) meetNode(incarnation message.Incarnation) {
	n := &a.node
	if n.trouble != nil {
		a.Log.Info("the node is answering")
	}
	if !n.reachable {
		a.commitAt = min(a.commitAt, a.now()+commitDelay) // which retires the ids of earlier runs
	}
	n.reachable, n.trouble, n.refusal, n.pause = true, nil, nil, 0
	if n.askAt = a.now() + askIdle; a.outbox.flying > 0 {
		n.askAt = a.now() + askStalled
	}
	if incarnation == n.incarnation {
		return
	}
	n.incarnation = incarnation
	again := 0
	for _, e := range a.entries {
		from := e.version.node
		if e.stream != nil {
			from = e.stream.node
		}
		if from == 0 || from == incarnation {
			continue
		}
		if from != rewound {
			again++
		}
		if e.phase == idle && e.seen != (stamp{}) { // the others are on their way already
			a.touch(e)
		}
	}
	if again > 0 {
		a.Log.Warn("the node is another one, or was reinstalled or restored: offering it every file again", "files", again)
	}
}

// lasting reports whether a refusal will stand until somebody changes something.
func lasting(err error) bool {
	switch fault.CodeOf(err) {
	case fault.Invalid, fault.Unauthenticated, fault.Forbidden, fault.NotFound, fault.TooLarge:
		return true
	}
	return false
}
