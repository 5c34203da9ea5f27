package main

import (
	"fmt"

	"dxp/bench/markdown"
	"dxp/bench/matrix"
	"dxp/bench/rig"
)

// growthFactor is how much larger the second job is.
const growthFactor = 10

// growthScenario has dxp's own jobs for contenders, and ranks none.
func growthScenario(s scale) scenario {
	job := func(title string, usual int, feature string, client *rig.MessagingClient, size int) contender {
		usual = s.of(usual)
		return contender{fmt.Sprintf("dxp, "+title, markdown.Count(usual)), func(r *rig.Round) ([]figure, error) { return grow(r, feature, client, size, usual) }}
	}
	return scenario{
		name: "growth",
		job: fmt.Sprintf("Each job is done by a new node at the size that is named, and by another at %d times that. "+
			"Memory is the peak of the node, plus that of the agent if there is one", growthFactor),
		contenders: []contender{
			job("%s messages of 1 KiB through the SDK", 200_000, "queue", &rig.GoSDK, rig.BodySize),
			job("%s messages pile up, and AMQP selectors take a tenth as many from behind them", 200_000, "selector", &rig.LeanAMQP, rig.BodySize),
			job("%s files of 4 KiB from an agent to a consumer", 10_000, "file", &rig.AgentOnce, 4<<10),
			job("%s files of 4 KiB by SFTP, up and down", 2_000, "file", &rig.SFTPClient, 4<<10),
			job("%s files of 100 rows into SQLite", 10_000, "sqlite", &rig.GoSDK, (rig.RowsPerFile+1)*rig.BytesPerRow),
			job("%s files of 4 KiB are published to a folder", 5_000, "publishing", &rig.GoSDK, 4<<10),
		},
	}
}

func grow(outer *rig.Round, feature string, client *rig.MessagingClient, size, usual int) ([]figure, error) {
	var seconds, megabytes [2]float64
	for i, bodies := range []int{usual, growthFactor * usual} {
		measured, err := rig.Play(outer.Ctx, outer.Lab, rig.RoundLimit, func(r *rig.Round) ([2]float64, error) { return matrix.Weigh(r, feature, client, size, bodies) })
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
