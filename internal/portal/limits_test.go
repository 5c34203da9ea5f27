package portal_test

import (
	"net/http"
	"strings"
	"testing"
)

func TestAFormIsLimited(t *testing.T) {
	_, f := setUp(t, "queues: {q: {}}")
	f.Post("/queues/send", "to", "q", "body", strings.Repeat("x", 16<<20)).Is(http.StatusRequestEntityTooLarge)
}
