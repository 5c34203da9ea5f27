package node_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"strings"
	"sync"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"
	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/nodetest"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// The two refusals. Any other error is neither, and fails the test.
var (
	errLogin  = errors.New("the login is refused")
	errRights = errors.New("the account lacks the right")
)

// Who uses a door.
const (
	anApp = iota
	aGateway
	aUser
)

// door is an endpoint, as its own kind of client uses it.
type door struct {
	name string
	use  func(*guest) error
	who  int
	// sendOnly is for a door that delivers nothing, and noTLS for one with its own encryption.
	sendOnly, noTLS bool
}

var doors = []door{
	{name: "RPC", use: useRPC},
	{name: "REST", use: useREST},
	{name: "tus", use: useTus, sendOnly: true},
	{name: "SOAP", use: useSOAP},
	{name: "AMQP", use: useAMQP},
	{name: "STOMP", use: func(g *guest) error { return useSTOMP(g, g.dialTLS("stomp")) }},
	{name: "WebSocket", use: func(g *guest) error { return useWebSocket(g, g.at.Addresses["stomp"]) }},
	{name: "WebSocket on the HTTP port", use: func(g *guest) error { return useWebSocket(g, g.at.Options.Listen) }},
	{name: "FTP", use: func(g *guest) error { return useFTP(g, "ftp") }},
	{name: "FTPS", use: func(g *guest) error { return useFTP(g, "ftps") }},
	{name: "SFTP", use: useSFTP, noTLS: true},
	{name: "link", use: useLink, who: aGateway, sendOnly: true},
	{name: "metrics", use: func(g *guest) error { return g.call(http.MethodGet, "/metrics", "") }, who: aUser, sendOnly: true},
}

// guest is one visit: it logs in, sends to a queue or asks to receive from it, and stays connected.
type guest struct {
	client.Profile
	t        *testing.T
	at       *nodetest.Node
	queue    string
	receives bool
	sshKey   ssh.Signer

	first sync.Once
	gone  chan struct{} // closed with its first connection
}

// watched is a connection that tells when it has ended.
type watched struct {
	net.Conn
	end func()
}

func (c watched) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		c.end()
	}
	return n, err
}

func (c watched) Close() error {
	c.end()
	return c.Conn.Close()
}

func (g *guest) dial(_ context.Context, address string) (net.Conn, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(g.t.Context(), func() { _ = conn.Close() })
	g.first.Do(func() { conn = watched{conn, sync.OnceFunc(func() { close(g.gone) })} })
	return conn, nil
}

func (g *guest) dialPort(protocol string) net.Conn {
	conn, err := g.dial(g.t.Context(), g.at.Addresses[protocol])
	must(g.t, err)
	return conn
}

func (g *guest) secure() *tls.Config {
	config, err := g.TLS()
	must(g.t, err)
	config.ServerName = "127.0.0.1"
	return config
}

func (g *guest) dialTLS(protocol string) net.Conn {
	return tls.Client(g.dialPort(protocol), g.secure())
}

func (g *guest) web() *http.Client {
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig: g.secure(),
		DialContext:     func(ctx context.Context, _, address string) (net.Conn, error) { return g.dial(ctx, address) },
	}}
}

// linger notices the end of a connection that no library is reading.
func linger(conn io.ReadCloser) {
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	}()
}

// never stands for a refusal that cannot come at this step.
const never = "\x00"

// judge names a refusal by the words that the protocol has for it.
func judge(err error, login, rights string) error {
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), login):
		return fmt.Errorf("%w: %w", errLogin, err)
	case strings.Contains(err.Error(), rights):
		return fmt.Errorf("%w: %w", errRights, err)
	}
	return err
}

func judgeFault(err error) error {
	if err != nil {
		err = fmt.Errorf("[%s] %w", fault.CodeOf(err), err)
	}
	return judge(err, fmt.Sprintf("[%s]", fault.Unauthenticated), fmt.Sprintf("[%s]", fault.Forbidden))
}

func useRPC(g *guest) (err error) {
	c := nodetest.Dial(g.t, g.Profile, client.WithDialer(g.dial))
	if g.receives {
		_, err = c.Receive(g.t.Context(), g.queue, client.ReceiveOptions{})
	} else {
		_, err = c.Send(g.t.Context(), g.queue, &message.Message{Body: []byte("x")})
	}
	return judgeFault(err)
}

func useLink(g *guest) error {
	conn, err := grpc.NewClient("passthrough:///"+g.at.Options.Listen, grpc.WithContextDialer(g.dial), grpc.WithTransportCredentials(credentials.NewTLS(g.secure())))
	must(g.t, err)
	g.t.Cleanup(func() { _ = conn.Close() })
	ctx := g.t.Context()
	if g.Secret != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(g.Name+":"+g.Secret)))
	}
	stream, err := pb.NewLinkClient(conn).Connect(ctx)
	if err == nil {
		_, err = stream.Recv() // the node's greeting
	}
	return judgeFault(wire.FromStatus(err))
}

func (g *guest) call(method, path, body string, headers ...string) error {
	request, err := http.NewRequestWithContext(g.t.Context(), method, "https://"+g.at.Options.Listen+path, strings.NewReader(body))
	must(g.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if g.Secret != "" {
		request.SetBasicAuth(g.Name, g.Secret)
	}
	response, err := g.web().Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		err = fmt.Errorf("%s: %s", response.Status, answer)
	}
	return judge(err, "401 Unauthorized", "forbidden")
}

func useREST(g *guest) error {
	if g.receives {
		return g.call(http.MethodPost, "/v1/receive/queue/"+g.queue+"?wait=0s", "")
	}
	return g.call(http.MethodPost, "/v1/send/queue/"+g.queue, "x")
}

func useTus(g *guest) error {
	return g.call(http.MethodPost, "/v1/uploads/queue/"+g.queue, "x", "Tus-Resumable", "1.0.0", "Upload-Length", "1", "Content-Type", "application/offset+octet-stream")
}

func useSOAP(g *guest) error {
	operation := `<Send xmlns="urn:dxp:soap:1"><destination>queue/%s</destination><message><text>x</text></message></Send>`
	if g.receives {
		operation = `<Receive xmlns="urn:dxp:soap:1"><source>queue/%s</source></Receive>`
	}
	envelope := `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>` + fmt.Sprintf(operation, g.queue) + `</s:Body></s:Envelope>`
	return g.call(http.MethodPost, "/soap", envelope, "Content-Type", "text/xml")
}

func useAMQP(g *guest) error {
	ctx, login := g.t.Context(), amqp.SASLTypeAnonymous()
	if g.Secret != "" {
		login = amqp.SASLTypePlain(g.Name, g.Secret)
	} else if g.Certificate != "" {
		login = amqp.SASLTypeExternal("")
	}
	conn, err := amqp.NewConn(ctx, g.dialTLS("amqp"), &amqp.ConnOptions{SASLType: login})
	if err != nil {
		return judge(err, "auth ", never) // it has failed, or there is no such mechanism
	}
	session, err := conn.NewSession(ctx, nil)
	must(g.t, err)
	var sender *amqp.Sender
	if g.receives {
		_, err = session.NewReceiver(ctx, g.queue, nil)
	} else if sender, err = session.NewSender(ctx, g.queue, nil); err == nil {
		err = sender.Send(ctx, amqp.NewMessage([]byte("x")), nil)
	}
	return judge(err, never, "amqp:unauthorized-access")
}

func useSTOMP(g *guest, conn net.Conn) error {
	answers := bufio.NewReader(conn)
	ask := func(frame, want string) error {
		_, err := io.WriteString(conn, frame+"\x00")
		answer, unread := answers.ReadString(0)
		if err = cmp.Or(err, unread); err == nil && !strings.HasPrefix(strings.TrimSpace(answer), want) {
			err = errors.New(answer)
		}
		return judge(err, "unauthenticated", "forbidden")
	}
	if err := ask(fmt.Sprintf("CONNECT\naccept-version:1.2\nhost:dxp\nlogin:%s\npasscode:%s\n\n", g.Name, g.Secret), "CONNECTED"); err != nil {
		return err
	}
	defer linger(conn)
	if g.receives {
		return ask("SUBSCRIBE\nid:1\nreceipt:1\ndestination:/queue/"+g.queue+"\n\n", "RECEIPT")
	}
	return ask("SEND\nreceipt:1\ndestination:/queue/"+g.queue+"\n\nx", "RECEIPT")
}

func useWebSocket(g *guest, address string) error {
	conn, _, err := websocket.Dial(g.t.Context(), "wss://"+address+"/stomp", &websocket.DialOptions{HTTPClient: g.web()})
	if err != nil {
		return err
	}
	return useSTOMP(g, websocket.NetConn(g.t.Context(), conn, websocket.MessageText))
}

// useFTP speaks for itself, as the libraries do not log in by a certificate.
func useFTP(g *guest, protocol string) error {
	conn := g.dialPort(protocol)
	if protocol == "ftps" {
		conn = tls.Client(conn, g.secure())
	}
	control := textproto.NewConn(conn)
	ask := func(line string, want int) (code int, text string, err error) {
		if line != "" {
			must(g.t, control.PrintfLine("%s", line))
		}
		return control.ReadResponse(want)
	}
	expect := func(line string, want int) string {
		_, text, err := ask(line, want)
		must(g.t, err)
		return text
	}
	if expect("", 220); protocol == "ftp" {
		expect("AUTH TLS", 234)
		conn = tls.Client(conn, g.secure())
		control = textproto.NewConn(conn)
	}
	code, _, err := ask("USER "+cmp.Or(g.Name, "anonymous"), 2)
	if code == 331 {
		_, _, err = ask("PASS "+g.Secret, 2)
	}
	if err != nil {
		return judge(err, "530 ", never)
	}
	defer linger(conn)
	if g.receives {
		_, _, err = ask("CWD /receive/"+g.queue, 2)
		return judge(err, never, "550 ")
	}
	expect("PBSZ 0", 2)
	expect("PROT P", 2)
	data, err := g.dial(g.t.Context(), "127.0.0.1:"+strings.Split(expect("EPSV", 2), "|")[3])
	must(g.t, err)
	if _, _, err = ask("STOR /send/"+g.queue+"/"+rand.Text(), 1); err == nil {
		secured := tls.Client(data, g.secure())
		_, err = io.WriteString(secured, "x")
		must(g.t, cmp.Or(err, secured.CloseWrite()))
		expect("", 2)
	}
	return judge(err, never, "550 ")
}

func useSFTP(g *guest) error {
	config := &ssh.ClientConfig{User: g.Name, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	if g.Secret != "" {
		config.Auth = []ssh.AuthMethod{ssh.Password(g.Secret)}
	} else if g.sshKey != nil {
		config.Auth = []ssh.AuthMethod{ssh.PublicKeys(g.sshKey)}
	}
	conn, channels, requests, err := ssh.NewClientConn(g.dialPort("sftp"), "", config)
	if err != nil {
		return judge(err, "unable to authenticate", never)
	}
	files, err := sftp.NewClient(ssh.NewClient(conn, channels, requests))
	must(g.t, err)
	var file *sftp.File
	if g.receives {
		_, err = files.ReadDir("/receive/" + g.queue)
	} else if file, err = files.Create("/send/" + g.queue + "/" + rand.Text()); err == nil {
		_, err = file.Write([]byte("x"))
		err = cmp.Or(err, file.Close())
	}
	return judge(err, never, "permission denied")
}
