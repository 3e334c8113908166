package faultmodel

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/sim/judge"
)

// Fate is how a call goes.
type Fate struct {
	Name string
	// Effect and Reply are how long after the sending each comes.
	Effect, Reply time.Duration
	// Err replaces the result, if set.
	Err error
}

var (
	prompt    = Fate{Name: "answered", Effect: Instant, Reply: Instant}
	throttled = Fate{"throttled", Never, Instant, cloud.ErrThrottled}

	readFates  = []Fate{prompt, throttled, {"slow", Instant, 9 * time.Second, nil}}
	writeFates = []Fate{
		prompt, throttled,
		{"answered late", Instant, 9 * time.Second, nil},
		{"carried out late", 9 * time.Second, 9 * time.Second, nil},
		{"carried out with its reply lost", Instant, Instant, cloud.ErrAmbiguous},
		{"carried out a minute after its reply was lost", Effect, Instant, cloud.ErrAmbiguous},
		{"left hanging", Never, 30 * time.Second, cloud.ErrAmbiguous},
	}
)

// Fates returns the ways in which a call can go. The first is no fault.
func Fates(call supply.Call) []Fate {
	if call.Kind == supply.Read || call.Kind == supply.GetNodes || call.Kind == supply.DeleteNodes {
		return readFates
	}
	return writeFates
}

// Flight is a call that has been sent.
type Flight struct {
	Call   supply.Call
	Result supply.Result
	// Sender tells processes apart.
	Sender int

	sent, effectAt, replyAt time.Time
	err                     error
	answered                bool
	// decremented is what its deletes have taken off the size so far.
	decremented int
	// orphaned says that a process has died while it was under way.
	orphaned bool
	// noFlags and flaggedByOthers are for an increase, as in judge.Change.
	noFlags         bool
	flaggedByOthers []string
}

// Send starts a call.
func (c *Cloud) Send(sender int, call supply.Call, fate Fate) {
	if c.Now.Before(c.downUntil) {
		fate = throttled
	}
	f := &Flight{Call: call, Sender: sender, sent: c.Now, replyAt: c.Now.Add(fate.Reply), err: fate.Err}
	if fate.Effect != Never {
		f.effectAt = c.Now.Add(fate.Effect)
	}
	if fate != prompt {
		c.NoteAbsence(max(fate.Reply, f.effectAt.Sub(c.Now)))
	}
	c.checkPause(call)
	if call.Kind == supply.Flag {
		c.noteHold(f)
	}
	if call.Kind == supply.Resize && call.Intent == supply.Grow {
		c.noteWhatCannotBeFlagged(f)
	}
	c.flights = append(c.flights, f)
	c.Tell(func() string { return fmt.Sprintf("process %d: %s, %s", sender, describe(call), fate.Name) })
}

var intents = map[supply.Intent]string{
	supply.Grow: "grow", supply.Lower: "lower", supply.Repair: "repair", supply.Absorb: "absorb", supply.Restore: "restore",
}

func describe(call supply.Call) string {
	var text string
	for _, m := range call.Machines {
		text += " " + m.ProviderID
	}
	for _, r := range call.Removals {
		text += fmt.Sprintf(" %s keep=%t", r.Machine.ProviderID, r.KeepSize)
	}
	return map[supply.CallKind]string{
		supply.Read: "read", supply.Flag: "flag", supply.Unflag: "unflag", supply.Delete: "delete",
		supply.Park: "park", supply.Start: "start", supply.GetNodes: "get Nodes", supply.DeleteNodes: "delete Nodes",
		supply.Resize: fmt.Sprintf("%s %d to %d", intents[call.Intent], call.Group.Desired, call.Size),
	}[call.Kind] + text
}

// Reply returns a call whose reply has come, or nil.
func (c *Cloud) Reply() *Flight {
	c.flights = slices.DeleteFunc(c.flights, func(f *Flight) bool { return f.answered && !f.effectAt.After(c.Now) })
	for _, f := range c.flights {
		if f.answered || f.replyAt.After(c.Now) {
			continue
		}
		if f.err != nil {
			f.Result = supply.Result{
				Err:      f.err,
				Removals: slices.Repeat([]cloud.RemovalResult{{Err: f.err}}, len(f.Call.Removals)),
				Nodes:    slices.Repeat([]supply.NodeResult{{Err: f.err}}, len(f.Call.Nodes)),
			}
		}
		f.answered = true
		return f
	}
	return nil
}

func (c *Cloud) apply(f *Flight) {
	switch call := f.Call; call.Kind {
	case supply.Read:
		f.Result.Group = c.Read(f.Sender)
	case supply.Flag, supply.Unflag:
		f.Result.Err = c.protect(f)
	case supply.Resize:
		isOutOfDate := c.Kind != AWS && call.Group.Version != strconv.Itoa(c.version) && c.Without != Versions
		isOutOfBounds := c.Kind == AWS && (call.Size < c.min || call.Size > c.max)
		if isOutOfDate || isOutOfBounds {
			f.Result.Err = cloud.ErrConflict
			return
		}
		c.noteWrite(f, judge.Change{To: call.Size})
		c.resize(call.Size, c.pickVictim)
	case supply.Delete:
		for _, removal := range call.Removals {
			f.Result.Removals = append(f.Result.Removals, c.remove(f, removal))
		}
	default:
		c.applyParking(f)
	}
}

func (c *Cloud) protect(f *Flight) error {
	if c.Denied {
		return cloud.ErrDenied
	}
	var done, refused []string
	for _, named := range f.Call.Machines {
		m := c.Find(named.ProviderID)
		if !m.Ended.IsZero() || c.Now.Before(m.InService) {
			refused = append(refused, m.ID)
			continue
		}
		done = append(done, m.ID)
		m.flag.set(c.Now, f.Call.Kind == supply.Flag)
		if f.Call.Kind == supply.Unflag {
			m.operatorsSince = time.Time{}
		} else {
			m.flaggedBy = f.Sender
		}
	}
	if f.Call.Kind == supply.Unflag {
		c.noteClear(f, done)
	}
	if refused != nil {
		return cloud.NotInServiceError{ProviderIDs: refused}
	}
	return nil
}

// remove takes the most harmful reading: AWS decrements even for a machine that is leaving already.
func (c *Cloud) remove(f *Flight, removal cloud.Removal) cloud.RemovalResult {
	m := c.Find(removal.Machine.ProviderID)
	decrements := c.Kind != AWS || !removal.KeepSize
	hadPlace := m.fillsPlace()
	switch gone := !m.Ended.IsZero(); {
	case gone && (c.Kind != AWS || c.Now.Sub(m.Ended) >= leavingFor):
		return cloud.RemovalResult{Err: cloud.ErrNotFound}
	case c.Kind == AWS && decrements && c.size-m.Units < c.min:
		return cloud.RemovalResult{Err: cloud.ErrConflict}
	case !gone:
		c.end(m, "deleted")
	}
	if decrements {
		c.size = max(0, c.size-m.Units)
		c.version++
		c.noteWrite(f, judge.Change{To: c.size, Victim: m.ID, TookPlace: hadPlace})
		f.decremented += m.Units
	}
	return cloud.RemovalResult{Lowered: decrements && c.Kind == AWS}
}
