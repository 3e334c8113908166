package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

const (
	// A group goes once absentListings in a row have lacked it, over at least absentFor.
	absentListings = 3
	absentFor      = 90 * time.Second
	// keptFor is how long its ledger is kept after that, in case it comes back.
	keptFor = 30 * time.Minute
)

// absence is a run of listings that lack a group. One reply proves nothing (rule
// "absence").
type absence struct {
	listings int
	since    time.Time
}

func (a *absence) note(now time.Time) {
	a.listings++
	a.since = cmp.Or(a.since, now)
}

// confirm is for a group that the cloud did describe, as one that cannot be served.
func (a *absence) confirm() {
	if !a.proven(time.Now()) {
		*a = absence{listings: absentListings, since: time.Now().Add(-absentFor)}
	}
}

func (a *absence) proven(now time.Time) bool {
	return a.listings >= absentListings && now.Sub(a.since) >= absentFor
}

// admit returns a group whose machines resolve from now on, with the ledger that it had
// if that is still kept. It is not listed until serve, and so no autoscaler asks for it
// by name before then.
func (f *Fleet) admit(id string) *group {
	f.mu.Lock()
	defer f.mu.Unlock()
	g := f.kept[id]
	if g == nil {
		g = f.newGroup(id)
		ctx, cancel := context.WithCancel(f.writersCtx)
		g.stopWriter = cancel
		f.writers.Go(func() { g.runWriter(ctx) })
	}
	f.kept[id], f.groups[id] = g, g
	return g
}

// serve makes a listing's groups those that callers see, along with any that it lacks
// and that are not known to have gone.
func (f *Fleet) serve(served map[string]*group, leftOut map[string]string) {
	now := time.Now()
	var events []Event
	f.mu.Lock()
	for id, g := range f.kept {
		if served[id] == g {
			g.absence = absence{}
			continue
		}
		switch g.absence.note(now); {
		case !g.absence.proven(now):
			served[id] = g
			delete(leftOut, id)
		case f.groups[id] == g:
			g.droppedAt = now
			events = append(events, Event{At: now, Group: id, Kind: GroupDropped})
		case now.Sub(g.absence.since) > keptFor:
			g.stopWriter()
			delete(f.kept, id)
			maps.DeleteFunc(f.owners, func(_ string, owner *group) bool { return owner == g })
		}
	}
	for id, reason := range leftOut {
		if _, known := f.leftOut[id]; !known {
			events = append(events, Event{At: now, Group: id, Kind: GroupLeftOut, Reason: reason})
		}
	}
	if stayed := slices.DeleteFunc(slices.Clone(f.sorted), func(g *group) bool { return served[g.id] != g }); len(served) > len(stayed) {
		f.admissions.Add(1)
	}
	f.groups, f.leftOut = served, leftOut
	f.sorted = slices.SortedFunc(maps.Values(served), func(a, b *group) int { return cmp.Compare(a.id, b.id) })
	f.mu.Unlock()

	for _, event := range events {
		f.publish(event)
	}
	f.wakeShapes.send()
	f.wakePoll.send()
}

// groupToRead also finds a group that has gone since the client's loop began. The client has
// its name from that loop, and an error would end the loop for every group.
func (c *Connection) groupToRead(id string) (*group, error) {
	f := c.fleet
	g, err := f.group(id)
	if err == nil {
		return g, nil
	}
	s := c.session()
	f.mu.RLock()
	defer f.mu.RUnlock()
	if g = f.kept[id]; g != nil && s.IsClient() && !g.droppedAt.Before(s.Refreshed) {
		return g, nil
	}
	return nil, err
}

// withWriters returns the groups being served, and those whose ledgers are still kept.
func (f *Fleet) withWriters() []*group {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Collect(maps.Values(f.kept))
}
