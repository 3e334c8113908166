package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/lookup"
)

// admit returns a group whose machines resolve from now on, as it was if it is still kept. It is
// not listed until serve, and so no autoscaler asks for it by name before then. If another source
// has to go on serving the same group, admit returns that source's driver as the rival instead.
func (s *source) admit(read cloud.Group) (d, rival *driver) {
	f := s.fleet
	f.admitting.Lock()
	defer f.admitting.Unlock()
	if rival := s.rivalFor(read); rival != nil && !rival.yieldTo(s) {
		return nil, rival
	}
	f.mu.RLock()
	d = f.kept[read.ID]
	f.mu.RUnlock()
	if d == nil || d.replaced.Load() {
		d = s.newDriver(read.ID)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kept[d.id] = d
	f.groups[d.id] = d
	if read.UID != "" {
		f.forgetUID(d)
		d.uid = read.UID
		f.byUID[d.uid] = d
	}
	return d, nil
}

// forgetUID needs f.mu.
func (f *Fleet) forgetUID(d *driver) {
	if f.byUID[d.uid] == d {
		delete(f.byUID, d.uid)
	}
}

// serve makes a listing's groups those of the source that callers see. A group that it lacks is
// served until it has been absent for as long as replies can omit one, and those are returned.
func (s *source) serve(taken takenListing) (absent []*driver) {
	f, now := s.fleet, time.Now()
	var events []news.Event
	f.mu.Lock()
	var served []*driver
	for id, d := range f.kept {
		if d.source != s {
			continue
		}
		isServed := f.groups[id] == d
		if isServed && taken.served[id] == d {
			d.absentSince = time.Time{}
			served = append(served, d)
			continue
		}
		d.absentSince = cmp.Or(d.absentSince, now)
		switch {
		case isServed && now.Sub(d.absentSince) < timers.Omission:
			absent = append(absent, d)
			delete(taken.leftOut, id)
		case isServed:
			events = append(events, f.dropLocked(now, d))
		case now.Sub(d.absentSince) > timers.Memory:
			delete(f.kept, id)
			f.forgetUID(d)
			d.book.Close()
			maps.DeleteFunc(f.owners, func(_ string, owner *driver) bool { return owner == d })
		}
	}
	for id, reason := range taken.leftOut {
		if _, known := s.leftOut[id]; !known {
			events = append(events, news.Event{At: now, Group: id, Kind: news.GroupLeftOut, Reason: reason})
		}
	}
	for _, finding := range taken.shared {
		if !slices.Contains(s.shared, finding) {
			events = append(events, news.Event{At: now, Kind: news.Found, Finding: finding})
		}
	}
	s.leftOut = taken.leftOut
	s.shared = taken.shared
	s.show(append(served, absent...))
	f.mu.Unlock()

	f.reporter.Publish(events...)
	s.lookups.Wake()
	s.wakePoll.Send()
	return absent
}

// show replaces the source's part of the groups that callers see. It needs f.mu.
func (s *source) show(groups []*driver) {
	f := s.fleet
	if len(groups) > len(s.sorted) {
		f.admissions.Add(1)
	}
	byID := func(a, b *driver) int { return cmp.Compare(a.id, b.id) }
	s.sorted = slices.SortedFunc(slices.Values(groups), byID)
	var all []*driver
	for _, source := range f.sources {
		all = append(all, source.sorted...)
	}
	slices.SortFunc(all, byID)
	f.sorted = all
	f.names.hasNewMachines.Store(true)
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
	d.source.show(slices.DeleteFunc(slices.Clone(d.source.sorted), func(other *driver) bool { return other == d }))
	return news.Event{At: now, Group: d.id, Kind: news.GroupDropped}
}

func (f *Fleet) group(id string) (*driver, error) {
	s := f.sourceOf(id)
	f.mu.RLock()
	d, whyLeftOut := f.groups[id], s.leftOut[id]
	f.mu.RUnlock()
	switch {
	case !f.isReady():
		return nil, f.withListError(ErrNotReady)
	case d != nil:
		return d, nil
	case whyLeftOut != "":
		return nil, fmt.Errorf("%w: it is left out: %s", ErrUnknownGroup, whyLeftOut)
	case !s.listed.Load():
		return nil, s.withListError(ErrSourceDown)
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

// all returns the source's groups that are being served, by ID.
func (s *source) all() []*driver {
	s.fleet.mu.RLock()
	defer s.fleet.mu.RUnlock()
	return s.sorted
}

func offersOf(groups []*driver) (offers []*lookup.Offer) {
	for _, d := range groups {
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

// vouch lets the groups that have Nodes speak for the others of their cluster. A cluster's name means
// nothing outside its source: another region or resource group can have a cluster of the same name.
func (s *source) vouch() {
	ours, groups := make(map[string]bool), s.all()
	for _, d := range groups {
		d.locked(func(time.Time) { ours[d.core.Cluster()] = true })
	}
	for _, d := range groups {
		d.locked(func(time.Time) { d.core.Vouch(ours) })
	}
}
