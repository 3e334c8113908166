package server

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
)

// DefaultPartialFillWait covers the boot of a usual node.
const DefaultPartialFillWait = 2 * time.Minute

// Options configure a Server. The zero value serves loopback callers in plain text.
type Options struct {
	// Logger may be nil.
	Logger *slog.Logger
	// Registry gets the server's metrics, and is what /metrics shows. It may be nil.
	Registry *prometheus.Registry

	// Sources are further regions, accounts or resource groups of the same cloud. With any, the
	// backend that New is given may be nil.
	Sources []Source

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
	// PricesOnDemand holds a cloud.Pricer's lookups back until the first pricing call.
	PricesOnDemand bool

	// StateDir, if set, is a folder in which to leave word for the next process: which
	// protection flags to clear, and which deletes to finish. It is made if need be.
	StateDir string
	// Store, if set, keeps the same word for a process on another machine. Servers that share it
	// leave flags and sizes to the one whose autoscaler is looping.
	Store cloud.Store

	// Parking, if set, lets groups that ask for it park their machines.
	Parking *Parking
	// Cluster, if set, is watched. Without it, a Node counts as usable as soon as it registers.
	Cluster mirror.Source
	// Pods, if set, is told of each failure that the autoscaler is told of. It needs Cluster.
	Pods cloud.Pods

	// TLS, if set, admits only callers with a certificate from its client CA.
	TLS TLSFiles
	// Insecure allows plain text on an address that is not loopback.
	Insecure bool

	// CommandLine is what the debug service gives to scaleshim doctor. It may be nil.
	CommandLine *CommandLine
}

// The usual limits on parked machines. Their disks are billed, and a kubelet cannot renew
// its certificate while it is off.
const (
	DefaultMaxParked    = 10
	DefaultMaxParkedAge = 7 * 24 * time.Hour
)

// Parking configures the groups that park machines instead of deleting them.
type Parking struct {
	// Nodes is not called until there is such a group.
	Nodes cloud.Nodes
	// Max is the most parked machines in one group, and MaxAge the longest that one is kept.
	Max    int
	MaxAge time.Duration
}

func (p *Parking) validate() error {
	switch {
	case p == nil:
	case p.Nodes == nil:
		return errors.New("parking needs access to the cluster's Nodes")
	case p.Max < 0:
		return fmt.Errorf("the most parked machines is %d, and cannot be negative", p.Max)
	case p.MaxAge <= 0:
		return fmt.Errorf("the longest time parked is %s, and must be above zero", p.MaxAge)
	}
	return nil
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
	case o.TLS.Cert == "" || o.TLS.Key == "" || o.TLS.ClientCA == "":
		return errors.New("mutual TLS needs all of --tls-cert, --tls-key and --tls-client-ca")
	case o.Insecure:
		return errors.New("--insecure contradicts the TLS flags: drop one or the other")
	}
	return o.Parking.validate()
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
