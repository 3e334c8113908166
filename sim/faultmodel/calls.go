package faultmodel

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/supply"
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
	if call.Kind == supply.Read {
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
	// size is the cloud's at the sending. A repair can change it before the effect.
	size     int
	err      error
	answered bool
}

// Send starts a call.
func (c *Cloud) Send(sender int, call supply.Call, fate Fate) {
	if c.Now.Before(c.downUntil) {
		fate = throttled
	}
	f := &Flight{Call: call, Sender: sender, sent: c.Now, size: c.size, replyAt: c.Now.Add(fate.Reply), err: fate.Err}
	if fate.Effect != Never {
		f.effectAt = c.Now.Add(fate.Effect)
	}
	if fate != prompt {
		c.NoteAbsence(max(fate.Reply, f.effectAt.Sub(c.Now)))
	}
	c.judgeSending(sender, call)
	c.flights = append(c.flights, f)
	c.Tell(func() string { return fmt.Sprintf("process %d: %s, %s", sender, describe(call), fate.Name) })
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
		supply.Resize: fmt.Sprintf("%s %d to %d", call.Write.Kind, call.Write.From, call.Write.To),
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
			f.Result = supply.Result{Err: f.err, Removals: slices.Repeat([]cloud.RemovalResult{{Err: f.err}}, len(f.Call.Removals))}
		}
		f.answered = true
		return f
	}
	return nil
}

func (c *Cloud) apply(f *Flight) {
	switch call := f.Call; call.Kind {
	case supply.Read:
		f.Result.Group = c.Read()
	case supply.Flag, supply.Unflag:
		f.Result.Err = c.protect(f)
	case supply.Resize:
		switch size := call.Write.To; {
		case c.Kind != AWS && call.Group.Version != strconv.Itoa(c.version) && !c.IgnoresVersions,
			c.Kind == AWS && (size < c.min || size > c.max):
			f.Result.Err = cloud.ErrConflict
		default:
			c.judgeWrite(f, func() { c.resize(size, c.judgePick) })
		}
	case supply.Delete:
		c.judgeWrite(f, func() {
			for _, removal := range call.Removals {
				f.Result.Removals = append(f.Result.Removals, c.remove(removal))
			}
		})
	}
}

func (c *Cloud) protect(f *Flight) error {
	if c.Denied {
		return cloud.ErrDenied
	}
	var refused []string
	for _, named := range f.Call.Machines {
		m := c.Find(named.ProviderID)
		if !m.Ended.IsZero() || c.Now.Before(m.InService) {
			refused = append(refused, m.ID)
			continue
		}
		if f.Call.Kind == supply.Unflag {
			c.judgeClear(f, m)
		}
		m.flag.set(c.Now, f.Call.Kind == supply.Flag)
	}
	if refused != nil {
		return cloud.NotInServiceError{ProviderIDs: refused}
	}
	return nil
}

// remove takes the most harmful reading: AWS decrements even for a machine that is leaving already.
func (c *Cloud) remove(removal cloud.Removal) cloud.RemovalResult {
	m := c.Find(removal.Machine.ProviderID)
	decrements := c.Kind != AWS || !removal.KeepSize
	switch gone := !m.Ended.IsZero(); {
	case gone && (c.Kind != AWS || c.Now.Sub(m.Ended) >= leavingFor):
		return cloud.RemovalResult{Err: cloud.ErrNotFound}
	case c.Kind == AWS && decrements && c.size-m.Units < c.min:
		return cloud.RemovalResult{Err: cloud.ErrConflict}
	case !gone:
		c.end(m, "deleted")
	}
	if decrements {
		c.size, c.version, m.decrements = max(0, c.size-m.Units), c.version+1, append(m.decrements, c.Now)
	}
	return cloud.RemovalResult{Lowered: decrements && c.Kind == AWS, At: c.Now.Add(c.Skew)}
}

// Read lags as a whole on AWS. On Azure the VMs lag, and the set's own resource does not.
func (c *Cloud) Read() cloud.Group {
	then, s := c.Now.Add(-c.lag), c.settings
	if c.Kind == AWS {
		s = c.past.at(then)
	}
	g := cloud.Group{
		ID: "g", Desired: s.size, Min: s.min, Max: s.max, Now: c.Now.Add(c.Skew), Tags: c.Tags, Pause: s.pause,
		Machines: make([]cloud.Machine, 0, len(c.Machines)),
	}
	gap := s.size
	for _, m := range c.Machines {
		if len(m.decrements) > 1 && !m.decrements[1].After(then) {
			g.DecrementedTwice = append(g.DecrementedTwice, m.ID)
		}
		switch ended := !m.Ended.IsZero() && !m.Ended.After(then); {
		case m.Launched.After(then) || c.Now.Before(m.omittedUntil):
		case ended && then.Sub(m.Ended) >= leavingFor:
			if c.Kind == AWS && then.Sub(m.Ended) < Omission {
				g.Departed = append(g.Departed, cloud.Departure{UID: m.ID})
			}
		default:
			listed := cloud.Machine{ProviderID: m.ID, UID: m.ID, Launched: m.Launched.Add(c.Skew), Units: m.Units, Protected: m.flag.at(then)}
			if then.Before(m.InService) {
				listed.State = cloud.Creating
			}
			if ended {
				listed.State = cloud.Leaving
			} else {
				gap -= m.Units
			}
			g.Machines, m.shown = append(g.Machines, listed), true
		}
	}
	if failedAt := c.failedAt.Add(c.Skew); !c.failedAt.IsZero() && !s.operating && gap > 0 {
		g.Failure = &cloud.Failure{ID: strconv.FormatInt(failedAt.UnixMilli(), 10), Started: failedAt, Code: "StockOut", Class: cloud.OutOfResources}
	}
	if c.Kind != AWS {
		g.Version, g.Launching, g.GaveUp = strconv.Itoa(s.version), s.operating, s.failed
		g.Shrinkable, g.OnlyShrinksEmpty = !s.operating, c.Kind == Flexible
		if s.operating {
			g.Filling = max(0, gap)
		}
		return g
	}
	heaviest := slices.Max(append([]int{1}, c.Weights...))
	g.CloudMin, g.CloudMax, g.SlotUnits = s.min, s.max, c.weight(0)
	g.Min, g.Max = (s.min+heaviest-1)/heaviest, s.max/c.weight(0)
	g.Surging, g.ScaleInHeld, g.Filling, g.Shrinkable, g.OnlyShrinksEmpty = !s.suspended, s.suspended, max(0, gap), true, c.Off
	g.Replacing, g.ScaledIn = happenedLately(c.replacedAt, c.Now), happenedLately(c.scaledInAt, c.Now)
	if !c.Off {
		g.Protection = cloud.ProtectAroundWrites
	}
	return g
}

func happenedLately(at, now time.Time) bool { return now.Sub(cmp.Or(at, now.Add(-Never))) < time.Hour }
