package test

import (
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"dxp/internal/nodetest"
)

func TestAFloodOfConnectionsLeavesTheNodeItsFiles(t *testing.T) {
	t.Parallel()
	const files = 200
	s := newSite(t)
	s.Program = s.path(s.write("limited", fmt.Sprintf("#!/bin/sh\nulimit -n %d\nexec %q \"$@\"\n", files, program)))
	must(t, os.Chmod(s.Program, 0o700))
	addresses := []string{nodetest.FreeAddress(t), nodetest.FreeAddress(t), nodetest.FreeAddress(t), nodetest.FreeAddress(t)}
	h := s.serve("queues: {q: {}}\napps: {greedy: {send: [q]}, modest: {send: [q]}}",
		"--amqp", addresses[0], "--stomp", addresses[1], "--ftp", addresses[2], "--sftp", addresses[3])

	greedy := h.profileOf("greedy")
	for i := range files/4 + 1 {
		conn, err := net.Dial("tcp", addresses[1])
		must(t, err)
		defer func() { _ = conn.Close() }()
		if _, err = logInBySTOMP(conn, greedy); i < files/4 {
			must(t, err)
		} else {
			contains(t, fmt.Sprint(err), "greedy has 50 connections")
		}
	}
	flood := slices.Repeat(append(addresses, h.address()), files/2)
	var closed atomic.Int64
	for _, address := range flood {
		conn, err := net.Dial("tcp", address)
		must(t, err)
		defer func() { _ = conn.Close() }()
		go func() {
			_, _ = io.Copy(io.Discard, conn) // until it ends, in whatever way
			closed.Add(1)
		}()
	}
	// Without the limit, the silent ones of FTP and SFTP would fill the node's files for a minute, twice over.
	h.await("only as many strangers are left as have room", func() bool { return int(closed.Load()) >= len(flood)-files/4 })
	h.dxp("put", "q", h.write("large", string(noise(1, 1<<20))), "--profile", h.key("modest")).ok()
	equal(t, h.queue("q").Messages, 1)
	h.await("a quarter of the files are free", func() bool { return h.openFiles() <= files*3/4 })
}

func (h *hub) openFiles() int {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", h.ID()))
	must(h.t, err)
	return len(open)
}
