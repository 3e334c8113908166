package e2e

import (
	"io"
	"net"
	"sync"
	"testing"
)

// relay gives the autoscaler one address for a shim that restarts, and lets a test
// break the connection.
type relay struct {
	listener net.Listener

	mu     sync.Mutex
	target string
	open   []net.Conn
}

func newRelay(t *testing.T) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{listener: listener}
	t.Cleanup(func() {
		_ = listener.Close()
		r.cut()
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			r.forward(conn)
		}
	}()
	return r
}

// leadTo sets where new connections go, and returns the relay's own address.
func (r *relay) leadTo(target string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = target
	return r.listener.Addr().String()
}

func (r *relay) forward(client net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	shim, err := net.Dial("tcp", r.target)
	if err != nil {
		_ = client.Close()
		return
	}
	r.open = append(r.open, client, shim)
	for from, to := range map[net.Conn]net.Conn{client: shim, shim: client} {
		go func() {
			_, _ = io.Copy(to, from) // Either side's end is passed on to the other.
			_ = to.Close()
		}()
	}
}

func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.open {
		_ = conn.Close()
	}
	r.open = nil
}
