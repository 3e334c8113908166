package fleet

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/custody"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/notes"
	"github.com/scaleshim/scaleshim/placeholder"
)

// takeLegacy takes in what other processes have left for the group, and returns the part that is for
// the core. It runs under locked, and putNote has to follow.
func (d *driver) takeLegacy(now time.Time) notes.Legacy {
	legacy, found := d.book.Take(now)
	if !found {
		return notes.Legacy{}
	}
	// The taint may have been lifted since, and the delete would be sent before the view's next look.
	if view, err := d.fleet.cluster.view(); err == nil {
		legacy.Note = custody.Spare(legacy.Note, func(key string) bool {
			life, hasNode := view.Life(key)
			return hasNode && !life.Latest.IsBeingDeleted()
		})
	}
	d.failures.Inherit(legacy.Failures)
	d.journal.Inherit(legacy.Failures)
	return legacy
}

// eventsOf returns what the core has to be told of a legacy, in order.
func eventsOf(legacy notes.Legacy) (events []group.Event) {
	if legacy.Lost {
		events = append(events, group.Disown{Unshared: legacy.Unshared})
	}
	if !legacy.Note.IsEmpty() {
		events = append(events, group.Inherit{Note: legacy.Note})
	}
	return events
}

// putNote reports whether the group's file has to be written. It runs under locked.
func (d *driver) putNote(now time.Time) bool {
	return d.book.Put(now, d.note, d.failures.Lasting())
}

// isGoing reports whether another sidecar has promised to delete a real Node's machine. The Node then
// maps to no group here either.
func (d *driver) isGoing(node placeholder.Node) bool {
	return node.Kind == placeholder.Real && d.book.IsGoing(node.MachineID())
}

// runInCustody makes a call, or fails it unsent if the rules of package custody forbid it.
func (d *driver) runInCustody(call supply.Call, permit notes.Permit) {
	if err := d.checkCustody(call, permit); err == nil {
		d.run(call)
	} else if d.fleet.calls.Err() == nil {
		d.step(group.Finished{Call: call, Result: failed(call, err)})
	}
}

// checkCustody waits for the note only before flags are set or cleared. A Remove needs nothing from
// Kubernetes, and nor does a Grow, but for the flags of one with mixed weights.
func (d *driver) checkCustody(call supply.Call, permit notes.Permit) error {
	await := func(limit time.Duration) error {
		ctx, cancel := context.WithTimeout(d.fleet.calls, limit)
		defer cancel()
		return permit.Await(ctx)
	}
	switch {
	case call.Kind == supply.Flag:
		return await(timers.UrgentRetry)
	case call.Kind == supply.Unflag:
		// Each attempt has a note of its own, so a retry would be no further with a slow API server.
		err := await(custody.Trust)
		if err != nil && d.fleet.stopping.Load() && permit.AllowsLastClear() {
			return nil
		}
		return err
	case call.Intent == supply.Lower:
		return permit.Check()
	}
	return nil
}

// notesChanged lets each group take what is new.
func (f *Fleet) notesChanged() {
	for _, d := range f.allKept() {
		d.recall()
		d.step(nil)
	}
	f.publishNoteFindings()
}

// publishNoteFindings logs each finding once. What follows a colon is an error's text, which can vary.
func (f *Fleet) publishNoteFindings() {
	gist := func(finding cloud.Finding) string {
		before, _, _ := strings.Cut(finding.Problem, ": ")
		return before
	}
	status, _ := f.notesStatus()
	previous := f.noteFindings.Swap(&status.Findings)
	for _, finding := range status.Findings {
		isLike := func(old cloud.Finding) bool { return gist(old) == gist(finding) }
		if previous == nil || !slices.ContainsFunc(*previous, isLike) {
			f.reporter.Publish(news.Event{At: time.Now(), Kind: news.Found, Finding: finding})
		}
	}
}

func (f *Fleet) notesStatus() (status notes.Status, hasStore bool) {
	return f.notes.Status(func(id string) bool {
		f.mu.RLock()
		defer f.mu.RUnlock()
		return f.groups[id] == nil && f.sourceOf(id).listed.Load()
	})
}

// hasWork reports whether a stop would leave something undone. That includes the notes of groups
// that have yet to be listed.
func (f *Fleet) hasWork() bool {
	isUnlisted := func(s *source) bool { return !s.listed.Load() }
	awaitsListing := func(id string) bool { return isUnlisted(f.sourceOf(id)) }
	if slices.ContainsFunc(f.sources, isUnlisted) && slices.ContainsFunc(f.notes.Unopened(), awaitsListing) {
		return true
	}
	return slices.ContainsFunc(f.allKept(), func(d *driver) bool { return query(d, func(time.Time) bool { return d.core.Busy() }) })
}

// flushNotes is the last thing that a Fleet does.
func (f *Fleet) flushNotes(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timers.UrgentRetry)
	defer cancel()
	f.notes.Flush(ctx)
}
