package rest_test

import (
	"testing"
)

func TestListsAreLimited(t *testing.T) {
	r := start(t)
	r.admin.do("GET /v1/dead?limit=10000", "").ok()
	r.admin.do("GET /v1/dead?limit=10001", "").refused(413, "too-large", "10000 entries")
}
