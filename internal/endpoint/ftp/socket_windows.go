package ftp

import (
	"net"
	"syscall"
)

func inlineUrgentData(fd uintptr) {
	const soOOBInline = 0x100
	_ = syscall.SetsockoptInt(syscall.Handle(fd), syscall.SOL_SOCKET, soOOBInline, 1)
}

// mayHaveInput cannot tell here, so its caller has to wait and see.
func mayHaveInput(net.Conn) bool { return true }
