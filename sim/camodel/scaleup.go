package camodel

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// A group's backoff doubles from the first value to the second, and is forgotten
// after the third without a failure.
const (
	firstBackoff   = 5 * time.Minute
	longestBackoff = 30 * time.Minute
	backoffMemory  = 3 * time.Hour
)

// request is a scale-up that the autoscaler is waiting for. It is live while
// increase is above zero.
type request struct {
	increase int
	expires  time.Time
}

type backoff struct {
	length time.Duration
	since  time.Time
	code   string
}

func (b backoff) holds(now time.Time) bool { return b.length > 0 && now.Sub(b.since) <= b.length }

func (a *Autoscaler) backOff(now time.Time, g *group, code, story string) {
	switch b := &g.backoff; {
	case b.length == 0 || now.Sub(b.since) > backoffMemory:
		b.length = firstBackoff
	case !b.holds(now):
		b.length = min(2*b.length, longestBackoff)
	}
	g.backoff.since = now
	g.backoff.code = code
	a.provider.emit(Event{Kind: Told, Group: g.id, Text: story})
	a.provider.emit(Event{Kind: BackedOff, Group: g.id, Text: code})
}

// scalingUp says that a request is live and has something left to wait for.
func (a *Autoscaler) scalingUp(g *group) bool {
	if a.config.Behaviour == V135 {
		return g.request.increase > 0 && g.target > len(g.nodes)-g.starting
	}
	return g.request.increase > 0 && g.upcoming() > 0
}

// settleRequest closes a request as a success, or times it out. It comes before
// noteErrors, so a request that looks finished never causes a backoff.
func (a *Autoscaler) settleRequest(ctx context.Context, now time.Time, g *group) {
	switch {
	case !a.scalingUp(g):
		g.request = request{}
	case now.After(g.request.expires):
		a.backOff(now, g, "timeout", "the scale-up of "+g.id+" timed out")
		if a.config.Behaviour != V135 {
			_ = a.provider.decrease(ctx, g.id, g.request.increase) // A failure is only logged.
		}
		g.request = request{}
	}
}

// noteErrors backs off for instances that have failed since the previous loop.
func (a *Autoscaler) noteErrors(now time.Time, g *group) {
	for _, instance := range g.errored {
		if g.knownErrors[instance.GetId()] || !a.scalingUp(g) {
			continue
		}
		g.request.increase--
		info := errorOf(instance)
		a.backOff(now, g, info.GetErrorCode(), fmt.Sprintf("a node of %s failed with %s: %s", g.id, info.GetErrorCode(), info.GetErrorMessage()))
	}
}

// expected is how many missing nodes of a group pending pods may count on.
func (a *Autoscaler) expected(now time.Time, g *group) int {
	upcoming := max(0, g.upcoming())
	switch {
	case !g.hasTemplate:
		return 0
	case a.config.Behaviour == V135, g.request.increase > 0 && !g.backoff.holds(now):
		return upcoming
	case a.config.Behaviour == LaterFix:
		return min(upcoming, g.young+g.starting)
	}
	return 0
}

// fit puts pending pods on expected nodes, and returns the pods left over.
func (a *Autoscaler) fit(now time.Time, groups []*group, pending []pod) []pod {
	for _, g := range groups {
		_, pending = place(pending, g.id, a.expected(now, g))
	}
	return pending
}

// place takes from pods those that would fill up to room nodes of a pool.
func place(pods []pod, pool string, room int) (placed int, rest []pod) {
	for _, p := range pods {
		if placed < room && p.fits(pool) {
			placed++
		} else {
			rest = append(rest, p)
		}
	}
	return placed, rest
}

// scaleUp grows at most one group: the preferred one among those that can help.
func (a *Autoscaler) scaleUp(ctx context.Context, now time.Time, groups []*group, pods []pod) {
	if len(pods) == 0 {
		return
	}
	for _, g := range slices.SortedStableFunc(slices.Values(groups), a.byPriority) {
		if !g.hasTemplate || g.backoff.holds(now) || !g.healthy() {
			continue
		}
		target, err := a.provider.targetSize(ctx, g.id)
		increase, _ := place(pods, g.id, g.max-target)
		if err != nil || increase == 0 {
			continue
		}
		a.provider.optionsOf(ctx, g.id) // The real one asks whether the group scales all at once.
		a.provider.emit(Event{Kind: Asked, Group: g.id, Text: strconv.Itoa(target + increase)})
		if err := a.provider.increase(ctx, g.id, increase); err != nil {
			a.backOff(now, g, "cloudProviderError", fmt.Sprintf("the scale-up of %s was refused: %v", g.id, err))
			return
		}
		a.scaleUps++
		delete(a.provider.options, g.id)
		g.request.increase += increase
		g.request.expires = time.Now().Add(a.provider.optionsOf(ctx, g.id).provision)
		a.noScaleDownUntil = now.Add(a.config.DelayAfterAdd)
		_ = a.readTargets(ctx, groups) // The next loop reads them again.
		return
	}
}

func (a *Autoscaler) byPriority(x, y *group) int {
	rank := func(g *group) int {
		if i := slices.Index(a.config.Priority, g.id); i >= 0 {
			return i
		}
		return len(a.config.Priority)
	}
	return cmp.Compare(rank(x), rank(y))
}

// healthy says that few nodes are missing for no reason the autoscaler knows.
func (g *group) healthy() bool {
	unexplained := g.target - g.ready - len(g.overdue) - g.request.increase
	if len(g.nodes)+g.young+len(g.overdue) == 0 {
		return unexplained <= 0
	}
	return !tooMany(unexplained, g.ready+g.starting+g.unready)
}
