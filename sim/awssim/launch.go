package awssim

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

const (
	// committedFor is how long before its end a launch can no longer be called off.
	// The recorded time from AWS's decision to EC2's answer is 1.5 to 3 s.
	committedFor = 30 * time.Second
	// maxInstances keeps a huge size from exhausting the simulator's memory.
	// Launches past it are silent.
	maxInstances = 20_000

	launching = "Launching a new EC2 instance"
	stockOut  = "Could not launch On-Demand Instances. InsufficientInstanceCapacity - We currently do not have " +
		"sufficient m5.large capacity in the Availability Zone you requested. Launching EC2 instance failed."
	badKey = "Instance became unhealthy while waiting for instance to be in InService state. Termination Reason: " +
		"Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state"
)

// Activity is an entry in a group's history.
type Activity struct {
	Description string
	Cause       string
	// Zone is where a launch was tried.
	Zone    string
	Started time.Time
	// Status and Message show from Ended on. Until then, or for ever if Ended is
	// zero, the activity is InProgress.
	Ended           time.Time
	Status, Message string
}

type activity struct {
	Activity
	id    int
	group string
	// instance joins the description once it has been launched.
	instance *instance
	decision decision
}

func (a *activity) endedBy(t time.Time) bool { return !a.Ended.IsZero() && !a.Ended.After(t) }

// attempt is a launch whose end has been decided but has not come. It has no
// activity until then.
type attempt struct {
	due      time.Time
	outcome  sim.Outcome
	zone     string
	decision decision
}

// record starts an activity. Virtual time stands still between steps that AWS
// would take one after another, so starts are kept a microsecond apart.
func (g *group) record(description string, now time.Time) *activity {
	if now.After(g.lastStart) {
		g.lastStart = now
	} else {
		g.lastStart = g.lastStart.Add(time.Microsecond)
	}
	a := &activity{id: g.cloud.nextSerial(), group: g.name, Activity: Activity{Description: description, Started: g.lastStart}}
	g.activities = append(g.activities, a)
	return a
}

func (g *group) succeed(now time.Time) *activity {
	a := g.record(launching, now)
	a.instance = g.addInstance(now)
	a.Zone, a.Status, a.Ended = a.instance.zone, "Successful", now.Add(g.PendingFor)
	return a
}

func (g *group) finish(at attempt, now time.Time) {
	switch at.outcome {
	case sim.StockOut:
		a := g.record(launching, now)
		a.Zone, a.Status, a.Message, a.Ended = at.zone, "Failed", cmp.Or(g.launch.Message, stockOut), now
	case sim.DiesBooting:
		a := g.succeed(now)
		a.Status, a.Message, a.Ended = "Cancelled", cmp.Or(g.launch.Message, badKey), now.Add(sim.DiesAfter)
		a.instance.Failed, a.instance.dies = true, a.Ended
	default:
		g.succeed(now)
	}
	g.activities[len(g.activities)-1].decision = at.decision
}

func (g *group) arrivingUnits() int {
	units := 0
	for _, at := range g.attempts {
		if at.outcome != sim.StockOut {
			units += max(g.nextWeight(), 1)
		}
	}
	return units
}

func (g *group) startLaunches(now time.Time) {
	g.retrying = false
	if slices.Contains(g.Suspended, "Launch") {
		return
	}
	missing := g.desired() - g.liveUnits() - g.arrivingUnits()
	gap := g.gap(now)
	launch := func(outcome sim.Outcome) {
		missing -= max(g.nextWeight(), 1)
		g.attempt(now, attempt{outcome: outcome, decision: g.decide(gap)})
	}
	room := func() bool { return missing > 0 && len(g.instances)+len(g.attempts) < maxInstances }
	for room() && (g.launch.Outcome == sim.Succeed || sim.Spend(&g.launch.Successes)) {
		launch(sim.Succeed)
	}
	if !room() || g.launch.Outcome == sim.Silent {
		return
	}
	if g.retrying = true; g.retryAt.After(now) {
		return
	}
	g.retryAt = now.Add(g.launch.Delay + g.RetryEvery)
	zone := g.Zones[g.nextZone%len(g.Zones)]
	g.nextZone++
	outcome := g.launch.Outcome
	switch {
	case outcome == sim.DiesBooting:
	case g.SoldOutZones == nil || slices.Contains(g.SoldOutZones, zone):
		g.attempt(now, attempt{outcome: sim.StockOut, zone: zone, decision: g.decide(gap)})
		return
	default:
		outcome = sim.Succeed
	}
	for room() {
		launch(outcome)
	}
}

func (g *group) attempt(now time.Time, at attempt) {
	if at.due = now.Add(g.launch.Delay); g.launch.Delay <= 0 {
		g.finish(at, now)
		return
	}
	g.attempts = append(g.attempts, at)
}

// cancelUncommitted calls off the launches that a lower size has no room for, unless
// they are too far along.
func (g *group) cancelUncommitted(now time.Time) {
	for last := len(g.attempts) - 1; last >= 0 && g.liveUnits()+g.arrivingUnits() > g.desired(); last-- {
		if g.attempts[last].due.Sub(now) <= committedFor {
			return
		}
		g.attempts = g.attempts[:last]
	}
}

// landOne launches one missing instance now, and says whether any was missing.
func (g *group) landOne(now time.Time) bool {
	if g.liveUnits() >= g.desired() {
		return false
	}
	g.finish(attempt{decision: g.gap(now)}, now)
	g.attempts = g.attempts[min(1, len(g.attempts)):]
	return true
}
