package schedule

import (
	"testing"
	"time"
)

func TestAnIntervalHasALeastLength(t *testing.T) {
	for every, refused := range map[time.Duration]bool{minInterval: false, minInterval - time.Millisecond: true} {
		if _, err := Parse("@every "+every.String(), ""); (err != nil) != refused {
			t.Errorf("%v gave %v", every, err)
		}
	}
}
