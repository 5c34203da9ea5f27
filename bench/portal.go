package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"time"

	"dxp/bench/launch"
	"dxp/bench/markdown"
	"dxp/bench/rig"
	"dxp/client"
	"dxp/message"
	"dxp/proto/dxp/v1"
)

// portalPages are timed in this order. The second field is something that the page must show.
var portalPages = [][2]string{
	{"/", "q-0"}, {"/board", "station-0"}, {"/board?slots=96&trouble=yes", "Completeness"}, {"/board?by=day", "station-0"}, {"/board?by=month", "station-0"},
	{"/trace", "Accepted"}, {"/trace?q=file-0.csv", "q-0"}, {"/trace?q=station-0", "report.csv"}, {"/trace?queue=q-0", "q-0"}, {"/trace?q=no-such-name", "Nothing"},
	{"/alerts", "Alerts"}, {"/queues?by=messages", "q-0"}, {"/queues/browse?name=q-0", "file-0.csv"},
	{"/transfers", "Uploads"}, {"/failures", "Dead letters"}, {"/network", "Gateways"}, {"/network/agents", "Agents"},
	{"/apps", "station-0"}, {"/apps/grid", "station-0"}, {"/loads", "Loads"}, {"/configuration", "Configuration"}, {"/audit", "admin"},
}

func portalScenario(s scale) scenario {
	stations, queues, messages := s.of(2000), s.of(1000), s.of(10_000_000)
	return scenario{
		name: "portal",
		job: fmt.Sprintf("%s stations are expected every 10 s and have each reported once, and %s traced messages, a tenth of them files, wait in %s queues. "+
			"Each page of the portal is fetched five times, and the slowest counts", markdown.Count(stations), markdown.Count(messages), markdown.Count(queues)),
		contenders: []contender{{"dxp", func(r *rig.Round) ([]figure, error) { return timePortal(r, stations, queues, messages) }}},
	}
}

func timePortal(r *rig.Round, stations, queues, messages int) (figures []figure, err error) {
	var config strings.Builder
	config.WriteString("expectations: {reports: {queue: reports, from: [station-*], schedule: '@every 10s', within: 5s}}\nqueues:\n  reports: {}\n")
	for i := range queues {
		fmt.Fprintf(&config, "  q-%d: {}\n", i)
	}
	config.WriteString("apps:\n  bench: {send: [q-*]}\n")
	for i := range stations {
		fmt.Fprintf(&config, "  station-%d: {send: [reports]}\n", i)
	}
	h, err := r.StartHub(config.String())
	if err != nil {
		return nil, err
	}
	for i := 0; i < stations && err == nil; i++ {
		err = reportAs(h, fmt.Sprint("station-", i))
	}
	if err := errors.Join(err, fillQueues(h, queues, messages)); err != nil {
		return nil, err
	}
	fetch, err := signIn(h)
	if err != nil {
		return nil, err
	}
	err = launch.Await(r.Ctx, 200*time.Millisecond, func() (bool, error) {
		page, err := fetch(http.MethodGet, "/trace?q=last.csv")
		return strings.Contains(page, `class="timeline"`), err
	}, h.Process)
	if err := errors.Join(err, r.Calm()); err != nil {
		return nil, err
	}
	for _, p := range portalPages {
		var slowest time.Duration
		for range 5 {
			start := time.Now()
			if page, err := fetch(http.MethodGet, p[0]); err != nil || !strings.Contains(page, p[1]) {
				return nil, errors.Join(err, fmt.Errorf("%s does not show %q", p[0], p[1]))
			}
			slowest = max(slowest, time.Since(start))
		}
		figures = append(figures, figure{name: "`" + p[0] + "`, ms", value: slowest.Seconds() * 1000})
	}
	return figures, nil
}

func smallFile(name string) *message.Message {
	return &message.Message{Body: []byte("1"), File: &message.File{Name: name, Size: 1}}
}

func reportAs(h *rig.Node, station string) error {
	request, err := http.NewRequestWithContext(h.Round.Ctx, http.MethodPost, h.Admin.URLs[0]+"/v1/keys/"+station, nil)
	if err != nil {
		return err
	}
	request.SetBasicAuth(h.Admin.Name, h.Admin.Secret)
	var profile client.Profile
	if text, err := answerTo(http.DefaultClient, request); err != nil {
		return err
	} else if err := json.Unmarshal([]byte(text), &profile); err != nil {
		return err
	}
	c, err := client.Dial(profile)
	if err != nil {
		return err
	}
	_, err = c.Send(h.Round.Ctx, "reports", smallFile("report.csv"))
	return errors.Join(err, c.Close())
}

// fillQueues sends a hundred messages to each queue in turn, and then a file that marks the end.
func fillQueues(h *rig.Node, queues, messages int) error {
	sender, err := h.Connect()
	if err != nil {
		return err
	}
	next := 0
	err = rig.Pipeline(&rig.Workload{Bodies: make([][]byte, messages)}, rig.Window, func([]byte) (*client.Receipt, error) {
		m, queue := &message.Message{Body: []byte("1")}, fmt.Sprint("q-", next/100%queues)
		if next%100 < 10 {
			m = smallFile(fmt.Sprintf("file-%d.csv", next))
		}
		next++
		return sender.SendAsync(h.Round.Ctx, queue, m)
	}, func(receipt *client.Receipt) error {
		_, err := receipt.Wait(h.Round.Ctx)
		return err
	})
	if err == nil {
		_, err = sender.Send(h.Round.Ctx, "q-0", smallFile("last.csv"))
	}
	return err
}

// signIn returns what fetches the portal's pages as the administrator.
func signIn(h *rig.Node) (fetch func(method, path string) (string, error), err error) {
	link, err := dxpv1.NewUsersClient(h.AdminClient.Conn()).NewLink(h.Round.Ctx, &dxpv1.UserName{Name: h.Admin.Name})
	if err != nil {
		return nil, err
	}
	jar, _ := cookiejar.New(nil) // it cannot fail without options
	fetch = func(method, path string) (string, error) {
		request, err := http.NewRequestWithContext(h.Round.Ctx, method, h.Admin.URLs[0]+path, nil)
		if err != nil {
			return "", err
		}
		request.Header.Set("Origin", h.Admin.URLs[0])
		return answerTo(&http.Client{Jar: jar}, request)
	}
	_, err = fetch(http.MethodPost, link.GetUrl()[strings.Index(link.GetUrl(), "/sign-in"):])
	return fetch, err
}

func answerTo(c *http.Client, request *http.Request) (string, error) {
	response, err := c.Do(request)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s has answered %s", request.URL.Path, response.Status)
	}
	return string(text), err
}
