package rig

import "time"

// CompilerWarmUp is how long a job is repeated on a virtual machine. Beside its clients on two cores,
// Artemis needs half of that to reach three or four times its first rate, with false plateaus on the way.
const CompilerWarmUp = 50 * time.Second

// WarmUp does a pass, and repeats it until a time has gone by.
func WarmUp(length time.Duration, pass func() error) error {
	for end := time.Now().Add(length); ; {
		if err := pass(); err != nil || time.Now().After(end) {
			return err
		}
	}
}
