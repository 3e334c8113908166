// Package rig joins a simulated cloud to the real backend for it, for the demo,
// the tests and the benchmarks. Nothing it builds can reach a real cloud.
package rig

import (
	"context"
	"fmt"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
)

// Clouds are the names that New accepts.
var Clouds = []string{"aws", "azure"}

// Rig is a simulated cloud and two ways to reach it.
type Rig interface {
	sim.Cloud
	Prices

	// Backend returns a new backend that discovers every group and calls the
	// simulator in this process, through the real SDK. It ignores the
	// environment, and works under testing/synctest. observe may be nil.
	Backend(ctx context.Context, observe func(cloud.Call)) (cloud.Backend, error)

	// Listen serves the simulator on a loopback port, and writes to dir any files
	// that a client needs.
	Listen(dir string) (Endpoint, error)
}

// Endpoint is how to aim a scaleshim process at a listening simulator.
type Endpoint struct {
	// Args follow "serve" or "doctor", and include --cloud-provider.
	Args []string
	// Env is the process's whole environment.
	Env   []string
	Close func()
}

// New returns an empty simulated cloud.
func New(name string) (Rig, error) {
	switch name {
	case "aws":
		return NewAWS(), nil
	case "azure":
		return NewAzure(), nil
	}
	return nil, fmt.Errorf("unknown cloud provider %q: want aws or azure", name)
}
