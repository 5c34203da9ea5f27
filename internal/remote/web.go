package remote

import (
	"context"
	"net"
	"net/http"
	"net/url"

	"dxp/internal/config"
)

// WebClient returns a client for one server, which follows no redirect. Its connections end when ctx does.
func WebClient(ctx context.Context, address *url.URL, trust config.Trust) (*http.Client, error) {
	secure, err := TLS(address, trust)
	if err != nil {
		return nil, err
	}
	dial := func(_ context.Context, _, address string) (net.Conn, error) { return Dial(ctx, address) }
	return &http.Client{
		Transport:     &http.Transport{DialContext: dial, TLSClientConfig: secure, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}
