package schedule

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

func parse(t *testing.T, text, zone string) *Schedule {
	t.Helper()
	s, err := Parse(text, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func moment(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestNext(t *testing.T) {
	const newYork = "America/New_York"
	for name, c := range map[string]struct{ text, zone, moments string }{
		"a zone":              {"0 7 * * *", "Asia/Shanghai", "2027-01-01T00:00:00Z 2027-01-02T07:00:00+08:00 2027-01-03T07:00:00+08:00"},
		"a skipped time":      {"30 2 * * *", newYork, "2027-03-13T02:30:00-05:00 2027-03-14T03:00:00-04:00 2027-03-15T02:30:00-04:00"},
		"a repeated time":     {"30 1 * * *", newYork, "2027-11-06T01:30:00-04:00 2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		"from the repeat":     {"30 1 * * *", newYork, "2027-11-07T01:10:00-05:00 2027-11-08T01:30:00-05:00"},
		"hourly in spring":    {"0 * * * *", newYork, "2027-03-14T01:00:00-05:00 2027-03-14T03:00:00-04:00 2027-03-14T04:00:00-04:00"},
		"hourly in autumn":    {"0 * * * *", newYork, "2027-11-07T00:00:00-04:00 2027-11-07T01:00:00-04:00 2027-11-07T01:00:00-05:00 2027-11-07T02:00:00-05:00"},
		"across both":         {"@yearly", newYork, "2027-01-01T00:00:00-05:00 2028-01-01T00:00:00-05:00"},
		"day or weekday":      {"0 0 13 * fri", "", "2027-01-08T00:00:00Z 2027-01-13T00:00:00Z 2027-01-15T00:00:00Z"},
		"a leap day":          {"0 0 29 2 *", "", "2096-02-29T00:00:00Z 2104-02-29T00:00:00Z"},
		"an interval in days": {"@every 1d", "", "2027-01-01T00:00:03Z 2027-01-02T00:00:00Z 2027-01-03T00:00:00Z"},
		"a steady interval":   {"@every  5s", "", "2027-01-01T00:00:03Z 2027-01-01T00:00:05Z 2027-01-01T00:00:10Z"},
	} {
		s, want := parse(t, c.text, c.zone), strings.Fields(c.moments)
		got, at := want[:1:1], moment(t, want[0])
		for len(got) < len(want) {
			at = s.Next(at)
			got = append(got, at.Format(time.RFC3339))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestMissedIsTheLastMomentOnly(t *testing.T) {
	s, since := parse(t, "0 7 * * *", ""), moment(t, "2020-01-01T07:00:00Z")
	if last, missed := s.Missed(since, since.Add(23*time.Hour)); missed {
		t.Errorf("missed %v within the day", last)
	}
	for now, want := range map[string]string{"2020-01-02T07:00:00Z": "2020-01-02T07:00:00Z", "2027-05-05T06:59:59Z": "2027-05-04T07:00:00Z"} {
		if last, _ := s.Missed(since, moment(t, now)); !last.Equal(moment(t, want)) {
			t.Errorf("at %s: got %v, want %s", now, last, want)
		}
	}
}

func TestWait(t *testing.T) {
	since := time.Now()
	if due, err := parse(t, "@every 100ms", "").Wait(t.Context(), since, nil); err != nil || !due.After(since) || due.After(time.Now()) {
		t.Errorf("since %v: got %v, %v", since, due, err)
	}
	rare, early := parse(t, "0 0 29 2 *", ""), make(chan struct{}, 1)
	early <- struct{}{}
	if _, err := rare.Wait(t.Context(), since, early); err != nil {
		t.Error(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := rare.Wait(ctx, since, early); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range [][3]string{
		{"", "", "not a schedule"}, {"0 7 * *", "", "not a schedule"}, {"61 * * * *", "", "not a schedule"},
		{"0 0 31 2 *", "", "never due"}, {"TZ=UTC 0 7 * * *", "", "setting of its own"},
		{"@every 0s", "", "not an interval"}, {"@every day", "", "not an interval"},
		{"@daily", "Shanghai", "not a time zone"}, {"@daily", "Local", "not a time zone"},
	} {
		if _, err := Parse(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}
