package rpc

import (
	"slices"

	"dxp/internal/backup"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

type backups struct {
	pb.UnimplementedBackupsServer
	source *backup.Source
}

// Take implements pb.BackupsServer.
func (b *backups) Take(_ *pb.BackupRequest, stream pb.Backups_TakeServer) error {
	return b.source.Give(stream.Context(), sessionOf(stream.Context()), backupStream{stream})
}

type backupStream struct{ stream pb.Backups_TakeServer }

func (s backupStream) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, wire.ChunkSize) {
		if err := s.stream.Send(&pb.Chunk{Data: chunk}); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
