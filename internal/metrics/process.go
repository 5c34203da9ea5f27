package metrics

import runtimemetrics "runtime/metrics"

// process uses the names that Prometheus's own client gives these.
func (p *page) process() {
	for _, m := range []struct{ name, help, from string }{
		{"go_goroutines", "Goroutines.", "/sched/goroutines:goroutines"},
		{"go_memstats_heap_alloc_bytes", "The size of the objects on the heap.", "/memory/classes/heap/objects:bytes"},
		{"go_memstats_sys_bytes", "Memory that the runtime has from the system.", "/memory/classes/total:bytes"},
		{"go_gc_cycles_total", "Garbage collections.", "/gc/cycles/total:gc-cycles"},
	} {
		samples := []runtimemetrics.Sample{{Name: m.from}}
		runtimemetrics.Read(samples)
		p.single(m.name, m.help, float64(samples[0].Value.Uint64()))
	}
	p.system()
}
