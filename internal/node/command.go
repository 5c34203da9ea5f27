package node

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/netip"
	"time"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/config"
	"dxp/internal/endpoint/rest"
	"dxp/internal/exchange"
	"dxp/internal/wait"
)

// ClusterPath is where every member of a cluster, active or not, takes the administrator's commands.
const ClusterPath = "/v1/cluster"

// What a member can be asked to do.
const (
	doGreet   = "greet"
	doStatus  = "status"
	DoSwitch  = "switch"
	DoReplace = "replace"
)

const commandTime = 25 * time.Second

// question is put to the active member.
type question struct {
	Do           string
	Name, Secret string         // of the account that asks
	From         netip.Addr     // its address
	Certificate  []byte         // its own, if it has shown one
	Member       string         // that it is about
	Apply        *config.Source // with a greeting
}

// welcome answers a greeting.
type welcome struct {
	Authority []byte
	Profile   client.Profile // the administrator's
}

func (m *Member) mount(routes *http.ServeMux) {
	brake := auth.NewBrake()
	serve := func(do string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			q := questionOf(do, r)
			answer, err := m.command(r.Context(), q)
			if fault.CodeOf(err) == fault.Unauthenticated {
				delay, _ := brake.Fail(q.From, q.Name, time.Now())
				wait.Pause(r.Context(), delay)
			}
			if err != nil {
				rest.WriteProblem(w, err)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(answer) // the client has gone
		}
	}
	routes.Handle("GET "+ClusterPath, serve(doStatus))
	guard := http.NewCrossOriginProtection()
	routes.Handle("POST "+ClusterPath+"/"+DoSwitch, guard.Handler(serve(DoSwitch)))
	routes.Handle("POST "+ClusterPath+"/"+DoReplace, guard.Handler(serve(DoReplace)))
}

func questionOf(do string, r *http.Request) question {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // it is TCP's
	q := question{Do: do, From: from.Addr().Unmap(), Member: r.URL.Query().Get("member")}
	q.Name, q.Secret, _ = r.BasicAuth()
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		q.Certificate = r.TLS.PeerCertificates[0].Raw
	}
	return q
}

// command has the active member answer. While there is none, a member tells its own administrator how it sees things.
func (m *Member) command(ctx context.Context, q question) ([]byte, error) {
	text, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	if m.Active() != nil {
		return m.answerMember(text)
	}
	if _, found := m.cluster.OtherActive(); found {
		patience := commandTime
		if q.Do == doStatus {
			patience = time.Second
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if answer, err := m.cluster.Ask(ctx, text, patience); ctx.Err() == nil {
			return answer, err
		}
	}
	m.mu.Lock()
	own := m.secret != "" && subtle.ConstantTimeCompare([]byte(m.secret), []byte(q.Secret)) == 1
	m.mu.Unlock()
	if !own || q.Do != doStatus {
		return nil, fault.New(fault.Unavailable, "no member is active; 'dxp cluster status' with a member's own admin.json shows how that one sees the others")
	}
	return json.Marshal(m.Status())
}

// answerMember answers a question while this member is active.
func (m *Member) answerMember(text []byte) ([]byte, error) {
	var q question
	n := m.Active()
	if err := json.Unmarshal(text, &q); err != nil || n == nil {
		return nil, cmp.Or[error](err, fault.New(fault.Unavailable, "the active member is changing"))
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandTime)
	defer cancel()
	if q.Do == doGreet {
		return m.welcome(ctx, n, q)
	}
	chain, _ := x509.ParseCertificates(q.Certificate) // TLS has read it before
	session, err := n.Exchange.RelayedCaller("rest", q.From, chain).Login(q.Name, q.Secret)
	if err == nil {
		err = session.Require(exchange.View)
	}
	if err != nil {
		return nil, err
	}
	switch q.Do {
	case DoSwitch:
		successor, err := m.SwitchFor(session, q.Member)
		if err != nil {
			return nil, err
		}
		return json.Marshal(successor)
	case DoReplace:
		if err := m.replace(ctx, n.Exchange, session, q.Member); err != nil {
			return nil, err
		}
	}
	return json.Marshal(m.Status())
}

// welcome needs no credentials, since only a holder of the cluster's key can greet.
func (m *Member) welcome(ctx context.Context, n *Node, q question) ([]byte, error) {
	x := n.Exchange
	err := m.storeRoster(ctx, x, "")
	if err == nil && q.Apply != nil {
		_, err = x.System().Apply(ctx, *q.Apply, exchange.ApplyOptions{})
	}
	w := welcome{Authority: x.StoredAuthority(), Profile: client.Profile{URLs: m.urls(x), Name: config.Admin, CA: n.Admin.CA}}
	if err == nil {
		w.Profile.Secret, err = adminSecret(x, q.Secret)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(w)
}
