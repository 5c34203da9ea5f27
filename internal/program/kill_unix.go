//go:build unix

package program

import (
	"os/exec"
	"syscall"
)

// killWithChildren has the end of a command's context kill its whole process group.
func killWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
