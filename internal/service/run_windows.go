package service

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"
)

// Run answers the service manager, which has started this process, until work has ended.
func Run(name string, work Work) error {
	events, err := eventlog.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = events.Close() }()
	if err := svc.Run(name, &handler{name, work, eventWriter{events}}); err != nil {
		return fmt.Errorf("%w; only the service manager runs this command, so use 'service start'", err)
	}
	return nil
}

type handler struct {
	name string
	work Work
	log  io.Writer
}

// Execute implements svc.Handler. An exit code other than 0 has the manager restart the service.
func (h *handler) Execute(_ []string, requests <-chan svc.ChangeRequest, report chan<- svc.Status) (own bool, code uint32) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- h.run(ctx) }()
	// Recovering a large journal may take longer than the manager waits for a start.
	status := svc.Status{State: svc.Running, Accepts: svc.AcceptStop | svc.AcceptShutdown}
	for {
		report <- status
		select {
		case request := <-requests:
			if request.Cmd == svc.Stop || request.Cmd == svc.Shutdown {
				stop()
				status = svc.Status{State: svc.StopPending, WaitHint: uint32(changeTime / time.Millisecond)}
			}
		case err := <-ended:
			if err != nil {
				_, _ = fmt.Fprintf(h.log, "level=ERROR msg=%q", err.Error())
			}
			if ctx.Err() != nil {
				return false, 0
			}
			return true, 1
		}
	}
}

func (h *handler) run(ctx context.Context) error {
	s, err := loadSpec(h.name)
	if err != nil {
		return err
	}
	if s.EnvFile != "" {
		variables, err := LoadEnvironment(s.EnvFile)
		if err != nil {
			return err
		}
		for name, value := range variables {
			if err := os.Setenv(name, value); err != nil {
				return err
			}
		}
	}
	if err := os.Chdir(s.Dir); err != nil {
		return err
	}
	return h.work(ctx, s.Args, h.log)
}

// eventWriter makes an event of each line of a log.
type eventWriter struct{ events *eventlog.Log }

const (
	eventID  = 1
	maxEvent = 16 << 10
)

func (w eventWriter) Write(line []byte) (int, error) {
	text, write := strings.TrimSpace(string(line[:min(len(line), maxEvent)])), w.events.Info
	if _, level, _ := strings.Cut(text, "level="); strings.HasPrefix(level, "ERROR") {
		write = w.events.Error
	} else if strings.HasPrefix(level, "WARN") {
		write = w.events.Warning
	}
	return len(line), write(eventID, text)
}
