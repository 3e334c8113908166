package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// socketScheme starts the address of a Unix socket, as it does for gRPC's clients.
const socketScheme = "unix:"

// maxSocketPath is what every Unix allows.
const maxSocketPath = 103

// Listen opens HOST:PORT or unix:PATH for Serve. A caller can delete machines, so any
// host but loopback needs TLS or Insecure.
func (o Options) Listen(address string) (net.Listener, error) {
	if err := o.CheckAddress(address); err != nil {
		return nil, err
	}
	if path, isSocket := socketPath(address); isSocket {
		return listenOnSocket(path)
	}
	return net.Listen("tcp", address)
}

// CheckAddress says why Listen would refuse the address, without opening it.
func (o Options) CheckAddress(address string) error {
	if err := o.validate(); err != nil {
		return err
	}
	if path, isSocket := socketPath(address); isSocket {
		if path == "" || len(path) > maxSocketPath || path[0] == '@' {
			return fmt.Errorf("%q is not a socket such as unix:/run/scaleshim/grpc.sock, with a path of up to %d bytes", address, maxSocketPath)
		}
		return nil
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return fmt.Errorf("%q is not an address such as 127.0.0.1:8086 or unix:PATH: %w", address, err)
	}
	return o.checkExposure(resolved)
}

func (o Options) checkExposure(address net.Addr) error {
	tcp, isTCP := address.(*net.TCPAddr)
	if !isTCP || tcp.IP.IsLoopback() || o.TLS != (TLSFiles{}) || o.Insecure {
		return nil
	}
	return fmt.Errorf("%s is not a loopback address, and whoever reaches it can delete machines: "+
		"pass --tls-cert, --tls-key and --tls-client-ca, or else --insecure", address)
}

// socketPath returns the file that an address names, if it names one.
func socketPath(address string) (path string, isSocket bool) {
	path, isSocket = strings.CutPrefix(address, socketScheme)
	if strings.HasPrefix(path, "///") {
		path = path[2:]
	}
	return path, isSocket
}

// listenOnSocket replaces the socket of a process that has died, and nothing else.
func listenOnSocket(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil {
		if info.Mode().Type() != fs.ModeSocket {
			return nil, fmt.Errorf("%s exists and is not a socket: remove it, or choose another path", path)
		}
		conn, err := net.Dial("unix", path)
		if err == nil {
			return nil, errors.Join(fmt.Errorf("another process is serving on %s", path), conn.Close())
		}
		if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // If it stays, Listen says why.
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	// The autoscaler may run as another user. The socket's directory decides who can call.
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// StateDirFor returns the usual Options.StateDir: a folder beside the first socket among the
// addresses, or else in the user's state folder. It is empty if there is neither.
func StateDirFor(addresses ...string) string {
	for _, address := range addresses {
		if path, isSocket := socketPath(address); isSocket {
			return path + ".state"
		}
	}
	if dir := os.Getenv("XDG_STATE_HOME"); dir != "" {
		return filepath.Join(dir, "scaleshim")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".local", "state", "scaleshim")
}
