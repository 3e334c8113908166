package server

import (
	"context"
	"errors"
	"net"
	"sync"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/peer"

	"github.com/scaleshim/scaleshim/internal/drive/fleet"
)

// callerListener gives each connection a fleet.Connection. The protocol has no other way
// to tell a restarted autoscaler from the one before it.
type callerListener struct {
	net.Listener
	fleet     *fleet.Fleet
	readsOnly bool
}

type readingListener struct{ net.Listener }

// ReadsOnly marks a listener of ServeAll as one for tools. Its callers can change no group,
// and are never taken for the autoscaler.
func ReadsOnly(listener net.Listener) net.Listener { return readingListener{listener} }

var errReadsOnly = errors.New("this address only reads: call scaleshim's --address, or start it with --extra-address-writes")

// caller is a connection's state. It travels as the peer's address, which gRPC gives to
// every call. A stats handler could carry it too, but with one gRPC copies the headers
// and builds half a dozen events for each call.
type caller struct {
	net.Addr
	connection *fleet.Connection
	receiving  *semaphore.Weighted
	readsOnly  bool
}

func callerOf(ctx context.Context) *caller {
	p, _ := peer.FromContext(ctx)
	return p.Addr.(*caller)
}

func connection(ctx context.Context) *fleet.Connection { return callerOf(ctx).connection }

func (l callerListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &callerConn{Conn: conn, caller: &caller{conn.RemoteAddr(), l.fleet.Connect(), semaphore.NewWeighted(1), l.readsOnly}}, nil
}

type callerConn struct {
	net.Conn
	caller *caller
	closed sync.Once
}

func (c *callerConn) RemoteAddr() net.Addr { return c.caller }

func (c *callerConn) Close() error {
	defer c.closed.Do(c.caller.connection.Close)
	return c.Conn.Close()
}
