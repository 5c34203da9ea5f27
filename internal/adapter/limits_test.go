package adapter

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAQueryHasOnlySoMuchTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := inTime(t.Context(), func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
		if time.Since(start) != queryTimeout || !strings.Contains(fmt.Sprint(err), "did not answer") {
			t.Errorf("after %v of the test's own time: %v", time.Since(start), err)
		}
	})
}
