package rest_test

import (
	"net/http"
	"testing"
)

func TestAnAlertIsListedAcknowledgedSilencedAndResolved(t *testing.T) {
	r := start(t)
	r.erp.do("POST /v1/send/queue/orders", "x").ok()
	r.stock.settle("reject", r.stock.do("POST /v1/receive/queue/orders?wait=30s", "").get("messages.0.receipt")).ok()
	r.Alerts.Check(t.Context())
	r.admin.do("GET /v1/alerts?pattern=dead-letters&language=zh", "").has("total=1", "alerts.0.name=dead-letters/orders", "alerts.0.state=firing")
	r.admin.do("GET /v1/alerts?language=fr", "").refused(http.StatusBadRequest, "invalid", "language")
	r.erp.do("GET /v1/alerts", "").refused(http.StatusForbidden, "forbidden", "")

	const list = "GET /v1/alerts?pattern=dead-letters&all=true"
	r.admin.do("POST /v1/alerts/acknowledge?pattern=*/other", "").refused(http.StatusNotFound, "not-found", "no open alert")
	r.admin.do("POST /v1/alerts/acknowledge?pattern=*/orders&note=mine", "").ok()
	r.admin.do(list, "").has("alerts.0.state=acknowledged", "alerts.0.acknowledged_by=admin", "alerts.0.note=mine")

	r.admin.do("POST /v1/silences?pattern=dead-letters", "").refused(http.StatusBadRequest, "invalid", "say how long")
	id := r.admin.do("POST /v1/silences?pattern=dead-letters&for=1h", "").has("matches=1").get("id")
	r.admin.do(list, "").has("alerts.0.state=silenced", "silences.#=1")
	r.admin.do("DELETE /v1/silences/x", "").refused(http.StatusBadRequest, "invalid", "a number")
	r.admin.do("DELETE /v1/silences/"+id, "").ok()
	r.admin.do("DELETE /v1/silences/"+id, "").refused(http.StatusNotFound, "not-found", "no silence")
	r.admin.do("POST /v1/channels/none/test", "").refused(http.StatusNotFound, "not-found", "no channel")

	r.admin.do("POST /v1/dead/drop?all=true", "").ok()
	r.Alerts.Check(t.Context())
	r.admin.do(list, "").has("total=1", "alerts.0.state=resolved", "silences.#=0")
}
