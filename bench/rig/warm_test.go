package rig

import "testing"

func TestWarmingUpOutlastsOneSlowPass(t *testing.T) {
	rates, passes := []float64{10, 20, 15, 30, 31, 29, 99}, 0
	err := WarmUp(func() (float64, error) {
		passes++
		return rates[passes-1], nil
	})
	if err != nil || passes != 6 {
		t.Errorf("%d passes, %v", passes, err)
	}
}
