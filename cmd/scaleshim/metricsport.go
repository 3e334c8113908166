package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

// The metrics port is open to all, so what a caller can make it hold is bounded.
const (
	// httpReadTimeout frees an idle caller's place before a probe's 5 s are over.
	httpReadTimeout    = 3 * time.Second
	httpWriteTimeout   = 30 * time.Second
	maxHTTPHeaderBytes = 8 << 10
	maxHTTPConnections = 1024
)

func serveHTTP(log *slog.Logger, address string, handler http.Handler) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics-address: %w", err)
	}
	log.Info("serving health and metrics", "address", listener.Addr().String())
	web := &http.Server{Handler: handler, ReadTimeout: httpReadTimeout, WriteTimeout: httpWriteTimeout, MaxHeaderBytes: maxHTTPHeaderBytes}
	go func() {
		if err := web.Serve(netutil.LimitListener(listener, maxHTTPConnections)); !errors.Is(err, http.ErrServerClosed) {
			log.Error("health and metrics are no longer served", "error", err)
		}
	}()
	return func() { _ = web.Close() }, nil
}
