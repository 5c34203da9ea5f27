//go:build peers

package test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"dxp/bench/launch"
)

const machineDisk = 384 << 20

// machines is a cluster whose members each have a network namespace and a disk of their own.
type machines struct {
	*trio
	gate string // the test's own address on their network
}

func privileged(t *testing.T, args ...string) {
	t.Helper()
	if _, err := launch.Output(exec.Command(args[0], args[1:]...)); err != nil {
		t.Fatalf("%q needs root, and iproute2: %v", args, err)
	}
}

func newMachines(s *site) *machines {
	t, number := s.t, rand.IntN(1<<16)
	ip := func(format string, values ...any) {
		privileged(t, strings.Fields("ip "+fmt.Sprintf(format, values...))...)
	}
	// The range is the one that is set aside for tests of networks.
	address := func(i int) string { return fmt.Sprintf("198.19.%d.%d", number>>8, number&0xf8+i+1) }
	bridge, hosts := fmt.Sprintf("dxp%04x", number), []string{address(0), address(1), address(2)}
	ip("link add %s up type bridge", bridge)
	t.Cleanup(func() { ip("link delete %s", bridge) })
	ip("address add %s/29 dev %s", address(3), bridge)
	c := &machines{newTrio(s, hosts...), address(3)}
	for i, m := range c.Members {
		space := fmt.Sprint(bridge, "-", i)
		ip("netns add %s", space)
		t.Cleanup(func() { ip("netns delete %s", space) })
		ip("link add %s up master %s type veth peer name eth0 netns %[1]s", space, bridge)
		t.Cleanup(func() { ip("link delete %s", space) })
		ip("-n %s address add %s/29 dev eth0", space, hosts[i])
		ip("-n %s link set eth0 up", space)
		ip("-n %s link set lo up", space)
		privileged(t, "mount", "-t", "tmpfs", "-o", fmt.Sprintf("size=%d,mode=700", machineDisk), "tmpfs", m.Data())
		t.Cleanup(func() { privileged(t, "umount", m.Data()) })
		m.Through, m.Flags = []string{"ip", "netns", "exec", space}, append(m.Flags, "--advertise", hosts[i])
	}
	t.Cleanup(c.Kill) // before their disks go
	return c
}

// relay makes a server on the test's loopback reachable for the members, and returns the address for them.
func (c *machines) relay(server string) string {
	listener, err := net.Listen("tcp", c.gate+":0")
	must(c.t, err)
	c.t.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either way, it is over
		_ = to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", server); err == nil {
				go pass(near, far)
				go pass(far, near)
			} else {
				_ = near.Close()
			}
		}
	}()
	return listener.Addr().String()
}

// cut drops what one member sends to another.
func (c *machines) cut(from, to *launch.Member) (mend func()) {
	host, _, _ := net.SplitHostPort(to.Name) // it has a port
	route := func(action string) {
		privileged(c.t, "ip", "-n", from.Through[len(from.Through)-1], "route", action, "blackhole", host)
	}
	route("add")
	return func() { route("delete") }
}

// isolate cuts a member off from the other two, but not from its clients.
func (c *machines) isolate(m *launch.Member, sending, receiving bool) (mend func()) {
	var mends []func()
	for _, other := range c.Members {
		if other != m && sending {
			mends = append(mends, c.cut(m, other))
		}
		if other != m && receiving {
			mends = append(mends, c.cut(other, m))
		}
	}
	return func() {
		for _, mend := range mends {
			mend()
		}
	}
}

func (c *machines) freeze(m *launch.Member) (thaw func()) {
	must(c.t, syscall.Kill(m.ID(), syscall.SIGSTOP))
	return func() { must(c.t, syscall.Kill(m.ID(), syscall.SIGCONT)) }
}

func (c *machines) kill(m *launch.Member) (restart func()) {
	m.Kill()
	return func() { must(c.t, m.Start(c.t.Context())) }
}

// fill takes every byte that is left on a member's disk.
func (c *machines) fill(m *launch.Member) (free func()) {
	file, err := os.Create(filepath.Join(m.Data(), "another-program"))
	must(c.t, err)
	for size, step := int64(0), int64(16<<20); step >= 4096; {
		if err := syscall.Fallocate(int(file.Fd()), 0, size, step); errors.Is(err, syscall.ENOSPC) {
			step /= 2
		} else if !errors.Is(err, syscall.EINTR) {
			must(c.t, err)
			size += step
		}
	}
	return func() { must(c.t, errors.Join(file.Close(), os.Remove(file.Name()))) }
}

// damage overwrites some bytes in one of the blocks that a stopped member has of the logs.
func (c *machines) damage(m *launch.Member, random *rand.Rand) {
	blocks, err := filepath.Glob(filepath.Join(m.Data(), "cluster/jetstream/*/streams/*/msgs/*.blk"))
	must(c.t, err)
	if len(blocks) == 0 {
		c.t.Fatalf("%s has no blocks", m.Name)
	}
	path := blocks[random.IntN(len(blocks))]
	content, err := os.ReadFile(path)
	must(c.t, err)
	copy(content[int(random.Float64()*float64(len(content))):], noise(random.Uint64(), 64))
	must(c.t, os.WriteFile(path, content, 0o600))
}

// wipe gives a stopped member an empty disk.
func (c *machines) wipe(m *launch.Member) {
	entries, err := os.ReadDir(m.Data())
	must(c.t, err)
	for _, entry := range entries {
		must(c.t, os.RemoveAll(filepath.Join(m.Data(), entry.Name())))
	}
}
