package exchange

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/broker"
	"dxp/internal/config"
	"dxp/internal/journal"
	"dxp/message"
)

func errorOf[T any](_ T, err error) error { return err }

func (f *fixture) refusedWith(err error, code fault.Code, part string) {
	f.t.Helper()
	if f.refused(err, code); !strings.Contains(err.Error(), part) {
		f.t.Fatalf("got %v, want a refusal with %q", err, part)
	}
}

// pretend sets a count, in place of making so many things.
func (f *fixture) pretend(counts map[string]int, n int) {
	f.x.lock()
	defer f.x.unlock()
	counts[f.Name()] = n
}

func TestWhatAnAppHoldsOpenIsLimited(t *testing.T) {
	f := start(t, "queues: {q: {}}\ntopics: {t: {}}")
	consume := func(from string) func() (func(), error) {
		return func() (func(), error) {
			c, err := f.Consume(from)
			return func() { c.Close() }, err
		}
	}
	for _, c := range []struct {
		what   string
		counts map[string]int
		limit  int
		open   func() (func(), error)
	}{
		{"consumers", f.x.consumerCount, maxConsumersPerApp, consume("q")},
		{"subscriptions", f.x.subscriptionCount, maxSubscriptionsPerApp, consume("topic/t")},
		{"temporary destinations", f.x.temporaryCount, maxTemporariesPerApp, func() (func(), error) {
			temporary, err := f.CreateTemporary(message.TempQueue)
			return func() { temporary.Close() }, err
		}},
	} {
		f.pretend(c.counts, c.limit-1)
		for range 2 { // closing one makes room again
			end, err := c.open()
			f.must(err)
			f.refusedWith(errorOf(c.open()), fault.TooLarge, c.what)
			end()
		}
		f.pretend(c.counts, 0)
	}
}

func TestLabelsCreditAndReasonsAreLimited(t *testing.T) {
	f := start(t, "queues: {q: {}}\ntopics: {t: {}}")
	long := strings.Repeat("x", 2*message.MaxName+1)
	f.refusedWith(errorOf(f.OnConnection("c").Identify(long, false)), fault.Invalid, "400 bytes")
	f.refusedWith(errorOf(f.Open(f.ctx, Source{Destination: "topic/t", Subscription: long, Durable: true})), fault.Invalid, "400 bytes")

	c := f.consume("q", MaxCredit)
	c.Grant(1)
	f.must(c.locked(func(*broker.Broker) { f.equal(c.inner.Credit(), MaxCredit) }))
	f.send("q", "a")
	c.Reject(strings.Repeat("x", 2*maxReason), f.take(c, 1)[0].Tag)
	f.must(c.Flush(f.ctx))
	f.equal(f.dead()[0].Reason, strings.Repeat("x", maxReason)+"…")

	f.refused(errorOf(f.Lease(f.ctx, Source{Destination: "q"}, 1, MaxLeaseWait+1, 0)), fault.Invalid)
	f.refused(CheckLease(MaxLeased+1, 0), fault.Invalid)
	f.refused(CheckLease(1, MaxHold+1), fault.Invalid)
	f.refused(f.SettleLeased(f.ctx, Ack, "", make([]string, MaxLeased+1)...), fault.Invalid)
}

func TestATemporaryQueueIsLimited(t *testing.T) {
	f := start(t, "")
	temporary, err := f.CreateTemporary(message.TempQueue)
	f.must(err)
	f.x.lock()
	f.x.broker.SendInMemory(&broker.Send{
		Queues: []string{temporary.queue()}, Messages: []message.Message{{Blob: &message.Blob{Number: 1 << 40, Size: temporarySize}}},
	}, nil)
	f.x.fullWaits[temporary.queue()] = 1
	f.x.unlock()
	f.refused(errorOf(f.Send(f.ctx, temporary.Destination.String(), &message.Message{})), fault.Full)
}

func TestSendersAndKeysAreLimited(t *testing.T) {
	f := start(t, "queues: {q: {}}")
	f.must(f.checkSender(Sender{ID: strings.Repeat("x", maxSenderID)}, maxUnsettled-1, 1))
	try := func(from Sender, first uint64) error {
		return f.submit(&Batch{Destination: "q", Sender: from, First: first, Messages: texts("a")})[0].Err
	}
	f.refusedWith(try(Sender{ID: strings.Repeat("x", maxSenderID+1)}, 1), fault.TooLarge, "id")
	f.refusedWith(try(Sender{ID: "s"}, maxUnsettled), fault.TooLarge, "settled")

	f.must(f.x.commit(f.ctx, func() {
		for i := range maxSendersPerApp {
			f.x.broker.SendInMemory(&broker.Send{Sender: f.sender(Sender{ID: strconv.Itoa(i)}), First: 1, Messages: texts("")}, nil)
		}
	}))
	f.refusedWith(try(Sender{ID: "another"}, 1), fault.TooLarge, "senders")
	f.must(try(Sender{ID: "7"}, 1))
}

func TestAllTransactionsTogetherAreLimited(t *testing.T) {
	f := start(t, "queues: {q: {}}")
	f.x.buffered.Add(maxAllTransactions)
	tx := f.Begin()
	f.refusedWith(tx.Send("q", texts("a")), fault.Full, "open transactions")
	tx.Rollback()
	f.equal(f.x.buffered.Load(), maxAllTransactions)
}

func TestCallsAreLimited(t *testing.T) {
	f := start(t, "types: {checked: {schema: '{}'}}\napps: {a: {receive: [type/plain, type/checked]}}")
	call := func(timeout time.Duration) error {
		return f.StartCall(f.ctx, "type/plain", &message.Message{}, CallOptions{Timeout: timeout}, func(Answer) {})
	}
	f.refused(call(time.Millisecond-1), fault.Invalid)
	f.refused(call(MaxCallTimeout+1), fault.Invalid)
	f.pretend(f.x.callCount, maxCallsPerApp-1)
	f.must(call(MaxCallTimeout))
	f.refusedWith(call(0), fault.TooLarge, "calls waiting")

	responder := f.x.As("a")
	to := f.next(responder, "type/plain").ReplyTo
	f.refusedWith(errorOf(responder.Send(f.ctx, to, &message.Message{Body: make([]byte, MaxCallBody+1)})), fault.TooLarge, "reply")
	f.refusedWith(f.x.checkSchema(f.x.access.Load().types["checked"].schema, &message.Message{Body: make([]byte, maxValidated+1)}), fault.TooLarge, "schema")
}

func TestAReplyWaitsOnlySoLong(t *testing.T) {
	f := start(t, "apps: {a: {send: [type/t]}, b: {receive: [type/t]}}")
	asker, responder := f.x.As("a"), f.x.As("b")
	f.ask(asker, "t", message.Message{})
	f.sendAs(responder, f.next(responder, "type/t").ReplyTo, message.Message{})
	f.ask(asker, "t", message.Message{})
	unanswered := f.next(responder, "type/t").ReplyTo

	f.advance(openFor + time.Minute)
	f.eventually("the request can no longer be answered", func() bool { return f.x.Indexed() == 1 })
	f.refused(errorOf(responder.Send(f.ctx, unanswered, &message.Message{})), fault.NotFound)
	f.equal(len(f.dead()), 0)
	f.advance(keepReplies - openFor)
	f.eventually("the reply has expired", func() bool { return len(f.dead()) == 1 })
}

func TestAppsCreateOnlySoManyQueues(t *testing.T) {
	yaml := []byte("apps: {a: {create: ['new*'], send: ['*']}}\nqueues:\n")
	for i := range maxCreated {
		yaml = fmt.Appendf(yaml, "  q%d:\n", i)
	}
	f := start(t, string(yaml))
	f.refusedWith(f.x.As("a").CheckSend("new"), fault.TooLarge, "create no more")
}

func TestAccountsAndCredentialsAreLimited(t *testing.T) {
	f := start(t, "apps: {a: {}}")
	f.must(f.x.changeKeys("a", func([]auth.Entry) ([]auth.Entry, error) {
		return slices.Repeat([]auth.Entry{{Kind: auth.Secret}}, maxKeys-1), nil
	}))
	f.must(errorOf(f.NewSecret("a", false)))
	f.refusedWith(errorOf(f.NewSecret("a", false)), fault.TooLarge, "credentials")
	f.must(errorOf(f.NewSecret("a", true)))
	f.refusedWith(f.ImportPassword(f.ctx, "a", strings.Repeat("x", maxPassword+1), Terms{}), fault.Invalid, "256 bytes")

	crowded := *f.x.access.Load()
	crowded.users = maps.Clone(crowded.users)
	for i := 0; len(crowded.users) < maxUsers; i++ {
		crowded.users[strconv.Itoa(i)] = crowded.users[config.Admin]
	}
	f.x.access.Store(&crowded)
	f.refusedWith(f.AddUser(User{Name: "li", Role: config.Viewer}), fault.TooLarge, "users")
}

func TestTheWholeConfigurationIsLimited(t *testing.T) {
	f := start(t, "")
	var err error
	for i := 0; err == nil && i < journal.MaxAppend/config.MaxSize+1; i++ {
		text := fmt.Appendf(nil, `types: {t%d: {schema: '{"title": "%s"}'}}`, i, strings.Repeat("x", config.MaxSize-100))
		_, err = f.Apply(f.ctx, config.Source{Path: filepath.Join(f.options.Dir, "..", fmt.Sprint(i, ".yaml")), Text: text}, ApplyOptions{})
	}
	f.refusedWith(err, fault.TooLarge, "--prune")
}
