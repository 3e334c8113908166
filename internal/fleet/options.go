package fleet

import (
	"cmp"
	"time"

	"github.com/scaleshim/scaleshim/internal/nodetemplate"
	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	// joinedFor is how long after a Node has appeared its group's options are withheld,
	// and startingFor how long the autoscaler usually lets a Node be NotReady.
	joinedFor   = 3 * time.Minute
	startingFor = 15 * time.Minute
	// longestPin is how long a group's minimum may be raised again and again, before the
	// group is left to scale down.
	longestPin = 30 * time.Minute
	// usualUnneeded is the autoscaler's default --scale-down-unneeded-time.
	usualUnneeded = 10 * time.Minute
)

// Defaults are what a caller says of its own options. Zero durations are unknown.
type Defaults struct {
	ProvisionTime, UnneededTime time.Duration
	// Legacy says that it is older than 1.35, and takes no harm from a group's options.
	Legacy bool
}

func (d Defaults) provisionTime() time.Duration {
	return cmp.Or(d.ProvisionTime, placeholder.DefaultProvisionTime)
}

// optionsWindow keeps a group's options from the autoscaler while they would do harm (rule
// "the options window"). From 1.35, any options in a reply make it count a Node that is
// still starting as broken, and buy another.
type optionsWindow struct {
	// loop is the client's loop that the flags below are about.
	loop struct{ caller, number uint64 }
	// pinned says that the minimum is shown as the target, so that nothing is scaled down
	// under the wrong options.
	pinned bool
	// counting says that the autoscaler has just listed the group, and is counting its
	// Nodes. That ends when it next reads the target, as it does before any scale-down.
	counting bool
	// asked says that it has asked for the options, and increased that it has grown the
	// group, and needs them for the timeout of that request.
	asked, increased bool

	// busySince and busyAt are the start and the end of a stretch of arrivals with no
	// pause long enough for a scale-down.
	busySince, busyAt time.Time
}

func (w *optionsWindow) isAbout(caller placeholder.Caller) bool {
	return w.loop.caller == caller.ID && w.loop.number == caller.Loop
}

func (w *optionsWindow) noteIncrease(caller placeholder.Caller) {
	w.increased = w.increased || w.isAbout(caller)
}

// windowFor returns the window in the caller's present loop, or nil if it has none. The
// pin is decided once for a loop, since the autoscaler caches the minimum for that long.
// It runs under locked.
func (g *group) windowFor(now time.Time, s session) *optionsWindow {
	w := &g.window
	if !s.IsClient() || s.defaults.Legacy || !g.options.NeedReply(s.defaults.provisionTime()) {
		return nil
	}
	if w.isAbout(s.Caller) {
		return w
	}
	*w = optionsWindow{busySince: w.busySince, busyAt: w.busyAt}
	w.loop.caller, w.loop.number = s.ID, s.Loop
	if summary := g.ledger.Summarize(now, g.callerFor(s.Caller)); summary.Booting+summary.Placeholders == 0 && !g.joinedWithin(now, s, joinedFor) {
		return w
	}
	unneeded := cmp.Or(s.defaults.UnneededTime, usualUnneeded)
	if g.options.UnneededTime != nil {
		unneeded = *g.options.UnneededTime
	}
	if now.Sub(w.busyAt) > unneeded+loopingWithin {
		w.busySince = now
	}
	w.busyAt, w.pinned = now, now.Sub(w.busySince) < longestPin
	return w
}

// joinedWithin runs under locked. While a longer provision time is withheld, listings hide
// what the autoscaler would give up on, and it must not come to think that the size is wrong.
func (g *group) joinedWithin(now time.Time, s session, d time.Duration) bool {
	if g.waitsLonger(s) {
		d = min(d, s.defaults.provisionTime()*9/10)
	}
	return now.Sub(g.ledger.JoinedAt()) < d
}

func (g *group) waitsLonger(s session) bool {
	return g.options.ProvisionTime != nil && *g.options.ProvisionTime > s.defaults.provisionTime()
}

// withholds runs under locked.
func (g *group) withholds(now time.Time, s session) bool {
	w := g.windowFor(now, s)
	return w != nil && (w.counting && g.joinedWithin(now, s, startingFor) ||
		w.pinned && !w.increased && g.joinedWithin(now, s, joinedFor))
}

// listingCaller notes a listing, and returns the caller to make it for. It runs under locked.
func (g *group) listingCaller(now time.Time, s session) placeholder.Caller {
	caller := g.callerFor(s.Caller)
	if w := g.windowFor(now, s); w != nil && !w.asked {
		if w.counting = true; g.withholds(now, s) && g.waitsLonger(s) {
			caller.GivesUpAfter = s.defaults.provisionTime()
		}
	}
	return caller
}

// Options learns the caller's defaults, and returns the group's overrides if the caller
// is to be told of them.
func (c *Connection) Options(id string, defaults Defaults) (options nodetemplate.Options, tell bool, err error) {
	g, err := c.fleet.group(id)
	if err != nil {
		return options, false, err
	}
	s := c.update(func(s *session) {
		if defaults.ProvisionTime > 0 {
			s.defaults, s.ProvisionTime = defaults, defaults.ProvisionTime
		}
	})
	g.locked(func(now time.Time) {
		options, tell = g.options, g.options.NeedReply(defaults.provisionTime()) && !g.withholds(now, s)
		if w := g.windowFor(now, s); w != nil {
			w.asked = true
		}
	})
	return options, tell, nil
}

// IsCurrentAutoscaler reports whether the caller keeps looping, as no tool does, and has
// shown itself to be 1.35 or later.
func (c *Connection) IsCurrentAutoscaler() bool {
	s := c.session()
	return s.Loop > 1 && s.defaults.ProvisionTime > 0 && !s.defaults.Legacy
}
