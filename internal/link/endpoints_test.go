package link_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"
	"github.com/jlaffaye/ftp"
	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"dxp/client"
	"dxp/internal/endpoint/stomp/frame"
	"dxp/internal/nettest"
	"dxp/internal/nodetest"
	"dxp/message"
)

// protocol is a client on the gateway east. It takes the next of the queue eastern, and sends to central.
type protocol struct {
	take func() []byte
	send func(body []byte)
}

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestEveryProtocolOnAGatewaySendsAndReceivesAcrossTheLink(t *testing.T) {
	s := startHub(t)
	s.east = s.hub.StartGateway(t, "east", s.hub, nettest.Link{}, nodetest.With("amqp", "stomp", "ftp", "sftp"))
	shop, erp := s.east.Profile(t, "shop"), s.as("erp", s.hub)
	central := s.receive(erp, "central")
	for name, connect := range map[string]func(client.Profile) protocol{"amqp": s.amqp, "stomp": s.stomp, "rest": s.rest, "ftp": s.ftp, "sftp": s.sftp} {
		p := connect(shop)
		for _, size := range []int{100, message.MaxInline + 1000} {
			_, content := s.put(erp, "eastern", "report.bin", size)
			if got := p.take(); !bytes.Equal(got, content) {
				t.Fatalf("%s got %d bytes that are not the %d that were sent", name, len(got), size)
			}
			nodetest.Await(t, name+" has acknowledged it", func() bool { return s.waiting(s.east.Node, "eastern") == 0 })
			p.send(content)
			if m := s.next(central); !bytes.Equal(m.Body, content) || m.Sender != "shop" || m.Node != "east" {
				t.Fatalf("by %s came %d of %d bytes, from %s on %q", name, len(m.Body), size, m.Sender, m.Node)
			}
		}
	}
}

func (s *sites) waiting(n *nodetest.Node, queue string) (count int) {
	for _, q := range value(n.Exchange.System().Status()).Queues {
		if q.Name == queue {
			count = q.Ready + q.Held + q.Waiting
		}
	}
	return count
}

func (s *sites) amqp(p client.Profile) protocol {
	conn := value(azure.Dial(s.ctx, "amqp://"+s.east.Addresses["amqp"], &azure.ConnOptions{SASLType: azure.SASLTypePlain(p.Name, p.Secret)}))
	s.t.Cleanup(func() { _ = conn.Close() })
	session := value(conn.NewSession(s.ctx, nil))
	sender := value(session.NewSender(s.ctx, "queue/central", nil))
	return protocol{
		take: func() []byte {
			receiver := value(session.NewReceiver(s.ctx, "queue/eastern", nil))
			m := value(receiver.Receive(s.ctx, nil))
			s.must(receiver.AcceptMessage(s.ctx, m))
			s.must(receiver.Close(s.ctx))
			return m.GetData()
		},
		send: func(body []byte) { s.must(sender.Send(s.ctx, azure.NewMessage(body), nil)) },
	}
}

func (s *sites) stomp(p client.Profile) protocol {
	conn := value(net.Dial("tcp", s.east.Addresses["stomp"]))
	s.t.Cleanup(func() { _ = conn.Close() })
	s.must(conn.SetDeadline(time.Now().Add(time.Minute)))
	reader := frame.NewReader(conn, frame.Limits{Headers: 100, Head: 10_000, Body: 1 << 20})
	do := func(answer, format string, args ...any) *frame.Frame {
		value(fmt.Fprintf(conn, format+"\x00", args...))
		f := value(reader.Read())
		if f.Command != answer {
			s.t.Fatalf("STOMP answered %s %s", f.Command, f.Get("message"))
		}
		return f
	}
	do("CONNECTED", "CONNECT\naccept-version:1.2\nlogin:%s\npasscode:%s\n\n", p.Name, p.Secret)
	return protocol{
		take: func() []byte {
			m := do("MESSAGE", "SUBSCRIBE\nid:1\nack:client-individual\ndestination:/queue/eastern\n\n")
			body := bytes.Clone(m.Body)
			do("RECEIPT", "ACK\nreceipt:1\nid:%s\n\n", m.Get("ack"))
			do("RECEIPT", "UNSUBSCRIBE\nreceipt:2\nid:1\n\n")
			return body
		},
		send: func(body []byte) {
			do("RECEIPT", "SEND\nreceipt:3\ndestination:/queue/central\ncontent-length:%d\n\n%s", len(body), body)
		},
	}
}

func (s *sites) rest(p client.Profile) protocol {
	do := func(method, path string, body []byte) []byte {
		request := value(http.NewRequestWithContext(s.ctx, method, p.URLs[0]+path, bytes.NewReader(body)))
		request.SetBasicAuth(p.Name, p.Secret)
		response := value(http.DefaultClient.Do(request))
		defer func() { _ = response.Body.Close() }()
		answer := value(io.ReadAll(response.Body))
		if response.StatusCode >= http.StatusMultipleChoices {
			s.t.Fatalf("%s answered %s", path, answer)
		}
		return answer
	}
	return protocol{
		take: func() []byte {
			var got struct {
				Messages []struct {
					Receipt string
					Body    []byte `json:"body_base64"`
					BodyURL string `json:"body_url"`
				}
			}
			s.must(json.Unmarshal(do(http.MethodPost, "/v1/receive/queue/eastern?wait=30s", nil), &got))
			m := got.Messages[0]
			if m.BodyURL != "" {
				m.Body = do(http.MethodGet, m.BodyURL, nil)
			}
			do(http.MethodPost, "/v1/ack", fmt.Appendf(nil, `{"receipts": [%q]}`, m.Receipt))
			return m.Body
		},
		send: func(body []byte) { do(http.MethodPost, "/v1/send/queue/central", body) },
	}
}

const waitingFile = "/receive/eastern/report.bin"

func (s *sites) readAll(r io.ReadCloser) []byte {
	content := value(io.ReadAll(r))
	s.must(r.Close())
	return content
}

func (s *sites) awaitFile() {
	nodetest.Await(s.t, "the file has crossed", func() bool { return s.waiting(s.east.Node, "eastern") == 1 })
}

func (s *sites) ftp(p client.Profile) protocol {
	conn := value(ftp.Dial(s.east.Addresses["ftp"]))
	s.t.Cleanup(func() { _ = conn.Quit() })
	s.must(conn.Login(p.Name, p.Secret))
	return protocol{
		take: func() []byte {
			s.awaitFile()
			if names := value(conn.NameList("/receive/eastern")); len(names) != 1 || !strings.HasSuffix(names[0], "report.bin") {
				s.t.Fatalf("FTP lists %q", names)
			}
			defer func() { s.must(conn.Delete(waitingFile)) }()
			return s.readAll(value(conn.Retr(waitingFile)))
		},
		send: func(body []byte) {
			s.must(conn.Stor("/send/central/a.part", bytes.NewReader(body)))
			s.must(conn.Rename("/send/central/a.part", fmt.Sprint("/send/central/ftp-", len(body))))
		},
	}
}

func (s *sites) sftp(p client.Profile) protocol {
	conn := value(ssh.Dial("tcp", s.east.Addresses["sftp"], &ssh.ClientConfig{User: p.Name, Auth: []ssh.AuthMethod{ssh.Password(p.Secret)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}))
	s.t.Cleanup(func() { _ = conn.Close() })
	c := value(sftp.NewClient(conn))
	return protocol{
		take: func() []byte {
			s.awaitFile()
			defer func() { s.must(c.Remove(waitingFile)) }()
			return s.readAll(value(c.Open(waitingFile)))
		},
		send: func(body []byte) {
			f := value(c.Create(fmt.Sprint("/send/central/sftp-", len(body))))
			value(f.Write(body))
			s.must(f.Close())
		},
	}
}
