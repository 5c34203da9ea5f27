package exchange

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"

	"dxp/fault"
	"dxp/internal/blob"
	"dxp/internal/broker"
	"dxp/internal/codec"
	"dxp/internal/disk"
	"dxp/internal/jet"
	"dxp/internal/journal"
)

const (
	// maxBackupPart is more than a full pack with its list of messages, or a part of the audit log.
	maxBackupPart = 128 << 20
	// stateGrowth is about how much more memory than its stored form the broker's state takes to restore.
	stateGrowth = 8
)

// Restorer builds an exchange's data from the parts that Backup gave.
type Restorer struct {
	options Options
	blobs   *blob.Store // nil if nothing is written
	broker  *broker.Broker
	bodies  map[uint64]int64 // the sizes of those that have come
	packs   map[uint64]int64
	toCome  int // messages that the index has, and no pack yet

	maxState, maxPart int64
}

// NewRestorer writes into the empty folder options.Dir. With no Dir it only checks the parts.
func NewRestorer(options Options) (r *Restorer, err error) {
	r = &Restorer{options: options, bodies: map[uint64]int64{}, packs: map[uint64]int64{}}
	r.maxState, r.maxPart = cmp.Or(jet.MachineMemory()/stateGrowth, 1<<30), maxBackupPart
	if options.Dir == "" {
		return r, nil
	}
	if err := options.markEncrypted(); err != nil {
		return nil, err
	}
	r.blobs, err = blob.Open(filepath.Join(options.Dir, blobsName), options.Vault, func(uint64) bool { return true })
	return r, err
}

func unsound(what string) error { return fault.New(fault.Damaged, "the backup is damaged: %s", what) }

// Add takes the next part.
func (r *Restorer) Add(name string, content io.Reader) error {
	if (name == partState) != (r.broker == nil) {
		return unsound("its parts are out of order")
	}
	if hex, isBody := strings.CutPrefix(name, partBody); isBody {
		return r.addBody(hex, content)
	}
	limit := r.maxPart
	if name == partState {
		limit = r.maxState
	}
	data, err := io.ReadAll(io.LimitReader(content, limit+1))
	switch tooLarge := int64(len(data)) > limit; {
	case err != nil:
		return err
	case tooLarge && name == partState:
		return fault.New(fault.TooLarge, "the backup's index of messages is past %d MiB, and needs more memory than this machine has: use a larger one", limit>>20)
	case tooLarge:
		return unsound("it has a part that is larger than any that dxp writes")
	case name == partState && len(data) > 0:
		return r.addState(data[0], data[1:])
	case name == partPack:
		return r.addPack(data)
	case strings.HasPrefix(name, partAudit):
		return r.addAudit(strings.TrimPrefix(name, partAudit), data)
	}
	return unsound("it has a part " + strconv.Quote(name))
}

func (r *Restorer) addState(version byte, state []byte) error {
	if err := disk.CheckVersion("the backup's data", int(version), journal.FormatVersion); err != nil {
		return err
	}
	r.broker = broker.New()
	if r.broker.Restore(state) != nil || len(r.broker.Setting(settingIncarnation)) != incarnationSize {
		return unsound("its index of messages is unreadable")
	}
	r.toCome = r.broker.Entries()
	return nil
}

func (r *Restorer) addPack(data []byte) (err error) {
	in := codec.NewReader(data)
	count := in.Count()
	if r.toCome -= count; count == 0 || count > maxPacked || r.toCome < 0 {
		return unsound("a list of messages does not fit its index")
	}
	moved := make([]broker.Placed, count)
	for i := range moved {
		moved[i] = broker.Placed{Queue: in.Text(), Seq: in.Uint(), Location: broker.Location{Offset: uint32(in.Uint())}}
	}
	content := in.Fixed(in.Len())
	for _, m := range moved {
		if at, found := r.broker.Locate(m.Queue, m.Seq); !found || in.Err() != nil || !blob.HasItem(content, m.Offset, at.Size) {
			return unsound("a message does not match its checksum")
		}
	}
	number := uint64(len(r.packs) + 1)
	if r.blobs != nil {
		if number, err = r.blobs.WritePack(content); err != nil {
			return err
		}
	}
	r.packs[number] = int64(len(content))
	r.broker.Pack(number, int64(len(content)), moved)
	return applyOwn(r.broker)
}

// applyOwn applies what a broker without a journal has asked to have written.
func applyOwn(b *broker.Broker) error {
	for _, ops := range b.Flush().Ops {
		if err := b.Apply(0, ops, 0, len(ops), nil); err != nil {
			return err
		}
	}
	return nil
}

func (r *Restorer) addBody(hex string, content io.Reader) error {
	number, err := strconv.ParseUint(hex, 16, 64)
	if err != nil || !r.broker.Owns(number) {
		return unsound("it has a body of no message")
	}
	counted := readerFunc(func(p []byte) (int, error) {
		n, err := content.Read(p)
		r.bodies[number] += int64(n)
		return n, err
	})
	if r.blobs == nil {
		_, err = io.Copy(io.Discard, counted)
		return err
	}
	return r.blobs.Put(number, counted)
}

// Finish checks that every message has come whole, writes the journal of a node with a new
// incarnation, and says how many messages it has.
func (r *Restorer) Finish() (messages int, err error) {
	if r.broker == nil {
		return 0, unsound("it has no index of messages")
	}
	for at := range r.broker.Placements() {
		if pack, packed := at.Pack(); !packed || r.packs[pack] == 0 {
			return 0, unsound("a message is missing")
		}
		if isMessage(at) {
			messages++
		}
	}
	for number, size := range r.broker.Bodies() {
		if r.bodies[number] != size {
			return 0, unsound("a message's body is missing")
		}
	}
	if r.blobs == nil {
		return messages, nil
	}
	reincarnate(r.broker)
	if err := applyOwn(r.broker); err != nil {
		return 0, err
	}
	j, err := journal.Open(context.Background(), filepath.Join(r.options.Dir, journalName), blank{}, journal.Options{Log: slog.New(slog.DiscardHandler), Vault: r.options.Vault})
	if err != nil {
		return 0, err
	}
	return messages, errors.Join(j.Checkpoint(0, r.broker.Snapshot()), j.Close())
}

// blank is the machine of a journal that has no operations yet.
type blank struct{}

func (blank) Restore([]byte) error                       { return nil }
func (blank) Apply(uint64, []byte, []journal.Part) error { return nil }
func (blank) OldestRecord() uint64                       { return 0 }
