package throttle

import (
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// These run on synctest's clock, which moves only when all else waits.

func drained(reads, writes *Limiter) net.Conn {
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, Conn(far, reads, nil)) }()
	return Conn(near, nil, writes)
}

func TestEitherDirectionKeepsToItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, conn := range []net.Conn{drained(New(100_000), nil), drained(nil, New(100_000))} {
			start := time.Now()
			if n, err := conn.Write(make([]byte, 1_000_000)); n != 1_000_000 || err != nil {
				t.Fatal(n, err)
			}
			if took := time.Since(start); took.Round(100*time.Millisecond) != 10*time.Second {
				t.Errorf("took %v", took)
			}
			_ = conn.Close()
		}
	})
}

func TestASmallWriteOvertakesALargeOneAndCloseEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := New(100_000)
		large, small := drained(nil, shared), drained(nil, shared)
		ended := make(chan error)
		go func() {
			_, err := large.Write(make([]byte, 1_000_000))
			ended <- err
		}()
		synctest.Wait()
		start := time.Now()
		if _, err := small.Write(make([]byte, 100)); err != nil || time.Since(start) > 50*time.Millisecond {
			t.Errorf("%v after %v", err, time.Since(start))
		}
		_, _ = large.Close(), small.Close()
		if err := <-ended; !errors.Is(err, net.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
}
