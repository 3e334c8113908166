package rig

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/vmss"
)

// serialsEach keeps the IDs of two simulators apart.
const serialsEach = 1 << 24

// Estate is a Rig with further sources behind the same address: regions in which a role is assumed,
// or resource groups of one subscription. Its controls take the autoscaler's names for groups, and
// SetFaults reaches only the first source.
type Estate struct {
	Rig
	names  []string
	others []Rig
}

// NewEstate adds an empty source for each name.
func NewEstate(first Rig, names ...string) *Estate {
	e := &Estate{Rig: first, names: names}
	for i, name := range names {
		switch first := first.(type) {
		case *AWS:
			e.others = append(e.others, &AWS{Cloud: awssim.NewIn(fmt.Sprintf("us-west-%d", i+1), (i+1)*serialsEach)})
		case *Azure:
			options := first.Sim.Options()
			options.ResourceGroup = "Nodes-" + name
			options.FirstSerial = (i + 1) * serialsEach
			e.others = append(e.others, NewAzureWith(options))
		}
	}
	return e
}

// Locate returns the simulator that has a group, and its own name for it.
func (e *Estate) Locate(group string) (in Rig, name string) {
	for i, source := range e.names {
		if name, found := strings.CutPrefix(group, source+"/"); found {
			return e.others[i], name
		}
	}
	return e.Rig, group
}

// Source returns the simulator of a source. The first has the empty name.
func (e *Estate) Source(name string) Rig {
	in, _ := e.Locate(name + "/")
	return in
}

// ServeHTTP passes a request on by the region of its signature, or by what its URL names.
func (e *Estate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query, _ := url.QueryUnescape(r.URL.RawQuery) // The simulator refuses a bad one.
	for _, other := range e.others {
		var isFor bool
		switch other := other.(type) {
		case *AWS:
			isFor = strings.Contains(r.Header.Get("Authorization"), "/"+other.Region()+"/")
		case *Azure:
			group := other.ResourceGroup()
			isFor = strings.Contains(r.URL.Path, "/"+group+"/") || strings.Contains(query, "'"+group+"'") || other.HasOperation(path.Base(r.URL.Path))
		}
		if isFor {
			other.ServeHTTP(w, r)
			return
		}
	}
	e.Rig.ServeHTTP(w, r)
}

// roleOf is the role that is assumed in a further region.
func roleOf(source string) string { return "arn:aws:iam::123456789012:role/" + source }

// Backends returns new ones for the first source and the others, joined as scaleshim serve joins them.
func (e *Estate) Backends(ctx context.Context) (first cloud.Backend, sources []server.Source, err error) {
	client := &http.Client{Transport: sim.Transport{Handler: e}}
	var (
		sharedOnAWS   asg.Shared
		sharedOnAzure vmss.Shared
	)
	for _, name := range append([]string{""}, e.names...) {
		var backend cloud.Backend
		switch in := e.Source(name).(type) {
		case *AWS:
			options := e.Rig.(*AWS).Options()
			options.SDK.HTTPClient = client
			options.Shared = &sharedOnAWS
			if name != "" {
				options.Source = asg.Source{Region: in.Region(), RoleARN: roleOf(name)}
			}
			backend, err = asg.New(ctx, options)
		case *Azure:
			options := e.Rig.(*Azure).Options()
			options.HTTPClient = client
			options.Shared = &sharedOnAzure
			options.Source.ResourceGroup = in.ResourceGroup()
			backend, err = vmss.New(ctx, options)
		}
		if err != nil {
			return nil, nil, err
		}
		sources = append(sources, server.Source{Name: name, Backend: backend})
	}
	return sources[0].Backend, sources[1:], nil
}

// Listen implements Rig. Its Args include --sources.
func (e *Estate) Listen(dir string) (endpoint Endpoint, err error) {
	file := "sources:\n"
	for i, name := range e.names {
		switch in := e.others[i].(type) {
		case *AWS:
			file += fmt.Sprintf("- {name: %s, region: %s, roleARN: %q, autoDiscovery: [%q]}\n", name, in.Region(), roleOf(name), awsDiscovery)
		case *Azure:
			file += fmt.Sprintf("- {name: %s, resourceGroup: %s, autoDiscovery: [%q]}\n", name, in.ResourceGroup(), armsim.Discovery)
		}
	}
	filePath := filepath.Join(dir, "sources.yaml")
	if err := os.WriteFile(filePath, []byte(file), 0o600); err != nil {
		return Endpoint{}, err
	}
	switch first := e.Rig.(type) {
	case *AWS:
		endpoint, err = first.listen(dir, e)
	case *Azure:
		endpoint, err = first.listen(dir, e)
	}
	endpoint.Args = append(endpoint.Args, "--sources="+filePath)
	return endpoint, err
}

// AddGroup implements sim.Cloud.
func (e *Estate) AddGroup(spec sim.GroupSpec) {
	in, name := e.Locate(spec.Name)
	spec.Name = name
	in.AddGroup(spec)
}

// RemoveGroup implements sim.Cloud.
func (e *Estate) RemoveGroup(group string) {
	in, name := e.Locate(group)
	in.RemoveGroup(name)
}

// SetLaunch implements sim.Cloud.
func (e *Estate) SetLaunch(group string, launch sim.Launch) {
	in, name := e.Locate(group)
	in.SetLaunch(name, launch)
}

// SetDesired implements sim.Cloud.
func (e *Estate) SetDesired(group string, size int) {
	in, name := e.Locate(group)
	in.SetDesired(name, size)
}

// State implements sim.Cloud.
func (e *Estate) State(group string) sim.State {
	in, name := e.Locate(group)
	return in.State(name)
}

// Surge implements sim.Cloud.
func (e *Estate) Surge(group string, lasts time.Duration) {
	in, name := e.Locate(group)
	in.Surge(name, lasts)
}

// RaceNextShrink implements sim.Cloud.
func (e *Estate) RaceNextShrink(group string) {
	in, name := e.Locate(group)
	in.RaceNextShrink(name)
}

// Evict implements sim.Cloud.
func (e *Estate) Evict(providerID string) {
	for _, in := range append([]Rig{e.Rig}, e.others...) {
		in.Evict(providerID)
	}
}
