package shimtest

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/grpc"
)

// ErrRefused is what a Link gives while no shim runs.
var ErrRefused = errors.New("connection refused")

// Link is an autoscaler's connection, which finds a restarted shim by itself.
type Link struct {
	grpc.ClientConnInterface // The protocol has no streams.
	// Current returns the shim that is running, or nil.
	Current func() *Shim

	mu   sync.Mutex
	to   *Shim
	conn *Conn
}

// Invoke implements grpc.ClientConnInterface.
func (l *Link) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	shim := l.Current()
	if shim == nil {
		return ErrRefused
	}
	l.mu.Lock()
	if l.to != shim {
		l.to, l.conn = shim, shim.Dial()
	}
	conn := l.conn
	l.mu.Unlock()
	return conn.GRPC.Invoke(ctx, method, request, reply, options...)
}

// Close breaks the connection. The next call makes a new one.
func (l *Link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		l.conn.Close()
	}
	l.to, l.conn = nil, nil
}
