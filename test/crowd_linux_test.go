package test

import (
	"fmt"
	"net"
	"os"
	"slices"
	"testing"

	"dxp/bench/launch"
)

func TestAFloodOfConnectionsLeavesTheNodeItsFiles(t *testing.T) {
	t.Parallel()
	const files = 200
	s := newSite(t)
	s.Program = s.path(s.write("limited", fmt.Sprintf("#!/bin/sh\nulimit -n %d\nexec %q \"$@\"\n", files, program)))
	must(t, os.Chmod(s.Program, 0o700))
	addresses := []string{launch.FreeAddress(), launch.FreeAddress(), launch.FreeAddress(), launch.FreeAddress()}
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
	for _, address := range slices.Repeat(append(addresses, h.address()), files/2) {
		conn, err := net.Dial("tcp", address)
		must(t, err)
		defer func() { _ = conn.Close() }()
	}
	// Without the limit, the silent ones of FTP and SFTP would hold the node's files for a minute.
	h.dxp("put", "q", h.write("large", string(noise(1, 1<<20))), "--profile", h.key("modest")).ok()
	equal(t, h.queue("q").Messages, 1)
	if open := h.openFiles(); open > files*3/4 {
		t.Errorf("the node has %d files open", open)
	}
}

func (h *hub) openFiles() int {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", h.ID()))
	must(h.t, err)
	return len(open)
}
