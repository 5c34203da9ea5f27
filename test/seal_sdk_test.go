package test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/internal/nodetest"
	"dxp/message"
	"dxp/seal"
)

func (s *sealedStar) receive(c *client.Client, from string, options client.ReceiveOptions) *client.Receiver {
	r, err := c.Receive(s.context(), from, options)
	must(s.t, err)
	return r
}

func (s *sealedStar) next(r *client.Receiver) *client.Delivery {
	s.t.Helper()
	d, err := r.Next(s.context())
	must(s.t, err)
	return d
}

func TestTamperedMessagesAreStopped(t *testing.T) {
	t.Parallel()
	s := startSealedStar(t)
	ctx := s.context()
	signing, bare, archive := s.dial("station", client.Sealing{Sign: true}), s.dial("station", client.Sealing{}), s.dial("archive", client.Sealing{})
	_, err := signing.Send(ctx, "open,reports", &message.Message{Body: []byte("7"), Properties: map[string]any{"n": 1}, File: &message.File{Name: "a"}})
	must(t, err)
	captured := s.next(s.receive(archive, "reports", client.ReceiveOptions{Sealed: true, Limit: 1})).Message
	open := s.receive(archive, "open", client.ReceiveOptions{Signed: true})
	equal(t, s.next(open).Statement().From, "station")

	// A client with the station's secret and without its keys can do what a node can.
	copyOf := func(change func(*message.Message)) *message.Message {
		m := captured
		m.Properties, m.File = maps.Clone(m.Properties), &message.File{Name: "a"}
		change(&m)
		return &m
	}
	intact := copyOf(func(*message.Message) {})
	for cause, change := range map[string]func(*message.Message){
		"its body":     func(m *message.Message) { m.Body = []byte("8") },
		"body is not":  func(m *message.Message) { m.Body = noise(1, 1<<20) },
		`"file"`:       func(m *message.Message) { m.File.Name = "b" },
		`"priority"`:   func(m *message.Message) { m.Priority = new(0) },
		`property "n"`: func(m *message.Message) { m.Properties["n"] = 2 },
		"not signed":   func(m *message.Message) { m.Properties = nil },
	} {
		_, err := bare.Send(ctx, "reports", copyOf(change))
		refused(t, err, "takes only validly signed", cause)
		for _, m := range []*message.Message{intact, copyOf(change), intact} {
			_, err = bare.Send(ctx, "open", m)
			must(t, err)
		}
		good, wrong := 0, 0
		for good+wrong < 3 {
			batch, err := open.NextBatch(ctx, 10)
			if good += len(batch); err != nil {
				refused(t, err, cause)
				equal(t, fault.CodeOf(err), fault.Damaged)
				wrong++
			}
		}
		equal(t, wrong, 1)
	}
	must(t, open.Flush(ctx))
	dead, err := s.west.Exchange.System().DeadLetters(ctx, exchange.DeadFilter{})
	must(t, err)
	equal(t, len(dead), 6)
	for _, to := range []string{"central", "topic/news"} {
		_, err = bare.Send(ctx, to, intact)
		refused(t, err, "has signed it for")
	}

	// A gateway that lets one through, here for not yet knowing of the rule, is caught by the hub.
	s.east.Stop()
	must(t, s.apply(strings.Replace(s.config(), "nobody: {}", "nobody: {signed: true}", 1)))
	s.hub.Stop()
	s.east.Restart(t)
	id, err := bare.Send(ctx, "nobody", &message.Message{})
	must(t, err)
	s.hub.Restart(t)
	notice := s.next(s.receive(bare, message.ReplyDestination(id), client.ReceiveOptions{}))
	contains(t, string(notice.Body), "hub refused it", "not signed")
}

func TestTheSDKSealsEveryWayOfSending(t *testing.T) {
	t.Parallel()
	s := startSealedStar(t)
	ctx := s.context()
	station, archive := s.dial("station", client.Sealing{Sign: true, Encrypt: true}), s.dial("archive", client.Sealing{})
	tx := station.Begin()
	must(t, tx.Send("topic/news", &message.Message{Kind: message.Text, Body: []byte("北京")}))
	must(t, tx.Send("topic/news", &message.Message{Body: noise(1, 1<<20)}))
	_, err := tx.Commit(ctx)
	must(t, err)
	digest := s.receive(archive, "digest", client.ReceiveOptions{Signed: true})
	d := s.next(digest)
	equal(t, fmt.Sprint(d.Kind, string(d.Body), len(d.Properties)), fmt.Sprint(message.Text, "北京", 0))
	equal(t, bytes.Equal(s.next(digest).Body, noise(1, 1<<20)), true)
	_, err = station.Send(ctx, "reports", &message.Message{Kind: message.Map})
	refused(t, err, "cannot be encrypted")

	requests := s.receive(archive, "type/ask", client.ReceiveOptions{Signed: true})
	id, err := station.Send(ctx, "type/ask", &message.Message{Body: []byte("when?")})
	must(t, err)
	d = s.next(requests)
	equal(t, string(d.Body), "when?")
	must(t, d.Confirm(ctx))
	equal(t, s.next(s.receive(station, message.ReplyDestination(id), client.ReceiveOptions{})).Proof().Receipt, d.Proof().Receipt)
}

func TestALargeEncryptedFileResumes(t *testing.T) {
	t.Parallel()
	s := startSealedStar(t)
	content, m := noise(3, 20<<20), &message.Message{File: &message.File{Name: "scan.h5"}}
	put := func(ctx context.Context, progress func(int64)) error {
		c := s.dial("station", client.Sealing{Sign: true, Encrypt: true})
		_, err := c.Put(ctx, "reports", m, bytes.NewReader(content), int64(len(content)), client.WithProgress(progress))
		return err
	}
	first, stop := context.WithCancel(s.context())
	defer stop()
	refused(t, put(first, func(done int64) {
		if done > 0 {
			stop()
		}
	}), "cancel")
	var reports []int64
	must(t, put(s.context(), func(done int64) { reports = append(reports, done) }))
	equal(t, reports[0] > 0, true)

	ctx := s.context()
	d := s.next(s.receive(s.dial("archive", client.Sealing{}), "reports", client.ReceiveOptions{}))
	refused(t, d.Confirm(ctx), "read the whole body")
	file, err := os.Create(s.path("scan.h5"))
	must(t, err)
	defer func() { _ = file.Close() }()
	second, stop := context.WithCancel(ctx)
	defer stop()
	_ = d.SaveTo(second, file, client.WithProgress(func(done int64) {
		if done > 4<<20 {
			stop()
		}
	}))
	reports = nil
	must(t, d.SaveTo(ctx, file, client.WithProgress(func(done int64) { reports = append(reports, done) })))
	equal(t, reports[0] > 0, true)
	equal(t, s.read("scan.h5") == string(content), true)
	equal(t, d.File.SHA256, sha256.Sum256(content))

	body, err := d.Open(ctx)
	must(t, err)
	streamed, err := io.ReadAll(body)
	must(t, err)
	must(t, body.Close())
	equal(t, bytes.Equal(streamed, content), true)
	must(t, d.Confirm(ctx))
	left, err := os.ReadDir(s.path("spool"))
	must(t, err)
	equal(t, len(left), 0)
}

// The signatures here are made as docs/signing.md says, without the SDK.
func TestSignaturesOverOtherProtocols(t *testing.T) {
	t.Parallel()
	s := startSealedStar(t)
	ctx, encode := s.context(), base64.RawURLEncoding.EncodeToString
	key := ed25519.NewKeyFromSeed(decode[[]struct {
		Seed []byte `json:"ed25519_seed"`
	}](t, s.read("station.keys"))[0].Seed)
	sign := func(body, properties string) string {
		signed := encode(fmt.Appendf(nil, `{"alg":"EdDSA","typ":"dxp-message","kid":%q}`, encode(key[32:]))) + "." + encode(fmt.Appendf(nil,
			`{"from":"station","to":["queue/central"],"sha256":"%x","header":{"kind":"text"},"properties":{%s}}`, sha256.Sum256([]byte(body)), properties))
		return signed + "." + encode(ed25519.Sign(key, []byte(signed)))
	}
	secret := s.hub.Profile(t, "station").Secret

	stomp, err := net.Dial("tcp", s.hub.Options.Ports["stomp"].Address)
	must(t, err)
	defer func() { _ = stomp.Close() }()
	_, err = fmt.Fprintf(stomp, "CONNECT\naccept-version:1.2\nhost:hub\nlogin:station\npasscode:%s\n\n\x00"+
		"SEND\ndestination:/queue/central\nreceipt:1\nregion:east\ndxp_signature:%s\n\nby STOMP\x00", secret, sign("by STOMP", `"region":"text:east"`))
	must(t, err)
	frames := bufio.NewReader(stomp)
	for _, want := range []string{"CONNECTED", "RECEIPT"} {
		frame, err := frames.ReadString(0)
		must(t, err)
		contains(t, frame, want)
	}

	session := func(app, secret string) *amqp.Session {
		conn, err := amqp.Dial(ctx, "amqp://"+s.hub.Options.Ports["amqp"].Address, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(app, secret)})
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		session, err := conn.NewSession(ctx, nil)
		must(t, err)
		return session
	}
	sender, err := session("station", secret).NewSender(ctx, "central", nil)
	must(t, err)
	must(t, sender.Send(ctx, &amqp.Message{Value: "by AMQP", Properties: &amqp.MessageProperties{MessageID: "ID:set-by-the-library"},
		ApplicationProperties: map[string]any{"n": int32(7), seal.SignatureProperty: sign("by AMQP", `"n":"int:7"`)}}, nil))

	keyless := s.hub.Profile(t, "keyless")
	r := s.receive(nodetest.Dial(t, keyless), "central", client.ReceiveOptions{Signed: true, Browse: true})
	equal(t, string(s.next(r).Body)+", "+string(s.next(r).Body), "by STOMP, by AMQP")
	receiver, err := session("keyless", keyless.Secret).NewReceiver(ctx, "central", nil)
	must(t, err)
	m, err := receiver.Receive(ctx, nil)
	must(t, err)
	equal(t, m.ApplicationProperties[seal.SignatureProperty], any(sign("by STOMP", `"region":"text:east"`)))
}
