//go:build peers

package test

import (
	"bufio"
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	azure "github.com/Azure/go-amqp"
	"github.com/jlaffaye/ftp"
	_ "github.com/ncruces/go-sqlite3/driver" // for database/sql
	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"dxp/client"
	"dxp/message"
)

// powerStep asks a hub for something. It returns as soon as it has the answer, with a test of what that promised.
type powerStep struct {
	name        string
	writesFiles bool // beside the journal, so that a key changes how
	take        func(p *poweredHub) func(recovered *hub) error
}

func powerConfig() string {
	const queues = "sdk cli put tx-in tx-out amqp amqp-large stomp stomp-tx rest rest-large soap tus tus-piece ftp sftp sftp-large " +
		"acked linked fleeting churn pinned packed unheeded after rows"
	return "queues: {" + strings.Join(strings.Fields(queues), ": {}, ") + `: {}, done: {keep: 1d}}
gateways: {east: {}}
apps: {station: {send: ["queue/*"], gateways: [east], files: {settle: 1h}}}
databases: {main: "sqlite:disk/rows.db"}
formats: {words: {fields: {word: {type: text}}}}
loads: {words: {queue: rows, format: words, database: main, table: words, append: true}}
`
}

var (
	smallBody = []byte("a small body")
	blobBody  = noise(7, 600<<10)
)

// holding promises that a queue has these bodies, and no other.
func holding(queue string, bodies ...[]byte) func(*hub) error {
	return func(h *hub) error {
		ctx := h.context()
		count := decode[struct{ Messages []any }](h.t, h.call("GET", "/v1/browse/queue/"+queue, nil).text)
		if len(count.Messages) != len(bodies) {
			return fmt.Errorf("%s has %d messages, not %d", queue, len(count.Messages), len(bodies))
		}
		c, err := client.Dial(h.Admin)
		must(h.t, err)
		defer func() { _ = c.Close() }()
		r, err := c.Receive(ctx, queue, client.ReceiveOptions{Browse: true})
		must(h.t, err)
		for i, want := range bodies {
			var got []byte
			var body io.ReadCloser
			d, err := r.Next(ctx)
			if err == nil {
				body, err = d.Open(ctx)
			}
			if err == nil {
				got, err = io.ReadAll(body)
			}
			if err != nil || !bytes.Equal(got, want) {
				return errors.Join(fmt.Errorf("message %d of %s has other bytes", i, queue), err)
			}
		}
		return nil
	}
}

func allOf(promises ...func(*hub) error) func(*hub) error {
	return func(h *hub) (err error) {
		for _, kept := range promises {
			err = errors.Join(err, kept(h))
		}
		return err
	}
}

// printing promises that a command prints a text.
func printing(text string, args ...string) func(*hub) error {
	return func(h *hub) error {
		if out, err := h.dxp(args...).CombinedOutput(); err != nil || !strings.Contains(string(out), text) {
			return fmt.Errorf("dxp %q says %.200q", args, out)
		}
		return nil
	}
}

type webAnswer struct {
	*http.Response
	text string
}

// call asks as the administrator. The header is names and values in turn.
func (h *hub) call(method, path string, body []byte, header ...string) webAnswer {
	h.t.Helper()
	request, err := http.NewRequestWithContext(h.context(), method, h.Admin.URLs[0]+path, bytes.NewReader(body))
	must(h.t, err)
	request.SetBasicAuth(h.Admin.Name, h.Admin.Secret)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	must(h.t, err)
	text, err := io.ReadAll(response.Body)
	must(h.t, errors.Join(err, response.Body.Close()))
	return webAnswer{response, string(text)}
}

func (p *poweredHub) granted(answer webAnswer) webAnswer {
	p.t.Helper()
	if answer.StatusCode >= 300 {
		p.t.Fatalf("%s: %s: %s", answer.Request.URL, answer.Status, answer.text)
	}
	return answer
}

func (p *poweredHub) send(queue string, body []byte) {
	p.granted(p.call("POST", "/v1/send/queue/"+queue, body))
}

func (p *poweredHub) receive(c *client.Client, queue string) (*client.Receiver, *client.Delivery) {
	r, err := c.Receive(p.context(), queue, client.ReceiveOptions{Limit: 1})
	must(p.t, err)
	d, err := r.Next(p.context())
	must(p.t, err)
	return r, d
}

func (p *poweredHub) beginTus(queue string) (location string) {
	return p.granted(p.call("POST", "/v1/uploads/queue/"+queue, nil, "Tus-Resumable", "1.0.0", "Upload-Length", fmt.Sprint(len(blobBody)))).Header.Get("Location")
}

func (h *hub) patchTus(location string, from, until int) webAnswer {
	return h.call("PATCH", location, blobBody[from:until], "Tus-Resumable", "1.0.0", "Upload-Offset", fmt.Sprint(from), "Content-Type", "application/offset+octet-stream")
}

func (p *poweredHub) station() client.Profile {
	profile, err := client.LoadProfile(p.path(p.key("station")))
	must(p.t, err)
	return profile
}

func (p *poweredHub) sftp() *sftp.Client {
	conn, err := ssh.Dial("tcp", p.ports["sftp"], &ssh.ClientConfig{
		User: "station", Auth: []ssh.AuthMethod{ssh.Password(p.station().Secret)}, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	})
	must(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	c, err := sftp.NewClient(conn)
	must(p.t, err)
	return c
}

func (p *poweredHub) putBySFTP(name string, body []byte) {
	file, err := p.sftp().Create(name)
	must(p.t, err)
	_, err = file.Write(body)
	must(p.t, errors.Join(err, file.Close()))
}

func (p *poweredHub) ftp() *ftp.ServerConn {
	conn, err := ftp.Dial(p.ports["ftp"])
	must(p.t, err)
	p.t.Cleanup(func() { _ = conn.Quit() })
	must(p.t, conn.Login("station", p.station().Secret))
	return conn
}

// atHome promises that the station has a file. The last of a recovered hub's flags is its address for SFTP.
func atHome(name string, want []byte) func(*hub) error {
	return func(h *hub) error {
		got, err := (&poweredHub{hub: h, ports: map[string]string{"sftp": h.flags[len(h.flags)-1]}}).sftp().Open(name)
		if err != nil {
			return err
		}
		content, err := io.ReadAll(got)
		if !bytes.Equal(content, want) {
			err = errors.Join(err, fmt.Errorf("%s has other bytes", name))
		}
		return errors.Join(err, got.Close())
	}
}

// stomp sends frames, of which the last asks for a receipt, and waits for that.
func (p *poweredHub) stomp(frames string) {
	conn, err := net.Dial("tcp", p.ports["stomp"])
	must(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "CONNECT\naccept-version:1.2\nhost:dxp\nlogin:%s\npasscode:%s\n\n\x00%s", p.Admin.Name, p.Admin.Secret, frames)
	must(p.t, err)
	in := bufio.NewReader(conn)
	for _, want := range []string{"CONNECTED", "RECEIPT"} {
		got, err := in.ReadString(0)
		must(p.t, err)
		contains(p.t, got, want)
	}
}

func (p *poweredHub) amqpSender(address string) *azure.Sender {
	conn, err := azure.Dial(p.context(), "amqp://"+p.ports["amqp"], &azure.ConnOptions{SASLType: azure.SASLTypePlain(p.Admin.Name, p.Admin.Secret)})
	must(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(p.context(), nil)
	must(p.t, err)
	sender, err := session.NewSender(p.context(), address, nil)
	must(p.t, err)
	return sender
}

// waiting returns the number of messages in a hub's queues.
func (h *hub) waiting() (messages int) {
	for _, q := range decode[status](h.t, h.call("GET", "/v1/status", nil).text).Queues {
		messages += q.Messages
	}
	return messages
}

// churn passes about so many MiB through the journal.
func (p *poweredHub) churn(size int) {
	defer p.delay.Store(p.delay.Swap(0))
	c := p.client()
	r, err := c.Receive(p.context(), "churn", client.ReceiveOptions{})
	must(p.t, err)
	for range 4 * size {
		_, err := c.Send(p.context(), "churn", &message.Message{Body: blobBody[:message.MaxInline]})
		must(p.t, err)
		d, err := r.Next(p.context())
		must(p.t, err)
		d.Ack()
	}
	must(p.t, r.Close(p.context()))
}

func (p *poweredHub) has(pattern string) bool {
	paths, _ := filepath.Glob(p.path("disk/data/" + pattern)) // the patterns are valid
	return len(paths) > 0
}

var nonPersistentStep = powerStep{"non-persistent", false, func(p *poweredHub) func(*hub) error {
	p.send("fleeting?non_persistent=true", smallBody)
	return holding("fleeting", smallBody)
}}

var powerSteps = []powerStep{
	{"first start", true, func(p *poweredHub) func(*hub) error {
		if _, saved := p.disk.Cut(nil).Files()["data/admin.json"]; !saved {
			p.t.Error("the administrator's profile is not on disk")
		}
		return printing("sftp-large", "export")
	}},
	{"sdk", false, func(p *poweredHub) func(*hub) error {
		_, err := p.client().Send(p.context(), "sdk", &message.Message{Body: smallBody})
		must(p.t, err)
		return holding("sdk", smallBody)
	}},
	{"send", false, func(p *poweredHub) func(*hub) error {
		p.dxp("send", "cli", "--lines").input("one\ntwo\n").ok()
		return holding("cli", []byte("one"), []byte("two"))
	}},
	{"put", true, func(p *poweredHub) func(*hub) error {
		resumable := noise(8, 5<<20)
		p.dxp("put", "put", p.write("small", string(smallBody))).ok()
		p.dxp("put", "put", p.write("large", string(blobBody))).ok()
		p.dxp("put", "put", p.write("resumable", string(resumable))).ok()
		return holding("put", smallBody, blobBody, resumable)
	}},
	{"transaction", false, func(p *poweredHub) func(*hub) error {
		p.send("tx-in", smallBody)
		c := p.client()
		_, d := p.receive(c, "tx-in")
		tx, bodies := c.Begin(), slices.Repeat([][]byte{blobBody[:200<<10]}, 12) // in several records
		tx.Ack(d)
		for _, body := range bodies {
			must(p.t, tx.Send("tx-out", &message.Message{Body: body}))
		}
		_, err := tx.Commit(p.context())
		must(p.t, err)
		return allOf(holding("tx-in"), holding("tx-out", bodies...))
	}},
	{"a consumer's confirmed acknowledgement", false, func(p *poweredHub) func(*hub) error {
		p.send("acked", smallBody)
		r, d := p.receive(p.client(), "acked")
		d.Ack()
		must(p.t, r.Flush(p.context()))
		return holding("acked")
	}},
	{"amqp", false, func(p *poweredHub) func(*hub) error {
		must(p.t, p.amqpSender("amqp").Send(p.context(), &azure.Message{Header: &azure.MessageHeader{Durable: true}, Data: [][]byte{smallBody}}, nil))
		return holding("amqp", smallBody)
	}},
	{"amqp, large", false, func(p *poweredHub) func(*hub) error {
		must(p.t, p.amqpSender("amqp-large").Send(p.context(), &azure.Message{Header: &azure.MessageHeader{Durable: true}, Data: [][]byte{blobBody}}, nil))
		return holding("amqp-large", blobBody)
	}},
	{"stomp", false, func(p *poweredHub) func(*hub) error {
		p.stomp("SEND\ndestination:/queue/stomp\nreceipt:1\n\n" + string(smallBody) + "\x00")
		return holding("stomp", smallBody)
	}},
	{"stomp, transaction", false, func(p *poweredHub) func(*hub) error {
		p.stomp("BEGIN\ntransaction:t\n\n\x00SEND\ndestination:/queue/stomp-tx\ntransaction:t\n\n" + string(smallBody) + "\x00COMMIT\ntransaction:t\nreceipt:1\n\n\x00")
		return holding("stomp-tx", smallBody)
	}},
	{"rest", false, func(p *poweredHub) func(*hub) error {
		p.send("rest", smallBody)
		return holding("rest", smallBody)
	}},
	{"rest, large", true, func(p *poweredHub) func(*hub) error {
		p.send("rest-large", blobBody)
		return holding("rest-large", blobBody)
	}},
	{"soap", false, func(p *poweredHub) func(*hub) error {
		p.granted(p.call("POST", "/soap", fmt.Appendf(nil, `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><Send xmlns="urn:dxp:soap:1">`+
			`<destination>queue/soap</destination><message><text>%s</text></message></Send></s:Body></s:Envelope>`, smallBody), "Content-Type", "text/xml"))
		return holding("soap", smallBody)
	}},
	{"tus piece", true, func(p *poweredHub) func(*hub) error {
		const piece = 300_000
		location := p.beginTus("tus-piece")
		p.granted(p.patchTus(location, 0, piece))
		return func(h *hub) error {
			if has := h.call("HEAD", location, nil, "Tus-Resumable", "1.0.0").Header.Get("Upload-Offset"); has != fmt.Sprint(piece) {
				return fmt.Errorf("the Upload-Offset is %q", has)
			}
			h.patchTus(location, piece, len(blobBody))
			return holding("tus-piece", blobBody)(h)
		}
	}},
	{"tus", false, func(p *poweredHub) func(*hub) error {
		p.granted(p.patchTus(p.beginTus("tus"), 0, len(blobBody)))
		return holding("tus", blobBody)
	}},
	{"ftp, at home", true, func(p *poweredHub) func(*hub) error {
		must(p.t, p.ftp().Stor("/home/large", bytes.NewReader(blobBody)))
		return atHome("/home/large", blobBody)
	}},
	{"ftp, renamed", false, func(p *poweredHub) func(*hub) error {
		conn := p.ftp()
		must(p.t, conn.Stor("/send/ftp/a.part", bytes.NewReader(smallBody)))
		must(p.t, conn.Rename("/send/ftp/a.part", "/send/ftp/a"))
		return holding("ftp", smallBody)
	}},
	{"sftp", false, func(p *poweredHub) func(*hub) error {
		p.putBySFTP("/send/sftp/a", smallBody)
		return holding("sftp", smallBody)
	}},
	{"sftp, large", true, func(p *poweredHub) func(*hub) error {
		p.putBySFTP("/send/sftp-large/a", blobBody)
		return holding("sftp-large", blobBody)
	}},
	{"apply", false, func(p *poweredHub) func(*hub) error {
		p.dxp("apply", p.write("dxp.yaml", powerConfig()+"topics: {added: {}}")).ok()
		return allOf(printing("added", "export"), printing("config.apply", "audit"))
	}},
	{"key", false, func(p *poweredHub) func(*hub) error {
		profile := p.station()
		return func(h *hub) error {
			profile.URLs = h.Admin.URLs
			return printing("", "status", "--profile", h.write("station.json", string(profile.JSON())))(h)
		}
	}},
	{"a link's receipt", false, func(p *poweredHub) func(*hub) error {
		gateway := &hub{site: newSite(p.t), flags: []string{"--parent", p.path(p.key("east"))}}
		gateway.restart()
		p.t.Cleanup(func() { gateway.Kill() })
		gateway.await("the gateway knows the queue", func() bool { return gateway.call("POST", "/v1/send/queue/unheeded", nil).StatusCode < 300 })
		defer p.delay.Store(p.delay.Swap(int64(10 * slowSync))) // as the gateway is only polled
		p.granted(gateway.call("POST", "/v1/send/queue/linked", smallBody))
		p.granted(gateway.call("POST", "/v1/send/queue/linked", blobBody))
		gateway.await("the gateway has given up its copies", func() bool { return gateway.waiting() == 0 })
		return holding("linked", smallBody, blobBody)
	}},
	{"a load's acknowledgement", true, func(p *poweredHub) func(*hub) error {
		large, before := "word\n"+strings.Repeat("many words in a row\n", 15_000), p.waiting()
		p.dxp("put", "rows", p.write("small.csv", "word\nfew\n"), p.write("large.csv", large)).ok()
		p.await("both are loaded", func() bool { return p.waiting() == before })
		return allOf(printing("few", "files", "get", "small.csv"), printing(large, "files", "get", "large.csv"), func(h *hub) error {
			db, err := sql.Open("sqlite3", h.path("disk/rows.db"))
			must(h.t, err)
			var rows int
			if err = db.QueryRow("select count(*) from words").Scan(&rows); err == nil && rows != 15_001 {
				err = fmt.Errorf("the table has %d rows", rows)
			}
			return errors.Join(err, db.Close())
		})
	}},
	{"a delivered file is kept", false, func(p *poweredHub) func(*hub) error {
		before := p.waiting()
		p.dxp("put", "done", p.write("delivered", string(blobBody))).ok()
		p.dxp("get", "done", "got", "--count", "1").ok()
		p.await("it is kept", func() bool { return p.waiting() == before })
		return printing(string(blobBody), "files", "get", "delivered")
	}},
	{"new blocks", false, func(p *poweredHub) func(*hub) error {
		p.churn(9)
		p.send("pinned", smallBody)
		return holding("pinned", smallBody)
	}},
	{"a pack, a checkpoint and a purge", true, func(p *poweredHub) func(*hub) error {
		p.send("packed", smallBody)
		p.churn(26)
		p.await("the first block is purged", func() bool { return p.has("blobs/*.z") && !p.has("journal/jetstream/*/streams/journal/msgs/1.blk") })
		p.send("packed", blobBody[:100])
		return holding("packed", smallBody, blobBody[:100])
	}},
	{"a restart after a kill", false, func(p *poweredHub) func(*hub) error {
		defer p.delay.Store(p.delay.Swap(0))
		p.restart()
		p.send("after", smallBody)
		return holding("after", smallBody)
	}},
}
