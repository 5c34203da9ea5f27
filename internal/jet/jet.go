// Package jet starts the embedded JetStream server that stores the journal, alone or in a cluster.
package jet

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// JournalStream is the name of the journal's stream.
const JournalStream = "journal"

const maxPayload = 16 << 20

// Server is one run of the engine. It syncs every write.
type Server struct {
	*server.Server
	// Trouble carries write errors, which the engine reports only to its log.
	Trouble chan error
}

// Start starts a server on a folder. Unless adjust says otherwise, it listens on no port.
func Start(dir string, log *slog.Logger, adjust func(*server.Options)) (*Server, error) {
	options := &server.Options{
		ServerName: "dxp",
		DontListen: true,
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   dir,
		SyncAlways: true,
		// The engine's own limit would refuse acknowledgements too, so the journal guards the disk instead.
		JetStreamMaxStore:      1 << 60,
		JetStreamMaxMemory:     1 << 30,
		DisableJetStreamBanner: true,
		MaxPayload:             maxPayload,
		MaxPending:             1 << 30,
		WriteDeadline:          time.Hour,
		PingInterval:           24 * time.Hour,
	}
	if adjust != nil {
		adjust(options)
	}
	inner, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	s := &Server{Server: inner, Trouble: make(chan error, 1)}
	inner.SetLogger(engineLog{log: log, trouble: s.Trouble, clustered: options.Cluster.Port != 0, stranger: &sync.Once{}}, false, false)
	if options.DontListen {
		inner.Start()
	} else if inner.Start(); !inner.ReadyForConnections(readyTime) {
		return nil, s.fail("it did not come up")
	}
	if options.JetStream && !inner.JetStreamEnabled() {
		return nil, s.fail("its store did not open")
	}
	return s, nil
}

const readyTime = 5 * time.Second

func (s *Server) fail(otherwise string) error {
	s.Stop()
	err := errors.New(otherwise)
	if len(s.Trouble) > 0 {
		err = <-s.Trouble
	}
	return fmt.Errorf("start the journal's engine: %w", err)
}

// Connect returns a connection within the process, which ends with the server.
func (s *Server) Connect(with ...nats.Option) (*nats.Conn, error) {
	// The smallest write buffer makes a publish skip the hop through the flushing goroutine.
	return nats.Connect("", append(with, nats.InProcessServer(s.Server), nats.NoReconnect(), nats.WriteBufferSize(1),
		nats.Timeout(30*time.Second), nats.FlusherTimeout(time.Hour), nats.PingInterval(24*time.Hour),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...) // whoever misses an answer asks again
}

// Stop returns once the server has let go of its folder.
func (s *Server) Stop() {
	s.Shutdown()
	s.WaitForShutdown()
}

type engineLog struct {
	log       *slog.Logger
	trouble   chan<- error
	clustered bool
	stranger  *sync.Once
}

func (engineLog) Noticef(string, ...any) {}
func (engineLog) Debugf(string, ...any)  {}
func (engineLog) Tracef(string, ...any)  {}

func (l engineLog) Warnf(format string, args ...any) {
	l.log.Debug("journal engine", "says", fmt.Sprintf(format, args...))
}

func (l engineLog) Errorf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if l.clustered && strings.Contains(text, "handshake error") && strings.Contains(text, "certificate") {
		l.stranger.Do(func() {
			l.log.Warn("a connection between members is refused: all need the same --cluster-key", "says", text)
		})
	}
	// It says so every second while a member is away, which the cluster reports once.
	if l.clustered && (strings.Contains(text, "connect to route") || strings.Contains(text, " - rid:")) {
		l.Warnf("%s", text)
		return
	}
	l.log.Warn("journal engine", "says", text)
	if strings.Contains(text, "write error") || strings.Contains(text, "out of resources") || strings.Contains(text, "will be DISABLED") {
		l.Fatalf("%s", text)
	}
}

func (l engineLog) Fatalf(format string, args ...any) {
	select {
	case l.trouble <- fmt.Errorf(format, args...):
	default:
	}
}
