package exchange

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/message"
	"dxp/seal"
)

// link opens the link from east, as one installation of that gateway.
func (f *fixture) link(installation message.Incarnation) (*Link, []Receipt) {
	f.t.Helper()
	l, err := f.x.As("east").AcceptLink(installation)
	f.must(err)
	receipts, err := l.Receipts(f.ctx)
	f.must(err)
	return l, receipts
}

func (f *fixture) arrive(l *Link, parcel Parcel) []Refusal {
	f.t.Helper()
	arrival, err := l.Store(f.ctx, parcel)
	f.must(err)
	refusals, err := arrival.Wait(f.ctx)
	f.must(err)
	return refusals
}

func toQueue(name string) transit { return transit{legs: []leg{{config.Parent, "queue/" + name}}} }

func aNotice(about string) message.Message {
	return message.Message{Sender: NodeName, Properties: map[string]any{
		message.AboutProperty: message.ID{Node: 1, Seq: 1}.String(), message.StatusProperty: string(message.Failed), message.TypeProperty: about,
	}}
}

func TestAGatewayCannotPassOnWhatWouldBreakAnotherLink(t *testing.T) {
	f := start(t, arrivalConfig)
	l, _ := f.link(7)
	for i, to := range []addressee{{node: "west", app: "erp", replyTo: strings.Repeat("x", MaxParcel-1000)}, {app: "erp"}} {
		refusals := f.arrive(l, Parcel{Number: uint64(i), Content: packed(1, aNotice("stock"), transit{addressee: to})})
		if len(refusals) != 1 || !strings.Contains(refusals[0].Reason, "no node addresses") {
			t.Errorf("got %v", refusals)
		}
	}
	f.equal(f.arrive(l, Parcel{Number: 9, Content: packed(1, aNotice("stock"), transit{addressee: addressee{node: "west", app: "erp"}})}), []Refusal{})
	f.equal(f.x.Backlog("west").Messages, 1)
}

func TestTheRefusalsOfAParcelFitOneFrame(t *testing.T) {
	f := start(t, arrivalConfig)
	l, _ := f.link(7)
	one := packed(1, message.Message{Sender: "shop"}, transit{legs: []leg{{config.Parent, strings.Repeat("\x00", 300)}}})
	refusals := f.arrive(l, Parcel{Number: 1, Content: bytes.Repeat(one, MaxParcelMessages)})
	f.equal(len(refusals), MaxParcelMessages)
	f.equal(len(refusals[0].Reason), maxRefusal)
	if size := MaxParcelMessages * (maxRefusal + 20); size > 4<<20 {
		t.Errorf("they take %d bytes", size)
	}
	_, err := l.Store(f.ctx, Parcel{Number: 2, Content: bytes.Repeat(one, MaxParcelMessages+1)})
	f.refused(err, fault.Invalid)
}

func TestALongListOfSubscriptionsDoesNotStopTheParent(t *testing.T) {
	f := start(t, arrivalConfig)
	l, _ := f.link(7)
	selector := "a = '" + strings.Repeat("<", 60_000) + "'" // six times as long once it is stored
	text := `{"topics":[` + strings.Repeat(`{"topic":"topic/news","selector":"`+selector+`"},`, 60) + `{"topic":"topic/news"}]}`
	f.refused(l.SetDemand(f.ctx, []byte(text)), fault.Invalid)

	f.x.mu.Lock()
	for i := range 10 {
		f.x.demands.topics[interest{fmt.Sprint("topic/news.", i), selector}]++
	}
	asked := f.x.wholeDemand().Topics
	f.x.mu.Unlock()
	f.equal(asked, []interest{{Topic: "topic/#"}})

	claimed := append(slices.Repeat([]seat{{"shop", "stock", "east"}}, 1000), seat{"erp", "price", "east"}, seat{"shop", "none", "east"})
	raw, err := json.Marshal(demand{Attended: claimed})
	f.must(err)
	f.must(l.SetDemand(f.ctx, raw))
	f.x.mu.Lock()
	defer f.x.mu.Unlock()
	f.equal(f.x.demands.below["east"].Attended, claimed[:1])
}

func TestReceiptsThatAreNeverForgottenAreBounded(t *testing.T) {
	f := start(t, arrivalConfig)
	const fitting = MaxReceipts / heaviestReceipt
	fill := func(l *Link) {
		f.must(f.x.commit(f.ctx, func() {
			for number := range uint64(fitting) {
				l.keepReceipt(number, make([]uint64, MaxParcelMessages))
			}
		}))
	}
	l, _ := f.link(7)
	fill(l)
	l, receipts := f.link(7)
	f.equal(len(receipts), fitting)
	parcel := Parcel{Number: fitting, Content: packed(1, message.Message{Sender: "shop"}, toQueue("open"))}
	_, err := l.Store(f.ctx, parcel)
	f.refused(err, fault.TooLarge)
	l.Forget([]uint64{0})
	f.equal(f.arrive(l, parcel), []Refusal{})

	l, _ = f.link(8)
	fill(l)
	f.link(9)
	_, receipts = f.link(7)
	f.equal(len(receipts), 0)
}

func TestNoReplyEntersAQueueThatDemandsSignatures(t *testing.T) {
	f := start(t, `
gateways: {east: {}}
queues: {reports: {signed: true}}
apps:
  erp: {send: [type/stock], receive: [reports]}
  shop: {gateways: [east], receive: [type/stock]}
`)
	_, err := f.x.As("erp").Send(f.ctx, "type/stock", &message.Message{ReplyTo: "queue/reports"})
	f.refused(err, fault.Invalid)
	l, _ := f.link(7)
	f.arrive(l, Parcel{Number: 1, Content: packed(1, aNotice("stock"), transit{addressee: addressee{config.Hub, "erp", "queue/reports"}})})
	f.x.lock()
	defer f.x.unlock()
	f.equal([]int{f.x.broker.StatusOf("reports").Ready, f.x.broker.StatusOf(prefixReplies + "erp").Ready}, []int{0, 1})
}

func TestANewGatewayDoesNotInheritTheRightToHandBack(t *testing.T) {
	const without, with = "gateways: {west: {}}\nqueues: {secret: {}}", "gateways: {east: {}, west: {}}\nqueues: {secret: {}}"
	f := start(t, strings.Replace(with, "secret: {}", "secret: {home: east}", 1))
	handBack := func() []Refusal {
		l, _ := f.link(7)
		return f.arrive(l, Parcel{Number: 1, Content: packed(1, message.Message{Sender: "erp"}, toQueue("secret"))})
	}
	f.must(f.apply(with, ApplyOptions{Prune: true}))
	f.equal(len(handBack()), 0)
	f.must(f.apply(without, ApplyOptions{Prune: true}))
	f.restart()
	f.must(f.apply(with, ApplyOptions{Prune: true}))
	f.equal(len(handBack()), 1)
}

func TestANewKeyWakesOnlyTheLinksThatNeedIt(t *testing.T) {
	f := start(t, arrivalConfig)
	l, _ := f.link(7)
	f.must(l.Resume(f.ctx, nil))
	defer l.Close()
	for account, wakes := range map[string]int{"erp": 0, "west": 0, "shop": 1, "east": 1} {
		if len(l.wake) > 0 {
			<-l.wake
		}
		_, err := f.NewSecret(account, false)
		f.must(err)
		f.equal([]any{account, len(l.wake)}, []any{account, wakes})
	}
}

func TestAForwardedFileCanBePickedAfterARestore(t *testing.T) {
	f := start(t, arrivalConfig)
	l, _ := f.link(7)
	f.arrive(l, Parcel{Number: 1, Content: packed(1, message.Message{Sender: "shop", File: &message.File{Name: "a"}, Body: []byte("kept")}, toQueue("open"))})
	f.restore(nil)
	seqs, err := f.Following("open", 0, 10)
	f.must(err)
	f.equal(len(seqs), 1)
	body, err := f.Pick("open", seqs[0])
	f.must(err)
	text, err := io.ReadAll(body)
	f.must(errors.Join(err, body.Close()))
	f.equal(string(text), "kept")
}

func TestAGatewayCannotSlipAnUnsignedFormPastASignature(t *testing.T) {
	var keys seal.Keys
	public, err := keys.Generate()
	f := start(t, fmt.Sprintf("gateways: {east: {}}\nqueues: {reports: {signed: true}}\napps: {shop: {gateways: [east], send: [reports], public_keys: [%q]}}", public))
	f.must(err)
	signer, err := keys.Signer("shop", keys.Public())
	f.must(err)
	m := message.Message{Sender: "shop", Body: []byte("signed"), Native: []byte("forged")}
	l, _ := f.link(7)
	f.equal(len(f.arrive(l, Parcel{Number: 1, Content: packed(1, m, toQueue("reports"))})), 1)
	signer.Sign(&m, []message.Destination{{Kind: message.Queue, Name: "reports"}}, seal.Body{SHA256: seal.BodySum(&m)})
	f.equal(f.arrive(l, Parcel{Number: 2, Content: packed(2, m, toQueue("reports"))}), []Refusal{})
	seqs, err := f.Following("reports", 0, 10)
	f.must(err)
	var got []string
	f.must(f.Peek("reports", seqs, func(_ uint64, m *message.Message) { got = append(got, string(m.Body)+string(m.Native)) }))
	f.equal(got, []string{"signed"})
}
