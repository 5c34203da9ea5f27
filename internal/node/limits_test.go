package node_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/endpoint"
	"dxp/internal/nettest"
	"dxp/internal/nodetest"
	"dxp/internal/presence"
	"dxp/internal/registry"
)

func TestStrangersHaveOnlySoMuchTimeAndRoom(t *testing.T) {
	t.Parallel()
	plain, secured := nodetest.Start(t, "", nodetest.With("stomp")), nodetest.Start(t, "", nodetest.With("amqp"), withTLS)
	var conns []net.Conn
	for _, c := range [][3]string{
		{plain.Options.Listen, "GET /healthz HTTP/1.1\r\nHost: h\r\nX: " + strings.Repeat("x", 70<<10), "431"},
		{plain.Options.Listen, ""},
		{plain.Options.Listen, "GET / HTTP/1.1\r\n"},
		{plain.Options.Listen, "PRI * HTTP/2.0\r\n"},
		{plain.Options.Listen, "POST /soap HTTP/1.1\r\nHost: h\r\nContent-Type: text/xml\r\nContent-Length: 99\r\n\r\n<"},
		{plain.Addresses["stomp"], "CONNECT\n"},
		{plain.Addresses["stomp"], "GET / HTTP/1.1\r\n"},
		{secured.Options.Listen, "\x16\x03"},
		{secured.Addresses["amqp"], ""},
	} {
		conn, err := net.Dial("tcp", c[0])
		must(t, err)
		defer func() { _ = conn.Close() }()
		must(t, conn.SetDeadline(time.Now().Add(10*endpoint.LoginTime)))
		_, err = io.WriteString(conn, c[1])
		must(t, err)
		if conns = append(conns, conn); c[2] != "" {
			if status, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(status, c[2]) {
				t.Errorf("%.20q is answered with %q", c[1], status)
			}
		}
	}
	for i, conn := range conns {
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("connection %d stays open", i)
		}
	}
}

func TestWhatOperatorsAndAgentsAskForIsLimited(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, "apps: {a: {}}")
	admin, ctx := n.Exchange.System(), t.Context()
	refusedAfter := func(limit int, part string, try func(i int) error) {
		t.Helper()
		for i := range limit {
			must(t, try(i))
		}
		wantFault(t, try(limit), fault.TooLarge, part)
	}
	refusedAfter(1000, "agents online", func(i int) error {
		return n.Agents.Visit(n.Exchange.As("a"), "").Report(presence.Report{ID: strconv.Itoa(i)}, time.Time{}, nil)
	})
	refusedAfter(100, "resends", func(int) error {
		_, err := n.Agents.AskResend(ctx, admin, "a", presence.Period{From: time.Now().Add(-time.Hour), Until: time.Now()})
		return err
	})
	refusedAfter(1000, "silences", func(i int) error {
		_, err := n.Alerts.Silence(admin, fmt.Sprint("backlog/", i), time.Hour, "")
		return err
	})
	_, err := n.Alerts.Silence(admin, "backlog/*", 367*24*time.Hour, "")
	wantFault(t, err, fault.Invalid, "366d")
	_, err = n.Alerts.Silence(admin, "backlog/*", time.Hour, strings.Repeat("x", 501))
	wantFault(t, err, fault.Invalid, "500 bytes")
}

func TestAGatewayAsksForOnlySoManyNames(t *testing.T) {
	t.Parallel()
	hub := nodetest.Start(t, "gateways: {east: {}}")
	_, err := hub.StartGateway(t, "east", hub, nettest.Link{}).Registry.Introduce(t.Context(), registry.Introduction{Hosts: make([]string, registry.MaxHosts+1)})
	wantFault(t, err, fault.TooLarge, "64 names")
}
