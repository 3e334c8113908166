package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
)

const discoveryRemedy = "check the region or resource group, and that the groups carry every tag in --node-group-auto-discovery"

// source is what the first look at one backend has shown. The first has no Name.
type source struct {
	fleet.Source
	examined []cloud.Finding
	listErr  error
}

// survey examines and lists all sources at once.
func survey(ctx context.Context, first cloud.Backend, options Options) (*fleet.Fleet, []source) {
	var further []fleet.Source
	for _, s := range options.Sources {
		further = append(further, fleet.Source(s))
	}
	var sources []source
	if first != nil {
		sources = append(sources, source{Source: fleet.Source{Backend: first}})
	}
	for _, s := range further {
		sources = append(sources, source{Source: s})
	}
	// A source that hangs must leave time for the later checks of the others.
	if deadline, limited := ctx.Deadline(); limited && len(sources) > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
		defer cancel()
	}
	var running sync.WaitGroup
	for i, s := range sources {
		running.Go(func() { sources[i].examined = s.Backend.Examine(ctx) })
	}
	groups := fleet.New(first, fleet.Options{Sources: further, IgnoreOptionTags: options.IgnoreOptionTags, Prices: true})
	err := groups.Survey(ctx)
	running.Wait()
	for i, s := range sources {
		sources[i].listErr = fleet.ErrorOf(s.Name, err)
	}
	return groups, sources
}

// findings name the source, if it has a name. discoveryAlone may be nil.
func (s source) findings(ctx context.Context, status fleet.Status, discoveryAlone cloud.Backend) []cloud.Finding {
	served, leftOut := len(status.Groups), len(status.LeftOut)
	if i := slices.IndexFunc(status.Sources, func(other fleet.SourceStatus) bool { return other.Name == s.Name }); i >= 0 {
		served, leftOut = status.Sources[i].Groups, status.Sources[i].LeftOut
	}
	findings := slices.Clone(s.examined)
	switch {
	case s.listErr != nil:
		findings = append(findings, cloud.Finding{
			Severity: cloud.Error,
			Problem:  fmt.Sprintf("the groups cannot be read: %v", s.listErr),
			Remedy:   "check the credentials, the permissions and the route to the cloud; for a slow one, raise --timeout",
		})
	case served+leftOut == 0:
		findings = append(findings, cloud.Finding{Severity: cloud.Error, Problem: "no group was found", Remedy: discoveryRemedy})
	case served > 0 && discoveryAlone != nil:
		findings = append(findings, unusedDiscovery(ctx, discoveryAlone)...)
	}
	if s.Name != "" {
		for i := range findings {
			findings[i].Problem = "source " + s.Name + ": " + findings[i].Problem
		}
	}
	return findings
}

// unusedDiscovery finds a mistake that the named groups would hide.
func unusedDiscovery(ctx context.Context, backend cloud.Backend) []cloud.Finding {
	switch found, err := backend.List(ctx); {
	case err != nil:
		return []cloud.Finding{{Severity: cloud.Warning, Problem: fmt.Sprintf("discovery could not be checked: %v", err), Remedy: retryRemedy}}
	case len(found) == 0:
		return []cloud.Finding{{
			Severity: cloud.Warning, Problem: "--node-group-auto-discovery matches no group, so only those in --nodes are served", Remedy: discoveryRemedy,
		}}
	}
	return nil
}
