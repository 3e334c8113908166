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
	loop loopID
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

// SetOptions takes the overrides from the group's tags.
func (v *View) SetOptions(options nodetemplate.Options) { v.options = options }

// hasOptions reports whether the group's tags differ from what the caller would assume.
func (v *View) hasOptions(caller Caller) bool {
	return v.options.NeedReply(caller.Defaults.provisionTime())
}

// hasWindow reports whether the group's options could mislead the caller.
func (v *View) hasWindow(caller Caller) bool {
	return caller.IsClient() && !caller.Defaults.Legacy && v.hasOptions(caller)
}

// OptionsMislead is hasWindow, for a finding.
func (v *View) OptionsMislead(caller Caller) bool { return v.hasWindow(caller) }

// enterLoop moves the window to the caller's present loop, and reports whether the caller has a window.
// The pin is decided once for a loop, since the autoscaler caches the minimum for that long.
func (v *View) enterLoop(now time.Time, caller Caller) (hasWindow bool) {
	if !v.hasWindow(caller) {
		return false
	}
	w := &v.window
	if w.loop == caller.loop() {
		return true
	}
	*w = optionsWindow{loop: caller.loop(), busySince: w.busySince, busyAt: w.busyAt}
	summary := v.Summarize(now, caller)
	arriving := summary.Booting+summary.Placeholders > 0 || v.joinedWithin(now, caller, timers.LateReady)
	if !arriving {
		return true
	}
	unneeded := cmp.Or(caller.Defaults.UnneededTime, timers.Unneeded)
	if v.options.UnneededTime != nil {
		unneeded = *v.options.UnneededTime
	}
	if now.Sub(w.busyAt) > unneeded+timers.Loop {
		w.busySince = now // The pause was long enough for a scale-down.
	}
	w.busyAt = now
	w.pinned = now.Sub(w.busySince) < timers.LongestPin
	return true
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

// withholds reports whether the caller would now count a starting Node as broken, if it had the options.
func (v *View) withholds(now time.Time, caller Caller) bool {
	if !v.hasWindow(caller) {
		return false
	}
	w := v.window
	countsStartingNodes := w.counting && v.joinedWithin(now, caller, timers.NodeStartup)
	justJoined := w.pinned && !w.increased && v.joinedWithin(now, caller, timers.LateReady)
	return countsStartingNodes || justJoined
}

// noteListing returns the caller's own provision time if it is about to go by that, and not by the
// group's longer one.
func (v *View) noteListing(now time.Time, caller Caller) (givesUpAfter time.Duration) {
	if !v.enterLoop(now, caller) || v.window.asked {
		return 0
	}
	v.window.counting = true
	if v.withholds(now, caller) && v.waitsLonger(caller) {
		return caller.Defaults.provisionTime()
	}
	return 0
}

// NoteOptionsAsked comes before a caller is told the Options.
func (v *View) NoteOptionsAsked(now time.Time, caller Caller) {
	if v.enterLoop(now, caller) {
		v.window.asked = true
	}
}

// Options returns the group's overrides, and whether the caller is to be told of them.
func (v *View) Options(now time.Time, caller Caller) (options nodetemplate.Options, tell bool) {
	return v.options, v.hasOptions(caller) && !v.withholds(now, caller)
}
