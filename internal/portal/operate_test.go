package portal_test

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/nodetest"
	"dxp/internal/portal/portaltest"
	"dxp/message"
)

// awaitPage fetches a page until it says something.
func awaitPage(t *testing.T, b *portaltest.Browser, address, text string) (page *portaltest.Page) {
	t.Helper()
	nodetest.Await(t, address+" says "+text, func() bool {
		page = b.Get(address)
		return strings.Contains(page.Text(), text)
	})
	return page
}

func linkTo(t *testing.T, page *portaltest.Page, prefix string) string {
	t.Helper()
	i := slices.IndexFunc(page.Links(), func(link string) bool { return strings.HasPrefix(link, prefix) })
	if i < 0 {
		t.Fatalf("no link to %s in %v", prefix, page.Links())
	}
	return page.Links()[i]
}

func sendFile(t *testing.T, b *portaltest.Browser, to, name, content string) *portaltest.Page {
	t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	must(t, form.WriteField("to", to))
	file, err := form.CreateFormFile("file", name)
	must(t, err)
	_, _ = file.Write([]byte(content))
	must(t, form.Close())
	return b.Send(http.MethodPost, "/queues/send", form.FormDataContentType(), &body).Says("The message is stored")
}

func TestAQueueIsAddedFilledPausedAndPurged(t *testing.T) {
	b := portaltest.Admin(t, start(t, "").Node)
	b.Post("/queues/new", "name", "orders", "max_size", "lots").Is(http.StatusBadRequest).Says("not a size")
	b.Post("/queues/new", "name", "orders", "max_deliveries", "3", "keep", "7d").Says("orders has been added", "Nothing is waiting")
	b.Post("/queues/new", "name", "orders").Is(http.StatusConflict)
	b.Post("/queues/send", "to", "orders", "properties", "region").Is(http.StatusBadRequest).Says("name=value")
	for i := range 52 {
		b.Post("/queues/send", "to", "orders", "text", "order", "properties", fmt.Sprint("region=", i%2)).Is(http.StatusOK)
	}
	first := b.Post("/queues/pause", "name", "orders", "paused", "yes").Says("Paused", "Ready 52")
	if rest := b.Get(linkTo(t, first, "/queues/browse?after")); strings.Count(rest.HTML, "/queues/message") != 2 {
		t.Errorf("the second page: %s", rest.Text())
	}
	b.Post("/queues/purge", "name", "orders", "selector", "region =").Is(http.StatusBadRequest)
	b.Post("/queues/purge", "name", "orders", "selector", "region = '1'").Says("This removes 26 messages from orders")
	b.Get("/queues").Says("orders Paused 52")
	b.Post("/queues/purge", "name", "orders", "selector", "region = '1'", "confirmed", "yes").Says("26 messages removed", "Ready 26")
}

func TestNamesAndBodiesStayText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)>`
	n := start(t, "queues: {in: {}}")
	b := portaltest.Admin(t, n.Node)
	sendFile(t, b, "in", markup, "<script>数据"+strings.Repeat("据", 200_000))
	queue := b.Get("/queues/browse?name=in").Says(markup).Lacks(markup)
	address := linkTo(t, queue, "/queues/message")
	page := b.Get(address).Says("<script>数据", "The first 32 KiB").Lacks(markup, "<script>数据")
	body := b.Get(linkTo(t, page, "/queues/body"))
	if len(body.HTML) != 600_014 || !strings.HasPrefix(body.Header.Get("Content-Disposition"), "attachment") {
		t.Errorf("%d bytes, with %v", len(body.HTML), body.Header)
	}
	awaitPage(t, b, "/trace?q=onerror", markup).Lacks(markup)
	portaltest.SignIn(t, n.Node, exchange.User{Name: "operator", Role: config.Operator}).Get(address).Says("The body is hidden", "586 KiB").Lacks("数据")
}

func TestDeadLettersAreRetriedAndRemovedInBulk(t *testing.T) {
	n := start(t, "queues: {a: {}, b: {}}")
	b, system := portaltest.Admin(t, n.Node), n.Exchange.System()
	var letters []string
	for _, queue := range []string{"a", "a", "a", "b"} {
		id, err := system.Send(t.Context(), queue, &message.Message{Body: []byte{0, 1}})
		must(t, err)
		leased, err := system.Lease(t.Context(), exchange.Source{Destination: queue}, 1, time.Minute, 0)
		must(t, err)
		must(t, system.SettleLeased(t.Context(), exchange.Reject, "no such customer", leased[0].Receipt))
		letters = append(letters, id.String()+" "+queue)
	}
	b.Get(linkTo(t, b.Get("/failures").Says("no such customer", "Retry all 4"), "/queues/message")).Says("00000000 00 01")
	b.Post("/failures/retry").Is(http.StatusBadRequest).Says("Tick at least one")
	b.Post("/failures/retry", "letter", letters[0], "letter", letters[3]).Says("2 messages sent round again", "Retry all 2")
	b.Post("/failures/drop", "all", "yes", "queue", "a").Says("Remove 2 dead letters?", "a: "+strings.Fields(letters[1])[0])
	b.Get("/failures").Says("Retry all 2")
	b.Post("/failures/drop", "all", "yes", "queue", "a", "confirmed", "yes").Says("2 messages removed", "No dead letters")
}

func TestTheBoardIsPagedFilteredAndExportedAndItsAlertsHandled(t *testing.T) {
	text := "queues: {in: {}}\napps:\n"
	for i := range 60 {
		text += fmt.Sprintf("  s%02d: {send: [in]}\n", i)
	}
	b := portaltest.Admin(t, start(t, text).Node)
	b.Post("/board/new", "name", "quick", "queue", "in", "schedule", "often", "within", "1s").Is(http.StatusBadRequest)
	b.Post("/board/new", "name", "quick", "queue", "in", "schedule", "@every 1s", "within", "1ms").Says("quick has been added")
	awaitPage(t, b, "/board?trouble=yes", "1 to 50 of 60").Says("Completeness 0%").Lacks("s50")
	b.Get("/board?page=2").Says("s59", "51 to 60 of 60")
	b.Get("/board?station=s07&by=day").Says("s07", "0%").Lacks("s08")
	b.Get("/board?until=noon").Is(http.StatusBadRequest)
	if csv := b.Get("/board/csv?station=s5").HTML; !strings.HasPrefix(csv, "\uFEFFslot,") || !strings.Contains(csv, "s59") || strings.Contains(csv, "s49") {
		t.Error(csv)
	}

	page := awaitPage(t, b, "/alerts?q=s07", "Silence…")
	_, id, _ := strings.Cut(page.HTML, `name="id" value="`)
	b.Post("/alerts/acknowledge", "id", id[:strings.Index(id, `"`)], "note", "on my way").Says("1 alert acknowledged")
	b.Get("/alerts?q=s07").Says("Being seen to", "on my way")
	b.Post("/alerts/silence", "pattern", "missing/*", "length", "1h").Says("missing/* is silenced", "End now")
}
