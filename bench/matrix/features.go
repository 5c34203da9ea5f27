package matrix

import (
	"maps"
	"slices"

	"dxp/bench/rig"
)

// The interfaces.
const (
	bySDK   = "SDK"
	byCLI   = "CLI"
	byAMQP  = "AMQP"
	bySTOMP = "STOMP"
	byREST  = "REST"
	bySOAP  = "SOAP"
	viaFTP  = "FTP"
	viaSFTP = "SFTP"
)

var (
	interfaces = []string{bySDK, byCLI, byAMQP, bySTOMP, byREST, bySOAP, viaFTP, viaSFTP}
	// messageInterfaces carry a message's headers, and not only files.
	messageInterfaces = interfaces[:6]

	clientOf = map[string]*rig.MessagingClient{
		bySDK: &rig.GoSDK, byCLI: &rig.Commands, byAMQP: &rig.LeanAMQP, bySTOMP: &rig.LeanSTOMP,
		byREST: &rig.RESTClient, bySOAP: &rig.SOAPClient, viaFTP: &rig.FTPClient, viaSFTP: &rig.SFTPClient,
	}
	callerOf = map[string]*rig.CallClient{
		bySDK: &rig.SDKCalls, byCLI: &rig.CLICalls, byAMQP: new(rig.CallClient(rig.AMQPCalls)), bySTOMP: new(rig.CallClient(rig.STOMPCalls)),
		byREST: &rig.RESTCalls, bySOAP: &rig.SOAPCalls,
	}
)

// ending is where a feature's bodies end up.
type ending int

const (
	atConsumer ending = iota
	atSubscribers
	atCaller
	inFolder
	inTable
)

// entrant is a server, and the client that drives it.
type entrant struct {
	name   string
	server *server
	client *rig.MessagingClient
	calls  *rig.CallClient // in place of client, for requests
}

func (e entrant) isProcess() bool { return e.client != nil && e.client.Process }

// feature is a row of the matrix.
type feature struct {
	name       string
	dxp        *server
	interfaces []string
	// swept are the interfaces that the default takes along every axis. The others get the base cell.
	swept  []string
	usage  rig.Usage
	ending ending
	peers  map[string][]entrant // by interface
	// largest is the limit of a body, where an interface has one below 10 MiB.
	largest map[string]int

	kind     rig.DatabaseKind // for inTable
	database *server          // that the peers import into
	reader   *reader          // in place of all the above
}

// hasDepth says whether a backlog can lie in the job's way. A call is never stored, and what publishes
// or loads leaves none.
func (f *feature) hasDepth() bool {
	return f.reader == nil && (f.ending == atConsumer || f.ending == atSubscribers)
}

func (f *feature) ours(way string) entrant {
	if f.ending == atCaller {
		return entrant{name: "dxp", server: f.dxp, calls: callerOf[way]}
	}
	return entrant{name: "dxp", server: f.dxp, client: clientOf[way]}
}

// uses says whether any of its cells needs a server.
func (f *feature) uses(s *server) bool {
	return f.dxp == s || f.database == s || f.reader != nil && s == readerTools ||
		slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(f.peers))...), func(e entrant) bool { return e.server == s })
}

// features are in an order that keeps few servers running at once.
func features() []*feature {
	through := func(way string, servers ...*server) (all []entrant) {
		for _, s := range servers {
			all = append(all, entrant{name: s.name, server: s, client: clientOf[way]})
		}
		return all
	}
	// No peer speaks dxp's RPC, so the SDK is held against the same job over AMQP 1.0.
	brokers := func(servers ...*server) map[string][]entrant {
		peers := map[string][]entrant{bySDK: through(byAMQP, servers...), byAMQP: through(byAMQP, servers...)}
		if slices.Contains(servers, artemis) {
			peers[bySTOMP] = through(bySTOMP, artemis)
		}
		return peers
	}
	rsync := entrant{name: "rsync", server: openSSH, client: &rig.RsyncClient}
	folders := map[string][]entrant{bySDK: {rsync}, byCLI: {rsync}, viaFTP: through(viaFTP, vsftpd), viaSFTP: through(viaSFTP, openSSH)}

	queues := brokers(artemis, rabbitMQ)
	queues[bySDK] = append(queues[bySDK], entrant{name: jetStream.name, server: jetStream, client: &rig.NATSClient})
	files := brokers(artemis, rabbitMQ)
	for way, peers := range folders {
		files[way] = append(files[way], peers...)
	}
	calls := map[string][]entrant{
		byAMQP:  {{name: artemis.name, server: artemis, calls: callerOf[byAMQP]}},
		bySTOMP: {{name: artemis.name, server: artemis, calls: callerOf[bySTOMP]}},
	}
	calls[bySDK] = append(calls[byAMQP], entrant{name: rabbitMQ.name, server: rabbitMQ, calls: new(rig.CallClient(rig.RabbitCalls))},
		entrant{name: "core NATS", server: jetStream, calls: new(rig.CallClient(rig.NATSCalls))})
	clusters := brokers(rabbitCluster)
	clusters[bySDK] = append(clusters[bySDK], entrant{name: jetStream.name, server: jetStreamCluster, client: &rig.NATSClient})
	callLimits := map[string]int{}
	for _, way := range messageInterfaces {
		callLimits[way] = 3 << 20
	}

	const transaction = 10
	all := []*feature{
		{name: "queue", dxp: dxpHub, interfaces: messageInterfaces, swept: messageInterfaces, peers: queues},
		{name: "topic", dxp: dxpHub, interfaces: messageInterfaces, swept: []string{bySDK, byAMQP}, ending: atSubscribers, peers: brokers(artemis, rabbitMQ)},
		{name: "selector", dxp: dxpHub, interfaces: messageInterfaces, swept: []string{byAMQP, byREST}, usage: rig.Usage{Selectors: true}, peers: brokers(artemis)},
		{name: "priority", dxp: dxpHub, interfaces: messageInterfaces, swept: []string{byAMQP}, usage: rig.Usage{Priorities: true}, peers: brokers(artemis, rabbitMQ)},
		{
			name: "transaction", dxp: dxpHub, interfaces: interfaces[:5], swept: []string{bySDK, byAMQP, bySTOMP}, usage: rig.Usage{Transaction: transaction},
			peers: brokers(artemis), largest: map[string]int{byREST: rig.BatchBytes / transaction},
		},
		{name: "request", dxp: dxpHub, interfaces: messageInterfaces, swept: []string{bySDK, byAMQP, byREST}, ending: atCaller, peers: calls, largest: callLimits},
		{name: "file", dxp: dxpFileHub, interfaces: interfaces, swept: []string{bySDK, byCLI, byREST, viaFTP, viaSFTP}, usage: rig.Usage{Files: true}, peers: files},
		{name: "publishing", dxp: dxpPublisher, interfaces: interfaces, swept: []string{bySDK}, usage: rig.Usage{Files: true}, ending: inFolder, peers: folders},
	}
	for _, kind := range []rig.DatabaseKind{rig.SQLite, rig.Postgres, rig.MariaDB} {
		all = append(all, &feature{
			name: kind.Name, dxp: dxpLoader(kind), interfaces: interfaces, swept: []string{bySDK}, usage: rig.Usage{Files: true},
			ending: inTable, peers: folders, kind: kind, database: bareDatabase(kind),
		})
	}
	all = append(all,
		&feature{name: "gateway", dxp: dxpGateway, interfaces: interfaces, swept: []string{bySDK}, peers: brokers(rabbitShovel)},
		&feature{name: "cluster", dxp: dxpCluster, interfaces: interfaces, swept: []string{bySDK}, peers: clusters})
	for _, r := range readers {
		all = append(all, &feature{name: r.name, interfaces: []string{byCLI}, swept: []string{byCLI}, reader: r})
	}
	return all
}
