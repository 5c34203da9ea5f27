package disk

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// WriteBehind returns a writer to the end of a file that keeps the disk busy while more is coming, so
// that the final Sync has little left to do and does not hold up the journal's.
func WriteBehind(file *os.File) io.Writer {
	at, _ := file.Seek(0, io.SeekCurrent) // if that fails, only the hints are off
	return &behind{file: file, written: at, started: at}
}

const behindStep = 4 << 20

type behind struct {
	file             *os.File
	written, started int64
}

func (w *behind) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.written += int64(n)
	if w.written-w.started >= behindStep {
		// Only a hint: Sync reports what goes wrong.
		_ = unix.SyncFileRange(int(w.file.Fd()), w.started, w.written-w.started, unix.SYNC_FILE_RANGE_WRITE)
		w.started = w.written
	}
	return n, err
}
