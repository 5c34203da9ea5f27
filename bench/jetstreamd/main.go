// Command jetstreamd is a stock NATS JetStream server on loopback, for the benchmark to measure.
// It prints its URL once it serves.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/netip"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

func main() {
	synced := flag.Bool("sync", false, "sync every write, as with sync_interval: always")
	member := flag.String("member", "", "its address in a cluster, which is also its name")
	members := flag.String("members", "", "the addresses of all that cluster's members, with commas between them")
	flag.Parse()
	options := &server.Options{
		Host:       "127.0.0.1",
		Port:       server.RANDOM_PORT,
		JetStream:  true,
		StoreDir:   "jetstream",
		SyncAlways: *synced,
		MaxPayload: 16 << 20,
		MaxPending: 1 << 30, // or it cuts off a consumer that has pulled many large messages
	}
	if *member != "" {
		address, err := netip.ParseAddrPort(*member)
		if err != nil {
			log.Fatal(err)
		}
		options.ServerName, options.StoreDir = *member, fmt.Sprint("jetstream-", address.Port())
		options.Cluster = server.ClusterOpts{Name: "bench", Host: address.Addr().String(), Port: int(address.Port())}
		options.Routes = server.RoutesFromStr("nats://" + strings.ReplaceAll(*members, ",", ",nats://"))
	}
	s, err := server.NewServer(options)
	if err != nil {
		log.Fatal(err)
	}
	s.ConfigureLogger()
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		log.Fatal("the server did not become ready")
	}
	fmt.Println(s.ClientURL())
	s.WaitForShutdown()
}
