package portal_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/expect"
	"dxp/internal/nettest"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/message"
)

const demoConfig = `
queues: {surface: {keep: 7d}, radar: {}, orders: {}, invoices: {max_deliveries: 3}, telemetry: {}}
topics: {bulletins: {}, warnings: {}}
subscriptions: {bulletin-archive: {topic: bulletins}}
types: {forecast: {}}
gateways: {north: {}, coast: {}, plateau: {}, island: {parent: coast}}
databases: {main: "sqlite:observations.db"}
formats:
  hourly:
    type: csv
    fields:
      station: {from: STATION}
      time: {from: TIME, type: time, zone: UTC}
      temp: {from: TEMP, type: float}
loads:
  surface: {queue: surface, format: hourly, database: main, table: observations, key: [station, time]}
publications:
  partners: {from: topic/bulletins, to: ["file://%s"]}
backups:
  nightly: {path: backups, schedule: "0 3 * * *"}
expectations:
  hourly: {queue: surface, from: ["station-*"], schedule: "@hourly", within: 10m}
apps:
  erp: {send: [orders, invoices, type/forecast], receive: [invoices]}
  model: {send: [telemetry, radar, topic/bulletins], receive: [telemetry, type/forecast]}
`

// demo is a weather network that has run for some hours, with the troubles of a real one.
type demo struct {
	*nodetest.Node
	t        *testing.T
	behind   atomic.Int64 // the clock, while the past is played
	gateways map[string]*nodetest.Gateway
	random   *rand.Rand
}

var demoSites = []string{"north", "", "coast", "north", "", "coast", "north", "island", "", "north", "coast", "plateau"}

func demoStation(i int) (name, site string) {
	return fmt.Sprint("station-", 54401+7*i), demoSites[i%len(demoSites)]
}

func startDemo(t *testing.T, stations, hours int) *demo {
	d := &demo{t: t, gateways: map[string]*nodetest.Gateway{}, random: rand.New(rand.NewPCG(1, 2))}
	text := fmt.Sprintf(demoConfig, t.TempDir())
	for i := range stations {
		name, site := demoStation(i)
		text += fmt.Sprintf("  %s: {send: [surface], gateways: [%s]}\n", name, site)
	}
	// The last slot is the last one that has fallen due.
	last := time.Now().Add(-15 * time.Minute).Truncate(time.Hour)
	first := last.Add(time.Duration(1-hours) * time.Hour)
	d.setClock(first.Add(-time.Minute))
	adjust := func(o *node.Options) {
		o.Now, o.Log = func() time.Time { return time.Now().Add(-time.Duration(d.behind.Load())) }, slog.New(slog.NewTextHandler(io.Discard, nil))
		o.Trace = true
	}
	d.Node = nodetest.Start(t, text, adjust)
	for _, name := range []string{"north", "coast", "plateau"} {
		d.gateways[name] = d.StartGateway(t, name, d.Node, nettest.Link{}, adjust)
	}
	d.gateways["island"] = d.StartGateway(t, "island", d.gateways["coast"].Node, nettest.Link{}, adjust)
	for now := first; now.Before(time.Now()); now = now.Add(time.Minute) {
		d.setClock(now)
		if now.Equal(last) {
			d.gateways["plateau"].Line.Cut()
			delete(d.gateways, "plateau")
		}
		d.report(now, stations, now.Equal(last.Add(2*time.Minute)))
		if now.Minute()%30 == 20 || time.Since(now) < 15*time.Minute {
			d.Alerts.Check(t.Context())
		}
		if time.Since(now) < time.Hour || now.Minute()%20 == 0 {
			d.chatter(now)
		}
	}
	d.behind.Store(0)
	d.addTroubles()
	d.Alerts.Check(t.Context())
	return d
}

func (d *demo) setClock(to time.Time) { d.behind.Store(int64(time.Since(to))) }

// report has most stations send two minutes past the hour, and a few too late or never.
func (d *demo) report(now time.Time, stations int, flawed bool) {
	if now.Minute() != 2 && now.Minute() != 14 {
		return
	}
	slot, sent := now.UTC().Truncate(time.Hour), d.loaded()
	for i := range stations {
		name, site := demoStation(i)
		luck := rand.New(rand.NewPCG(uint64(i), uint64(slot.Unix()))).Float64()
		late, lost := luck < 0.03 || i == 4 && luck < 0.4, luck > 0.992 || i == 9 && slot.Hour()%12 > 7
		if lost || late != (now.Minute() == 14) || site != "" && d.gateways[site] == nil {
			continue
		}
		x := d.Exchange
		if site != "" {
			x = d.gateways[site].Exchange
		}
		temp := fmt.Sprintf("%.1f", 20*luck-5)
		if flawed && i < 3 {
			temp = "n/a"
		}
		rows := fmt.Sprintf("STATION,TIME,TEMP\n%s,%s,-1.5\n%[1]sb,%[2]s,%s\n", name[8:], slot.Format(time.DateTime), temp)
		d.send(x.As(name), "surface", name[8:]+slot.Format("_2006010215.csv"), rows)
		sent++
	}
	nodetest.Await(d.t, "the reports are loaded", func() bool { return d.loaded() >= sent })
}

func (d *demo) loaded() int64 {
	status, err := d.Exchange.System().Status()
	must(d.t, err)
	for _, q := range status.Queues {
		if q.Name == "surface" {
			return q.Acknowledged
		}
	}
	return 0
}

func (d *demo) send(from *exchange.Session, to, name, body string) {
	m := message.Message{Body: []byte(body), File: &message.File{Name: name, Size: int64(len(body)), Modified: d.Exchange.Now().Add(-4 * time.Second)}}
	_, err := from.Send(d.t.Context(), to, &m)
	must(d.t, err)
}

// chatter is a minute of small messages, which a consumer nearly keeps up with.
func (d *demo) chatter(now time.Time) {
	model := d.Exchange.As("model")
	batch := &exchange.Batch{Destination: "telemetry", Messages: make([]message.Message, 90+int(45*math.Sin(float64(now.Unix())/420))+d.random.IntN(30))}
	for i := range batch.Messages {
		batch.Messages[i].Body = []byte(strings.Repeat(`{"wind": 3.5}`, 1+d.random.IntN(60)))
	}
	pending, err := model.Submit(d.t.Context(), batch)
	must(d.t, err)
	_, err = pending.Wait(d.t.Context())
	must(d.t, err)
	d.take(model, "telemetry", 85+d.random.IntN(30), exchange.Ack, "")
}

func (d *demo) take(as *exchange.Session, queue string, n int, outcome exchange.Outcome, reason string) {
	leased, err := as.Lease(d.t.Context(), exchange.Source{Destination: queue}, n, time.Second, 0)
	must(d.t, err)
	var receipts []string
	for _, l := range leased {
		receipts = append(receipts, l.Receipt)
	}
	must(d.t, as.SettleLeased(d.t.Context(), outcome, reason, receipts...))
}

func (d *demo) addTroubles() {
	erp, model := d.Exchange.As("erp"), d.Exchange.As("model")
	for i := range 12 {
		d.send(erp, "orders", fmt.Sprintf("order-%d.json", 20410+i), `{"item": "rain gauge", "quantity": 2}`)
	}
	for i, reason := range []string{"the customer 1044 is not known", "the total differs from the sum of the lines", "the customer 2210 is not known"} {
		d.send(erp, "invoices", fmt.Sprintf("invoice-%d.xml", 7731+i), "<invoice><total>118.00</total></invoice>")
		d.take(erp, "invoices", 1, exchange.Reject, reason)
	}
	d.send(model, "topic/bulletins", "bulletin-0800.txt", "Cloudy, with light snow in the north.")
	for i, name := range []string{"volume-0742.bin", "volume-0748.bin"} {
		batch := &exchange.Batch{Destination: "radar", Messages: []message.Message{{File: &message.File{Name: name, Size: 3 << 20}}}}
		upload, _, err := model.BeginPartial(d.t.Context(), name, batch, 3<<20, nil)
		must(d.t, err)
		_, err = upload.Write(make([]byte, 2<<20-i<<20))
		must(d.t, errors.Join(err, upload.Sync()))
		if d.t.Cleanup(upload.Close); i > 0 {
			upload.Close()
		}
	}
	must(d.t, d.Exchange.System().Pause("orders", true))
	must(d.t, d.Exchange.System().AddUser(exchange.User{Name: "night-shift", Role: config.Operator}))
}

var must = expect.NoError
