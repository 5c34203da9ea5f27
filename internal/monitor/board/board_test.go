package board

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"dxp/internal/config"
	"dxp/internal/monitor/shelf"
	"dxp/internal/trace"
)

var epoch = time.Date(2030, 3, 1, 0, 0, 0, 0, time.UTC)

const (
	twoStations = "queues: {q: {}}\napps: {a: {send: [q]}, b: {send: [q]}, other: {}}\n"
	loading     = "databases: {d: 'sqlite:/d.db'}\nloads: {l: {queue: q, database: d, table: t, format: ndbc, append: true}}\n"
	hourly      = "schedule: '0 * * * *', within: 10m"
)

type fixture struct {
	*Board
	tb  testing.TB
	now time.Time
	doc *config.Document
}

func (f *fixture) must(err error) {
	f.tb.Helper()
	if err != nil {
		f.tb.Fatal(err)
	}
}

func start(tb testing.TB, rest, expectation string) *fixture {
	f := &fixture{tb: tb, now: epoch}
	files, err := shelf.Open(tb.TempDir(), nil, nil, slog.New(slog.DiscardHandler))
	f.must(err)
	f.Board, err = Open(tb.Context(), files, Saved{})
	f.must(err)
	f.apply(rest, expectation)
	return f
}

func (f *fixture) apply(rest, expectation string) {
	doc, err := config.Parse(config.Source{Text: []byte(rest + "expectations: {e: {queue: q, " + expectation + "}}")})
	f.must(err)
	f.doc = doc
	_, err = f.Configure(doc, f.now)
	f.must(err)
}

func (f *fixture) reopen() {
	saved, err := f.Save(f.tb.Context(), f.now)
	f.must(err)
	f.files.Keep(f.Files())
	f.must(f.files.Tidy(f.tb.Context()))
	f.Board, err = Open(f.tb.Context(), f.files, saved)
	f.must(err)
	_, err = f.Configure(f.doc, f.now)
	f.must(err)
}

func after(text string) time.Time {
	d, _ := time.ParseDuration(text)
	return epoch.Add(d)
}

// file has a station's file accepted at a time and, if it has rows, loaded.
func (f *fixture) file(at, station, name string, rows ...string) {
	f.now = after(at)
	e := trace.Event{Kind: trace.Accepted, At: trace.MicrosOf(f.now), Seq: uint64(f.now.UnixMicro()), Count: 1, Queue: "q", App: station, Name: name}
	f.Observe(config.Hub, 7, &e)
	var times trace.Times
	for _, row := range rows {
		if row != "" {
			times.Add(trace.MicrosOf(after(row)))
		}
	}
	e.Kind, e.Rows = trace.Loaded, int64(len(rows))
	times.Describe(&e)
	f.Observe(config.Hub, 7, &e)
}

// want compares the board from the epoch on, with a letter for each cell.
func (f *fixture) want(at, want string) {
	f.tb.Helper()
	f.now = after(at)
	page, err := f.Page(f.tb.Context(), Query{From: epoch}, f.now)
	f.must(err)
	var rows []string
	for _, row := range page.Rows {
		text := row.Station + " "
		for _, c := range row.Cells {
			text += map[State]string{OnTime: "#", Late: "L", Missing: "X", NotDue: ".", Exempt: "-"}[c.State]
		}
		rows = append(rows, text)
	}
	if got := strings.Join(rows, ", "); got != want {
		f.tb.Errorf("the board is %s, not %s", got, want)
	}
	rates, err := f.Rates(f.tb.Context(), RatesQuery{Query: Query{From: epoch.Add(-day)}}, f.now)
	f.must(err)
	var total Tally
	for _, t := range rates.Totals {
		total.add(t)
	}
	if total != page.Total {
		f.tb.Errorf("the rates count %+v, and the board %+v", total, page.Total)
	}
}

func TestAFileCountsForItsNameOrElseItsArrival(t *testing.T) {
	f := start(t, twoStations, hourly)
	f.file("10m", "a", "latest.csv")
	f.file("2h5m", "a", "obs_2030030101.csv")
	f.file("2h6m", "a", "obs_2019030102.csv")
	f.file("2h7m", "other", "x")
	f.want("2h10m", "a #L., b XX.")
	f.file("2h59m", "a", "obs_2030030103.csv")
	f.file("3h1m", "b", "20300301.log")
	f.want("3h11m", "a #LX#, b XXX#")
	standings, err := f.Standings(t.Context(), after("4h11m"))
	if f.must(err); fmt.Sprint(standings[0].Behind) != fmt.Sprint([]Behind{{"a", Missing, after("4h"), 1}, {"b", Missing, after("4h"), 1}}) {
		t.Errorf("behind are %v", standings[0].Behind)
	}
	if standings, _ = f.Standings(t.Context(), after("2h11m")); standings[0].Behind[1] != (Behind{"b", Missing, epoch, 3}) {
		t.Errorf("behind were %v", standings[0].Behind)
	}
}

func TestALoadedFileCountsForItsRows(t *testing.T) {
	f := start(t, twoStations+loading, hourly)
	f.file("1m", "a", "2030030100.csv") // no row has loaded
	f.file("2m", "b", "2030030100.csv", "")
	f.file("4h5m", "a", "2030030103.csv", "1h", "1h30m", "4h", "-99999h", "99999h")
	f.want("4h20m", "a XLXX#, b #XXXX")
	f.file("5h1m", "a", "grown.csv", "1h", "1h30m", "2h", "4h", "5h")
	f.reopen()
	f.file("6h30m", "a", "grown.csv", "4h", "5h", "6h")
	f.want("6h30m", "a XLLX##L, b #XXXXXX")
}

func TestSettingsMoveAFileToItsSlot(t *testing.T) {
	for _, c := range []struct{ settings, at, name, want string }{
		{hourly + ", early: 5m", "56m", "x", "X#"},
		{hourly + ", shift: 1h", "1h2m", "2030030100.csv", "X#"},
		{hourly + ", by: arrival", "1h2m", "2030030100.csv", "X#"},
		{hourly + ", name_time: '%d%m%y-%H'", "1h2m", "010330-00.csv", "L."},
		{hourly + ", zone: Asia/Shanghai", "1h2m", "2030030108.csv", "L."},
		{hourly + ", zone: Asia/Shanghai, name_zone: UTC", "1h2m", "2030030100.csv", "L."},
		{hourly + ", files: '*.dat'", "1h2m", "x.csv", "X."},
		{"schedule: '0 1 * * *', within: 10m", "50m", "20300301.csv", "#"},
		{"schedule: '0 1 * * *', within: 10m, shift: 1d", "50m", "20300228.csv", "#"},
	} {
		f := start(t, twoStations, c.settings+", from: a")
		f.file(c.at, "a", c.name)
		if f.want("1h5m", "a "+c.want); t.Failed() {
			t.Fatal(c.settings)
		}
	}
}

func TestChangesLeaveThePastAsItWas(t *testing.T) {
	f := start(t, twoStations, hourly+", from: [a]")
	f.file("5m", "a", "x")
	f.now = after("1h30m")
	f.apply(twoStations, hourly+", from: [b]")
	f.file("2h20m", "b", "x")
	f.apply(twoStations, "schedule: '*/30 * * * *', within: 25m")
	f.reopen()
	f.file("2h50m", "a", "x")
	f.want("3h1m", "a #X-#., b --LX.")
}

func TestOnlyAQueuesHomeIsBelieved(t *testing.T) {
	f := start(t, "gateways: {east: {}, west: {}}\nqueues: {q: {home: east}}\napps: {a: {send: [q]}, b: {send: [q]}}\n", hourly)
	for node, station := range map[string]string{"east": "a", "west": "b"} {
		f.Observe(node, 1, &trace.Event{Kind: trace.Accepted, At: trace.MicrosOf(epoch), Seq: 1, Count: 1, Queue: "q", App: station})
	}
	f.want("11m", "a #, b X")
}

func TestRatesOutliveAYearAndFollowTheZone(t *testing.T) {
	f := start(t, twoStations, "schedule: '0 * * * *', within: 10m, zone: Europe/Berlin, from: a")
	const days = 400
	for hour := range 31 * 24 {
		if hour%24 != 5 {
			f.file(fmt.Sprintf("%dh%dm", hour, 5+hour%24/23*20), "a", "x")
		}
	}
	f.reopen()
	march := Tally{OnTime: 742 - 31 - 30, Late: 30, Missing: 31} // it starts at 01:00 there, and loses an hour
	for _, age := range []int{40, days, 500} {
		f.now = epoch.AddDate(0, 0, age)
		f.reopen()
		rates, err := f.Rates(t.Context(), RatesQuery{Query{From: epoch, Slots: 1}, Month}, f.now)
		f.must(err)
		page, err := f.Page(t.Context(), Query{From: epoch, Slots: 1}, f.now)
		if f.must(err); age > days {
			march = Tally{}
		}
		if c := page.Rows[0].Cells[0]; rates.Periods[0] != "2030-03" || rates.Totals[0] != march || c.ID.IsZero() != (age >= days) || (c.State == OnTime) != (age <= days) {
			t.Errorf("after %d days there are %+v and %+v", age, rates, c)
		}
	}
	if n := len(f.Files()); n > 2 {
		t.Errorf("%d files are left", n)
	}
}

func TestNamesStayTextInAnExport(t *testing.T) {
	f := start(t, "queues: {q: {}}\napps: {'=1+1': {}, '001': {}, '54511': {}, 'a;@b': {}}\n", hourly+", from: '*', zone: Asia/Shanghai")
	f.file("1m", "54511", "x")
	var cells, rates strings.Builder
	f.must(f.WriteCells(t.Context(), &cells, Query{From: epoch, Limit: 1}, after("11m")))
	f.must(f.WriteRates(t.Context(), &rates, RatesQuery{Query: Query{Station: "5*"}}, after("1h11m")))
	const slot = "2030-03-01T08:00:00+08:00,"
	want := "\ufeffslot,station,state,arrived,id\n" + slot + "'001,missing,,\n" +
		slot + fmt.Sprintf("54511,on_time,2030-03-01T08:01:00+08:00,0000000000000007-%d\n", after("1m").UnixMicro()) + slot + "'=1+1,missing,,\n" + slot + "a;'@b,missing,,\n"
	if cells.String() != want || !strings.HasSuffix(rates.String(), "timeliness\n2030-03-01,54511,2,1,0,1,50.00,50.00\n") {
		t.Errorf("got\n%s%s", &cells, &rates)
	}
}

// BenchmarkQueries has 2,000 stations with a slot every ten minutes. The days of its year share one sheet.
func BenchmarkQueries(b *testing.B) {
	text := "queues: {q: {}}\napps:\n"
	for i := range 2000 {
		text += fmt.Sprintf("  station-%d: {send: [q]}\n", i)
	}
	f := start(b, text, "schedule: '*/10 * * * *', within: 5m")
	for i := range 2 * 144 * 2000 {
		if f.file(fmt.Sprintf("%dm%dus", i/2000*10, i*7919%310_000_000), fmt.Sprint("station-", i%2000), "x"); f.Full() {
			f.reopen()
		}
	}
	e := f.books["e"].Eras[0]
	first := e.Sheets[epoch.Unix()]
	b.Logf("a day takes %d bytes", first.Counts.Size+first.Rows.Size)
	for i := 2; i < 400; i++ {
		e.Sheets[epoch.AddDate(0, 0, i).Unix()] = first
	}
	for name, query := range map[string]func() (any, error){
		"page": func() (any, error) { return f.Page(b.Context(), Query{Slots: 144, Limit: 2000}, after("36h")) },
		"months": func() (any, error) {
			return f.Rates(b.Context(), RatesQuery{Query{Slots: 14}, Month}, epoch.AddDate(0, 0, 400))
		},
		"standings": func() (any, error) {
			f.books["e"].standing = nil
			return f.Standings(b.Context(), after("25h"))
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				clear(f.cache)
				_, err := query()
				f.must(err)
			}
		})
	}
}

func TestAFileThatHasLostAllItsRowsEmptiesItsCells(t *testing.T) {
	for _, inSheets := range []bool{false, true} {
		f := start(t, twoStations+loading, hourly)
		f.file("5m", "a", "", "0h")
		f.file("125m", "a", "", "1h", "2h")
		if inSheets {
			f.recentCells = maxRecentCells
		}
		f.reopen()
		f.Observe(config.Hub, 7, &trace.Event{Kind: trace.Loaded, Emptied: true, Seq: uint64(after("125m").UnixMicro()), Queue: "q", App: "a"})
		f.file("140m", "a", "", "2h")
		for range 2 {
			f.want("150m", "a #XL, b XXX")
			f.reopen()
		}
	}
}
