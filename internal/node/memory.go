package node

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"dxp/internal/resident"
	"dxp/internal/supervise"
)

const (
	// headroom is the garbage that the process may hold: plenty keeps collections rare under
	// load, and a bound keeps the journal's engine from filling memory with cached blocks.
	headroom = 192 << 20
	// quietBytes is the allocation in one look below which the node counts as idle.
	quietBytes = 1 << 20
	lookEvery  = time.Second
	quietLooks = 6
)

// GovernMemory sets the process's memory limit to follow what is live, which is mostly the index,
// and returns memory to the system when the node falls idle. GOGC and GOMEMLIMIT switch it off.
func GovernMemory() (stop func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(2 * headroom)
	return supervise.Go(func(ctx context.Context) {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
		var allocated uint64
		quiet := 0
		look := time.NewTicker(lookEvery)
		defer look.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-look.C:
			}
			metrics.Read(samples)
			live := int64(samples[0].Value.Uint64() + 2*samples[1].Value.Uint64())
			debug.SetMemoryLimit(live + max(headroom, live/3))

			if quiet++; samples[2].Value.Uint64()-allocated > quietBytes {
				quiet = 0
			}
			allocated = samples[2].Value.Uint64()
			// Twice, because pools and caches let go one after the other.
			if quiet == quietLooks || quiet == 2*quietLooks {
				resident.Trim()
			}
		}
	})
}
