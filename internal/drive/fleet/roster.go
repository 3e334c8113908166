package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/lookup"
)

// admit returns a group whose machines resolve from now on, as it was if it is still kept. It is
// not listed until serve, and so no autoscaler asks for it by name before then.
func (f *Fleet) admit(id string) *driver {
	f.mu.RLock()
	d := f.kept[id]
	f.mu.RUnlock()
	if d == nil {
		d = f.newDriver(id)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kept[id], f.groups[id] = d, d
	return d
}

// serve makes a listing's groups those that callers see. A group that it lacks is served until it
// has been absent for as long as replies can omit one, and those are returned.
func (f *Fleet) serve(listed map[string]*driver, leftOut map[string]string) (absent []*driver) {
	now := time.Now()
	var events []news.Event
	f.mu.Lock()
	for id, d := range f.kept {
		if listed[id] == d {
			d.absentSince = time.Time{}
			continue
		}
		d.absentSince = cmp.Or(d.absentSince, now)
		switch served := f.groups[id] == d; {
		case served && now.Sub(d.absentSince) < timers.Omission:
			absent = append(absent, d)
			delete(leftOut, id)
		case served:
			events = append(events, f.dropLocked(now, d))
		case now.Sub(d.absentSince) > timers.Memory:
			delete(f.kept, id)
			maps.DeleteFunc(f.owners, func(_ string, owner *driver) bool { return owner == d })
		}
	}
	for id, reason := range leftOut {
		if _, known := f.leftOut[id]; !known {
			events = append(events, news.Event{At: now, Group: id, Kind: news.GroupLeftOut, Reason: reason})
		}
	}
	if len(f.groups) > len(f.sorted) {
		f.admissions.Add(1)
	}
	f.leftOut = leftOut
	f.sorted = slices.SortedFunc(maps.Values(f.groups), func(a, b *driver) int { return cmp.Compare(a.id, b.id) })
	f.mu.Unlock()

	f.reporter.Publish(events...)
	f.lookups.Wake()
	f.wakePoll.Send()
	return absent
}

// drop stops serving a group at once. It is for one that the cloud has described, as not ours to scale.
func (f *Fleet) drop(id string) {
	var events []news.Event
	f.mu.Lock()
	if d := f.groups[id]; d != nil {
		events = append(events, f.dropLocked(time.Now(), d))
	}
	f.mu.Unlock()
	f.reporter.Publish(events...)
}

func (f *Fleet) dropLocked(now time.Time, d *driver) news.Event {
	d.droppedAt = now
	delete(f.groups, d.id)
	f.sorted = slices.DeleteFunc(slices.Clone(f.sorted), func(other *driver) bool { return other == d })
	return news.Event{At: now, Group: d.id, Kind: news.GroupDropped}
}

func (f *Fleet) group(id string) (*driver, error) {
	f.mu.RLock()
	d, whyLeftOut := f.groups[id], f.leftOut[id]
	f.mu.RUnlock()
	switch {
	case !f.isReady():
		return nil, f.withListError(ErrNotReady)
	case d != nil:
		return d, nil
	case whyLeftOut != "":
		return nil, fmt.Errorf("%w: it is left out: %s", ErrUnknownGroup, whyLeftOut)
	}
	return nil, ErrUnknownGroup
}

// groupToRead also finds a group that has gone since the client's loop began. The client has
// its name from that loop, and an error would end the loop for every group.
func (c *Connection) groupToRead(id string) (*driver, error) {
	f := c.fleet
	d, err := f.group(id)
	if err == nil {
		return d, nil
	}
	s := c.session()
	f.mu.RLock()
	defer f.mu.RUnlock()
	if kept := f.kept[id]; kept != nil && s.IsClient() && !kept.droppedAt.Before(s.Refreshed) {
		return kept, nil
	}
	return nil, err
}

// all returns the groups being served, by ID.
func (f *Fleet) all() []*driver {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.sorted
}

// allKept also returns those that have lately ceased to be.
func (f *Fleet) allKept() []*driver {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Collect(maps.Values(f.kept))
}

func (f *Fleet) offers() (offers []*lookup.Offer) {
	for _, d := range f.all() {
		offers = append(offers, d.offer)
	}
	return offers
}

// lookedUp publishes the findings that a lookup has brought.
func (f *Fleet) lookedUp(id string) {
	f.mu.RLock()
	d := f.groups[id]
	f.mu.RUnlock()
	if d != nil {
		d.locked(func(now time.Time) {
			d.journal.NoteFindings(now, d.findings(now))
			d.growth(now, f.currentClient().Caller)
		})
	}
}

// vouch lets the groups that have Nodes speak for the others of their cluster.
func (f *Fleet) vouch() {
	ours, groups := make(map[string]bool), f.all()
	for _, d := range groups {
		d.locked(func(time.Time) { ours[d.core.Cluster()] = true })
	}
	for _, d := range groups {
		d.locked(func(time.Time) { d.core.Vouch(ours) })
	}
}
