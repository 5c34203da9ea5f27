package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"

	"dxp/bench/markdown"
	"dxp/bench/rig"
	"dxp/client"
)

func restScenario(s scale) scenario {
	const connections = 64
	messages := s.of(150_000)
	return scenario{
		name: "rest",
		job: fmt.Sprintf("%d HTTP connections send %s messages of 1 KiB, one a request. Each waits until its message is on disk",
			connections, markdown.Count(messages)),
		contenders: []contender{{"dxp, REST", postMessages(connections, messages)}},
	}
}

func postMessages(connections, messages int) func(*rig.Round) ([]figure, error) {
	return func(r *rig.Round) ([]figure, error) {
		q, err := rig.OpenSDK(r)
		if err != nil {
			return nil, err
		}
		profile, err := client.LoadProfile(q.(*rig.SDKQueue).ProfileFile)
		if err != nil {
			return nil, err
		}
		w := rig.NewWorkload(r.Random(), messages)
		wall, cpu, err := r.Timed(func() error {
			var senders errgroup.Group
			for i := range connections {
				senders.Go(func() error { return post(r, profile, w.Bodies[i*messages/connections:(i+1)*messages/connections]) })
			}
			return senders.Wait()
		}, q.Servers()...)
		if err != nil {
			return nil, err
		}
		if err := q.Consume(r.Ctx, w); err != nil {
			return nil, err
		}
		return messageFigures(messages, wall, cpu), rig.ExpectDrained(r.Ctx, q, w)
	}
}

// post writes its requests itself, as load generators do, since it shares the cores with the hub.
func post(r *rig.Round, profile client.Profile, bodies [][]byte) error {
	address := strings.TrimPrefix(profile.URLs[0], "http://")
	conn, err := new(net.Dialer).DialContext(r.Ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	login := http.Request{Header: http.Header{}}
	login.SetBasicAuth(profile.Name, profile.Secret)
	head := fmt.Appendf(make([]byte, 0, 2*rig.BodySize), "POST /v1/send/%s HTTP/1.1\r\nHost: %s\r\nAuthorization: %s\r\nContent-Length: %d\r\n\r\n",
		rig.WorkQueue, address, login.Header.Get("Authorization"), rig.BodySize)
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
