package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"dxp/fault"
	"dxp/internal/jet"
)

const (
	streamName = jet.JournalStream
	// A checkpoint's closing record has a subject of its own, so that the last one can be looked up.
	subjectRecord     = "j.record"
	subjectCheckpoint = "j.checkpoint"
	identityKey       = "dxp.identity"

	engineTimeout = 30 * time.Second
)

// errFenced is why a journal stops when another writer has taken it over.
var errFenced = fault.New(fault.Unavailable, "another writer has taken over the journal")

// engine is a connection to one run of the embedded JetStream server.
type engine struct {
	server   *jet.Server // nil in a cluster, whose member has it
	conn     *nats.Conn
	js       jetstream.JetStream
	stream   jetstream.Stream // nil until found or created
	patience time.Duration    // for the answer to a takeover
	trouble  <-chan error
	names    *blockNames // nil in a cluster

	acks    chan *nats.Msg
	answers *nats.Subscription // that fills acks
}

// startEngine starts a server of its own, which listens on no port.
func startEngine(dir string, log *slog.Logger) (*engine, error) {
	srv, err := jet.Start(dir, log, nil)
	if err != nil {
		return nil, err
	}
	e := &engine{server: srv, trouble: srv.Trouble, names: &blockNames{dir: filepath.Clean(dir)}}
	conn, err := srv.Connect()
	if err == nil {
		err = e.use(conn)
	}
	if err == nil {
		err = errors.Join(e.findStream(context.Background()), e.names.syncAll())
	}
	if err != nil {
		e.stop()
		return nil, fmt.Errorf("start the journal's engine: %w", err)
	}
	return e, nil
}

func (e *engine) use(conn *nats.Conn) (err error) {
	e.conn, e.patience = conn, engineTimeout
	e.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(engineTimeout))
	return err
}

func (e *engine) findStream(ctx context.Context) (err error) {
	if e.stream, err = e.js.Stream(ctx, streamName); errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

// forgetAnswers keeps a late answer to an earlier append from being taken for that of a later one.
func (e *engine) forgetAnswers() (err error) {
	if e.answers != nil {
		_ = e.answers.Unsubscribe() // it fails only with the connection, as the next line then does
	}
	e.acks = make(chan *nats.Msg, seedWindow)
	e.answers, err = e.conn.ChanSubscribe(nats.NewInbox(), e.acks)
	return err
}

func (e *engine) stop() {
	if e.conn != nil {
		e.conn.Close()
	}
	if e.server != nil {
		e.server.Stop()
	}
}

func streamConfig(identity uint64) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:               streamName,
		Subjects:           []string{subjectRecord, subjectCheckpoint},
		Storage:            jetstream.FileStorage,
		AllowDirect:        true,
		AllowAtomicPublish: true,
		// The engine rereads this much history at every start.
		Duplicates: 100 * time.Millisecond,
		Metadata:   map[string]string{identityKey: strconv.FormatUint(identity, 16)},
	}
}

func (e *engine) createStream(identity uint64) (err error) {
	e.stream, err = e.js.CreateStream(context.Background(), streamConfig(identity))
	return err
}

func (e *engine) identity() uint64 {
	identity, _ := strconv.ParseUint(e.stream.CachedInfo().Config.Metadata[identityKey], 16, 64)
	return identity
}

func (e *engine) state() (jetstream.StreamState, error) {
	// A handle of its own, because Info writes to the one that it is called on.
	stream, err := e.js.Stream(context.Background(), streamName)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	info := stream.CachedInfo()
	if info.State.NumDeleted > 0 {
		if info, err = stream.Info(context.Background(), jetstream.WithDeletedDetails(true)); err != nil {
			return jetstream.StreamState{}, err
		}
	}
	return info.State, nil
}

// appendMsg names the sequence that r follows, so the engine refuses it if anyone else has written.
func appendMsg(r *record) *nats.Msg {
	subject := subjectRecord
	if r.kind == kindCheckpoint {
		subject = subjectCheckpoint
	}
	header := nats.Header{server.JSExpectedLastSeq: {strconv.FormatUint(r.seq-1, 10)}}
	return &nats.Msg{Subject: subject, Header: header, Data: r.raw}
}

// append starts a write. Its answer comes on e.acks.
func (e *engine) append(r *record) error {
	msg := appendMsg(r)
	msg.Reply = e.answers.Subject
	return e.conn.PublishMsg(msg)
}

// appendAtomically stores all of the records or none.
func (e *engine) appendAtomically(records []record) error {
	if err := e.forgetAnswers(); err != nil {
		return err
	}
	batch := nats.NewInbox()
	for i := range records {
		msg := appendMsg(&records[i])
		if i > 0 {
			msg.Header.Del(server.JSExpectedLastSeq)
		}
		msg.Header.Set(server.JSBatchId, batch)
		msg.Header.Set(server.JSBatchSeq, strconv.Itoa(i+1))
		if i == len(records)-1 {
			msg.Header.Set(server.JSBatchCommit, "1")
			msg.Reply = e.answers.Subject
		}
		if err := e.conn.PublishMsg(msg); err != nil {
			return err
		}
	}
	select {
	case ack := <-e.acks:
		return e.confirm(ack, records[len(records)-1].seq)
	case err := <-e.trouble:
		return err
	case <-time.After(e.patience):
		return errStalled
	}
}

// confirm says whether an answer means that record seq would survive a power cut.
func (e *engine) confirm(ack *nats.Msg, seq uint64) error {
	if err := checkAck(ack, seq); err != nil {
		return err
	}
	return e.names.cover()
}

func checkAck(ack *nats.Msg, seq uint64) error {
	var answer struct {
		Error *jetstream.APIError `json:"error"`
		Seq   uint64              `json:"seq"`
	}
	switch err := json.Unmarshal(ack.Data, &answer); {
	case err != nil:
		return fmt.Errorf("the engine did not take record %d (status %q)", seq, ack.Header.Get("Status"))
	case answer.Error != nil && answer.Error.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
		return errFenced
	case answer.Error != nil:
		return answer.Error
	case answer.Seq != seq:
		return fmt.Errorf("the engine stored record %d as %d", seq, answer.Seq)
	}
	return nil
}

// fetch reads record seq and, up to about maxBytes, the sound ones that follow it.
func (e *engine) fetch(seq uint64, maxBytes int) ([]record, error) {
	records, err := e.poll(seq, maxBytes)
	if err == nil && len(records) == 0 {
		err = missing(seq)
	}
	return records, err
}

func missing(seq uint64) error {
	return damaged("record %d is missing or does not match its checksum", seq)
}

// poll is fetch that returns nothing if the stream ends before seq.
func (e *engine) poll(seq uint64, maxBytes int) ([]record, error) {
	inbox, err := e.conn.SubscribeSync(nats.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	request := fmt.Appendf(nil, `{"seq":%d,"batch":1024,"max_bytes":%d}`, seq, maxBytes)
	if err := e.conn.PublishRequest(fmt.Sprintf(server.JSDirectMsgGetT, streamName), inbox.Subject, request); err != nil {
		return nil, err
	}
	var records []record
	for {
		msg, err := inbox.NextMsg(engineTimeout)
		if err != nil {
			return nil, err
		}
		r, err := parseRecord(msg.Data)
		if err == nil && r.seq == seq+uint64(len(records)) {
			records = append(records, r)
			continue
		}
		switch {
		case len(records) > 0, msg.Header.Get("Status") == "404":
			return records, nil
		case fault.CodeOf(err) == fault.Conflict:
			return nil, err
		default:
			return nil, missing(seq)
		}
	}
}

// lastCheckpoint returns the newest closing record, or nil if there is none.
func (e *engine) lastCheckpoint() (*record, error) {
	msg, err := e.stream.GetLastMsgForSubject(context.Background(), subjectCheckpoint)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r, err := parseRecord(msg.Data)
	return &r, err
}

// purge removes the records before seq, which must name a stored one: anything else empties the stream.
func (e *engine) purge(ctx context.Context, seq uint64) error {
	defer e.names.notePurge()
	return e.stream.Purge(ctx, jetstream.WithPurgeSequence(seq))
}
