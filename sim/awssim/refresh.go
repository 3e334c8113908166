package awssim

import (
	"slices"
	"time"
)

const (
	// refreshWarmUp passes between two replacements, and refreshRetry between two looks at the flags.
	refreshWarmUp = time.Minute
	refreshRetry  = 30 * time.Second
	// refreshGivesUp is how long a refresh waits for a protected instance.
	refreshGivesUp = time.Hour
)

// Refresh is how an instance refresh goes about its work. The zero value has the API's
// defaults: it ends one old instance at a time, and waits for protected ones.
type Refresh struct {
	// LaunchesFirst keeps each old instance until its replacement has warmed up.
	LaunchesFirst bool
	// SkipsProtected leaves a protected instance as it is, as the console and Terraform do.
	SkipsProtected bool
}

// refresh is the state of a group's latest instance refresh.
type refresh struct {
	Refresh
	status string
	// Instances launched before started are old. progressed is when one last went.
	started, progressed time.Time
	// next is zero unless it is in progress.
	next time.Time
}

// StartRefresh begins an instance refresh with the API's defaults.
func (c *Cloud) StartRefresh(name string) { c.StartRefreshWith(name, Refresh{}) }

// StartRefreshWith begins an instance refresh. The causes of its activities name it.
func (c *Cloud) StartRefreshWith(name string, how Refresh) {
	c.change(name, func(g *group, now time.Time) {
		g.refresh = refresh{Refresh: how, status: "InProgress", started: now, progressed: now, next: now}
	})
}

// RefreshStatus is InProgress, Successful or Failed.
func (c *Cloud) RefreshStatus(name string) (status string) {
	c.change(name, func(g *group, _ time.Time) { status = g.refresh.status })
	return status
}

// ReplaceRootVolume takes an instance out of service for a time, as a refresh of root volumes
// does. It keeps its ID and its place in the size, and cannot be protected meanwhile.
func (c *Cloud) ReplaceRootVolume(providerID string, lasts time.Duration) {
	c.changeInstance(providerID, func(_ *group, in *instance, now time.Time) {
		in.newRoot = period{from: now, until: now.Add(lasts)}
	})
}

func (g *group) stepRefresh(now time.Time) {
	r := &g.refresh
	old := slices.DeleteFunc(slices.Clone(g.instances), func(in *instance) bool {
		skipped := in.Protected && r.SkipsProtected
		return !in.counts() || !in.Launched.Before(r.started) || skipped
	})
	switch i := slices.IndexFunc(old, func(in *instance) bool { return !in.Protected }); {
	case len(old) == 0:
		r.status, r.next = "Successful", time.Time{}
	case i >= 0:
		if r.LaunchesFirst {
			g.launchFirst(old[i], InstanceRefresh, now, refreshWarmUp)
		} else {
			g.endFirst(old[i], InstanceRefresh, now)
		}
		r.progressed, r.next = now, now.Add(refreshWarmUp)
	case now.Sub(r.progressed) >= refreshGivesUp:
		r.status, r.next = "Failed", time.Time{}
	default:
		r.next = now.Add(refreshRetry)
	}
}
