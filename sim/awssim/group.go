package awssim

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

// group keeps the time of every change, so that a stale read can be answered
// with the group as it was.
type group struct {
	Settings
	cloud  *Cloud
	name   string
	serial int

	sizes      []size      // oldest first, never empty
	instances  []*instance // oldest first, ended ones included
	activities []*activity
	writes     []sim.Write

	launch   sim.Launch
	attempts []attempt // under way, soonest first
	// owed are the motives of replacements whose old instances have gone, and whose launches have not begun.
	owed []Motive
	// retryAt is the earliest start of the next failing attempt, and retrying
	// says that the group is waiting for it.
	retryAt  time.Time
	retrying bool
	// scaleInAt is when victims will be chosen, or zero without a surplus.
	scaleInAt time.Time
	// gaveUp says that the group has recorded that flags keep it from ending its present surplus.
	gaveUp bool
	// excused is how many units of surplus are not the API caller's fault.
	excused    int
	late       []lateWrite
	refresh    refresh
	raceShrink bool
	nextZone   int       // of the next attempt under SoldOutZones
	lastStart  time.Time // of the newest activity
}

// lateWrite is a call that has been answered with an error, and has yet to take effect.
type lateWrite struct {
	at    time.Time
	apply func()
}

type size struct {
	since time.Time
	units int
	// byAPI says that a call set it, and victim names the instance if that was a decrement.
	byAPI  bool
	victim string
	// tookPlace says that the victim filled a place until then.
	tookPlace bool
}

type period struct{ from, until time.Time }

func (p period) contains(t time.Time) bool { return !t.Before(p.from) && t.Before(p.until) }

type instance struct {
	sim.Machine
	id, zone string
	// weight is zero in a group without weights.
	weight int
	// replacedAt is when a replacement was launched ahead of it, and isAhead says that it is such a one.
	replacedAt time.Time
	isAhead    bool
	// picked says that it was ended for a surplus.
	picked bool
	// retires is when a launch-first replacement will remove it, or zero. motive is that replacement's.
	retires time.Time
	motive  Motive
	// newRoot is when its root volume is replaced.
	newRoot period
	pinned  string
	// dies is when AWS will end it and try again, or zero.
	dies      time.Time
	unhealthy bool
	// isNew keeps listings from omitting it.
	isNew bool
	// flagChanges are the times at which its protection was set or cleared.
	flagChanges []time.Time
}

func (in *instance) protect(now time.Time, on bool) {
	if in.Protected != on {
		in.Protected, in.flagChanges = on, append(in.flagChanges, now)
	}
}

func (in *instance) protectedAt(t time.Time) (on bool) {
	for _, at := range in.flagChanges {
		if !at.After(t) {
			on = !on
		}
	}
	return on
}

func (in *instance) units() int { return max(in.weight, 1) }

// counts says whether the instance fills a place in the desired size.
func (in *instance) counts() bool { return in.End == sim.Alive && in.retires.IsZero() }

func instanceID(providerID string) string {
	return providerID[strings.LastIndexByte(providerID, '/')+1:]
}

func (g *group) desired() int { return g.sizes[len(g.sizes)-1].units }

func (g *group) desiredAt(t time.Time) int {
	i := len(g.sizes) - 1
	for g.sizes[i].since.After(t) {
		i--
	}
	return g.sizes[i].units
}

func (g *group) resize(to size) {
	if to.units > g.desired() {
		g.retryAt = to.since
	}
	g.sizes = append(g.sizes, to)
	g.cancelUncommitted(to.since)
}

func (g *group) liveUnits() int {
	units := 0
	for _, in := range g.instances {
		if in.counts() {
			units += in.units()
		}
	}
	return units
}

// nextWeight takes the overrides in turn, so that a group really is mixed.
func (g *group) nextWeight() int {
	if len(g.Overrides) == 0 {
		return 0
	}
	return g.Overrides[len(g.instances)%len(g.Overrides)].Weight
}

func (g *group) addInstance(now time.Time) *instance {
	serial := g.cloud.nextSerial()
	in := &instance{
		id:     fmt.Sprintf("i-%017x", serial),
		zone:   g.Zones[len(g.instances)%len(g.Zones)],
		weight: g.nextWeight(),
		isNew:  true,
	}
	in.Units = in.units()
	in.Address = netip.AddrFrom4([4]byte{10, byte(serial >> 16), byte(serial >> 8), byte(serial)}).String()
	if i := slices.IndexFunc(g.instances, func(old *instance) bool { return g.reusable(old, now) }); i >= 0 {
		in.id, in.zone = g.instances[i].id, g.instances[i].zone
	}
	in.protect(now, g.ProtectsNew)
	in.ProviderID, in.Launched = "aws:///"+in.zone+"/"+in.id, now
	g.instances = append(g.instances, in)
	g.cloud.owners[in.id] = g
	return in
}

func (g *group) reusable(old *instance, now time.Time) bool {
	return g.ReusesInstances && !slices.ContainsFunc(g.instances, func(in *instance) bool {
		return in.id == old.id && g.lifecycle(in, now) != ""
	})
}

// launchFirst launches a replacement, and ends the old instance later.
func (g *group) launchFirst(old *instance, motive Motive, now time.Time, lasts time.Duration) {
	old.retires, old.motive = now.Add(lasts), motive
	old.unhealthy = old.unhealthy || motive == Unhealthy
	old.replacedAt = now
	launch := g.succeed(now)
	launch.decision = decision{at: now, replaces: motive}
	launch.instance.isAhead = true
}

// endFirst ends an instance, and leaves its replacement to the next launch.
func (g *group) endFirst(old *instance, motive Motive, now time.Time) {
	// One that never came into service is a failed launch, and is tried again as one.
	if old.counts() && !old.Failed {
		g.owed = append(g.owed, motive)
	}
	g.end(old, sim.Reclaimed, motive.forTermination(), now)
}

// lifecycle returns the state of an instance at t, or "" if it is not listed.
func (g *group) lifecycle(in *instance, t time.Time) string {
	ended := in.End != sim.Alive && !t.Before(in.Ended)
	switch {
	case t.Before(in.Launched), ended && t.Sub(in.Ended) >= g.TerminatingFor:
		return ""
	case ended:
		return "Terminating:Wait"
	case in.pinned != "":
		return in.pinned
	case in.Failed:
		return "Pending"
	case in.newRoot.contains(t):
		return "ReplacingRootVolume"
	case t.Sub(in.Launched) < g.PendingFor:
		return "Pending:Wait"
	}
	return "InService"
}

func (g *group) end(in *instance, why sim.End, motive Motive, now time.Time) {
	if in.End != sim.Alive {
		return
	}
	in.End, in.Ended = why, now
	if !in.Failed {
		g.retryAt = now
	}
	g.recordEnd(in, motive, now)
}

func (g *group) recordEnd(in *instance, motive Motive, now time.Time) {
	a := g.record("Terminating EC2 instance: "+in.id, now)
	a.Status, a.Ended = "Successful", now.Add(g.TerminatingFor)
	a.Cause = fmt.Sprintf("An instance was taken out of service %s.", motive)
}

// catchUp plays, in order, everything that was due by now.
func (g *group) catchUp(now time.Time) {
	for t := g.nextEvent(); !t.IsZero() && !t.After(now); t = g.nextEvent() {
		for len(g.attempts) > 0 && !g.attempts[0].due.After(t) {
			g.finish(g.attempts[0], t)
			g.attempts = g.attempts[1:]
		}
		for _, in := range g.instances {
			switch due := func(at time.Time) bool { return !at.IsZero() && !at.After(t) }; {
			case in.End != sim.Alive:
			case due(in.dies):
				g.endFirst(in, Unhealthy, t)
			case due(in.retires) && (in.Protected || slices.Contains(g.Suspended, "Terminate")):
				in.retires = t.Add(g.ScaleInAfter)
			case due(in.retires):
				g.end(in, sim.Reclaimed, in.motive.forTermination(), t)
			}
		}
		if g.scaleInAt.Equal(t) {
			g.scaleIn(t)
		}
		if g.refresh.next.Equal(t) {
			g.stepRefresh(t)
		}
		g.reconcile(t)
		if i := slices.IndexFunc(g.late, func(w lateWrite) bool { return !w.at.After(t) }); i >= 0 {
			write := g.late[i]
			g.late = slices.Delete(g.late, i, i+1)
			write.apply()
		}
	}
}

func (g *group) nextEvent() time.Time {
	next := g.scaleInAt
	consider := func(t time.Time) {
		if !t.IsZero() && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	if len(g.attempts) > 0 {
		consider(g.attempts[0].due)
	}
	consider(g.refresh.next)
	for _, write := range g.late {
		consider(write.at)
	}
	if g.retrying {
		consider(g.retryAt)
	}
	for _, in := range g.instances {
		if in.End == sim.Alive {
			consider(in.retires)
			consider(in.dies)
		}
	}
	return next
}

// reconcile starts whatever the difference between the sizes calls for.
func (g *group) reconcile(now time.Time) {
	g.startLaunches(now)
	g.owed = nil // The size had no room for the rest, or they wait with the gap.
	g.excused = min(g.excused, max(g.liveUnits()+g.arrivingUnits()-g.desired(), 0))
	if g.liveUnits() <= g.desired() {
		g.gaveUp = false
	}
	switch {
	case !g.wantsVictim(), g.gaveUp && g.victim() == nil:
		g.scaleInAt = time.Time{}
	case g.scaleInAt.IsZero():
		g.scaleInAt = now.Add(g.ScaleInAfter)
	}
}

func (g *group) scaleIn(now time.Time) {
	for in := g.victim(); in != nil; in = g.victim() {
		// Flags steer the victims of the API caller's own surplus, so those go first.
		steered := g.liveUnits()-g.desired() > g.excused && slices.ContainsFunc(g.instances, func(in *instance) bool {
			return in.counts() && in.Protected
		})
		why := sim.ScaledIn
		if g.excused > 0 && !steered {
			g.excused, why = max(g.excused-in.units(), 0), sim.Reclaimed
		}
		in.picked = true
		g.end(in, why, scalingIn, now)
	}
	if g.wantsVictim() && !g.gaveUp {
		g.gaveUp = true
		a := g.record("Could not scale to desired capacity because all remaining instances are protected from scale-in.", now)
		a.Status, a.Ended = "Cancelled", now
	}
}

// wantsVictim says whether the group has a surplus that it would end, if no flag stood in the way.
func (g *group) wantsVictim() bool {
	surplus := g.liveUnits() - g.desired()
	if surplus <= 0 || slices.Contains(g.Suspended, "Terminate") {
		return false
	}
	if g.EndsAnyThatFits {
		return slices.ContainsFunc(g.instances, func(in *instance) bool { return in.fitsInto(surplus) })
	}
	// An overshoot of less than one machine stays.
	return !slices.ContainsFunc(g.instances, func(in *instance) bool { return in.counts() && in.units() > surplus })
}

func (in *instance) fitsInto(surplus int) bool { return in.counts() && in.units() <= surplus }

// victim returns the instance that scale-in would take next, or nil.
func (g *group) victim() *instance {
	if !g.wantsVictim() {
		return nil
	}
	perZone := map[string]int{}
	for _, in := range g.instances {
		if in.counts() {
			perZone[in.zone]++
		}
	}
	var victim *instance
	surplus := g.liveUnits() - g.desired()
	for _, in := range g.instances {
		if in.fitsInto(surplus) && !in.Protected && (victim == nil || perZone[in.zone] > perZone[victim.zone]) {
			victim = in
		}
	}
	return victim
}
