package placeholder

import (
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/internal/text"
)

// timeoutLead is by how much, beyond one loop, a deadline comes before the timeout of
// the autoscaler's request. Its loops are not evenly spaced.
const timeoutLead = 3 * time.Second

// overdue reports whether the caller's next loop could call the capacity
// long-unregistered (rule "the deadline"). From 1.36 on, the autoscaler would then close its
// scale-up as a success and try the same group again, so it has to see an error
// first.
func (l *Ledger) overdue(now time.Time, caller Caller, c *claim) bool {
	deadline, running := l.deadline(caller, c)
	// The deadline moves a little with the pace of the loops, but an error is not taken back.
	return running && (!now.Before(deadline) || c.seenBy(caller).sawTimeout)
}

// halfOverdue reports whether the caller has waited half its time for capacity that is not its own.
// Adopted, that could time out and back the group off while the rest of the increase is still booting.
func (l *Ledger) halfOverdue(now time.Time, caller Caller, c *claim) bool {
	return l.overdue(now.Add(l.waitLimit(caller)/2), caller, c)
}

// deadline counts from when the caller was first shown the capacity, as the autoscaler's
// own clock for it does. The owner also has a clock for its request, and looks at that
// before it looks at errors, so it must see the error a whole loop earlier.
func (l *Ledger) deadline(caller Caller, c *claim) (deadline time.Time, running bool) {
	shown := c.seenBy(caller).shown
	deadline = shown.Add(l.waitLimit(caller))
	if c.ownedBy(caller) {
		lead := min(caller.loopGap()+timeoutLead, caller.provisionTime()/4)
		deadline = clock.Earlier(deadline, c.ownedAt.Add(caller.provisionTime()-lead))
	}
	return deadline, caller.IsClient() && !shown.IsZero()
}

func (l *Ledger) waitLimit(caller Caller) time.Duration {
	if limit := l.config.RegistrationTimeout; limit > 0 {
		return min(limit, caller.provisionTime())
	}
	return caller.provisionTime()
}

func (l *Ledger) launchTimeout(caller Caller) *cloud.Failure {
	message := fmt.Sprintf("the cloud gave neither a machine nor a reason within %s", l.waitLimit(caller))
	if l.group.Frozen != "" {
		message = text.Clip(l.group.Frozen, maxMessage)
	}
	return &cloud.Failure{Code: LaunchTimeout, Message: message, Class: cloud.Other}
}

func (l *Ledger) registrationTimeout(caller Caller) *cloud.Failure {
	return &cloud.Failure{
		Code:    RegistrationTimeout,
		Message: fmt.Sprintf("the machine did not join the cluster within %s", l.waitLimit(caller)),
		Class:   cloud.Other,
	}
}
