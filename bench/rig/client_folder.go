package rig

import (
	"errors"
	"os"
	"os/exec"

	"dxp/bench/launch"
)

// FolderSender runs a command that sends the files of a folder, which is new each time.
type FolderSender struct {
	round   *Round
	command func(dir string, names []string) *exec.Cmd
	dir     string
	names   []string
	Peak    float64 // the command's memory, in MB
}

func newFolderSender(b *Broker, command func(dir string, names []string) *exec.Cmd) (Sender, error) {
	return &FolderSender{round: b.Clients, command: command}, nil
}

// Stage writes the files.
func (s *FolderSender) Stage(bodies [][]byte) (err error) {
	if s.dir, err = os.MkdirTemp(s.round.Dir, "out"); err != nil {
		return err
	}
	s.names = nil
	for _, body := range bodies {
		s.names = append(s.names, fileName(body))
	}
	return Folder(s.dir).Send(bodies, 0)
}

// Send runs the command on the files that are staged.
func (s *FolderSender) Send([][]byte, int) error {
	cmd := s.command(s.dir, s.names)
	used, err := RunWatched(cmd)
	s.Peak = max(s.Peak, used.Peak)
	return err
}

// Finish has nothing to wait for.
func (*FolderSender) Finish() error { return nil }

// folderReceiver runs a command that moves files to a folder. They are checked once the clock has stopped.
type folderReceiver struct {
	Folder
	command func(dir string, files int) (*exec.Cmd, error)
}

func newFolderReceiver(b *Broker, command func(dir string, files int) (*exec.Cmd, error)) (Receiver, error) {
	dir, err := os.MkdirTemp(b.Clients.Dir, "in")
	return &folderReceiver{Folder(dir), command}, err
}

func (r *folderReceiver) Take(files int, _ *Workload) error {
	cmd, err := r.command(string(r.Folder), files)
	if err == nil {
		_, err = launch.Output(cmd)
	}
	return err
}

// Folder is a client that reads and writes a folder on this machine.
type Folder string

// Send writes each body as a file.
func (f Folder) Send(bodies [][]byte, _ int) error {
	for _, body := range bodies {
		if err := os.WriteFile(string(f)+"/"+fileName(body), body, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Names lists it in no order.
func (f Folder) Names() ([]string, error) {
	dir, err := os.Open(string(f))
	if err != nil {
		return nil, err
	}
	names, err := dir.Readdirnames(0)
	return names, errors.Join(err, dir.Close())
}

// Take has nothing to fetch.
func (Folder) Take(int, *Workload) error { return nil }

// Check gives w every file, and removes it.
func (f Folder) Check(w *Workload) error {
	names, err := f.Names()
	for i := 0; i < len(names) && err == nil; i++ {
		var body []byte
		if body, err = os.ReadFile(string(f) + "/" + names[i]); err == nil {
			err = errors.Join(w.Receive(body), os.Remove(string(f)+"/"+names[i]))
		}
	}
	return err
}

// Finish has nothing to wait for.
func (Folder) Finish() error { return nil }
