// Package asg is the backend for EC2 Auto Scaling groups.
//
// Auto Scaling has no conditional write and no idempotency token, and its reads
// may lag behind its writes. So no write is ever sent again here.
package asg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/asg/internal/cloudconfig"
	"github.com/scaleshim/scaleshim/asg/internal/prices"
	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/budget"
	"github.com/scaleshim/scaleshim/internal/backend/groupspec"
)

const (
	defaultCallsPerSecond = 5
	// burstSeconds of calls may be made at once: enough for ten groups to grow and
	// still be polled on time.
	burstSeconds = 10

	listEvery = time.Minute
	// pollEvery is the fastest that the default budget can follow ten groups, at
	// one call for each and one for all.
	pollEvery = 2250 * time.Millisecond
	// staleFor is a guess on the safe side. AWS promises no bound.
	staleFor = 10 * time.Second
)

// Options say which groups to serve and how to reach them.
type Options struct {
	// Nodes and Discovery are the values of --nodes and
	// --node-group-auto-discovery. At least one is needed.
	Nodes, Discovery []string
	// Source is where the groups are.
	Source Source
	// Shared, if set, joins the backend with others that have the same CloudConfig, CallsPerSecond and SDK.
	Shared *Shared
	// CloudConfig is the path of a file with ServiceOverride sections, or empty.
	CloudConfig string
	// CallsPerSecond is the budget for polling. Zero means 5.
	CallsPerSecond float64
	// NoScaleInProtection keeps scaleshim from protecting instances from scale-in while it lowers
	// a size, or grows a group with mixed weights. Only an empty group is then lowered.
	NoScaleInProtection bool
	// Prices allows lookups in the Price List API and the spot price history.
	Prices bool
	// Version goes into the user agent.
	Version string
	// Observe, if set, is told of every HTTP attempt.
	Observe func(cloud.Call)
	// SDK, if set, is used instead of the environment's configuration.
	SDK *aws.Config
}

type backend struct {
	api *awsapi.Clients
	// budget paces Auto Scaling's calls, which share one limit in an account.
	budget *budget.Budget

	protects  bool
	named     []groupspec.Spec
	discovery discovery
	// configFindings are about the flags and the cloud config.
	configFindings []cloud.Finding

	// swept is set by the first List that finds a group.
	swept        atomic.Bool
	histories    *historyCache
	catalogue    *shape.Catalogue
	prices       *prices.List
	allowsPrices bool
}

// New returns a backend for one region. It checks the options and calls nothing.
func New(ctx context.Context, options Options) (cloud.Backend, error) {
	named, err := groupspec.ParseAll(options.Nodes)
	if err != nil {
		return nil, err
	}
	discovery, findings, err := parseDiscovery(options.Discovery)
	if err != nil {
		return nil, err
	}
	if len(named) == 0 && len(discovery) == 0 {
		return nil, errors.New("no groups to serve: pass --nodes=MIN:MAX:NAME or --node-group-auto-discovery=asg:tag=KEY")
	}
	perSecond := cmp.Or(options.CallsPerSecond, defaultCallsPerSecond)
	if perSecond < 0 || math.IsNaN(perSecond) || math.IsInf(perSecond, 0) {
		return nil, fmt.Errorf("the call budget is %v: want a number of calls a second above zero", perSecond)
	}
	overrides, err := cloudconfig.Read(options.CloudConfig)
	if err != nil {
		return nil, err
	}
	shared := cmp.Or(options.Shared, &Shared{})
	config, account, err := shared.configFor(ctx, options, overrides)
	if err != nil {
		return nil, err
	}
	own := overrides
	if options.Shared != nil {
		// Those for another region are another backend's, and no mistake.
		own = slices.DeleteFunc(slices.Clone(overrides), func(o cloudconfig.Override) bool { return o.Region != config.Region })
	}
	findings = append(findings, own.Findings(config.Region)...)
	if options.CloudConfig != "" && len(overrides) == 0 {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  "--cloud-config has no ServiceOverride section, so it changes nothing",
			Remedy:   "check that it is the right file, or drop the flag",
		})
	}
	api := awsapi.New(config, awsapi.Settings{
		Overrides: overrides, Version: options.Version, Observe: options.Observe,
		Budgets: &shared.budgets, Account: account, CallsPerSecond: perSecond, Burst: int(min(perSecond*burstSeconds, math.MaxInt32)),
	})
	catalogue := shape.NewCatalogue(api)
	return &backend{
		api:            api,
		budget:         api.Budget(),
		protects:       !options.NoScaleInProtection,
		named:          named,
		discovery:      discovery,
		configFindings: findings,
		histories:      newHistoryCache(),
		catalogue:      catalogue,
		prices:         prices.New(api, catalogue),
		allowsPrices:   options.Prices,
	}, nil
}

// Traits implements cloud.Backend.
func (*backend) Traits() cloud.Traits {
	return cloud.Traits{
		Name:     "aws",
		GPULabel: shape.GPULabel,
		GPUTypes: []string{
			"nvidia-a10g", "nvidia-l4", "nvidia-l40s", "nvidia-tesla-a100",
			"nvidia-tesla-k80", "nvidia-tesla-p100", "nvidia-tesla-t4", "nvidia-tesla-v100",
		},
		ListEvery:    listEvery,
		PollEvery:    pollEvery,
		StaleFor:     staleFor,
		DeleteBatch:  terminators,
		ProtectBatch: protectionBatch,
	}
}

// patient is the gate of a call that can wait.
func (b *backend) patient(ctx context.Context) error {
	if err := b.budget.Wait(ctx); err != nil {
		return fmt.Errorf("waiting for the call budget: %w", err)
	}
	return nil
}

// urgent is the gate of a call that an RPC is waiting for.
func (b *backend) urgent(context.Context) error {
	b.budget.Spend()
	return nil
}
