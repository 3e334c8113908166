package placeholder

import (
	"cmp"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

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

func (w *optionsWindow) isAbout(caller Caller) bool {
	return w.loop.caller == caller.ID && w.loop.number == caller.Loop
}

func (w *optionsWindow) noteIncrease(caller Caller) {
	w.increased = w.increased || w.isAbout(caller)
}

// SetOptions takes the overrides from the group's tags.
func (v *View) SetOptions(options nodetemplate.Options) { v.options = options }

// windowFor returns the window in the caller's present loop, or nil if it has none. The
// pin is decided once for a loop, since the autoscaler caches the minimum for that long.
func (v *View) windowFor(now time.Time, caller Caller) *optionsWindow {
	w := &v.window
	if !caller.IsClient() || caller.Defaults.Legacy || !v.options.NeedReply(caller.Defaults.provisionTime()) {
		return nil
	}
	if w.isAbout(caller) {
		return w
	}
	*w = optionsWindow{busySince: w.busySince, busyAt: w.busyAt}
	w.loop.caller, w.loop.number = caller.ID, caller.Loop
	if summary := v.Summarize(now, caller); summary.Booting+summary.Placeholders == 0 && !v.joinedWithin(now, caller, timers.LateReady) {
		return w
	}
	unneeded := cmp.Or(caller.Defaults.UnneededTime, timers.Unneeded)
	if v.options.UnneededTime != nil {
		unneeded = *v.options.UnneededTime
	}
	if now.Sub(w.busyAt) > unneeded+timers.Loop {
		w.busySince = now
	}
	w.busyAt, w.pinned = now, now.Sub(w.busySince) < timers.LongestPin
	return w
}

// joinedWithin is cut short while a longer provision time is withheld. Listings then hide what the
// autoscaler would give up on, and it must not come to think that the size is wrong.
func (v *View) joinedWithin(now time.Time, caller Caller, d time.Duration) bool {
	if v.waitsLonger(caller) {
		d = min(d, caller.Defaults.provisionTime()*9/10)
	}
	return now.Sub(v.joinedAt) < d
}

func (v *View) waitsLonger(caller Caller) bool {
	return v.ProvisionTime(caller) > caller.Defaults.provisionTime()
}

func (v *View) withholds(now time.Time, caller Caller) bool {
	w := v.windowFor(now, caller)
	return w != nil && (w.counting && v.joinedWithin(now, caller, timers.NodeStartup) ||
		w.pinned && !w.increased && v.joinedWithin(now, caller, timers.LateReady))
}

// noteListing returns the caller's own provision time if it is about to go by that, and not by the
// group's longer one.
func (v *View) noteListing(now time.Time, caller Caller) (givesUpAfter time.Duration) {
	w := v.windowFor(now, caller)
	if w == nil || w.asked {
		return 0
	}
	w.counting = true
	if v.withholds(now, caller) && v.waitsLonger(caller) {
		return caller.Defaults.provisionTime()
	}
	return 0
}

// Options returns the group's overrides, and whether the caller is to be told of them.
func (v *View) Options(now time.Time, caller Caller) (options nodetemplate.Options, tell bool) {
	tell = v.options.NeedReply(caller.Defaults.provisionTime()) && !v.withholds(now, caller)
	if w := v.windowFor(now, caller); w != nil {
		w.asked = true
	}
	return v.options, tell
}
