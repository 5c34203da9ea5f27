package portal

import (
	"testing"

	"dxp/internal/alert"
)

func TestAnAlertLeadsToThePageOfItsSubject(t *testing.T) {
	for want, a := range map[string]alert.Alert{
		"/network":                             {Kind: alert.MemberAway, Subject: "10.0.0.2:8471"},
		"/board?expectation=hourly&station=s1": {Kind: alert.Missing, Subject: "hourly/s1"},
		"/alerts?q=disk-low%2Fhub":             {Kind: alert.DiskLow, Name: "disk-low/hub"},
	} {
		if got := alertPage(a); got != want {
			t.Errorf("%s leads to %s", a.Kind, got)
		}
	}
}
