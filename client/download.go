package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"os"

	"dxp/fault"
	"dxp/internal/disk"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// chunkData is the number of Chunk.data.
const chunkData = 1

// Download writes the body of a message that is in a queue, or among its dead letters, to w.
func (c *Client) Download(ctx context.Context, queue string, id message.ID, w io.Writer) error {
	return c.download(ctx, &pb.DownloadRequest{Destination: queue, Id: id.String()}, w, func(int64) {})
}

func (c *Client) download(ctx context.Context, request *pb.DownloadRequest, w io.Writer, progress func(int64)) error {
	rpc, err := c.bulk()
	if err != nil {
		return err
	}
	request.Packed = true
	var unpacker wire.Unpacker
	var chunk pb.Chunk
	loan := wire.Loan{Message: &chunk, Field: chunkData}
	return c.retry(ctx, func(ctx context.Context, _ bool, answered func()) error {
		stream, err := rpc.Download(ctx, request)
		if err != nil {
			return err
		}
		for {
			err := stream.RecvMsg(&loan)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			data, err := unpacker.Unpack(wire.Piece{Data: loan.Data, Unpacked: chunk.GetUnpackedSize(), CRC: chunk.Crc32C})
			if err != nil {
				return err
			}
			answered()
			if _, err := w.Write(data); err != nil {
				return err
			}
			request.Offset += int64(len(data))
			progress(request.GetOffset())
		}
	})
}

// fetch writes a blob to w from offset on, and checks it. The hash has had the bytes before that.
func (d *Delivery) fetch(ctx context.Context, w io.Writer, offset int64, sum hash.Hash, progress func(int64)) error {
	request := &pb.DownloadRequest{Destination: d.from.queue, Id: d.ID.String(), Offset: offset, Checks: true}
	progress(offset)
	err := d.from.receiver.client.download(ctx, request, io.MultiWriter(sum, w), progress)
	if err == nil && message.Digest(sum.Sum(nil)) != d.Blob.SHA256 {
		return fault.New(fault.Damaged, "the body of message %s does not match its SHA-256", d.ID)
	}
	return err
}

// SaveTo makes a file hold the body, checked against its SHA-256. If the file holds the start of
// it, as after a run that broke off, only the rest is fetched; anything else in it is replaced. The
// file must be open for reading and writing. Sync it, and give it its name, before the Ack.
func (d *Delivery) SaveTo(ctx context.Context, file *os.File, with ...TransferOption) error {
	if err := d.saveAsSent(ctx, file, transferOptionsOf(with).progress); err != nil || d.opened == nil || d.Blob == nil {
		return err
	}
	return d.unsealFile(ctx, file)
}

func (d *Delivery) saveAsSent(ctx context.Context, file *os.File, progress func(int64)) error {
	if d.Blob != nil {
		sum := sha256.New()
		has, err := io.CopyBuffer(sum, io.NewSectionReader(file, 0, d.Blob.Size), make([]byte, wire.ChunkSize))
		if err == nil {
			err = cutAt(file, has)
		}
		if err == nil {
			err = d.fetchInto(ctx, file, has, sum, progress)
		}
		if has == 0 || fault.CodeOf(err) != fault.Damaged {
			return err
		}
	}
	if err := cutAt(file, 0); err != nil {
		return err
	}
	if d.Blob != nil {
		return d.fetchInto(ctx, file, 0, sha256.New(), progress)
	}
	n, err := file.Write(d.Flat())
	progress(int64(n))
	return err
}

func (d *Delivery) fetchInto(ctx context.Context, file *os.File, offset int64, sum hash.Hash, progress func(int64)) error {
	out, err := disk.NewAppender(file)
	if err != nil {
		return err
	}
	return cmp.Or(d.fetch(ctx, out, offset, sum, progress), out.Close())
}

func cutAt(file *os.File, size int64) error {
	if end, err := file.Seek(0, io.SeekEnd); err != nil || end == size {
		return err
	}
	_, err := file.Seek(size, io.SeekStart)
	return errors.Join(err, file.Truncate(size))
}
