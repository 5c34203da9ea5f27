package test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	azure "github.com/Azure/go-amqp"
	"github.com/coder/websocket"
	"github.com/jlaffaye/ftp"
	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"dxp/bench/launch"
	"dxp/client"
	"dxp/internal/endpoint/stomp/frame"
	"dxp/message"
)

// courier is a client of one protocol. Destinations are written as queue/NAME or topic/NAME.
type courier interface {
	send(ctx context.Context, destination, name string, body []byte) error
	// take waits for a message, which stays unanswered until ack is called.
	take(ctx context.Context, source string) (body []byte, ack func() error, err error)
	leave()
}

// approach is how a courier gets to the node.
type approach struct {
	profile client.Profile
	tls     *tls.Config
	ports   map[string]string
	line    *faultyLine
	hold    time.Duration // for the protocols that hold messages without a connection
}

const soakPrefetch = 10

// soakProtocol is a kind of courier.
type soakProtocol struct {
	name          string
	connect       func(context.Context, approach) (courier, error)
	holds, topics bool // whether it can hold a queue's message, and subscribe for the time of its connection
}

var soakProtocols = []soakProtocol{
	{"sdk", connectSDK, true, true},
	{"amqp", connectAMQP, true, true},
	{"stomp", connectSTOMP, true, true},
	{"websocket", connectWebSocket, true, true},
	{"rest", connectREST, true, false},
	{"tus-sse", connectTus, true, true},
	{"soap", connectSOAP, true, false},
	{"ftp", connectFTP, false, false},
	{"sftp", connectSFTP, false, false},
}

func (a approach) dialTLS(ctx context.Context, port string) (net.Conn, error) {
	conn, err := a.line.dial(ctx, a.ports[port])
	if err != nil {
		return nil, err
	}
	return tls.Client(conn, a.tls), nil
}

type sdkCourier struct {
	*client.Client
	receivers map[string]*client.Receiver
}

func connectSDK(_ context.Context, a approach) (courier, error) {
	c, err := client.Dial(a.profile, client.WithDialer(a.line.dial))
	return &sdkCourier{c, map[string]*client.Receiver{}}, err
}

func (c *sdkCourier) send(ctx context.Context, destination, name string, body []byte) error {
	_, err := c.Put(ctx, destination, &message.Message{File: &message.File{Name: name}}, bytes.NewReader(body), int64(len(body)))
	return err
}

func (c *sdkCourier) take(ctx context.Context, source string) (body []byte, ack func() error, err error) {
	receiver := c.receivers[source]
	if receiver == nil {
		if receiver, err = c.Receive(ctx, source, client.ReceiveOptions{Prefetch: soakPrefetch}); err != nil {
			return nil, nil, err
		}
		c.receivers[source] = receiver
	}
	d, err := receiver.Next(ctx)
	if err != nil {
		return nil, nil, err
	}
	body, err = readAndClose(d.Open(ctx))
	return body, func() error { d.Ack(); return receiver.Flush(ctx) }, err
}

func (c *sdkCourier) leave() { _ = c.Close() }

func readAndClose(r io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(r)
	if closing := r.Close(); err == nil {
		err = closing
	}
	return body, err
}

type amqpCourier struct {
	conn      *azure.Conn
	session   *azure.Session
	receivers map[string]*azure.Receiver
}

func connectAMQP(ctx context.Context, a approach) (courier, error) {
	socket, err := a.dialTLS(ctx, "amqp")
	if err != nil {
		return nil, err
	}
	conn, err := azure.NewConn(ctx, socket, &azure.ConnOptions{SASLType: azure.SASLTypePlain(a.profile.Name, a.profile.Secret)})
	if err != nil {
		return nil, err
	}
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		_ = conn.Close()
	}
	return &amqpCourier{conn, session, map[string]*azure.Receiver{}}, err
}

func (c *amqpCourier) send(ctx context.Context, destination, _ string, body []byte) error {
	sender, err := c.session.NewSender(ctx, destination, nil)
	if err != nil {
		return err
	}
	m := azure.NewMessage(body)
	m.Header = &azure.MessageHeader{Durable: true}
	if err := sender.Send(ctx, m, nil); err != nil {
		return err
	}
	return sender.Close(ctx)
}

func (c *amqpCourier) take(ctx context.Context, source string) (body []byte, ack func() error, err error) {
	receiver := c.receivers[source]
	if receiver == nil {
		if receiver, err = c.session.NewReceiver(ctx, source, &azure.ReceiverOptions{Credit: soakPrefetch}); err != nil {
			return nil, nil, err
		}
		c.receivers[source] = receiver
	}
	m, err := receiver.Receive(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	return bytes.Join(m.Data, nil), func() error { return receiver.AcceptMessage(ctx, m) }, nil
}

func (c *amqpCourier) leave() { _ = c.conn.Close() }

type stompCourier struct {
	conn       net.Conn
	reader     *frame.Reader
	subscribed map[string]bool
	arrived    []stompMessage
}

type stompMessage struct {
	ack  string
	body []byte
}

func connectSTOMP(ctx context.Context, a approach) (courier, error) {
	conn, err := a.dialTLS(ctx, "stomp")
	if err != nil {
		return nil, err
	}
	return logInBySTOMP(conn, a.profile)
}

func connectWebSocket(ctx context.Context, a approach) (courier, error) {
	socket, _, err := websocket.Dial(ctx, a.profile.URLs[0]+"/stomp", &websocket.DialOptions{HTTPClient: a.web()})
	if err != nil {
		return nil, err
	}
	return logInBySTOMP(&webSocketStream{Conn: websocket.NetConn(a.line.ctx, socket, websocket.MessageBinary), socket: socket}, a.profile)
}

// webSocketStream reads messages of both types, which the library's own stream does not.
type webSocketStream struct {
	net.Conn
	socket *websocket.Conn
	unread bytes.Buffer
}

func (s *webSocketStream) Read(p []byte) (int, error) {
	for s.unread.Len() == 0 {
		_, content, err := s.socket.Read(context.Background())
		if err != nil {
			return 0, err
		}
		s.unread.Write(content)
	}
	return s.unread.Read(p)
}

func logInBySTOMP(conn net.Conn, p client.Profile) (courier, error) {
	c := &stompCourier{conn: conn, reader: frame.NewReader(conn, frame.Limits{Headers: 100, Head: 1 << 16, Body: 1 << 26}), subscribed: map[string]bool{}}
	return c, c.exchange("CONNECTED", "CONNECT\naccept-version:1.2\nlogin:%s\npasscode:%s\n\n\x00", p.Name, p.Secret)
}

// exchange writes a frame, and reads until one with the awaited command has come.
func (c *stompCourier) exchange(awaited, format string, args ...any) error {
	if _, err := fmt.Fprintf(c.conn, format, args...); err != nil {
		return err
	}
	return c.await(awaited)
}

func (c *stompCourier) await(command string) error {
	for {
		f, err := c.reader.Read()
		switch {
		case err != nil:
			return err
		case f.Command == "ERROR":
			return fmt.Errorf("STOMP: %s", f.Get("message"))
		case f.Command == "MESSAGE":
			c.arrived = append(c.arrived, stompMessage{strings.Clone(f.Get("ack")), slices.Clone(f.Body)})
		}
		if f.Command == command {
			return nil
		}
	}
}

func (c *stompCourier) send(_ context.Context, destination, _ string, body []byte) error {
	return c.exchange("RECEIPT", "SEND\ndestination:/%s\nreceipt:1\ncontent-length:%d\n\n%s\x00", destination, len(body), body)
}

func (c *stompCourier) take(_ context.Context, source string) (body []byte, ack func() error, err error) {
	if !c.subscribed[source] {
		c.subscribed[source] = true
		err = c.exchange("RECEIPT", "SUBSCRIBE\nid:%s\ndestination:/%[1]s\nack:client-individual\nprefetch-count:%d\nreceipt:1\n\n\x00", source, soakPrefetch)
	}
	if err == nil && len(c.arrived) == 0 {
		err = c.await("MESSAGE")
	}
	if err != nil {
		return nil, nil, err
	}
	m := c.arrived[0]
	c.arrived = c.arrived[1:]
	return m.body, func() error { return c.exchange("RECEIPT", "ACK\nid:%s\nreceipt:1\n\n\x00", m.ack) }, nil
}

func (c *stompCourier) leave() { _ = c.conn.Close() }

// folderCourier speaks FTP or SFTP.
type folderCourier struct {
	store  func(path string, body []byte) error
	rename func(from, to string) error
	list   func(folder string) ([]string, error)
	open   func(path string) (io.ReadCloser, error)
	remove func(path string) error
	quit   func() error
}

func (c *folderCourier) send(_ context.Context, destination, name string, body []byte) error {
	name = path.Join("/send", path.Base(destination), name)
	if err := c.store(name+".part", body); err != nil {
		return err
	}
	return c.rename(name+".part", name)
}

func (c *folderCourier) take(ctx context.Context, source string) (body []byte, ack func() error, err error) {
	folder, names := path.Join("/receive", path.Base(source)), []string(nil)
	err = launch.Await(ctx, 50*time.Millisecond, func() (_ bool, err error) {
		names, err = c.list(folder)
		return len(names) > 0, err
	})
	if err != nil {
		return nil, nil, err
	}
	name := path.Join(folder, path.Base(names[0]))
	body, err = readAndClose(c.open(name))
	return body, func() error { return c.remove(name) }, err
}

func (c *folderCourier) leave() { _ = c.quit() }

func connectFTP(ctx context.Context, a approach) (courier, error) {
	c, err := ftp.Dial(a.ports["ftp"], ftp.DialWithExplicitTLS(a.tls), ftp.DialWithDialFunc(func(_, address string) (net.Conn, error) {
		conn, err := a.line.dial(context.WithoutCancel(ctx), address)
		if err == nil && address != a.ports["ftp"] {
			conn = tls.Client(conn, a.tls) // the library leaves data connections to whoever dials them
		}
		return conn, err
	}))
	if err != nil {
		return nil, err
	}
	return &folderCourier{
		store:  func(path string, body []byte) error { return c.Stor(path, bytes.NewReader(body)) },
		open:   func(path string) (io.ReadCloser, error) { return c.Retr(path) },
		rename: c.Rename, list: c.NameList, remove: c.Delete, quit: c.Quit,
	}, c.Login(a.profile.Name, a.profile.Secret)
}

func connectSFTP(ctx context.Context, a approach) (courier, error) {
	socket, err := a.line.dial(ctx, a.ports["sftp"])
	if err != nil {
		return nil, err
	}
	conn, channels, requests, err := ssh.NewClientConn(socket, a.ports["sftp"], &ssh.ClientConfig{
		User: a.profile.Name, Auth: []ssh.AuthMethod{ssh.Password(a.profile.Secret)}, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	})
	if err != nil {
		return nil, err
	}
	c, err := sftp.NewClient(ssh.NewClient(conn, channels, requests))
	if err != nil {
		return nil, err
	}
	return &folderCourier{
		store:  func(path string, body []byte) error { return writeBySFTP(c, path, os.O_TRUNC, body) },
		open:   func(path string) (io.ReadCloser, error) { return c.Open(path) },
		list:   func(folder string) ([]string, error) { return c.Glob(folder + "/*") },
		rename: c.PosixRename, remove: c.Remove, quit: conn.Close,
	}, nil
}

func (a approach) web() *http.Client {
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig: a.tls,
		DialContext:     func(ctx context.Context, _, address string) (net.Conn, error) { return a.line.dial(ctx, address) },
	}}
}
