package main

import (
	"fmt"
	"slices"
	"time"
)

// growthFactor is how much larger the second job is.
const growthFactor = 10

// growthScenario has dxp's own jobs for contenders, and ranks none.
func growthScenario(s scale) scenario {
	job := func(title string, usual int, feature string, client *messagingClient, size int) contender {
		usual = s.of(usual)
		return contender{fmt.Sprintf("dxp, "+title, count(usual)), func(r *round) ([]figure, error) { return grow(r, feature, client, size, usual) }}
	}
	return scenario{
		name: "growth",
		job: fmt.Sprintf("Each job is done by a new node at the size that is named, and by another at %d times that. "+
			"Memory is the peak of the node, plus that of the agent if there is one", growthFactor),
		rounds: 1,
		contenders: []contender{
			job("%s messages of 1 KiB through the SDK", 200_000, "queue", &goSDK, bodySize),
			job("%s messages pile up, and AMQP selectors take a tenth as many from behind them", 200_000, "selector", &leanAMQP, bodySize),
			job("%s files of 4 KiB from an agent to a consumer", 10_000, "file", &agentOnce, 4<<10),
			job("%s files of 4 KiB by SFTP, up and down", 2_000, "file", &sftpClient, 4<<10),
			job("%s files of 100 rows into SQLite", 10_000, "sqlite", &goSDK, (rowsPerFile+1)*bytesPerRow),
			job("%s files of 4 KiB are published to a folder", 5_000, "publishing", &goSDK, 4<<10),
		},
	}
}

func grow(outer *round, feature string, client *messagingClient, size, usual int) ([]figure, error) {
	var seconds, megabytes [2]float64
	for i, bodies := range []int{usual, growthFactor * usual} {
		measured, err := play(outer.ctx, outer.lab, roundLimit, func(r *round) ([2]float64, error) { return weigh(r, feature, client, size, bodies) })
		if err != nil {
			return nil, err
		}
		seconds[i], megabytes[i] = measured[0], measured[1]
	}
	return []figure{
		{name: "time, s", value: seconds[0]},
		{name: "at ten times, s", value: seconds[1]},
		{name: "time grows by", value: seconds[1] / seconds[0]},
		{name: "memory, MB", value: megabytes[0]},
		{name: "at ten times, MB", value: megabytes[1]},
		{name: "memory grows by", value: megabytes[1] / megabytes[0]},
	}, nil
}

// weigh returns the seconds and the megabytes that a feature's job takes on a new node. For
// selectors the bodies are a backlog, and a tenth as many pass it.
func weigh(r *round, name string, client *messagingClient, size, bodies int) (measured [2]float64, err error) {
	all := features()
	f := all[slices.IndexFunc(all, func(f *feature) bool { return f.name == name })]
	s, err := f.dxp.start(r)
	if err != nil {
		return measured, err
	}
	s.round = r
	sh := shape{size: size, clients: 1}
	if f.usage.selectors {
		sh.depth, bodies = bodies, max(1, bodies/10/len(regions))*len(regions)
	}
	var t *trial
	var took time.Duration
	if t, err = newTrial(r, f, entrant{client: client}, s, s, sh); err == nil {
		took, err = t.pass(bodies)
	}
	if err != nil {
		return measured, err
	}
	used, err := memoryOf(s.far.pids[0])
	if err != nil {
		return measured, err
	}
	if agent, ok := t.senders[0].(*folderSender); ok {
		used.peak += agent.peak
	}
	return [2]float64{(t.filled + took).Seconds(), used.peak}, t.finish()
}
