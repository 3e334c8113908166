package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/sources"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/vmss"
)

// sources returns the one that the flags describe, if they name any group, and then those of the file.
func (f *serveFlags) sources() (all []sources.Source, err error) {
	if len(f.nodes)+len(f.discovery) > 0 {
		all = append(all, sources.Source{Nodes: f.nodes, Discovery: f.discovery})
	}
	if f.sourcesFile == "" {
		return all, nil
	}
	further, err := sources.Read(f.sourcesFile, f.provider)
	if err == nil && len(all)+len(further) == 0 {
		err = errors.New("there is no group to serve: the file of --sources has no source, and the flags name no group")
	}
	return append(all, further...), err
}

// backendMaker makes backends that share what the cloud lets them.
type backendMaker struct {
	flags *serveFlags
	// observe may be nil.
	observe func(source string) func(cloud.Call)
	aws     *asg.Shared
	azure   *vmss.Shared
}

func (f *serveFlags) backendMaker(observe func(source string) func(cloud.Call)) backendMaker {
	maker := backendMaker{flags: f, observe: observe}
	if f.sourcesFile != "" {
		maker.aws = &asg.Shared{}
		maker.azure = &vmss.Shared{}
	}
	return maker
}

func (m backendMaker) one(ctx context.Context, s sources.Source) (backend cloud.Backend, err error) {
	f := m.flags
	var observe func(cloud.Call)
	if m.observe != nil {
		observe = m.observe(s.Name)
	}
	if f.provider == "azure" {
		backend, err = vmss.New(ctx, vmss.Options{
			Nodes: s.Nodes, Discovery: s.Discovery, Source: s.Azure, Shared: m.azure, CloudConfig: f.cloudConfig,
			CallsPerSecond: f.callBudget, Version: currentVersion(), Observe: observe, Prices: f.prices,
		})
	} else {
		backend, err = asg.New(ctx, asg.Options{
			Nodes: s.Nodes, Discovery: s.Discovery, Source: s.AWS, Shared: m.aws, CloudConfig: f.cloudConfig,
			CallsPerSecond: f.callBudget, Version: currentVersion(), Observe: observe, Prices: f.prices,
			NoScaleInProtection: !f.scaleInProtection,
		})
	}
	if err != nil && s.Name != "" {
		return nil, fmt.Errorf("source %s: %w", s.Name, err)
	}
	return backend, err
}

// all returns backends as server.New takes them. The first is nil if every source has a name.
func (m backendMaker) all(ctx context.Context, all []sources.Source) (first cloud.Backend, further []server.Source, err error) {
	for _, s := range all {
		backend, err := m.one(ctx, s)
		switch {
		case err != nil:
			return nil, nil, err
		case s.Name == "":
			first = backend
		default:
			further = append(further, server.Source{Name: s.Name, Backend: backend})
		}
	}
	return first, further, nil
}
