package faultmodel

import (
	"slices"
	"strconv"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim/judge"
)

// recordLasts is how far back AWS's backend reads the record of launches.
const recordLasts = time.Hour

// Read lags as a whole on AWS. On Azure the VMs lag, and the set's own resource does not.
func (c *Cloud) Read(reader int) cloud.Group {
	then, s := c.Now.Add(-c.lag), c.settings
	if c.Kind == AWS {
		s = c.past.at(then)
	}
	g := cloud.Group{
		ID: "g", Desired: s.size, Min: s.min, Max: s.max, Now: c.Now.Add(c.Skew), Tags: c.Tags, Pause: s.pause, Parks: c.Parks,
		Machines: make([]cloud.Machine, 0, len(c.Machines)),
	}
	gap := s.size
	for _, m := range c.Machines {
		ended := m.hadEndedBy(then)
		if isBeingReplaced := !m.replacedAt.IsZero() && !m.replacedAt.After(then) && !ended; isBeingReplaced && !m.unhealthy {
			g.Replacements.AtLeast += m.Units
		}
		switch {
		case m.Launched.After(then):
		case c.Now.Before(m.omittedUntil):
			if !ended {
				c.record.Omissions = append(c.record.Omissions, judge.Span{From: c.Now, To: c.Now})
			}
			if !ended && !slices.Contains(m.shownTo, reader) {
				c.NoteAbsence(0) // This process is cut off from the machine.
				m.unseen = append(m.unseen, judge.Span{From: c.Now, To: c.Now})
			}
		case ended && then.Sub(m.Ended) >= leavingFor:
			if c.Kind == AWS && then.Sub(m.Ended) < Omission {
				g.Departed = append(g.Departed, cloud.Departure{UID: m.ID})
			}
		default:
			g.Machines = append(g.Machines, c.list(m, then, reader))
			if !ended {
				gap -= m.Units
			}
		}
	}
	g.Replacements.AtMost = g.Replacements.AtLeast
	if failedAt := c.failedAt.Add(c.Skew); !c.failedAt.IsZero() && !s.operating && gap > 0 {
		g.Failure = stockOut(failedAt)
	}
	if c.Kind != AWS {
		g.Version, g.Launching, g.GaveUp = strconv.Itoa(s.version), s.operating, s.failed
		g.Shrinkable, g.OnlyShrinksEmpty = !s.operating, c.Kind == Flexible
		if s.operating {
			g.Filling = max(0, gap)
		}
		return g
	}
	heaviest := c.heaviest()
	g.CloudMin, g.CloudMax, g.SlotUnits = s.min, s.max, c.weight(0)
	g.LargestUnits = heaviest
	g.Min, g.Max = (s.min+heaviest-1)/heaviest, s.max/c.weight(0)
	g.Surging, g.ScaleInHeld, g.Filling, g.Shrinkable, g.OnlyShrinksEmpty = !s.suspended, s.suspended, max(0, gap), true, c.Off
	g.ScaledIn = !c.scaledInAt.IsZero() && c.Now.Sub(c.scaledInAt) < recordLasts
	if !c.Off {
		g.Protection = cloud.ProtectAroundWrites
	}
	return g
}

func stockOut(at time.Time) *cloud.Failure {
	return &cloud.Failure{ID: strconv.FormatInt(at.UnixMilli(), 10), Started: at, Code: "StockOut", Class: cloud.OutOfResources}
}

// list shows a machine as it was then.
func (c *Cloud) list(m *Machine, then time.Time, reader int) cloud.Machine {
	m.shown = true
	if !slices.Contains(m.shownTo, reader) {
		m.shownTo = append(m.shownTo, reader)
	}
	listed := cloud.Machine{
		ProviderID: m.ID, UID: m.ID, NodeName: m.ID, Launched: m.Launched.Add(c.Skew), Units: m.Units, Protected: m.flag.at(then),
		FilledGap: c.Kind == AWS && (m.filledGap || (m.replaces != nil && m.replaces.hadEndedBy(then))) && c.Without != LaunchRecords,
		Unhealthy: m.unhealthy && !m.replacedAt.After(then) && c.Without != HealthStatus,
	}
	if then.Before(m.InService) {
		listed.State = cloud.Creating
		listed.RefusesFlag = true
	}
	c.showPower(m, &listed)
	if m.hadEndedBy(then) {
		listed.State = cloud.Leaving
	}
	return listed
}
