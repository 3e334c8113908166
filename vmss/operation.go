package vmss

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// followFor is how long an operation is polled. Azure ends one within 90 minutes.
const followFor = 2 * time.Hour

// operation is a write of ours that Azure may still be working on. The lock of its
// set guards it.
type operation struct {
	// ticket was drawn after the write returned, at the time accepted.
	ticket   uint64
	accepted time.Time
	// link is where to poll. Without one, because the reply was lost or another
	// operation has taken over, the set's own state has to tell the outcome.
	link  string
	polls *rate.Limiter
	// started is on Azure's clock. It moves up with every reading that shows the
	// operation running, since it is then working for all the capacity missing there.
	started time.Time

	// idleAt is the capacity of the set that it was sent to, or -1 if that was launching.
	idleAt int

	// An increase is to size, and was made from a set that had etag at the time readAt.
	size   int
	etag   string
	readAt time.Time
	// shared says that it ran beside a start, or took over from an increase that had sawFailure: a
	// VM had failed while that ran. Azure has one outcome for them all.
	shared, sawFailure bool
	// A delete is of machines. canceled says that Azure dropped it.
	machines []cloud.Machine
	canceled bool

	// power is where a start or a park takes its VMs: Starting or Deallocating. lost says
	// that its reply was lost, and succeeded that a poll has said so.
	power           cloud.Power
	lost, succeeded bool
	// reported is the failure that a poll gave, where only a reading can tell whose it is.
	reported *cloud.Failure
	// A start or a park was first seen to be over at the time ended, by the reading with endTicket.
	ended     time.Time
	endTicket uint64
}

// newOperation takes the headers of the write's reply, or nil if it was lost.
func (b *backend) newOperation(read cloud.Group, header http.Header) *operation {
	idleAt := read.Desired
	if read.Launching {
		idleAt = -1
	}
	return &operation{
		idleAt: idleAt,
		ticket: b.client.Tickets.Add(1), accepted: time.Now(), polls: armapi.GetOperationLimit.Half(),
		link: header.Get("Azure-AsyncOperation"), started: clock.Later(read.Now, armapi.DateOf(header)),
	}
}

// isBusyWithoutLaunching reports whether an operation of ours that creates no VM explains why the set is
// busy. It must have taken over no launch, and nobody may have taken it over. It needs set.mu.
func (set *scaleSet) isBusyWithoutLaunching(s snapshot) bool {
	return slices.ContainsFunc(slices.Concat(set.deletes, set.powerOps), func(op *operation) bool {
		return op.link != "" && op.ticket < s.resource.Ticket && s.capacity() <= op.idleAt
	})
}

// followOperations polls the set's operations once. It does not keep to the half
// minute that their replies suggest, which would hide a failure for as long. An
// operation that cannot be polled stays open, and the reading goes on without it.
func (b *backend) followOperations(ctx context.Context, set *scaleSet, urgent bool) {
	for _, poll := range set.duePolls(urgent) {
		status, err := b.client.GetOperation(ctx, set.name, poll.link)
		set.polled(poll.op, status, err)
	}
}

type duePoll struct {
	op   *operation
	link string
}

// duePolls leaves all but the increase out of an urgent read, so that none delays growth.
func (set *scaleSet) duePolls(urgent bool) (due []duePoll) {
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, op := range slices.Concat([]*operation{set.growth}, set.deletes, set.powerOps) {
		switch {
		case op == nil || op.link == "" || urgent && op != set.growth:
		case time.Since(op.accepted) > followFor:
			op.link = ""
		case op.polls.Allow() || urgent:
			due = append(due, duePoll{op, op.link})
		}
	}
	return due
}

func (set *scaleSet) polled(op *operation, status armapi.OperationStatus, err error) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if err != nil {
		if reply, ok := errors.AsType[*armapi.ReplyError](err); ok && reply.Conclusive() && !errors.Is(err, cloud.ErrThrottled) {
			op.link = ""
		}
		return
	}
	switch failure := status.Error.Failure(); {
	case status.Status.Is(armapi.StateCanceled) || failure.Code == "OperationPreempted":
		op.link, op.canceled = "", true
	case !status.Status.Terminal():
	case status.Status.Is(armapi.StateSucceeded):
		op.link, op.succeeded = "", true
		set.end(op, nil)
	case op == set.growth:
		set.growthFailed(failure)
	default:
		// An operation that took over from an increase also reports how its launches went.
		if set.growth != nil && set.growth.ticket < op.ticket && failure.Class == cloud.OutOfResources {
			set.growthFailed(new(*failure))
		}
		op.link, op.reported = "", failure
		set.end(op, nil)
	}
}

// growthFailed leaves a failure that may be another operation's to the next reading. It needs set.mu.
func (set *scaleSet) growthFailed(failure *cloud.Failure) {
	if op := set.growth; op.shared {
		op.link, op.reported = "", failure
	} else {
		set.end(op, failure)
	}
}

// end needs set.mu.
func (set *scaleSet) end(op *operation, failure *cloud.Failure) {
	set.deletes = slices.DeleteFunc(set.deletes, func(other *operation) bool { return other == op })
	if op != set.growth {
		return
	}
	if failure != nil && strings.HasPrefix(failure.Code, "VMExtension") && !preventsJoining(failure) {
		failure = nil // Its VMs run, whether or not they are listed yet.
	}
	if failure != nil {
		failure.ID, failure.Started = strconv.FormatUint(op.ticket, 10), op.started
	}
	set.growth, set.failure, set.failedSize = nil, failure, op.size
}

// inferOutcomes learns from a reading what polling cannot tell. It needs set.mu.
func (set *scaleSet) inferOutcomes(s snapshot) {
	over := func(op *operation) bool { return op.link == "" && op.ticket < s.resource.Ticket && !s.resource.Busy() }
	set.deletes = slices.DeleteFunc(set.deletes, func(op *operation) bool { return over(op) && !op.recentlyDropped() })
	if s.capacity() > set.failedSize {
		set.failure = nil // Another writer has made a later attempt.
	}

	op := set.growth
	if op == nil {
		return
	}
	op.shared = op.shared || s.count(isStarting) > 0
	op.sawFailure = op.sawFailure || s.failedLaunch(op) != nil
	failed := s.resource.Properties.ProvisioningState.Is(armapi.StateFailed) && (op.etag == "" || op.etag != s.resource.ETag)
	switch {
	case !over(op) || slices.ContainsFunc(slices.Concat(set.deletes, set.powerOps), func(o *operation) bool { return o.link != "" }):
		// Any such operation may yet give the reason.
		op.started = clock.Later(op.started, s.resource.Date)
	case op.shared && (failed || op.reported != nil):
		set.end(op, s.failureOfShared(op))
	case failed:
		set.end(op, cmp.Or(s.failedLaunch(op), armapi.AzureError{}.Failure()))
	default:
		set.end(op, nil)
	}
}

// failureOfShared blames an increase only if the reading shows that it went wrong: a
// new VM has failed, or the capacity has fallen back.
func (s snapshot) failureOfShared(growth *operation) *cloud.Failure {
	if failure := s.failedLaunch(growth); failure != nil || s.capacity() >= growth.size {
		return failure
	}
	return cmp.Or(growth.reported, armapi.AzureError{}.Failure())
}

// failedLaunch is the failure of the newest VM that never ran, or nil. Where another operation
// may be to blame, only a VM that is as new as the increase counts.
func (s snapshot) failedLaunch(growth *operation) *cloud.Failure {
	for _, m := range slices.Backward(s.machines) {
		if (growth.shared || m.Parking.Power != cloud.Allocated) && m.Launched.Before(growth.readAt) {
			continue
		}
		if m.State == cloud.Creating && m.Failure != nil && growth.started.Sub(m.Launched) < followFor {
			return new(*m.Failure)
		}
	}
	return nil
}
