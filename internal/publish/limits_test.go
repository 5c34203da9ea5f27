package publish

import (
	"slices"
	"testing"

	"dxp/internal/exchange"
	"dxp/message"
)

func TestABundleHoldsOnlySoManyFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, `from: q, to: ["file:out"], bundle: "{id}.zip", `+yearly())
	r.must(r.x.System().Store(t.Context(), "publication:p", []byte("2001-01-01T00:00:00Z")))
	pending, err := r.x.System().Submit(t.Context(), &exchange.Batch{Destination: "q", Messages: make([]message.Message, maxBundled+1)})
	r.must(err)
	_, err = pending.Wait(t.Context())
	r.must(err)
	r.start().awaitBacklog(nil)
	var counts []int
	for _, bundle := range r.files("out") {
		counts = append(counts, len(unzip(r, bundle)))
	}
	slices.Sort(counts)
	r.equal(counts, []int{1, maxBundled})
}
