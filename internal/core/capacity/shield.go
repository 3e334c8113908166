package capacity

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/core/turns"
)

// shield is the cloud's protection from scale-in, held around a Lower, and around a Grow with mixed
// weights. While it holds, the cloud can pick only a machine that was not in service at the flagging,
// even if we die.
//
// Invariant: there are flags of ours exactly while it is not down. Each is in the note before its
// call is handed out, and stays there until the cloud has said that it is cleared, or its machine has left.
type shield struct {
	phase phase
	// flags are ours, by provider ID. Any other is someone else's, and is never cleared.
	flags map[string]flag
	// calling says that a call which sets or clears flags is under way, and pace spaces those calls.
	calling bool
	pace    turns.Pace

	// raiseUntil is how long this hold may flag and lower.
	raiseUntil time.Time
	// hold is how long the flags must stay for its Lower, and growHold how long for a Grow.
	hold, growHold aftermath
	// hasLowered says that this hold has sent its Lower.
	hasLowered bool
	// flagLandsUntil is how long a call that sets flags can still take effect. A clear before then could be undone.
	flagLandsUntil time.Time
	// flaggedSince is since when a flag may have been set, for the status.
	flaggedSince time.Time

	// nextHoldAt is the earliest start of another hold.
	nextHoldAt time.Time
	// clearLandsUntil is how long the clear under way can take effect, and lostClearUntil is the same
	// for those that got no reply. One that landed late would undo the flags of a new hold.
	clearLandsUntil, lostClearUntil time.Time
	// cleared has the flags that readings may still show, and until when.
	cleared map[string]time.Time

	// denied is why flags could not be set last time, and clearErr why they could not be cleared.
	denied, clearErr error
}

type phase uint8

const (
	down phase = iota
	// raised is setting its flags, or holding them.
	raised
	clearing
)

type flag uint8

const (
	// noted has not been sent, maybeSet has, and set has been acknowledged.
	noted flag = iota + 1
	maybeSet
	set
)

func (s *shield) check() error {
	if s.isUp() != (len(s.flags) > 0) {
		return errors.New("the shield's phase does not agree with its flags")
	}
	if s.phase == clearing && s.hasFlagsToSet() {
		return errors.New("the shield would clear a flag that it never sent")
	}
	return nil
}

func (s *shield) isUp() bool { return s.phase != down }

// isInherited reports whether the hold came from a note, which gives no time to raise.
func (s *shield) isInherited() bool { return s.isUp() && s.raiseUntil.IsZero() }

// clearAt is the earliest time at which the flags may be cleared.
func (s *shield) clearAt() time.Time {
	return clock.Later(clock.Later(s.hold.until(), s.growHold.until()), s.flagLandsUntil)
}

// ours returns the machines that match, in order.
func (s *shield) ours(match func(flag) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.flags)), func(id string) bool { return !match(s.flags[id]) })
}

func anyFlag(flag) bool { return true }

// owns reports whether we have taken on the machine's flag, whether or not it has been set yet.
func (s *shield) owns(providerID string) bool { return s.flags[providerID] != 0 }

func (s *shield) isFlaggedByOthers(m *member) bool {
	_, wasOurs := s.cleared[m.ProviderID]
	return m.mayExist() && m.Protected && !s.owns(m.ProviderID) && !wasOurs
}

// cannotTellWhoseFlag reports whether the member may have someone else's flag, which we would end up
// clearing: the listing lacks it, or shows a flag that we have only just cleared.
func (s *shield) cannotTellWhoseFlag(m *member) bool {
	_, wasOurs := s.cleared[m.ProviderID]
	return !s.owns(m.ProviderID) && (m.isUnlisted() || (wasOurs && m.Protected))
}

// lacksFlag reports whether the cloud could pick the member, for all that we know.
func (s *shield) lacksFlag(m *member) bool {
	return m.mayExist() && s.flags[m.ProviderID] != set && !s.isFlaggedByOthers(m)
}

// cannotCover reports whether the member lacks a flag, and the cloud would refuse one.
func (s *shield) cannotCover(m *member) bool {
	return s.lacksFlag(m) && (m.State == cloud.Creating || m.RefusesFlag)
}

// mayRaise reports whether flags may be set, or a Lower made under them, now.
func (s *shield) mayRaise(alarm *clock.Alarm) bool {
	switch {
	case s.calling || s.phase == clearing:
		return false
	case s.phase == raised:
		return !alarm.Due(s.raiseUntil)
	}
	return alarm.Due(s.nextHoldAt) && alarm.Due(s.lostClearUntil) && len(s.cleared) == 0
}

// takeOn takes on a flag for each member that lacks one. It begins a hold if there is none.
func (s *shield) takeOn(now time.Time, members []*member) {
	if s.phase == down {
		s.phase = raised
		s.flags = make(map[string]flag)
		s.raiseUntil = now.Add(timers.RaiseWithin)
		s.nextHoldAt = now.Add(timers.HoldEvery)
		s.pace.Reset()
	}
	for _, m := range members {
		if s.lacksFlag(m) && !s.owns(m.ProviderID) {
			s.flags[m.ProviderID] = noted
		}
	}
}

// takeOnForGrow takes on the machines' flags, and stops any clearing. No Lower is made under a hold that it begins.
func (s *shield) takeOnForGrow(now time.Time, providerIDs []string) {
	if s.phase == down {
		s.flags = make(map[string]flag)
	}
	if s.phase != raised {
		s.phase = raised
		s.raiseUntil = now
		s.pace.Reset()
	}
	for _, id := range providerIDs {
		if !s.owns(id) {
			s.flags[id] = noted
		}
	}
}

func (s *shield) hasFlagsToSet() bool {
	for _, f := range s.flags {
		if f == noted || (f == maybeSet && s.phase == raised) {
			return true
		}
	}
	return false
}

// sendFlags is for one batch. What has been set stays set if a later batch is throttled.
func (s *shield) sendFlags(now time.Time, providerIDs []string) []cloud.Machine {
	s.calling = true
	s.flagLandsUntil = now.Add(timers.Effect)
	return machinesWith(providerIDs)
}

func machinesWith(providerIDs []string) (machines []cloud.Machine) {
	for _, id := range providerIDs {
		machines = append(machines, cloud.Machine{ProviderID: id})
	}
	return machines
}

// holdForLower makes our flags outlast a Lower that is about to be sent. Even if we have none, a latecomer's may follow.
func (s *shield) holdForLower(now time.Time) {
	s.hold.send(now)
	s.hasLowered = s.isUp()
}

// holdForGrow is the same for a Grow.
func (s *shield) holdForGrow(now time.Time) {
	if s.phase == raised {
		s.growHold.send(now)
	}
}

// refusedIn splits the error of a call into the machines that are not in service, and any other failure.
func refusedIn(err error) (providerIDs []string, other error) {
	if refusal, ok := errors.AsType[cloud.NotInServiceError](err); ok {
		return refusal.ProviderIDs, nil
	}
	return nil, err
}

func (c *Capacity) flagEnded(now time.Time, call supply.Call, err error) {
	s := &c.shield
	s.calling = false
	refused, err := refusedIn(err)
	c.emit(news.Event{Kind: news.Wrote, Write: news.Write{Kind: news.WriteProtect}, Count: len(call.Machines), Err: err})
	if errors.Is(err, cloud.ErrAmbiguous) {
		// The call may have waited for the note, so it was sent later than it was handed out.
		s.hold.extend(now.Add(timers.Effect))
	}
	s.flagLandsUntil = time.Time{}

	switch {
	case cloud.IsRefusal(err):
		s.denied = err
		s.raiseUntil = now // Asking again soon would not help.
		return
	case cloud.MayPass(err):
		s.pace.Wait(now, err, timers.UrgentRetry)
		return
	case err != nil || len(refused) > 0:
		// A machine that is not in service may be leaving, or only busy. A reading will tell.
		s.pace.Wait(now, err, timers.Call)
	default:
		s.pace.Reset()
	}
	for _, m := range call.Machines {
		switch id := m.ProviderID; {
		case !s.owns(id) || slices.Contains(refused, id):
			continue
		case err == nil:
			s.flags[id] = set
			s.denied = nil
		default:
			s.flags[id] = maybeSet
		}
		if s.flaggedSince.IsZero() {
			s.flaggedSince = call.At
		}
	}
}

// drop forgets a flag that needs no clearing. With the last one, the shield is down.
func (s *shield) drop(providerID string) {
	delete(s.flags, providerID)
	if len(s.flags) > 0 {
		return
	}
	s.phase = down
	s.growHold = aftermath{}
	s.hasLowered = false
	s.flaggedSince = time.Time{}
	s.clearErr = nil
}

func (s *shield) followReading(began time.Time) {
	maps.DeleteFunc(s.cleared, func(_ string, showsUntil time.Time) bool { return began.After(showsUntil) })
	if s.isInherited() && s.flaggedSince.IsZero() {
		s.flaggedSince = began // A note does not say.
	}
	if began.After(s.lostClearUntil) {
		s.lostClearUntil = time.Time{}
	}
}

// inherit takes on a predecessor's flags, to hold and to clear. Nothing is lowered under them,
// since they may not all be set.
func (s *shield) inherit(note supply.Note) {
	s.lostClearUntil = clock.Later(s.lostClearUntil, note.ClearLandsUntil)
	if len(note.Flags) == 0 {
		return
	}
	if s.phase == down {
		s.flags = make(map[string]flag)
	}
	for _, id := range note.Flags {
		s.flags[id] = maybeSet
	}
	s.phase = raised
	s.raiseUntil = time.Time{}
	s.hold.extend(note.HoldUntil)
}
