// Package vmss is the cloud.Backend for Azure virtual machine scale sets, in
// Uniform and Flexible orchestration.
//
// It starts no goroutine that outlives a call: Azure's long-running operations
// are followed from within List and Read.
package vmss

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
	"github.com/scaleshim/scaleshim/vmss/internal/azconfig"
	"github.com/scaleshim/scaleshim/vmss/internal/prices"
	"github.com/scaleshim/scaleshim/vmss/internal/shape"
)

const (
	listEvery = 30 * time.Second
	// pollEvery shows a failure within ten seconds, even to a group whose turn was
	// moved by half a period to fall into step with others.
	pollEvery = 6 * time.Second
	// listingLag is a guess on the safe side: VMs are reported to be missing from listings
	// for minutes. It ends before the autoscaler's first backoff does.
	listingLag = 4 * time.Minute
	// forgetAfter is how long a set that listings lack is remembered, with its operations.
	forgetAfter = 5 * time.Minute
)

// Options configure a backend.
type Options struct {
	// Nodes and Discovery are the values of --nodes and --node-group-auto-discovery.
	Nodes, Discovery []string
	// Source is where the scale sets are.
	Source Source
	// Shared, if set, joins the backend with others that have the same identity and CallsPerSecond.
	Shared *Shared
	// CloudConfig is the path of azure.json. Without it, the environment has to
	// hold every setting.
	CloudConfig string
	// CallsPerSecond caps polling as a whole. Zero means half of what Resource
	// Manager allows. Each kind of call also keeps to half of its own limit.
	CallsPerSecond float64
	// Prices allows lookups in the Retail Prices API.
	Prices bool
	// Version goes into the User-Agent header.
	Version string
	// Observe, if set, is told of every call to Resource Manager.
	Observe func(cloud.Call)

	// HTTPClient, if set, carries every request, those for tokens included.
	HTTPClient *http.Client
	// Getenv, if set, replaces os.Getenv.
	Getenv func(string) string
}

type backend struct {
	config    azconfig.Config
	discovery discovery
	client    *armapi.Client
	catalogue *shape.Catalogue
	// prices is nil unless Options.Prices is set.
	prices *prices.List

	// hasListed is set by the first List.
	hasListed atomic.Bool

	mu sync.Mutex
	// sets holds the groups being served, by lower-case name.
	sets map[string]*scaleSet
}

// New checks the options and the configuration, and returns a backend. It calls
// Azure only to ask the instance metadata service for a subscription ID that the
// configuration leaves out.
func New(ctx context.Context, options Options) (cloud.Backend, error) {
	if options.Getenv == nil {
		options.Getenv = os.Getenv
	}
	if !(options.CallsPerSecond >= 0) {
		return nil, fmt.Errorf("the call budget is %v: want calls a second, or 0 for the default", options.CallsPerSecond)
	}
	discovery, err := parseDiscovery(options.Nodes, options.Discovery)
	if err != nil {
		return nil, err
	}
	config, err := loadConfig(options)
	if err != nil {
		return nil, fmt.Errorf("configuring Azure: %w", err)
	}
	shared := cmp.Or(options.Shared, &Shared{})
	client, err := armapi.New(ctx, config, armapi.Settings{
		Shared:         &shared.api,
		CallsPerSecond: options.CallsPerSecond, Version: options.Version, Observe: options.Observe, HTTPClient: options.HTTPClient,
	})
	if err != nil {
		return nil, fmt.Errorf("configuring Azure: %w", err)
	}
	b := &backend{
		config: config, discovery: discovery, client: client,
		catalogue: shared.catalogue(client, config.Predictions), sets: make(map[string]*scaleSet),
	}
	if options.Prices {
		b.prices, err = prices.New(config, options.Getenv, options.HTTPClient, client, b.catalogue)
	}
	if err != nil {
		return nil, fmt.Errorf("configuring Azure: %w", err)
	}
	return b, nil
}

// Traits implements cloud.Backend.
func (*backend) Traits() cloud.Traits {
	return cloud.Traits{
		Name:       "azure",
		GPULabel:   shape.GPULabel,
		GPUTypes:   []string{"nvidia-tesla-a100", "nvidia-tesla-k80", "nvidia-tesla-p100", "nvidia-tesla-v100"},
		ListEvery:  listEvery,
		PollEvery:  pollEvery,
		TriesOnce:  true,
		ListingLag: listingLag,
	}
}

// served returns a group that List has found.
func (b *backend) served(id string) (*scaleSet, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if set := b.sets[strings.ToLower(id)]; set != nil {
		return set, nil
	}
	return nil, fmt.Errorf("scale set %q is not among those being served: %w", id, cloud.ErrNotFound)
}
