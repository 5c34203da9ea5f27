package nettest

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
)

// ClaimAddress returns a free port on loopback, below those that the system lends to connections.
// The claim is the UDP port of that number. Until it is closed, no other caller, in any process,
// gets the address before its server starts or while that is stopped.
func ClaimAddress() (address string, claim io.Closer) {
	for {
		address := fmt.Sprint("127.0.0.1:", 10_000+rand.IntN(10_000))
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close() // nothing has connected
			return address, claim
		}
		_ = claim.Close()
	}
}
