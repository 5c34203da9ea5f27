package cluster

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"dxp/fault"
	"dxp/internal/vault"
	"dxp/internal/wait"
)

const (
	filesStream = "files"
	// A file is pieces, each under a subject of its own so that writing one again is harmless, and then their count.
	pieceSize    = 512 << 10
	piecesAtOnce = 4
	endToken     = "end"

	// filesPatience outlasts an election.
	filesPatience = 15 * time.Second
	attemptTime   = 2 * time.Second
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Files is files that are stored on a majority of the members, by name. It does not fence: a
// member that has been deposed can still write, so give each content a name of its own.
type Files struct {
	m     *Member
	kind  string
	vault *vault.Vault
}

// Files returns the cluster's files of one kind, which is a plain word.
func (m *Member) Files(kind string) *Files { return &Files{m: m, kind: kind} }

// Sealed returns the same files, with their content encrypted if there is a vault.
func (f *Files) Sealed(v *vault.Vault) *Files { return &Files{f.m, f.kind, v} }

// CreateFiles makes the place for files, before the journal is founded.
func CreateFiles(ctx context.Context, js jetstream.JetStream) error {
	_, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name: filesStream, Subjects: []string{"f.>"}, Storage: jetstream.FileStorage, Replicas: Size,
		AllowDirect: true, MaxMsgsPerSubject: 1, Duplicates: 100 * time.Millisecond,
	})
	return err
}

// subject has a token for each element of a name, so that a folder is a wildcard.
func (f *Files) subject(name, token string) string {
	subject := "f." + f.kind + "."
	for element := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '/' }) {
		subject += base64.RawURLEncoding.EncodeToString([]byte(element)) + "."
	}
	return subject + token
}

// Put stores a file. It counts, for Get and List, only once all of it is there.
func (f *Files) Put(ctx context.Context, name string, content io.Reader) error {
	writes, writing := errgroup.WithContext(ctx)
	writes.SetLimit(piecesAtOnce)
	count := 0
	var err error
	for ; err == nil && writing.Err() == nil; count++ {
		piece, subject := &bytes.Buffer{}, f.subject(name, strconv.Itoa(count))
		if count > 0 {
			piece.Grow(pieceSize + bytes.MinRead)
		}
		_, err = io.CopyN(piece, content, pieceSize)
		writes.Go(func() error { return f.write(writing, subject, f.vault.Seal(piece.Bytes())) })
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if err = errors.Join(writes.Wait(), err, ctx.Err()); err != nil {
		return err
	}
	return f.write(ctx, f.subject(name, endToken), []byte(strconv.Itoa(count)))
}

func (f *Files) write(ctx context.Context, subject string, data []byte) error {
	return f.call(ctx, subject, binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli)), &server.JSPubAckResponse{})
}

// response is any answer of the engine's.
type response interface{ ToError() error }

// call repeats a request until the stream's leader has answered it.
func (f *Files) call(ctx context.Context, subject string, data []byte, answer response) error {
	ctx, cancel := context.WithTimeout(ctx, filesPatience)
	defer cancel()
	for {
		reply, err := f.m.request(ctx, subject, data, attemptTime)
		var failure server.ApiResponse
		if err == nil {
			err = errors.Join(json.Unmarshal(reply.Data, &failure), failure.ToError())
		}
		switch {
		case err == nil:
			return json.Unmarshal(reply.Data, answer)
		case failure.Error != nil && server.IsNatsErr(failure.Error, server.JSNoMessageFoundErr):
			return fs.ErrNotExist
		case !wait.Pause(ctx, retryPause):
			return fault.New(fault.Unavailable, "the cluster does not answer for its files: %v", err)
		}
	}
}

// read takes a piece from this member's copy, or else from the leader's.
func (f *Files) read(ctx context.Context, subject string) (data []byte, err error) {
	reply, err := f.m.request(ctx, fmt.Sprintf(server.JSDirectGetLastBySubjectT, filesStream, subject), nil, attemptTime)
	if err == nil {
		if data, sound := withoutChecksum(reply.Data); sound {
			return data, nil
		}
	}
	request, _ := json.Marshal(server.JSApiMsgGetRequest{LastFor: subject}) // strings always marshal
	var answer server.JSApiMsgGetResponse
	if err := f.call(ctx, fmt.Sprintf(server.JSApiMsgGetT, filesStream), request, &answer); err != nil {
		return nil, err
	}
	if data, sound := withoutChecksum(answer.Message.Data); sound {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

// withoutChecksum returns what write was given.
func withoutChecksum(stored []byte) (data []byte, sound bool) {
	n := len(stored) - crc32.Size
	if n < 0 {
		return nil, false
	}
	return stored[:n], binary.LittleEndian.Uint32(stored[n:]) == crc32.Checksum(stored[:n], castagnoli)
}

// Open returns a file's content, or an error that is fs.ErrNotExist.
func (f *Files) Open(ctx context.Context, name string) (io.Reader, error) {
	end, err := f.read(ctx, f.subject(name, endToken))
	if err != nil {
		return nil, err
	}
	count, err := strconv.Atoi(string(end))
	return &fileReader{ctx: ctx, files: f, name: name, count: count}, err
}

type fileReader struct {
	ctx         context.Context
	files       *Files
	name        string
	next, count int
	rest        []byte
}

func (r *fileReader) Read(p []byte) (n int, err error) {
	for len(r.rest) == 0 {
		if r.next == r.count {
			return 0, io.EOF
		}
		if r.rest, err = r.files.read(r.ctx, r.files.subject(r.name, strconv.Itoa(r.next))); errors.Is(err, fs.ErrNotExist) {
			return 0, r.lost()
		} else if err != nil {
			return 0, err
		}
		if r.rest, err = r.files.vault.Unseal(r.rest); err != nil {
			return 0, err
		}
		r.next++
	}
	n = copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// lost explains a piece that is not there.
func (r *fileReader) lost() error {
	if _, err := r.files.read(r.ctx, r.files.subject(r.name, endToken)); err != nil {
		return err // it has been removed meanwhile
	}
	damage := fault.New(fault.Damaged, "piece %d of the cluster's file %s is missing or does not match its checksum", r.next, r.name)
	if r.files.m.ReportDamage(r.files.subject(r.name, ""), damage) {
		return fault.New(fault.Unavailable, "%v; another member may have it", damage)
	}
	return damage
}

// Remove deletes a file, or what there is of it.
func (f *Files) Remove(ctx context.Context, name string) error {
	return f.purge(ctx, f.subject(name, "*"))
}

// RemoveFolder deletes the files whose names start with a folder and a slash.
func (f *Files) RemoveFolder(ctx context.Context, folder string) error {
	return f.purge(ctx, f.subject(folder, ">"))
}

func (f *Files) purge(ctx context.Context, subjects string) error {
	request, _ := json.Marshal(server.JSApiStreamPurgeRequest{Subject: subjects}) // strings always marshal
	return f.call(ctx, fmt.Sprintf(server.JSApiStreamPurgeT, filesStream), request, &server.JSApiStreamPurgeResponse{})
}

// List returns the name of each file, with whether all of it is there.
func (f *Files) List(ctx context.Context) (whole map[string]bool, err error) {
	return f.ListFolder(ctx, "")
}

// ListFolder is List for the files in a folder, at any depth.
func (f *Files) ListFolder(ctx context.Context, folder string) (whole map[string]bool, err error) {
	whole = map[string]bool{}
	prefix := "f." + f.kind + "."
	for offset, total := 0, 1; offset < total; {
		page := server.JSApiStreamInfoRequest{SubjectsFilter: f.subject(folder, ">")}
		page.Offset = offset
		request, _ := json.Marshal(page) // plain values always marshal
		var answer server.JSApiStreamInfoResponse
		if err := f.call(ctx, fmt.Sprintf(server.JSApiStreamInfoT, filesStream), request, &answer); err != nil {
			return nil, err
		}
		for subject := range answer.State.Subjects {
			tokens := strings.Split(strings.TrimPrefix(subject, prefix), ".")
			last := len(tokens) - 1
			for i, token := range tokens[:last] {
				element, _ := base64.RawURLEncoding.DecodeString(token) // subject wrote it
				tokens[i] = string(element)
			}
			name := strings.Join(tokens[:last], "/")
			whole[name] = whole[name] || tokens[last] == endToken
		}
		// Pages overlap, so that nothing slips between two when files are removed meanwhile.
		if total = answer.Total; offset+len(answer.State.Subjects) >= total {
			break
		}
		offset += max(len(answer.State.Subjects)*3/4, 1)
	}
	return whole, nil
}
