package program

import (
	"os/exec"
	"strconv"
)

// killWithChildren has the end of a command's context kill its whole process tree.
func killWithChildren(cmd *exec.Cmd) {
	cmd.Cancel = func() error {
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	}
}
