package nametime

import (
	"testing"
	"time"
)

func TestFind(t *testing.T) {
	beijing := time.FixedZone("", 8*3600)
	for _, c := range []struct{ layout, name, want string }{
		{"", "54511_2026030108.csv", "2026-03-01 08:00:00"},
		{"", "Z_SURF_I_54511_20260301081000_O_AWS_FTM.txt", "2026-03-01 08:10:00"},
		{"", "2025-12-31/obs-2026-03-01T08-30Z.csv", "2026-03-01 16:30:00"},
		{"", "2026/03/01/24.csv", "2026-03-02 00:00:00"},
		{"", "20260301_54511.log", "2026-03-01"},
		{"", "20260231.csv", ""},
		{"", "120260301.csv", ""},
		{"", "latest.csv", ""},
		{"%d.%m.%y_%H", "站01.03.26_08.csv", "2026-03-01 08:00:00"},
		{"A?????%Y%j", "A545112026060.dat", "2026-03-01"},
		{"-%Y%m", "monthly-202603.csv", "2026-03-01"},
		{"%Y%m%d%H", "2026030125.csv", ""},
	} {
		layout, err := Compile(c.layout)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if at, dated, found := layout.Find(c.name, beijing); found && dated {
			got = at.In(beijing).Format(time.DateOnly)
		} else if found {
			got = at.In(beijing).Format(time.DateTime)
		}
		if got != c.want {
			t.Errorf("%q in %q is %q, not %q", c.layout, c.name, got, c.want)
		}
	}
	for _, bad := range []string{"%H%M", "%Y%m%d%", "%Y%m%d%m", "%Y%q", "plain"} {
		if _, err := Compile(bad); err == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add("a?*%Y%m%d", "ab20260301.csv")
	f.Fuzz(func(t *testing.T, text, name string) {
		if layout, err := Compile(text); err == nil {
			if at, _, found := layout.Find(name, time.UTC); found && at.Year() > 10000 {
				t.Errorf("found %v", at)
			}
		}
	})
}
