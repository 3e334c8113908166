package awssim

import (
	"cmp"
	"time"

	"github.com/scaleshim/scaleshim/sim/judge"
)

// Record is what the cloud itself knows of a group's past. Each change that came through the API has
// the kind Grow or Remove, and it is for the caller to say more of it.
func (c *Cloud) Record(name string) (record judge.Record) {
	c.change(name, func(g *group, _ time.Time) {
		record = judge.Record{Size: g.sizes[0].units, Max: g.Max}
		for _, s := range g.sizes[1:] {
			change := judge.Change{Kind: judge.ByOperator, At: s.since, To: s.units, Victim: s.victim, TookPlace: s.tookPlace}
			if s.victim != "" {
				change.Kind = judge.Remove
			} else if s.byAPI {
				change.Kind = judge.Grow
			}
			record.Changes = append(record.Changes, change)
		}
		for _, in := range g.instances {
			m := judge.Machine{
				ID: in.ProviderID, Units: in.units(), FilledGap: !in.isAhead,
				Launched: in.Launched, InService: in.Launched.Add(g.PendingFor), Vacated: cmp.Or(in.replacedAt, in.Ended),
			}
			if in.picked {
				m.Picked = in.Ended
			}
			record.Machines = append(record.Machines, m)
		}
	})
	return record
}
