package rig

const (
	// warmerBy is the gain over the best earlier pass that shows that a server is still warming up.
	warmerBy      = 1.05
	mostWarmUps   = 10
	settledPasses = 2
)

// WarmUp repeats a pass, which returns its rate, until two in a row have been no faster than one before them.
// A virtual machine that shares two cores with its clients compiles for half a minute.
func WarmUp(pass func() (rate float64, err error)) error {
	var best float64
	for passes, level := 0, 0; passes < mostWarmUps && level < settledPasses; passes++ {
		rate, err := pass()
		if err != nil {
			return err
		}
		if level++; rate > warmerBy*best {
			level = 0
		}
		best = max(best, rate)
	}
	return nil
}
