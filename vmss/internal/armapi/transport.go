package armapi

import (
	"net/http"
	"time"
)

const (
	// idleConnections is as many as the scale sets that are read at a time.
	idleConnections = 16
	// A connection that has died silently would otherwise fail every call that shares it.
	pingAfter, pingTimeout = 10 * time.Second, 5 * time.Second
)

func newHTTPClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = idleConnections
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
	return &http.Client{Transport: transport}
}
