package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// The metrics port is open to all, so what a caller can make it hold is bounded.
const (
	httpTimeout        = 30 * time.Second
	maxHTTPHeaderBytes = 8 << 10
	maxHTTPConnections = 128
)

func serveHTTP(log *slog.Logger, address string, handler http.Handler) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics-address: %w", err)
	}
	log.Info("serving health and metrics", "address", listener.Addr().String())
	web := &http.Server{
		Handler: handler, ReadTimeout: httpTimeout, WriteTimeout: httpTimeout,
		MaxHeaderBytes: maxHTTPHeaderBytes, ConnState: new(newestConnections).follow,
	}
	go func() {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("health and metrics are no longer served", "error", err)
		}
	}()
	return func() { _ = web.Close() }, nil
}

// newestConnections closes the oldest connection to make room for a new one. If
// new ones had to wait, idle callers could fail the liveness probe.
type newestConnections struct {
	mu   sync.Mutex
	open []net.Conn
}

func (n *newestConnections) follow(conn net.Conn, state http.ConnState) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch state {
	case http.StateNew:
		if n.open = append(n.open, conn); len(n.open) > maxHTTPConnections {
			_ = n.open[0].Close() // It may be closing already.
			n.open = slices.Delete(n.open, 0, 1)
		}
	case http.StateClosed:
		n.open = slices.DeleteFunc(n.open, func(other net.Conn) bool { return other == conn })
	}
}
