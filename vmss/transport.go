package vmss

import (
	"net/http"
	"time"
)

const (
	// receiveWindow is how much of one reply may wait to be decoded. With HTTP/2's default of
	// 4 MiB, most of a region's catalogue would be in memory at once.
	receiveWindow = 256 << 10
	// A connection that has died silently would otherwise fail every call that shares it.
	pingAfter, pingTimeout = 10 * time.Second, 5 * time.Second
)

func newHTTPClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = readers
	transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: receiveWindow, SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
	return &http.Client{Transport: transport}
}
