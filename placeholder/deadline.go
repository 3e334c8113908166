package placeholder

import (
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// overdue reports whether the caller's next loop could call the capacity
// long-unregistered (rule "the deadline"). From 1.36 on, the autoscaler would then close its
// scale-up as a success and try the same group again, so it has to see an error
// first.
func (v *View) overdue(now time.Time, caller Caller, c *claim) bool {
	deadline, running := v.deadline(caller, c)
	if !running {
		return false
	}
	// The deadline moves a little with the pace of the loops, but an error is not taken back.
	return !now.Before(deadline) || c.seenBy(caller).sawTimeout
}

// halfOverdue reports whether the caller has waited half its time for capacity that is not its own.
// Adopted, that could time out and back the group off while the rest of the increase is still booting.
func (v *View) halfOverdue(now time.Time, caller Caller, c *claim) bool {
	return v.overdue(now.Add(v.waitLimit(caller)/2), caller, c)
}

// deadline counts from when the caller was first shown the capacity, as the autoscaler's
// own clock for it does. The owner also has a clock for its request, and looks at that
// before it looks at errors, so it must see the error a whole loop earlier.
func (v *View) deadline(caller Caller, c *claim) (deadline time.Time, running bool) {
	shown := c.seenBy(caller).shown
	deadline = shown.Add(v.waitLimit(caller))
	if c.ownedBy(caller) {
		lead := min(caller.loopGap()+timers.Jitter, v.ProvisionTime(caller)/4)
		deadline = clock.Earlier(deadline, c.ownedAt.Add(v.ProvisionTime(caller)-lead))
	}
	return deadline, caller.IsClient() && !shown.IsZero()
}

// waitLimit is how long capacity may take to register.
func (v *View) waitLimit(caller Caller) time.Duration {
	if limit := v.config.RegistrationTimeout; limit > 0 {
		return min(limit, v.ProvisionTime(caller))
	}
	return v.ProvisionTime(caller)
}

func (v *View) launchTimeout(caller Caller) *cloud.Failure {
	message := fmt.Sprintf("the cloud gave neither a machine nor a reason within %s", v.waitLimit(caller))
	if v.supply.Frozen != "" {
		message = text.Clip(v.supply.Frozen, maxMessage)
	}
	return &cloud.Failure{Code: cloud.LaunchTimeout, Message: message, Class: cloud.Other}
}

func (v *View) registrationTimeout(caller Caller) *cloud.Failure {
	return &cloud.Failure{
		Code:    cloud.RegistrationTimeout,
		Message: fmt.Sprintf("the machine did not join the cluster within %s, or its Node lacks its provider ID", v.waitLimit(caller)),
		Class:   cloud.Other,
	}
}
