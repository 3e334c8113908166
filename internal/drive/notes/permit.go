package notes

import (
	"context"
	"fmt"
	"slices"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// Permit is for a call that sets flags, clears them or lowers the size.
type Permit struct {
	book *Book
	// needed is the group's note as of the call, and tenure that of the Book.
	needed supply.Note
	tenure int
}

// Permit is for the calls that a group has just handed out, with the given note.
func (b *Book) Permit(needed supply.Note) Permit {
	k := b.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	return Permit{book: b, needed: needed, tenure: b.takenIn}
}

// Check returns nil if the call may be sent now. The error wraps cloud.ErrUnreachable.
func (p Permit) Check() error {
	k := p.book.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	return p.check()
}

// Await is Check, but waits for the note to be saved until ctx ends.
func (p Permit) Await(ctx context.Context) error {
	k := p.book.keeper
	for {
		k.mu.Lock()
		err, called := p.check(), k.called
		k.mu.Unlock()
		if err == nil {
			return nil
		}
		select {
		case <-called:
		case <-ctx.Done():
			return err
		}
	}
}

// AllowsLastClear reports whether a process that is stopping may clear its flags, although Check fails.
func (p Permit) AllowsLastClear() bool {
	b, k := p.book, p.book.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	return p.tenure == b.tenure && k.custody.AllowsLastClear(k.now(), p.needed, k.shelf.note(b.names).Note)
}

// check needs the Keeper's lock.
func (p Permit) check() error {
	b, k := p.book, p.book.keeper
	if !k.sharesNotes() {
		return nil
	}
	// If the notes have been another's since, a clear would meet the flags of that one's hold.
	isOutdated := p.tenure != b.tenure
	if !isOutdated && b.standing == ours && k.custody.Allows(k.now(), p.needed, k.shelf.note(b.names).Note) {
		return nil
	}
	why := "it is slow to answer"
	switch {
	case k.health.away() != nil:
		why = text.Brief(k.health.away())
	case isOutdated || k.custody.Superseded():
		why = "another scaleshim has taken it"
	case slices.Contains(k.health.crowdedOut, b.group):
		why = "it has no room"
	}
	return fmt.Errorf("%w: the note is not saved in %s: %s", cloud.ErrUnreachable, k.config.Store, why)
}
