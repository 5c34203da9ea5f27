//go:build peers

package test

import (
	"fmt"
	"os"
	"testing"
)

func TestSFTPStopsShortOfTheDisksReserve(t *testing.T) {
	small, _ := startOnSmallVolume(t)
	small.Kill()
	h := small.serveSFTP()
	c, _ := h.connect()
	must(t, writeBySFTP(c, "/send/in/first", os.O_TRUNC, []byte("kept")))
	contains(t, fmt.Sprint(writeBySFTP(c, "/home/large", os.O_TRUNC, make([]byte, volumeSize))), "disk is full")
	h.wantOnly("first", []byte("kept"))
	must(t, c.Remove("/home/large"))
	must(t, writeBySFTP(c, "/send/in/second", os.O_TRUNC, noise(1, 1<<20)))
	h.wantOnly("second", noise(1, 1<<20))
}
