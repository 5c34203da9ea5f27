package rest

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"slices"
	"strings"

	"dxp/internal/exchange"
	"dxp/internal/metrics"
)

func metricRoutes() []route {
	return []route{{method: http.MethodGet, path: "/metrics", id: "metrics", admin: true, needs: exchange.View, out: media("text/plain"), serve: serveMetrics,
		summary: "Give the node's metrics in the Prometheus text format"}}
}

func serveMetrics(c *call) error {
	page, err := c.Metrics.Gather(c.r.Context(), c.session)
	if err != nil {
		return err
	}
	if slices.Contains(strings.Split(strings.ReplaceAll(c.r.Header.Get("Accept-Encoding"), " ", ""), ","), "gzip") {
		var packed bytes.Buffer
		packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid, and a buffer takes all
		_, _ = packer.Write(page)
		_ = packer.Close()
		c.w.Header().Set("Content-Encoding", "gzip")
		page = packed.Bytes()
	}
	return c.respond(http.StatusOK, metrics.ContentType, page)
}
