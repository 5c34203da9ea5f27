//go:build unix

package ftp

import (
	"net"

	"golang.org/x/sys/unix"
)

func inlineUrgentData(fd uintptr) {
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_OOBINLINE, 1)
}

// mayHaveInput reports whether a read could return at once, with bytes or with the end.
func mayHaveInput(conn net.Conn) bool {
	ready := true
	onSocket(conn, func(fd uintptr) {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		ready = n > 0 || err != nil
	})
	return ready
}
