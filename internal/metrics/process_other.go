//go:build !linux

package metrics

func (p *page) system() {}
