package awssim

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/sim"
)

const (
	// retryEvery is the pause after a failed launch.
	retryEvery = time.Minute
	// maxInstances keeps a huge size from exhausting the simulator's memory.
	// Launches past it are silent.
	maxInstances = 20_000

	launching = "Launching a new EC2 instance"
	stockOut  = "Could not launch On-Demand Instances. InsufficientInstanceCapacity - We currently do not have " +
		"sufficient m5.large capacity in the Availability Zone you requested. Launching EC2 instance failed."
)

// Activity is an entry in a group's history.
type Activity struct {
	Description string
	Cause       string
	Started     time.Time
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
}

func (a *activity) endedBy(t time.Time) bool { return !a.Ended.IsZero() && !a.Ended.After(t) }

// attempt is a launch whose end has been decided but has not come.
type attempt struct {
	activity *activity
	due      time.Time
	fails    bool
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

func (g *group) begin(now time.Time) *activity { return g.record(launching, now) }

func (g *group) succeed(a *activity, now time.Time) {
	a.instance = g.addInstance(now)
	a.Status, a.Ended = "Successful", now.Add(g.PendingFor)
}

func (g *group) finish(at attempt, now time.Time) {
	if !at.fails {
		g.succeed(at.activity, now)
		return
	}
	a := at.activity
	a.Status, a.Message, a.Ended = "Failed", cmp.Or(g.launch.Message, stockOut), now
}

func (g *group) arrivingUnits() int {
	units := 0
	for _, at := range g.attempts {
		if !at.fails {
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
	for missing > 0 && (g.launch.Successes > 0 || g.launch.Outcome == sim.Succeed) {
		if len(g.instances)+len(g.attempts) >= maxInstances {
			return
		}
		g.launch.Successes = max(g.launch.Successes-1, 0)
		missing -= max(g.nextWeight(), 1)
		g.attempt(now, false)
	}
	if missing > 0 && g.launch.Outcome == sim.StockOut {
		g.retrying = true
		if !g.retryAt.After(now) {
			g.retryAt = now.Add(g.launch.Delay + retryEvery)
			g.attempt(now, true)
		}
	}
}

func (g *group) attempt(now time.Time, fails bool) {
	at := attempt{activity: g.begin(now), due: now.Add(g.launch.Delay), fails: fails}
	if g.launch.Delay <= 0 {
		g.finish(at, now)
		return
	}
	g.attempts = append(g.attempts, at)
}

// abandonAttempts forgets the launches under way, so that they are decided anew.
func (g *group) abandonAttempts() {
	for _, at := range g.attempts {
		g.activities = slices.DeleteFunc(g.activities, func(a *activity) bool { return a == at.activity })
	}
	g.attempts = nil
}

// landOne launches one missing instance now, and says whether any was missing.
func (g *group) landOne(now time.Time) bool {
	if g.liveUnits() >= g.desired() {
		return false
	}
	if len(g.attempts) == 0 {
		g.succeed(g.begin(now), now)
		return true
	}
	g.succeed(g.attempts[0].activity, now)
	g.attempts = g.attempts[1:]
	return true
}
