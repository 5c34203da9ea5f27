package config

import "net/http"

// WebHeader returns the headers of a call or a webhook, with their variables filled in.
func WebHeader(settings map[string]string) (http.Header, error) {
	header := http.Header{"User-Agent": {"dxp"}}
	for name, written := range settings {
		value, err := Expand(written)
		if err != nil {
			return nil, err
		}
		header.Set(name, value)
	}
	return header, nil
}
