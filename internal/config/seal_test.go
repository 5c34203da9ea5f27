package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"dxp/message"
	"dxp/seal"
)

func TestAGatewayLearnsOnlyItsCorrespondentsKeys(t *testing.T) {
	text := `
gateways: {east: {}, station: {parent: east}}
queues: {up: {}, down: {home: station}, other: {}}
topics: {news: {}}
subscriptions: {digest: {topic: news}}
apps:
  logger: {gateways: [station], send: [up, topic/news], receive: [down], public_keys: [KEY]}
  province: {gateways: [east], receive: [up], public_keys: [KEY]}
  centre: {receive: [up], public_keys: [KEY]}
  reader: {receive: [digest]}
  planner: {send: [down], public_keys: [KEY]}
  unrelated: {send: [up, other], receive: [other], public_keys: [KEY]}
`
	for strings.Contains(text, "[KEY]") {
		key, err := new(seal.Keys).Generate()
		if err != nil {
			t.Fatal(err)
		}
		text = strings.Replace(text, "[KEY]", "["+key.String()+"]", 1)
	}
	hub := parse(t, text)
	station := State{doc: hub}.PartFor("east", nil).PartFor("station", nil).Document()
	wantEqual(t, fmt.Sprint(slices.Sorted(maps.Keys(station.Correspondents))), "[centre planner province reader]")
	wantEqual(t, fmt.Sprint(station.ReceiversOf(message.Destination{Kind: message.Queue, Name: "up"})), "[centre province]")
	wantEqual(t, fmt.Sprint(station.ReceiversOf(message.Destination{Kind: message.Topic, Name: "news"})), "[reader]")
	wantEqual(t, station.PublicKeysOf("planner")[0], hub.Apps["planner"].PublicKeys[0])
}
