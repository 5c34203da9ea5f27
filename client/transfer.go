package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"dxp/fault"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

const (
	// worthResuming is the size above which a body spends a round trip on asking what the node has.
	worthResuming = 1 << 20
	// uploadWindow is how far a sender gets ahead of the node's disk. With the piece that passes it,
	// that is all that a break can make it send again.
	uploadWindow = 15 << 20
	// keySample is how much of a body's start goes into its key.
	keySample = 4 << 10
)

var errChanged = fault.New(fault.Damaged, "the file changed while it was sent, so it was not stored: send it again once it is complete")

// upload is one body on its way, through any number of attempts.
type upload struct {
	transferOptions
	send *pb.SendRequest
	body io.ReaderAt
	size int64
	key  string
	// seen is what the body was at the start, if it is a file.
	seen fs.FileInfo

	// sum is the body's, if the caller knew it. Otherwise hash has had the first hashed bytes.
	sum    message.Digest
	hash   hash.Hash
	hashed int64
}

type statter interface{ Stat() (fs.FileInfo, error) }

// store returns the node's answer.
func (u *upload) store(ctx context.Context, c *Client, m *message.Message) (result *pb.SendResult, err error) {
	rpc, err := c.bulk()
	if err != nil {
		return nil, err
	}
	if file, ok := u.body.(statter); ok {
		if u.seen, err = file.Stat(); err != nil {
			return nil, err
		}
	}
	if m.File != nil {
		u.sum = m.File.SHA256
	}
	if u.sum == (message.Digest{}) {
		u.hash = sha256.New()
	}
	attempt := u.resumably
	if u.size <= worthResuming {
		attempt, err = u.atOnce, u.addSum(ctx)
	} else {
		err = u.chooseKey(m)
	}
	if err != nil {
		return nil, err
	}
	run := func() error {
		return c.retry(ctx, func(ctx context.Context, again bool, answered func()) (err error) {
			u.send.Resend = u.send.GetResend() || again
			result, err = attempt(ctx, rpc, answered)
			return err
		})
	}
	if err = run(); fault.CodeOf(err) == fault.Conflict && u.key != "" {
		// The same file is on its way from elsewhere, and the two would keep taking it from each other.
		u.key, u.send.Resend = rand.Text(), true
		err = run()
	}
	return result, err
}

// chooseKey names the upload so that a later run finds it. Files that it does not tell apart are
// found out by their hashes.
func (u *upload) chooseKey(m *message.Message) error {
	if m.File == nil {
		u.key = rand.Text()
		return nil
	}
	key := sha256.New()
	_, _ = fmt.Fprintf(key, "%q %q %d %x ", u.send.GetDestination(), m.File.Name, u.size, u.sum)
	if _, err := io.Copy(key, io.NewSectionReader(u.body, 0, keySample)); err != nil {
		return readError(err)
	}
	u.key = fmt.Sprintf("%x", key.Sum(nil)[:16])
	return nil
}

// addSum gives the node the means to check a file that goes at once.
func (u *upload) addSum(ctx context.Context) error {
	file := u.send.GetMessages()[0].GetFile()
	if file == nil || u.hash == nil {
		return nil
	}
	if err := u.hashUpTo(ctx, u.size); err != nil {
		return err
	}
	file.Sha256 = u.hash.Sum(nil)
	return u.unchanged()
}

func (u *upload) hashUpTo(ctx context.Context, offset int64) error {
	for buffer := make([]byte, min(wire.ChunkSize, max(offset-u.hashed, 0))); u.hashed < offset; {
		part := buffer[:min(int64(len(buffer)), offset-u.hashed)]
		if n, err := u.body.ReadAt(part, u.hashed); n < len(part) {
			return readError(err)
		}
		if u.digest(u.hashed, part); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// digest hashes each byte once. One that is different when it is sent again fails the node's check.
func (u *upload) digest(offset int64, data []byte) {
	if fresh := offset + int64(len(data)) - u.hashed; u.hash != nil && fresh > 0 {
		u.hash.Write(data[int64(len(data))-fresh:])
		u.hashed += fresh
	}
}

func (u *upload) unchanged() error {
	if u.seen == nil {
		return nil
	}
	now, err := u.body.(statter).Stat()
	if err == nil && (now.Size() != u.seen.Size() || !now.ModTime().Equal(u.seen.ModTime())) {
		return errChanged
	}
	return err
}

func readError(err error) error {
	if errors.Is(err, io.EOF) {
		return fault.New(fault.Invalid, "the body is shorter than the size that was announced, so it was not stored")
	}
	return fmt.Errorf("read the body: %w", err)
}

// errAnswered stands for a failed write to a stream. The node has answered or gone, and reading says which.
var errAnswered = errors.New("the stream has ended")

// sendPieces sends the body from offset on. It calls sent after each piece, with the offset of the next.
func (u *upload) sendPieces(stream grpc.ClientStream, offset int64, sent func(offset int64) error) error {
	for cutter := wire.NewCutter(io.NewSectionReader(u.body, offset, u.size-offset), true); offset < u.size; {
		piece, plain, err := cutter.Next()
		if err != nil {
			return readError(err)
		}
		u.digest(offset, plain)
		cutter.Worked()
		if stream.SendMsg(&pb.UploadRequest{Data: piece.Data, UnpackedSize: piece.Unpacked, Crc32C: piece.CRC}) != nil {
			return errAnswered
		}
		offset += int64(len(plain))
		if err := sent(offset); err != nil {
			return err
		}
	}
	return nil
}

// atOnce is an attempt that takes one round trip, and starts from the first byte.
func (u *upload) atOnce(ctx context.Context, rpc pb.ExchangeClient, _ func()) (*pb.SendResult, error) {
	stream, err := rpc.Upload(ctx)
	if err != nil {
		return nil, err
	}
	if stream.Send(&pb.UploadRequest{Send: u.send, Size: u.size}) == nil {
		if err := u.sendPieces(stream, 0, func(int64) error { return nil }); err != nil && !errors.Is(err, errAnswered) {
			return nil, err
		}
	}
	return stream.CloseAndRecv()
}

// resumably is an attempt that goes on from what the node has.
func (u *upload) resumably(ctx context.Context, rpc pb.ExchangeClient, answered func()) (*pb.SendResult, error) {
	var writing sync.WaitGroup
	defer writing.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stream, err := rpc.Transfer(ctx)
	if err != nil {
		return nil, err
	}
	_ = stream.Send(&pb.UploadRequest{Send: u.send, Size: u.size, Key: u.key}) // reading says why it failed
	response, err := stream.Recv()
	if err != nil || response.GetResult() != nil {
		return response.GetResult(), err
	}
	start, err := u.resumeAt(ctx, response)
	if err != nil {
		return nil, err
	}
	if start != response.GetOffset() {
		_ = stream.Send(&pb.UploadRequest{Restart: true})
	}

	var stored atomic.Int64
	stored.Store(start)
	u.progress(start)
	moved := newSignal()
	writing.Go(func() {
		err := u.sendPieces(stream, start, func(offset int64) error {
			for offset-stored.Load() >= uploadWindow {
				select {
				case <-moved:
				case <-ctx.Done():
					return errAnswered
				}
			}
			return nil
		})
		if err == nil {
			err = u.finish(stream)
		}
		if err != nil && !errors.Is(err, errAnswered) {
			cancel(err)
		}
	})
	for {
		response, err := stream.Recv()
		if err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil || response.GetResult() != nil {
			return response.GetResult(), err
		}
		// Only progress counts as an answer, or a piece that always fails would be tried for ever.
		answered()
		stored.Store(response.GetOffset())
		u.progress(response.GetOffset())
		moved.raise()
	}
}

// resumeAt returns the node's offset if its bytes are the start of this body, and otherwise 0.
func (u *upload) resumeAt(ctx context.Context, has *pb.TransferResponse) (int64, error) {
	offset := has.GetOffset()
	switch {
	case offset < 0 || offset > u.size:
		return 0, errMisfit
	case u.hash == nil, offset < u.hashed: // the key holds the sum, or an earlier attempt sent them
		return offset, nil
	}
	if err := u.hashUpTo(ctx, offset); err != nil || bytes.Equal(u.hash.Sum(nil), has.GetSha256()) {
		return offset, err
	}
	u.hash.Reset()
	u.hashed = 0
	return 0, nil
}

func (u *upload) finish(stream pb.Exchange_TransferClient) error {
	sum := u.sum[:]
	if u.hash != nil {
		// A hash of what was read cannot show that the reading spanned two versions.
		if err := u.unchanged(); err != nil {
			return err
		}
		sum = u.hash.Sum(nil)
	}
	_ = stream.Send(&pb.UploadRequest{Sha256: sum}) // reading says why it failed
	return nil
}
