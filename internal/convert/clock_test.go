package convert

import (
	"testing"
	"time"
)

func FuzzTime(f *testing.F) {
	f.Add("%F %T.%f%z", "2026-01-02 03:04:05.678+08:00")
	f.Add("%y%j %H%M%S", "26002 30405")
	f.Add("%d %b %Y %I %p", "2026-01-02T03:04:05Z")
	f.Add("serial", "45000.25")
	f.Add("epoch_ms", "-1.5e12")
	f.Fuzz(func(t *testing.T, layout, text string) {
		iso := field{Column: Column{Type: Time}}
		if want, err := time.Parse(time.RFC3339Nano, text); err == nil {
			if got, err := iso.parseTime([]byte(text), &timing{}); err == nil && got != want.UnixMicro() {
				t.Fatalf("%q is %d, want %d", text, got, want.UnixMicro())
			}
		}
		fd := iso
		if fd.compileTime(Field{Layout: List{Scalar(layout)}}, "+01:00") != nil {
			return
		}
		if got, err := fd.parseTime([]byte(text), &timing{}); err == nil {
			written := (&Value{Int: got}).Append(nil, Time)
			if again, err := iso.parseTime(written, &timing{}); err != nil || again != got {
				t.Fatalf("%q was written as %s, which reads as %d, %v", text, written, again, err)
			}
		}
	})
}
