package link_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/nettest"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/message"
)

func TestAMessageKeepsItsIdentityAcrossThreeLinks(t *testing.T) {
	s := startSites(t)
	logger, stock := s.as("logger", s.station), s.as("stock", s.west)
	m := text("hello")
	m.Priority, m.Properties, m.CorrelationID = new(7), map[string]any{"n": int32(5)}, "c1"
	id := s.send(logger, "western", m)
	fileID, content := s.put(logger, "western", "radar.bin", 1<<20)

	chosen, err := stock.Receive(s.ctx, "western", client.ReceiveOptions{Selector: "JMSMessageID = 'ID:" + id.String() + "'"})
	s.must(err)
	got := s.next(chosen)
	if got.ID != id || got.Sender != "logger" || got.Level() != 7 || got.Properties["n"] != int32(5) || got.CorrelationID != "c1" || got.Accepted.UnixMicro() != int64(id.Seq) {
		t.Errorf("got %+v", got)
	}
	if got := s.next(s.receive(stock, "western")); got.ID != fileID || got.File.Name != "radar.bin" || !bytes.Equal(got.Body, content) {
		t.Errorf("got %s, %+v", got.ID, got.File)
	}
}

func TestEachDestinationOfAListGetsOneCopy(t *testing.T) {
	s := startSites(t)
	shop, stock, erp := s.as("shop", s.east), s.as("stock", s.west), s.as("erp", s.hub)
	all := []*client.Receiver{
		s.receive(shop, "eastern"), s.receive(erp, "central"), s.receive(stock, "western"), s.receive(stock, "western-news"),
		s.receive(shop, "topic/news"), s.receive(erp, "topic/news"), s.receive(s.as("logger", s.station), "topic/news"),
	}
	for _, body := range []string{"one", "two"} {
		s.send(shop, "eastern,central,western,topic/news", text(body))
	}
	for _, r := range all {
		s.expect(r, "one", "two")
	}
}

func TestATopicCrossesALinkOnceAndOnlyIfWanted(t *testing.T) {
	s := startSites(t)
	shop, logger, erp := s.as("shop", s.east), s.as("logger", s.station), s.as("erp", s.hub)
	body := strings.Repeat("x", 100_000)
	before := s.east.Line.Down()
	s.send(erp, "topic/news", text(body))
	all := []*client.Receiver{s.receive(shop, "topic/news"), s.receive(shop, "topic/*"), s.receive(logger, "topic/news")}
	s.send(erp, "topic/private", text(body))
	s.send(erp, "topic/news", text(body))
	for _, r := range all {
		s.expect(r, body)
	}
	if crossed := s.east.Line.Down() - before; crossed > 150_000 {
		t.Errorf("%d bytes have crossed", crossed)
	}
}

func TestASubscriptionCollectsAtTheHubWhileItsGatewayIsAway(t *testing.T) {
	s := startSites(t)
	shop := s.as("shop", s.east)
	r, err := shop.Receive(s.ctx, "topic/news", client.ReceiveOptions{Subscription: "all", Durable: true})
	s.must(err)
	s.cut(s.east)
	s.hub.Restart(t)
	s.send(s.as("erp", s.hub), "topic/news", text("missed"))
	s.east.Line.Mend()
	s.expect(r, "missed")
}

func TestAFileThatNoNodeWantsIsADeadLetterAtTheHub(t *testing.T) {
	s := startSites(t, "western-news: {topic: news, home: west}", "western-news: {topic: private, home: west}")
	shop := s.as("shop", s.east)
	local := s.receive(shop, "topic/news")
	s.put(shop, "topic/news", "wanted", 10)
	s.next(local)
	s.must(local.Close(s.ctx))
	id, _ := s.put(shop, "topic/news", "unwanted", 10)
	if letter := s.deadLetters(s.hub, 1)[0]; letter.Message.ID != id {
		t.Errorf("got %+v", letter.Message.File)
	}
	if count, err := s.hub.Exchange.System().DropDead(exchange.DeadFilter{IDs: []message.ID{id}}); count != 1 {
		t.Errorf("dropped %d: %v", count, err)
	}
}

func TestAGatewayWorksWithTheHubAway(t *testing.T) {
	s := startSites(t)
	profile := s.east.Profile(t, "shop")
	s.hub.Stop()
	s.east.Restart(t)
	shop := nodetest.Dial(t, profile)
	s.send(shop, "central", text("for later"))
	s.send(shop, "eastern", text("local"))
	s.expect(s.receive(shop, "eastern"), "local")
	s.hub.Restart(t)
	s.expect(s.receive(s.as("erp", s.hub), "central"), "for later")
}

func TestNothingIsLostRepeatedOrReorderedThroughCutsAndRestarts(t *testing.T) {
	s := startSites(t)
	shop, stock := s.as("shop", s.east), s.as("stock", s.west)
	var stop atomic.Bool
	sent := make(chan int)
	go func() {
		n := 0
		for ; !stop.Load() && s.ctx.Err() == nil; n++ {
			m := text(fmt.Sprint(n))
			if n%200 == 199 {
				m.Body = append(m.Body, bytes.Repeat([]byte{' '}, message.MaxInline)...)
			}
			_, _ = shop.Send(s.ctx, "western", m) // the receiver misses any that fails
		}
		_, _ = shop.Send(s.ctx, "western", text("end"))
		sent <- n
	}()
	random, r := rand.New(rand.NewPCG(7, 7)), s.receive(stock, "western")
	got := 0
	check := func(m *message.Message) {
		if body := strings.TrimSpace(string(m.Body)); body != fmt.Sprint(got) {
			t.Fatalf("got %q, want %d", body, got)
		}
		got++
	}
	for range 12 {
		for range 50 + random.IntN(100) {
			check(s.next(r))
		}
		switch line := []*nettest.Proxy{s.east.Line, s.west.Line}[random.IntN(2)]; random.IntN(4) {
		case 0:
			s.hub.Restart(t)
		case 1:
			s.east.Restart(t)
		default:
			line.Cut()
			line.Mend()
		}
	}
	stop.Store(true)
	for m := s.next(r); string(m.Body) != "end"; m = s.next(r) {
		check(m)
	}
	if want := <-sent; got != want {
		t.Errorf("got %d of %d", got, want)
	}
}

func TestALostAnswerDoesNotRepeatAMessage(t *testing.T) {
	s := startHub(t, "east: {}", "east: {max_delay: 2s}")
	s.east = s.hub.StartGateway(t, "east", s.hub, nettest.Link{RoundTrip: 400 * time.Millisecond})
	shop, central := s.as("shop", s.east), s.receive(s.as("erp", s.hub), "central")
	s.send(shop, "central", text("once"))
	s.expect(central, "once")
	s.cut(s.east) // with the answer on the line
	s.must(central.Flush(s.ctx))
	s.hub.Restart(t)
	if s.east.Exchange.Backlog(config.Parent) == (exchange.Backlog{}) {
		t.Log("the answer was quicker than the cut")
	} else if letter := s.deadLetters(s.east.Node, 1)[0]; !strings.Contains(letter.Reason, "may have arrived") {
		t.Errorf("got the reason %q", letter.Reason)
	}
	s.mend(s.east)
	s.deadLetters(s.east.Node, 0)
	s.send(shop, "central", text("next"))
	s.expect(central, "next")
}

func TestALargeFileResumesAndHoldsUpOnlyItsOwnSender(t *testing.T) {
	const size = 12 << 20
	s := startHub(t)
	s.east = s.hub.StartGateway(t, "east", s.hub, nettest.Link{Rate: 10 << 20})
	shop, other, central := s.as("shop", s.east), s.east.Client(t), s.receive(s.as("erp", s.hub), "central")
	s.cut(s.east)
	_, content := s.put(shop, "central", "big", size)
	s.send(shop, "central", text("behind"))
	urgent := text("urgent")
	urgent.Priority = new(9)
	s.send(other, "central", text("another's"))
	s.east.Line.Mend()
	stalled := s.east.Line.StallAt(size / 2)
	s.expect(central, "another's")
	<-stalled
	s.send(shop, "central", urgent)
	s.must(central.Flush(s.ctx))
	s.cut(s.east)
	s.hub.Restart(t)
	s.east.Restart(t)
	s.east.Line.Mend()
	s.expect(central, "urgent")
	if got := s.next(central); !bytes.Equal(got.Body, content) {
		t.Errorf("got %d other bytes", len(got.Body))
	}
	s.expect(central, "behind")
	if crossed := s.east.Line.Up(); crossed > size+size/3 {
		t.Errorf("%d bytes have crossed", crossed)
	}
}

func TestAMessageThatWaitsTooLongIsADeadLetterAndItsSenderIsTold(t *testing.T) {
	for name, limit := range map[string]string{"max_delay of 300ms": "max_delay: 300ms", "failed 1 times": "max_failures: 1"} {
		t.Run(name, func(t *testing.T) {
			s := startSites(t, "west: {}", "west: {"+limit+"}")
			logger, stock := s.as("logger", s.station), s.as("stock", s.west)
			s.cut(s.west)
			id := s.send(logger, "western", text("late"))
			if notice := s.next(s.receive(logger, message.ReplyDestination(id))); notice.Status() != message.Failed || !strings.Contains(string(notice.Body), name) {
				t.Errorf("got %s: %s", notice.Status(), notice.Body)
			}
			s.mend(s.west)
			_, err := s.hub.Exchange.System().RetryDead(exchange.DeadFilter{IDs: []message.ID{id}})
			s.must(err)
			s.expect(s.receive(stock, "western"), "late")
		})
	}
}

func TestMessagesWaitForTheLinksHours(t *testing.T) {
	hour := time.Now().UTC().Hour()
	s := startSites(t, "west: {}", fmt.Sprintf("west: {hours: %02d:00-%02d:00, zone: UTC}", (hour+2)%24, (hour+3)%24))
	stock := s.as("stock", s.west)
	s.send(s.as("erp", s.hub), "western", text("at night"))
	s.west.Profile(t, "stock") // something sent later has crossed
	if route := s.route(s.hub, "west"); !route.GetClosed() || route.GetDown().GetMessages() != 1 {
		t.Errorf("got %v", route)
	}
	s.must(s.apply("gateways: {west: {hours: 00:00-24:00, zone: Asia/Shanghai, bandwidth: 1MB}}"))
	s.expect(s.receive(stock, "western"), "at night")
}

func TestALifetimeCrossesAsADuration(t *testing.T) {
	for _, skew := range []time.Duration{-10 * time.Minute, 10 * time.Minute} {
		t.Run(skew.String(), func(t *testing.T) {
			s := startHub(t)
			s.east = s.hub.StartGateway(t, "east", s.hub, nettest.Link{}, func(o *node.Options) {
				o.Now = func() time.Time { return time.Now().Add(skew) }
			})
			shop := s.as("shop", s.east)
			short, long := text("short"), text("long")
			short.TTL, long.TTL = 500*time.Millisecond, 5*time.Minute
			s.send(shop, "central", long)
			id := s.send(shop, "central", short)
			nodetest.Await(t, "the short one has expired", func() bool {
				count, _ := s.hub.Exchange.System().DropDead(exchange.DeadFilter{IDs: []message.ID{id}})
				return count+s.east.Exchange.Backlog(config.Parent).Dead == 1
			})
			s.expect(s.receive(s.as("erp", s.hub), "central"), "long")
			nodetest.Await(t, "the skew shows", func() bool { return (time.Duration(s.route(s.hub, "east").GetSkewNanos()) - skew).Abs() < time.Minute })
		})
	}
}

func TestAQueueTakesItsMessagesToItsNewHome(t *testing.T) {
	s := startSites(t)
	erp, stock := s.as("erp", s.hub), s.as("stock", s.west)
	id := s.send(erp, "eastern", text("moved"))
	fileID, content := s.put(erp, "eastern", "moved.bin", 1<<20)
	nodetest.Await(t, "both have crossed", func() bool { return s.hub.Exchange.Backlog("east").Messages == 0 })
	s.must(s.apply("queues: {eastern: {home: west}}\napps: {stock: {gateways: [west], receive: [eastern]}}"))
	var r *client.Receiver
	nodetest.Await(t, "west has the queue", func() bool {
		var err error
		r, err = stock.Receive(s.ctx, "eastern", client.ReceiveOptions{})
		return err == nil
	})
	if first, second := s.next(r), s.next(r); first.ID != id || first.Sender != "erp" || second.ID != fileID || !bytes.Equal(second.Body, content) {
		t.Errorf("got %s from %s, and %s", first.ID, first.Sender, second.ID)
	}
	_, err := s.as("shop", s.east).Receive(s.ctx, "eastern", client.ReceiveOptions{})
	s.refused(err, fault.Invalid, "lives on west")
}

func TestAReinstalledGatewayIsNotTakenForARepeat(t *testing.T) {
	s := startSites(t)
	profile, central := s.east.Profile(t, "shop"), s.receive(s.as("erp", s.hub), "central")
	s.send(nodetest.Dial(t, profile), "central", text("before"))
	s.expect(central, "before")
	s.east.Reinstall(t)
	<-s.east.Links.Configured()
	s.send(nodetest.Dial(t, profile), "central", text("after"))
	s.expect(central, "after")
}
