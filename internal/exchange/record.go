package exchange

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"dxp/fault"
	"dxp/internal/audit"
	"dxp/internal/config"
)

// SignIn is the action of a sign-in, in the audit log.
const SignIn = "sign-in"

// Anybody can cause refusals, so past these rates they are only counted.
const (
	refusalBurst    = 100
	refusalInterval = 10 * time.Second
	summaryInterval = time.Minute
)

// auditor is the audit log, and what bounds it.
type auditor struct {
	*audit.Log
	refusals *rate.Limiter
	untold   atomic.Int64 // refusals that have no entry
	grown    chan struct{}
	logins   keyLogins
}

func (x *Exchange) openAudit() (err error) {
	x.audit.refusals, x.audit.grown = rate.NewLimiter(rate.Every(refusalInterval), refusalBurst), make(chan struct{}, 1)
	x.audit.Log, err = audit.Open(x, auditFiles{x})
	return err
}

// Through returns the session as it is for a client at an address, by a door such as portal. The
// audit log names both.
func (s *Session) Through(door, address string) *Session {
	through := *s
	through.door, through.address = door, address
	return &through
}

// Record adds a change to the audit log, with its outcome, and returns once that is durable. If it
// cannot, it sets the outcome. It is one line at the top of an operation that names its error:
//
//	defer session.Record(&err, "queue.purge", name, "selector", selector, "removed", &count)
//
// Details are pairs of a name and a value, which must be no secret. A pointer is followed at the
// end, and an empty text or a nil is left out.
func (s *Session) Record(outcome *error, action, target string, details ...any) {
	x := s.x
	e := audit.Entry{Who: s.name, Door: cmp.Or(s.door, "node"), From: s.address, Action: action, Target: target, Detail: describe(details), Outcome: audit.Done}
	if *outcome != nil {
		e.Outcome, e.Reason = audit.Failed, config.Screen()((*outcome).Error())
		if code := fault.CodeOf(*outcome); code == fault.Forbidden || code == fault.Unauthenticated {
			e.Outcome = audit.Refused
		}
		if (e.Outcome == audit.Refused || action == SignIn) && !x.audit.refusals.AllowN(x.Now(), 1) {
			x.audit.untold.Add(1)
			return
		}
	}
	if err := x.appendAudit(e); err != nil && *outcome == nil {
		*outcome = fault.New(fault.Unavailable, "this was done, but the audit log cannot record it: %v", err)
	}
}

func describe(details []any) string {
	var pairs []string
	for i := 0; i+1 < len(details); i += 2 {
		if value := reflect.Indirect(reflect.ValueOf(details[i+1])); value.IsValid() && fmt.Sprint(value) != "" {
			pairs = append(pairs, fmt.Sprintf("%v: %v", details[i], value))
		}
	}
	return strings.Join(pairs, "; ")
}

func (x *Exchange) appendAudit(e audit.Entry) error {
	defer raise(x.audit.grown)
	e.Time = x.Now()
	return x.audit.Append(e)
}

// keepAudit seals the log's parts, and tells of the refusals that were only counted.
func (x *Exchange) keepAudit(ctx context.Context) {
	ticker := time.NewTicker(summaryInterval)
	defer ticker.Stop()
	if err := (auditFiles{x}).share(ctx); err != nil && ctx.Err() == nil {
		x.Log.Warn("cannot give the cluster the older parts of the audit log", "error", err)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			x.summariseRefusals()
		case <-x.audit.grown:
		}
		if err := x.audit.Seal(ctx); err != nil && ctx.Err() == nil {
			x.Log.Warn("cannot move audit entries to a file, so they stay in the journal", "error", err)
		}
	}
}

func (x *Exchange) summariseRefusals() {
	if count := x.audit.untold.Swap(0); count > 0 {
		// It fails only when the node is stopping.
		_ = x.appendAudit(audit.Entry{Door: "node", Action: "audit.summary", Outcome: audit.Refused, Detail: fmt.Sprintf("further refusals: %d", count)})
	}
}

// SearchAudit visits entries of the audit log, newest first, until visit fails.
func (s *Session) SearchAudit(ctx context.Context, filter audit.Filter, visit func(audit.Entry) error) error {
	if err := s.Require(Administer); err != nil {
		return err
	}
	s.x.summariseRefusals()
	return s.x.audit.Search(ctx, filter, visit)
}

// ExportAudit gives write the whole audit log as it is stored, and returns a head that this reaches.
func (s *Session) ExportAudit(ctx context.Context, write func(lines []byte) error) (audit.Head, error) {
	if err := s.Require(Administer); err != nil {
		return audit.Head{}, err
	}
	return s.x.audit.Export(ctx, write)
}

// VerifyAudit checks the whole audit log, also against heads that were noted earlier, and returns its head.
func (s *Session) VerifyAudit(ctx context.Context, known ...audit.Head) (audit.Head, error) {
	if err := s.Require(Administer); err != nil {
		return audit.Head{}, err
	}
	return s.x.audit.Verify(ctx, known...)
}

// Put stores small values as Transaction.Store does, all or none. It works on a disk that refuses
// senders, since people must be able to sign in and make room.
func (x *Exchange) Put(values map[string][]byte) error {
	written := make(barrier)
	x.lock()
	x.flush()
	x.journal.Atomically(func() {
		for name, value := range values {
			x.broker.Set(settingValue+name, value)
		}
		x.flush()
	}, written)
	x.unlock()
	return x.await(context.Background(), written)
}
