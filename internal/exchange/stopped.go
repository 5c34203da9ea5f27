package exchange

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"dxp/fault"
	"dxp/internal/audit"
	"dxp/internal/auth"
	"dxp/internal/blob"
	"dxp/internal/broker"
	"dxp/internal/cluster"
	"dxp/internal/damage"
	"dxp/internal/journal"
	"dxp/message"
)

// settingAuditBroken says that a salvage has told of a break in the audit log, which stays broken.
const settingAuditBroken = "audit broken"

// Stopped is the data folder of a node that is not running, which may be damaged. It holds the
// folder's lock, and writes nothing. It is for one goroutine.
type Stopped struct {
	// Member is set for a cluster's, of which nothing is known but the Findings.
	Member bool
	// Findings are the damage. What they have cost is no longer in the state.
	Findings []damage.Finding

	x        *Exchange // that has only a broker and blobs, to read
	locks    []*flock.Flock
	survey   *journal.Survey
	findings map[any]int // the index of the one for a gap, or for a blob
}

// Examine reads and checks the journal, and all of the exchange's own files that it names.
func Examine(ctx context.Context, options Options) (_ *Stopped, err error) {
	options.Log = slog.New(slog.DiscardHandler)
	s := &Stopped{findings: map[any]int{}, x: &Exchange{
		Options: options, broker: broker.New(), blobs: blob.Inspect(filepath.Join(options.Dir, blobsName), options.Vault),
	}}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if s.Member, err = options.has(ClusterName); err != nil {
		return nil, err
	} else if s.Member {
		return s, s.examineMember()
	} else if !options.Seeds() {
		return nil, fault.New(fault.NotFound, "%s is not a node's data folder: name that with --data", options.Dir)
	}
	if err := s.lock(options.Dir); err != nil {
		return nil, err
	}
	if s.survey, err = journal.OpenSurvey(filepath.Join(options.Dir, journalName), options.Vault); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{s.checkKey, s.replay, s.checkMessages, s.checkAudit, s.checkPartials} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	s.Findings = append(s.Findings, s.survey.Rest()...)
	return s, nil
}

func (s *Stopped) lock(dir string) error {
	lock := flock.New(filepath.Join(dir, "lock"))
	switch locked, err := lock.TryLock(); {
	case errors.Is(err, syscall.EROFS): // where no node can run
	case err != nil:
		return err
	case !locked:
		return fault.New(fault.Conflict, "a node is using %s: stop it first", s.x.Dir)
	}
	s.locks = append(s.locks, lock)
	return nil
}

// Close lets go of the folder.
func (s *Stopped) Close() {
	if s.survey != nil {
		s.survey.Close()
	}
	for _, lock := range s.locks {
		_ = lock.Unlock() // the end of the process does that too
	}
}

func (s *Stopped) examineMember() error {
	dir := filepath.Join(s.x.Dir, ClusterName)
	err := s.lock(dir)
	if err == nil {
		err = cluster.Verify(dir)
	}
	if fault.CodeOf(err) == fault.Damaged {
		s.Findings, err = append(s.Findings, damage.Finding{Path: dir, Problem: err.Error(), Effect: "nothing is lost while another member is sound"}), nil
	}
	return err
}

// checkKey tells a wrong key from a damaged proof of the right one.
func (s *Stopped) checkKey(context.Context) error {
	err := s.x.checkFolder()
	if unfinished, _ := s.x.has(UnfinishedName); err == nil || unfinished || s.x.Vault == nil || !s.survey.KeyFits() {
		return err
	}
	s.Findings = append(s.Findings, damage.Finding{
		Path: filepath.Join(s.x.Dir, proofName), Problem: "it is missing or does not fit the key, although the journal does", Effect: damage.NoLoss,
	})
	return nil
}

// replay gives a state that has lost its identity a new one.
func (s *Stopped) replay(context.Context) error {
	if err := s.survey.Replay(salvager{replayed{s.x.broker}, s}); err != nil {
		return err
	}
	b := s.x.broker
	if b.Setting(settingIncarnation) == nil {
		b.Set(settingIncarnation, newIncarnation())
	}
	if b.Setting(settingAuthority) == nil {
		authority, err := auth.NewAuthority()
		if err != nil {
			return err
		}
		b.Set(settingAuthority, authority)
	}
	if err := applyOwn(b); err != nil {
		return err
	}
	s.x.readEras()
	return nil
}

func (s *Stopped) checkAudit(ctx context.Context) error {
	var err error
	if s.x.audit.Log, err = audit.Open(replayed{s.x.broker}, auditFiles{s.x}); err != nil || s.x.broker.Setting(settingAuditBroken) != nil {
		return err
	}
	_, err = s.x.audit.Verify(ctx)
	if _, ofTheSystem := errors.AsType[*fs.PathError](err); err == nil || ofTheSystem || ctx.Err() != nil {
		return err
	}
	s.Findings = append(s.Findings, damage.Finding{
		Path: filepath.Join(s.x.Dir, auditName), Problem: err.Error(), Effect: "'dxp audit verify' will always show this break",
	})
	s.x.broker.Set(settingAuditBroken, []byte{1})
	return applyOwn(s.x.broker)
}

func (s *Stopped) checkPartials(context.Context) error {
	findings, err := s.x.blobs.CheckPartials(filepath.Join(s.x.Dir, "partials"))
	s.Findings = append(s.Findings, findings...)
	return err
}

// Stored is Exchange.Stored.
func (s *Stopped) Stored(name string) []byte { return s.x.broker.Setting(settingValue + name) }

// StoredUnder is Exchange.StoredUnder.
func (s *Stopped) StoredUnder(prefix string) map[string][]byte {
	return maps.Collect(s.x.broker.Settings(settingValue + prefix))
}

// Forget leaves a stored value out of what Backup gives.
func (s *Stopped) Forget(name string) error {
	s.x.broker.Set(settingValue+name, nil)
	return applyOwn(s.x.broker)
}

// Incarnation is Exchange.Incarnation.
func (s *Stopped) Incarnation() message.Incarnation { return s.x.incarnation }

// Messages counts those that are sound, once for each queue.
func (s *Stopped) Messages() (count int) {
	for at := range s.x.broker.Placements() {
		if isMessage(at) {
			count++
		}
	}
	return count
}

// Backup is Exchange.Backup for all that is sound.
func (s *Stopped) Backup(ctx context.Context, add func(name string, content io.Reader) error) error {
	x := s.x
	all := &snapshot{placed: s.placements(), bodies: map[message.Blob]uint64{}}
	err := add(partState, io.MultiReader(bytes.NewReader([]byte{journal.FormatVersion}), bytes.NewReader(x.broker.Snapshot())))
	if err == nil {
		err = x.backUpEnvelopes(ctx, s.newReader(), all, add)
	}
	for body := range all.bodies {
		if err == nil && x.broker.Owns(body.Number) {
			err = x.backUpBody(ctx, body, add)
		}
	}
	if err != nil {
		return err
	}
	return auditFiles{x}.backUp(ctx, add)
}

func (s *Stopped) newReader() *reader {
	return &reader{x: s.x, records: s.survey, packs: s.x.blobs.Packs()}
}
