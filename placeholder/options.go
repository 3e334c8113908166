package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// optionsWindow keeps a group's options from the autoscaler while it counts Nodes (rule "the options
// window"). From 1.35, any options in a reply make it count a Node that is still starting as broken.
//
// A loop reads each target, lists the groups that it waits for, and counts the Nodes. It reads a target
// again before it scales that group up or down, and needs the options from then on.
type optionsWindow struct {
	// loop is the client's loop that the rest is about.
	loop loopID
	// readTarget, listed and asked say that it has asked for the target, the instances and the options.
	readTarget, listed, asked bool
	counting                  bool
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
func (v *View) enterLoop(caller Caller) (hasWindow bool) {
	if !v.hasWindow(caller) {
		return false
	}
	if v.window.loop != caller.loop() {
		v.window = optionsWindow{loop: caller.loop()}
	}
	return true
}

// NoteTargetAsked comes before a caller is told the Target.
func (v *View) NoteTargetAsked(caller Caller) {
	if v.enterLoop(caller) {
		// Any read but the one that opens the loop may be for a scale-down.
		v.window.counting = !v.window.readTarget && !v.window.listed
		v.window.readTarget = true
	}
}

// noteListing returns the caller's own provision time if it is about to go by that, and not by the
// group's longer one.
func (v *View) noteListing(now time.Time, caller Caller) (givesUpAfter time.Duration) {
	if !v.enterLoop(caller) || v.window.asked {
		return 0 // A listing after the count is from the autoscaler's background timer.
	}
	v.window.listed = true
	v.window.counting = true
	if v.withholds(now, caller) && v.waitsLonger(caller) {
		return caller.Defaults.provisionTime()
	}
	return 0
}

// NoteOptionsAsked comes before a caller is told the Options.
func (v *View) NoteOptionsAsked(caller Caller) {
	if v.enterLoop(caller) {
		v.window.asked = true
	}
}

// Options returns the group's overrides, and whether the caller is to be told of them.
func (v *View) Options(now time.Time, caller Caller) (options nodetemplate.Options, tell bool) {
	return v.options, v.hasOptions(caller) && !v.withholds(now, caller)
}

func (v *View) waitsLonger(caller Caller) bool {
	return v.ProvisionTime(caller) > caller.Defaults.provisionTime()
}

// withholds reports whether the caller could now count a starting Node as broken, if it had the options.
func (v *View) withholds(now time.Time, caller Caller) bool {
	if !v.hasWindow(caller) || !v.window.counting {
		return false
	}
	sinceJoin := now.Sub(v.joinedAt)
	if v.waitsLonger(caller) {
		// The caller goes by its own provision time meanwhile. That is safe only after a listing, which hides
		// what it would give up on, and only until it would think that the size is wrong.
		return v.window.listed && sinceJoin < min(timers.NodeStartup, caller.Defaults.provisionTime()*9/10)
	}
	// A Node that is held back has no group, and gets the start-up time of whichever Node is counted before it.
	return sinceJoin < timers.NodeStartup || caller.MetHeldNode
}
