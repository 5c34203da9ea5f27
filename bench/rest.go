package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"

	"dxp/client"
)

func restScenario(s scale) scenario {
	const connections = 64
	messages := s.of(150_000)
	return scenario{
		name: "rest",
		job: fmt.Sprintf("%d HTTP connections send %s messages of 1 KiB, one a request. Each waits until its message is on disk",
			connections, count(messages)),
		contenders: []contender{{"dxp, REST", postMessages(connections, messages)}},
	}
}

func postMessages(connections, messages int) func(*round) ([]figure, error) {
	return func(r *round) ([]figure, error) {
		q, err := openSDK(r)
		if err != nil {
			return nil, err
		}
		profile, err := client.LoadProfile(q.(*sdkQueue).profile)
		if err != nil {
			return nil, err
		}
		w := newWorkload(r.random(), messages)
		wall, cpu, err := r.timed(func() error {
			var senders errgroup.Group
			for i := range connections {
				senders.Go(func() error { return post(r, profile, w.bodies[i*messages/connections:(i+1)*messages/connections]) })
			}
			return senders.Wait()
		}, q.servers()...)
		if err != nil {
			return nil, err
		}
		if err := q.consume(r.ctx, w); err != nil {
			return nil, err
		}
		return messageFigures(messages, wall, cpu), expectDrained(r.ctx, q, w)
	}
}

// post writes its requests itself, as load generators do, since it shares the cores with the hub.
func post(r *round, profile client.Profile, bodies [][]byte) error {
	address := strings.TrimPrefix(profile.URLs[0], "http://")
	conn, err := new(net.Dialer).DialContext(r.ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	login := http.Request{Header: http.Header{}}
	login.SetBasicAuth(profile.Name, profile.Secret)
	head := fmt.Appendf(make([]byte, 0, 2*bodySize), "POST /v1/send/%s HTTP/1.1\r\nHost: %s\r\nAuthorization: %s\r\nContent-Length: %d\r\n\r\n",
		dxpQueue, address, login.Header.Get("Authorization"), bodySize)
	answers := bufio.NewReader(conn)
	for _, body := range bodies {
		if _, err := conn.Write(append(head, body...)); err != nil {
			return err
		}
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("a send was answered with %s", response.Status)
		}
		if _, err := io.Copy(io.Discard, response.Body); err != nil {
			return err
		}
	}
	return nil
}
