package journal

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"dxp/fault"
	"dxp/internal/disk"
)

const (
	maxReserve = 128 << 20
	// With plenty of room, the disk is not asked at every send: a part of that is handed out
	// unasked until the next tick.
	plenty = 1 << 30
)

// Reserve is the room on disk that new messages may not take. It lets acknowledgements,
// checkpoints and compaction go on, and these are what frees space.
func (j *Journal) Reserve() int64 { return j.reserve }

// Room refuses size more bytes of new messages if they would reach into the reserve.
func (j *Journal) Room(size int64) error {
	if size < plenty && j.allowance.Add(-size) > 0 {
		return nil
	}
	free, _, err := disk.Space(j.dir)
	if err == nil && j.Member != nil {
		err = j.Member.CheckRoom()
	}
	if err != nil {
		return err
	}
	if free-size > plenty {
		j.allowance.Store(plenty / 16)
	}
	if free-j.unwritten.Load()-size < j.reserve {
		return fault.New(fault.Full, "the node's disk is full (%d MiB free, and it keeps %d MiB in reserve): "+
			"the message was not stored; send it again once consumers have drained or space is freed", free>>20, j.reserve>>20)
	}
	return nil
}

// The ballast is space that we can take back when another program has used up the reserve.
func (j *Journal) ballastPath() string { return filepath.Join(j.dir, "ballast") }

func (j *Journal) releaseBallast() {
	j.hasBallast.Store(false)
	_ = os.Remove(j.ballastPath()) // it may be gone already
}

func (j *Journal) restoreBallast() {
	size := j.reserve / 4
	if j.hasBallast.Load() {
		return
	}
	if info, err := os.Stat(j.ballastPath()); err == nil && info.Size() >= size {
		j.hasBallast.Store(true)
		return
	}
	if j.Room(size) != nil {
		return
	}
	file, err := os.OpenFile(j.ballastPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return // the next tick tries again
	}
	// Random bytes, because a compressing file system would not set zeros aside.
	block := make([]byte, min(size, 256<<10))
	_, _ = rand.Read(block) // it never fails
	for written := int64(0); written < size && err == nil; written += int64(len(block)) {
		_, err = file.Write(block)
	}
	j.hasBallast.Store(file.Close() == nil && err == nil)
}
