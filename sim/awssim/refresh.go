package awssim

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

const (
	// refreshWarmUp passes between two replacements, and refreshRetry between two looks at the flags.
	refreshWarmUp = time.Minute
	refreshRetry  = 30 * time.Second
	// refreshGivesUp is how long a refresh waits for a protected instance.
	refreshGivesUp = time.Hour
)

// refresh is an instance refresh. It ends one old instance at a time, and the group replaces it.
type refresh struct {
	status string
	// Instances launched before started are old. progressed is when one last went.
	started, progressed time.Time
	// next is zero unless it is in progress.
	next time.Time
}

// StartRefresh begins an instance refresh that waits for protected instances.
func (c *Cloud) StartRefresh(name string) {
	c.change(name, func(g *group, now time.Time) { g.refresh = refresh{"InProgress", now, now, now} })
}

// RefreshStatus is InProgress, Successful or Failed.
func (c *Cloud) RefreshStatus(name string) (status string) {
	c.change(name, func(g *group, _ time.Time) { status = g.refresh.status })
	return status
}

func (g *group) stepRefresh(now time.Time) {
	r := &g.refresh
	old := slices.DeleteFunc(slices.Clone(g.instances), func(in *instance) bool { return !in.counts() || !in.Launched.Before(r.started) })
	switch i := slices.IndexFunc(old, func(in *instance) bool { return !in.Protected }); {
	case len(old) == 0:
		r.status, r.next = "Successful", time.Time{}
	case i >= 0:
		g.end(old[i], sim.Reclaimed, now)
		r.progressed, r.next = now, now.Add(refreshWarmUp)
	case now.Sub(r.progressed) >= refreshGivesUp:
		r.status, r.next = "Failed", time.Time{}
	default:
		r.next = now.Add(refreshRetry)
	}
}
