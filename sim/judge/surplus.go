package judge

import (
	"cmp"
	"slices"
	"time"
)

// share is some units of a surplus, and why they are there.
type share struct {
	units int
	// cause is the change to blame, at that index of the record. It is nil if there is none.
	cause *Change
	index int
	// since is when the units became surplus. For a cut, it is when their room went.
	since time.Time
	// isOvershoot says that a machine was larger than the gap that it filled.
	isOvershoot bool
	// bought is our increase that had opened that gap, if any. hadRoomToRepair says that the maximum
	// allowed a size that holds the machine.
	bought          *Change
	hadRoomToRepair bool
}

func (s share) isOurs() bool { return s.cause != nil && s.cause.Kind != ByOperator }

// pick is a machine that the cloud ended for a share of a surplus.
type pick struct {
	victim Machine
	share
}

// replay follows the surplus through a record.
type replay struct {
	Record
	size, filled int
	// shares add up to the surplus.
	shares []share
	// cuts are the parts of gaps that changes took away. A launch for one can still land.
	cuts []share
	// last is the index of the latest change, or -1.
	last int
	// buying is our latest increase, until its gap has closed.
	buying *Change
	picks  []pick
}

// explainPicks returns each machine that the cloud picked, with the cause of its surplus.
func (r Record) explainPicks() []pick {
	type event struct {
		at time.Time
		// rank orders what happens in one instant.
		rank int
		do   func()
	}
	p := &replay{Record: r, size: r.Size, last: -1}
	// What others do in the instant of a pick comes after it, or there might have been nothing to pick for.
	unlessPicking := func(at time.Time, rank int) int {
		if slices.ContainsFunc(r.Machines, func(m Machine) bool { return m.Picked.Equal(at) }) {
			return rank + 4
		}
		return rank
	}
	var events []event
	for _, m := range r.Machines {
		events = append(events, event{m.Launched, 2, func() { p.launch(m) }})
		switch {
		case !m.Picked.IsZero():
			events = append(events, event{m.Picked, 3, func() { p.pick(m) }})
		case m.Vacated.Equal(m.Launched):
			events = append(events, event{m.Vacated, 2, func() { p.vacate(m) }})
		case !m.Vacated.IsZero():
			events = append(events, event{m.Vacated, unlessPicking(m.Vacated, 0), func() { p.vacate(m) }})
		}
	}
	for n, change := range r.Changes {
		rank := 1
		if change.Kind == ByOperator {
			rank = unlessPicking(change.At, rank)
		}
		events = append(events, event{change.At, rank, func() { p.change(n) }})
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.rank, b.rank)) })
	for _, e := range events {
		e.do()
		if p.filled >= p.size {
			p.buying = nil
		}
	}
	return p.picks
}

func (p *replay) surplus() int { return max(0, p.filled-p.size) }

func (p *replay) change(n int) {
	change := &p.Changes[n]
	before, fall := p.surplus(), p.size-change.To
	p.size = change.To
	p.last = n
	if change.Kind == Grow {
		p.buying = change
	}
	if i := slices.IndexFunc(p.Machines, func(m Machine) bool { return m.wentBy(*change) }); i >= 0 {
		// The machine and its place go together, which leaves any surplus with its cause.
		p.filled -= p.Machines[i].Units
		return
	}
	if fall <= 0 {
		p.settle()
		return
	}
	added := p.surplus() - before
	if added > 0 {
		p.shares = append(p.shares, share{units: added, cause: change, index: n, since: change.At})
	}
	if cut := fall - added; cut > 0 {
		p.cuts = append(p.cuts, share{units: cut, cause: change, index: n, since: change.At})
	}
}

func (m Machine) wentBy(c Change) bool { return c.TookPlace && c.Victim == m.ID }

func (p *replay) vacate(m Machine) {
	if slices.ContainsFunc(p.Changes, m.wentBy) {
		return
	}
	p.filled -= m.Units
	// A replacement may come all the same, and bring the surplus back.
	for _, ended := range p.settle() {
		if !ended.isOvershoot {
			ended.since = m.Vacated
			p.cuts = append(p.cuts, ended)
		}
	}
}

func (p *replay) launch(m Machine) {
	before, hadGap := p.surplus(), p.filled < p.size
	p.filled += m.Units
	added := p.surplus() - before
	// If there was no room for it at all, the latest change that took that away is to blame.
	for i := len(p.cuts) - 1; i >= 0 && added > 0 && !hadGap; i-- {
		cut := &p.cuts[i]
		if m.Launched.Sub(cut.since) > Crossing || cut.units == 0 {
			continue
		}
		// A weighted launch may be larger than the gap that it was for.
		p.shares = append(p.shares, share{units: added, cause: cut.cause, index: cut.index, since: m.Launched})
		cut.units = max(0, cut.units-added)
		added = 0
	}
	if added == 0 {
		return
	}
	isWeighted := slices.ContainsFunc(p.Machines, func(m Machine) bool { return m.Units > 1 })
	overshoot := share{units: added, since: m.Launched, isOvershoot: isWeighted}
	if m.FilledGap && p.last >= 0 && m.Launched.Sub(p.Changes[p.last].At) <= Crossing {
		overshoot.cause = &p.Changes[p.last]
		overshoot.index = p.last
	}
	if m.FilledGap && p.buying != nil && m.Launched.Sub(p.buying.At) <= Crossing {
		overshoot.bought = p.buying
		overshoot.hadRoomToRepair = p.filled <= p.Max
	}
	p.shares = append(p.shares, overshoot)
}

// pick takes a working victim out of the share of an operator's, if there is one. They asked for a
// machine to go. Any other victim comes out of ours.
func (p *replay) pick(m Machine) {
	p.putFirst(!m.wasWorking())
	explained := pick{victim: m}
	// An overshoot of ours explains a victim that does not fit into it only if nothing else does.
	fits := func(s share) bool { return s.bought == nil || m.Units <= s.units }
	if len(p.shares) > 0 {
		explained.share = p.shares[max(0, slices.IndexFunc(p.shares, fits))]
	}
	p.picks = append(p.picks, explained)
	p.filled -= m.Units
	p.trim()
}

// settle follows a fall of the surplus, which goes to our shares first.
func (p *replay) settle() (ended []share) {
	p.putFirst(true)
	return p.trim()
}

// putFirst sorts our shares before the others, or after them.
func (p *replay) putFirst(ours bool) {
	first := slices.DeleteFunc(slices.Clone(p.shares), func(s share) bool { return s.isOurs() != ours })
	rest := slices.DeleteFunc(p.shares, func(s share) bool { return s.isOurs() == ours })
	p.shares = append(first, rest...)
}

// trim takes units off the first shares until they add up to the surplus again, and returns what it took.
func (p *replay) trim() (ended []share) {
	extra := -p.surplus()
	for _, s := range p.shares {
		extra += s.units
	}
	for extra > 0 {
		taken := min(extra, p.shares[0].units)
		extra -= taken
		part := p.shares[0]
		part.units = taken
		ended = append(ended, part)
		if p.shares[0].units -= taken; p.shares[0].units == 0 {
			p.shares = p.shares[1:]
		}
	}
	return ended
}
