package node

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"dxp/client"
	"dxp/internal/auth"
	"dxp/internal/config"
	"dxp/internal/disk"
	"dxp/internal/endpoint"
	"dxp/internal/exchange"
	"dxp/internal/wait"
)

// greetInterval is how often a standby renews what it knows from the active member.
const greetInterval = 30 * time.Second

// standBy returns once this member has taken the journal over, which a witness never does.
func (m *Member) standBy(ctx context.Context) (x *exchange.Exchange, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	waiting, end := context.WithCancel(ctx)
	var attending sync.WaitGroup
	attending.Go(func() {
		if err := m.attend(waiting); waiting.Err() == nil {
			fail(err)
		}
	})
	if m.options.Cluster.Witness {
		<-ctx.Done()
		err = ctx.Err()
	} else {
		x, err = exchange.OpenContext(ctx, m.options.Options)
	}
	end()
	attending.Wait()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	fail(nil)
	return x, err
}

// attend answers on the member's port while it stands by, and keeps in touch with the active member.
func (m *Member) attend(ctx context.Context) error {
	d, stop, err := m.serveStandby()
	if err != nil {
		return err
	}
	defer func() { stop() }()
	for {
		w, err := m.greet(ctx)
		if err != nil {
			return err
		}
		authority, err := auth.LoadAuthority(w.Authority)
		if err != nil {
			return err
		}
		m.mu.Lock()
		renewed := authority.Certificate() != m.authority.Certificate()
		m.toApply, m.authority, m.secret = nil, authority, w.Profile.Secret
		m.mu.Unlock()
		if renewed {
			stop()
			var restarted func()
			if d, restarted, err = m.serveStandby(); err != nil {
				return err
			}
			stop = restarted
		}
		w.Profile.URLs = withFirst(d.adminURLs(m.options.Security, m.URL), w.Profile.URLs)
		if old, _ := client.LoadProfile(m.profilePath()); !bytes.Equal(old.JSON(), w.Profile.JSON()) {
			if err := disk.WriteFile(m.profilePath(), bytes.NewReader(w.Profile.JSON()), 0o600); err != nil {
				m.log.Warn("cannot write the administrator's profile", "error", err)
			}
		}
		if !wait.Pause(ctx, greetInterval) {
			return ctx.Err()
		}
	}
}

func (m *Member) profilePath() string { return filepath.Join(m.options.Dir, AdminProfile) }

// greet waits for an active member. That applies this one's --apply, which thus happens at its
// start, as on a single node, and not at some later takeover.
func (m *Member) greet(ctx context.Context) (w welcome, err error) {
	old, _ := client.LoadProfile(m.profilePath()) // an unreadable one is replaced
	m.mu.Lock()
	q := question{Do: doGreet, Name: config.Admin, Secret: old.Secret, Apply: m.toApply}
	if m.secret == "" {
		m.secret = old.Secret
	}
	m.mu.Unlock()
	text, err := json.Marshal(q)
	if err == nil {
		text, err = m.cluster.Ask(ctx, text, time.Second)
	}
	if err == nil {
		err = json.Unmarshal(text, &w)
	}
	return w, err
}

// secure is protect for a standby, and returns a profile with the door's URL. A standby has so few
// clients that it can look for renewed files at each handshake.
func (d *door) secure(s Security, advertise string, authority *auth.Authority) (client.Profile, error) {
	first, err := s.readFiles(nil)
	if err != nil {
		return client.Profile{}, err
	}
	url, _ := d.protect(s, advertise, func(names []string) certifier {
		if first.pair == nil {
			return authority.ServerCertificates(names)
		}
		return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			now, _ := s.readFiles(first) // they may be half written
			return cmp.Or(now, first).pair, nil
		}
	})
	if d.tls != nil {
		d.tls.ClientAuth, d.tls.ClientCAs = tls.RequestClientCert, authority.Pool()
	}
	return client.Profile{URLs: []string{url}}, nil
}

// serveStandby turns RPC connections away, so that their clients try the next member.
func (m *Member) serveStandby() (d *door, stop func(), err error) {
	d = m.options.gates["listen"].door()
	m.mu.Lock()
	authority := m.authority
	m.mu.Unlock()
	if _, err := d.secure(m.options.Security, m.options.Advertise, authority); err != nil {
		return nil, nil, err
	}
	routes := http.NewServeMux()
	m.mount(routes)
	routes.HandleFunc("GET /healthz", serveHealth)
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		why := "this member is not active, and nor is any other yet"
		if active, found := m.cluster.OtherActive(); found {
			why = fmt.Sprintf("this member is not active: %s is", active.URL)
		}
		w.Header().Set("Connection", "close")
		w.Header().Set("Retry-After", "1")
		http.Error(w, why, http.StatusServiceUnavailable)
	})
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: endpoint.LoginTime, IdleTimeout: endpoint.LoginTime, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(m.log.Handler(), slog.LevelDebug),
	}
	life, end := context.WithCancel(context.Background())
	d.serve(func(rpc net.Listener) error {
		context.AfterFunc(life, func() { _ = rpc.Close() })
		accept(rpc, m.log, func(conn net.Conn) { _ = conn.Close() })
		return nil
	}, server.Serve, m.log)
	return d, func() {
		d.close()
		end()
		_ = server.Close() // its clients ask again
	}, nil
}
