package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// DefaultPartialFillWait covers the boot of a usual node.
const DefaultPartialFillWait = 2 * time.Minute

// Options configure a Server. The zero value serves loopback callers in plain text.
type Options struct {
	// Logger may be nil.
	Logger *slog.Logger
	// Registry gets the server's metrics, and is what /metrics shows. It may be nil.
	Registry *prometheus.Registry

	// RegistrationTimeout, if set, fails capacity that has not registered sooner
	// than the autoscaler's --max-node-provision-time would.
	RegistrationTimeout time.Duration
	// PartialFillWait is the longest that a launch failure is held back while other
	// machines of the group boot. Zero reports it at once.
	PartialFillWait time.Duration
	// IgnoreOptionTags keeps the groups' autoscaling options from the autoscaler.
	IgnoreOptionTags bool
	// ReadOnly only watches groups that another autoscaler is in charge of. The write calls
	// are refused, and no method of the backend that writes is ever called.
	ReadOnly bool

	// TLS, if set, admits only callers with a certificate from its client CA.
	TLS TLSFiles
	// Insecure allows plain text on an address that is not loopback.
	Insecure bool

	// CommandLine is what the debug service gives to scaleshim doctor. It may be nil.
	CommandLine *CommandLine
}

// CommandLine is how the process was started. Every caller can read it, so it
// must hold no secret.
type CommandLine struct {
	// Flags each have the form --NAME=VALUE.
	Flags []string
}

func (o Options) validate() error {
	switch {
	case o.RegistrationTimeout < 0:
		return fmt.Errorf("the registration timeout is %s, and cannot be negative", o.RegistrationTimeout)
	case o.PartialFillWait < 0:
		return fmt.Errorf("the partial-fill wait is %s, and cannot be negative", o.PartialFillWait)
	case o.TLS == TLSFiles{}:
		return nil
	case o.TLS.Cert == "" || o.TLS.Key == "" || o.TLS.ClientCA == "":
		return errors.New("mutual TLS needs all of --tls-cert, --tls-key and --tls-client-ca")
	case o.Insecure:
		return errors.New("--insecure contradicts the TLS flags: drop one or the other")
	}
	return nil
}

func (o Options) withDefaults() Options {
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	if o.Registry == nil {
		o.Registry = prometheus.NewRegistry()
	}
	return o
}

// Listen opens a TCP port for Serve. The port can delete machines, so any address
// but loopback needs TLS or Insecure.
func (o Options) Listen(address string) (net.Listener, error) {
	if err := o.CheckAddress(address); err != nil {
		return nil, err
	}
	return net.Listen("tcp", address)
}

// CheckAddress says why Listen would refuse the address, without opening it.
func (o Options) CheckAddress(address string) error {
	if err := o.validate(); err != nil {
		return err
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return fmt.Errorf("%q is not an address such as 127.0.0.1:8086: %w", address, err)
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
