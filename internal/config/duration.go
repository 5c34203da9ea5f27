package config

import (
	"fmt"
	"time"

	"dxp/internal/duration"
)

const day = 24 * time.Hour

// Duration is a length of time that is never negative, written as 250ms, 90s, 1h30m or 7d.
type Duration time.Duration

// UnmarshalText reads Go's notation, with an optional count of days in front.
func (d *Duration) UnmarshalText(text []byte) error {
	length, err := duration.Parse(string(text))
	if err == nil {
		*d = Duration(length)
	}
	return err
}

// MarshalText writes the form that String returns.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// String returns the duration in the largest unit that divides it.
func (d Duration) String() string {
	length := time.Duration(d)
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if length != 0 && length%unit.size == 0 {
			return fmt.Sprintf("%d%s", int64(length/unit.size), unit.name)
		}
	}
	return length.String()
}

// or returns the duration, or fallback if it was not written.
func (d *Duration) or(fallback time.Duration) time.Duration {
	if d == nil {
		return fallback
	}
	return time.Duration(*d)
}
