package judge_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/sim/judge"
)

func at(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }

func old(id string) judge.Machine {
	return judge.Machine{ID: id, Units: 1, Launched: at(-9000), InService: at(-9000), Joined: at(-8000)}
}

func launched(id string, second int) judge.Machine {
	return judge.Machine{ID: id, Units: 1, FilledGap: true, Launched: at(second), InService: at(second), Joined: at(second + 30)}
}

func picked(m judge.Machine, second int) judge.Machine {
	m.Picked, m.Vacated = at(second), at(second)
	return m
}

func ours(kind judge.Kind, second, believed, to int) judge.Change {
	return judge.Change{Kind: kind, At: at(second), To: to, Sender: 1, ReadAt: at(second), Sent: at(second), Believed: believed}
}

func operator(second, to int) judge.Change { return judge.Change{At: at(second), To: to} }

// overwritten is an operator's 3, which our 2 overwrites. The oldest machine is picked for that.
func overwritten(raisedAt, pickedAt int) judge.Record {
	return judge.Record{
		Size: 1, Max: 10,
		Machines: []judge.Machine{picked(old("a"), pickedAt), launched("b", raisedAt), launched("c", raisedAt)},
		Changes:  []judge.Change{operator(raisedAt, 3), ours(judge.Grow, 0, 1, 2)},
	}
}

// lowered is a Lower from 2 to 1, which a launch crosses.
func lowered(machines ...judge.Machine) judge.Record {
	return judge.Record{Size: 2, Max: 10, Machines: machines, Changes: []judge.Change{ours(judge.Lower, 0, 2, 1)}}
}

func whileDead(r judge.Record) judge.Record {
	r.Absences = []judge.Span{{From: at(1), To: at(100)}}
	return r
}

func removed(replacedAt int) judge.Record {
	victim, replacement := old("a"), launched("c", replacedAt)
	victim.Vacated, replacement.FilledGap = at(replacedAt), false
	remove := ours(judge.Remove, 0, 2, 1)
	remove.Victim = "a"
	return judge.Record{Size: 2, Max: 10, Machines: []judge.Machine{victim, picked(old("b"), 25), replacement}, Changes: []judge.Change{remove}}
}

// overshot is a Grow from 1 to 2, for which a machine of two units comes.
func overshot(pickedAt int, edit func(*judge.Record)) judge.Record {
	large := launched("b", 1)
	large.Units = 2
	r := judge.Record{
		Size: 1, Max: 10, Machines: []judge.Machine{picked(old("a"), pickedAt), large}, Changes: []judge.Change{ours(judge.Grow, 0, 1, 2)},
	}
	edit(&r)
	return r
}

func deny(r *judge.Record) { r.Changes[0].NoFlags = true }

func flagged(operatorAt int) judge.Record {
	return judge.Record{
		OperatorFlags: []judge.OperatorFlag{{Machine: "a", At: at(operatorAt)}},
		FlagCalls: []judge.FlagCall{
			{Sets: true, Machines: []string{"a"}, ReadAt: at(0)},
			{Machines: []string{"a"}, Span: judge.Span{From: at(60), To: at(60)}, Answered: true},
		},
	}
}

func TestEachLossIsAllowedOnlyForItsOwnCause(t *testing.T) {
	crossed := judge.Losses{Crossed: judge.Victims{Established: 1}}
	overshoot := judge.Losses{Overshoot: judge.Victims{Established: 1}}
	for name, c := range map[string]struct {
		record judge.Record
		losses judge.Losses
		breach bool
	}{
		"a crossed Grow, picked before the repair": {record: overwritten(-5, 7), losses: crossed},
		"a crossed Grow that was not repaired":     {record: overwritten(-5, 29), breach: true},
		"the same while the shim is dead":          {record: whileDead(overwritten(-5, 29)), losses: crossed},
		"a Grow over a change that it could see":   {record: whileDead(overwritten(-15, 7)), breach: true},
		"a Grow below our own last write": {breach: true, record: judge.Record{
			Size: 2, Max: 10, Machines: []judge.Machine{picked(old("a"), 9), old("b"), launched("c", 0)},
			Changes: []judge.Change{operator(-5, 1), ours(judge.Grow, 0, 2, 3), ours(judge.Grow, 2, 1, 2)},
		}},
		"a latecomer that has not joined":        {record: lowered(old("a"), picked(launched("b", 1), 20))},
		"a latecomer while the shim is dead":     {record: whileDead(lowered(old("a"), picked(launched("b", -5), 29))), losses: judge.Losses{Abandoned: 1}},
		"a latecomer while the shim lives":       {record: lowered(old("a"), picked(launched("b", -5), 29)), breach: true},
		"an established machine after a Lower":   {record: whileDead(lowered(picked(old("a"), 20), launched("b", 1))), breach: true},
		"a Remove of one that was just replaced": {record: removed(-5), losses: crossed},
		"a Remove of one long being replaced":    {record: removed(-40), breach: true},
		"an operator's own lowering": {record: judge.Record{
			Size: 2, Machines: []judge.Machine{picked(old("a"), 9), old("b")}, Changes: []judge.Change{operator(0, 1)},
		}},
		"an overshoot whose victim could be flagged": {record: whileDead(overshot(2, func(*judge.Record) {})), breach: true},
		"an overshoot without the permission":        {record: overshot(2, deny), losses: overshoot},
		"the same, left unrepaired":                  {record: overshot(29, deny), breach: true},
		"an overshoot past the maximum":              {record: overshot(29, func(r *judge.Record) { r.Max = 2 }), losses: overshoot},
		"an overshoot under a hook": {
			record: overshot(2, func(r *judge.Record) { r.Machines[0].InService = at(100) }), losses: judge.Losses{Overshoot: judge.Victims{Newcomers: 1}},
		},
		"any loss on Azure":             {record: judge.Record{PicksAtOnce: true, Machines: []judge.Machine{picked(old("a"), 0)}}, breach: true},
		"a flag that is set in a hold":  {record: flagged(30), losses: judge.Losses{Flags: 1}},
		"a flag that was set before it": {record: flagged(-30), breach: true},
		"a flag that is set after it":   {record: flagged(70)},
	} {
		if got := judge.Judge(c.record); got.Losses != c.losses || (len(got.Breaches) > 0) != c.breach {
			t.Errorf("%s: got %+v, want the losses %+v and a breach: %t", name, got, c.losses, c.breach)
		}
	}
}
